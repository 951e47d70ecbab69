"""A stand-in for MoveIt's planning scene, with the habits that catch its clients out. It checks no collisions.

test/upstream/test_moveit_habits.py holds it and the real one to the same expectations.
"""

from copy import deepcopy
from itertools import combinations

import numpy as np
from lxml import etree
from moveit_msgs import msg

from cell_scene.cell.urdf import read_urdf
from cell_scene.geometry.kinematics import Joint, JointKind, Kinematics
from cell_scene.geometry.poses import IDENTITY, invert, pose_from_xyz_xyzw
from cell_scene.messages.geometry import pose_message, xyz_xyzw_of

Object, Parts = msg.CollisionObject, msg.PlanningSceneComponents


def matrix(pose):
    return pose_from_xyz_xyzw(xyz_xyzw_of(pose))


class StandInScene:
    def __init__(self, urdf, srdf):
        fragment, findings = read_urdf(urdf)
        assert fragment is not None, findings
        self.frame = fragment.root
        self.kinematics = Kinematics([Joint("", JointKind.FIXED, None, self.frame), *fragment.joints.values()])
        self.solid_links = sorted(name for name, link in fragment.links.items() if link.has_collision)
        self.positions = {j.name: 0.0 if j.lower <= 0 <= j.upper else (j.lower + j.upper) / 2 for j in self.joints}
        self.monitored = dict(self.positions)
        self.objects, self.attached = {}, {}
        semantics = etree.parse(srdf)
        disabled = semantics.iter("disable_collisions")
        self.allowed = {frozenset([pair.get("link1"), pair.get("link2")]) for pair in disabled}
        self.forbidden = set()
        self.allowed_by_default = {each.get("link"): True for each in semantics.iter("disable_default_collisions")}
        self.padding, self.scale = dict.fromkeys(self.solid_links, 0.0), dict.fromkeys(self.solid_links, 1.0)

    @property
    def joints(self):
        return self.kinematics.movable

    def hear(self, joint_state):
        """Any change makes the state monitor copy all its joints over the scene's, heard or not."""
        heard = {n: p for n, p in zip(joint_state.name, joint_state.position, strict=True) if n in self.monitored}
        if any(self.monitored[name] != position for name, position in heard.items()):
            self.monitored |= heard
            self.positions = dict(self.monitored)

    def apply(self, scene):
        """Not a transaction, and the answer is about world objects only."""
        state = scene.robot_state
        assert scene.is_diff, "anything else would replace other people's objects"
        assert state.is_diff, "anything else would not detach"
        for name, position in zip(state.joint_state.name, state.joint_state.position, strict=True):
            if name not in self.positions:
                raise LookupError(f"move_group dies of the unknown joint {name}")
            self.positions[name] = position
        for attached in state.attached_collision_objects:
            if attached.object.operation == Object.ADD:
                self._attach(attached)
            elif attached.object.operation == Object.REMOVE:
                self._detach(attached.object.id)
        if scene.allowed_collision_matrix.entry_names:
            self._replace_matrix(scene.allowed_collision_matrix)
        self.padding |= {each.link_name: each.padding for each in scene.link_padding}
        self.scale |= {each.link_name: each.scale for each in scene.link_scale}
        operations = {Object.ADD: self._add, Object.REMOVE: self._remove, Object.MOVE: self._move}
        results = [operations[each.operation](each) for each in scene.world.collision_objects]
        return all(results)

    def message(self, components=0):
        components = components or ~0
        scene = msg.PlanningScene()
        if components & (Parts.ROBOT_STATE | Parts.ROBOT_STATE_ATTACHED_OBJECTS):
            state = scene.robot_state.joint_state
            state.header.frame_id, state.name = self.frame, list(self.positions)
            state.position = self.kinematics.with_followers(np.array(list(self.positions.values()))).tolist()
        if components & Parts.ROBOT_STATE_ATTACHED_OBJECTS:
            scene.robot_state.attached_collision_objects = [self.attached[name] for name in sorted(self.attached)]
        if components & Parts.WORLD_OBJECT_GEOMETRY:
            scene.world.collision_objects = [self.objects[name] for name in sorted(self.objects)]
        if components & Parts.LINK_PADDING_AND_SCALING:
            scene.link_padding = [msg.LinkPadding(link_name=name, padding=each) for name, each in self.padding.items()]
            scene.link_scale = [msg.LinkScale(link_name=name, scale=each) for name, each in self.scale.items()]
        if components & Parts.ALLOWED_COLLISION_MATRIX:
            scene.allowed_collision_matrix = self._matrix()
        return scene

    def _frame_pose(self, frame):
        if frame in self.kinematics.link_row:
            return self.kinematics.forward(np.array(list(self.positions.values())))[self.kinematics.link_row[frame]]
        return matrix(self.objects[frame].pose) if frame in self.objects else None

    def _stored(self, sent, frame, frame_from_header):
        """A lone shape's pose becomes the pose of an object that was sent at the identity."""
        held = Object(id=sent.id, primitives=sent.primitives, meshes=sent.meshes)
        held.header.frame_id = frame
        held.primitive_poses, held.mesh_poses = list(sent.primitive_poses), list(sent.mesh_poses)
        pose = matrix(sent.pose)
        if len(sent.primitives) + len(sent.meshes) == 1 and np.array_equal(pose, IDENTITY):
            poses = held.primitive_poses or held.mesh_poses
            pose, poses[:] = matrix(poses[0]) if poses else pose, [pose_message(IDENTITY)]
        held.pose = pose_message(frame_from_header @ pose)
        return held

    def _add(self, sent):
        header_pose = self._frame_pose(sent.header.frame_id)
        if header_pose is None or not (sent.primitives or sent.meshes):
            return False
        self.objects[sent.id] = self._stored(sent, self.frame, header_pose)
        return True

    def _remove(self, sent):
        if sent.id and sent.id not in self.objects:
            return False
        for name in [sent.id] if sent.id else list(self.objects):
            del self.objects[name]
            self.allowed = {pair for pair in self.allowed if name not in pair}
            self.forbidden = {pair for pair in self.forbidden if name not in pair}
        return True

    def _move(self, sent):
        if sent.id not in self.objects:
            return False
        header_pose = self._frame_pose(sent.header.frame_id)
        self.objects[sent.id].pose = pose_message(
            (IDENTITY if header_pose is None else header_pose) @ matrix(sent.pose)
        )
        return True

    def _attach(self, sent):
        if sent.link_name not in self.kinematics.link_row:
            return
        source = sent.object if sent.object.primitives or sent.object.meshes else self.objects[sent.object.id]
        link_from_header = invert(self._frame_pose(sent.link_name)) @ self._frame_pose(source.header.frame_id)
        self.objects.pop(source.id, None)
        self.attached[source.id] = msg.AttachedCollisionObject(
            link_name=sent.link_name,
            object=self._stored(source, sent.link_name, link_from_header),
            touch_links=sorted(set(sent.touch_links)),
        )

    def _detach(self, name):
        """Removing an attached object only drops it into the world."""
        for dropped in [name] if name else list(self.attached):
            if attached := self.attached.pop(dropped, None):
                held = deepcopy(attached.object)
                held.header.frame_id = self.frame
                held.pose = pose_message(self._frame_pose(attached.link_name) @ matrix(held.pose))
                self.objects.setdefault(dropped, held)

    def _replace_matrix(self, sent):
        """Only what differs from the defaults becomes an entry."""
        self.allowed_by_default = dict(zip(sent.default_entry_names, sent.default_entry_values, strict=True))
        self.allowed, self.forbidden = set(), set()
        for (row, first), (column, second) in combinations(enumerate(sent.entry_names), 2):
            pair, enabled = frozenset([first, second]), sent.entry_values[row].enabled[column]
            if enabled != self._default_of(pair):
                (self.allowed if enabled else self.forbidden).add(pair)

    def _default_of(self, pair):
        defaults = [self.allowed_by_default[name] for name in pair if name in self.allowed_by_default]
        return bool(defaults) and all(defaults)

    def allows(self, first, second):
        pair = frozenset([first, second])
        return pair in self.allowed or (pair not in self.forbidden and self._default_of(pair))

    def _matrix(self):
        """A name that has only a default is left out if it sorts after all that have an entry."""
        entered = {name for pair in self.allowed | self.forbidden for name in pair}
        defaults = {name: each for name, each in self.allowed_by_default.items() if name <= max(entered, default="")}
        names = sorted(entered | defaults.keys())
        rows = [[self.allows(first, second) for second in names] for first in names]
        return msg.AllowedCollisionMatrix(
            entry_names=names,
            entry_values=[msg.AllowedCollisionEntry(enabled=row) for row in rows],
            default_entry_names=list(defaults),
            default_entry_values=list(defaults.values()),
        )
