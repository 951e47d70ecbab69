"""The postures that take a tool point along a straight line, in one configuration of the arm."""

from math import ceil, radians

import numpy as np

from cell_scene.geometry.kinematics import JointKind
from cell_scene.geometry.poses import Floats, invert, rotation_about
from cell_scene.model.plan import Frame
from cell_scene.programs.arms import Arm, joints_above, poses_of
from cell_scene.programs.failures import NoMotion, millimetres

_STEP_M = 0.005
_STEP_RAD = radians(2)
_LONGEST_LINE_M = 100.0
_OFF_LINE_M = 5e-5
"""Half of what is promised, since the lines between postures are only probed."""
_PROBES = np.array([0.25, 0.5, 0.75])
_MOST_HALVINGS = 8
_JUMP = 0.5
"""A joint that goes farther than this in one step is at a singularity."""


class Line:
    """From where the tool is at ``start`` to a pose in a frame. It is straight as seen from that frame.

    ``end`` is a posture that says where the joints that are not solved for end. They get there evenly.
    """

    def __init__(self, arm: Arm, frame: Frame, frame_from_goal: Floats, start: Floats, end: Floats) -> None:
        from scipy.spatial.transform import Rotation  # A plan may need no SciPy.

        cell = arm.cell
        self._arm = arm
        self._frame = frame
        self._start = start
        self._columns = [cell.kinematics.column[joint] for joint in arm.joints]
        self._others = np.where(cell.kinematics.driven_by(arm.joints), 0.0, end - start)
        self._first = invert(poses_of(cell, frame, start)) @ poses_of(cell, arm.tool, start)
        self._shift_m = frame_from_goal[:3, 3] - self._first[:3, 3]
        first_from_goal = self._first[:3, :3].T @ frame_from_goal[:3, :3]
        if arm.spins_freely:
            turn = Rotation.align_vectors(first_from_goal[None, :, 2], [[0.0, 0.0, 1.0]])[0]
        else:
            turn = Rotation.from_matrix(first_from_goal)
        self._turn_rad = float(turn.magnitude())
        self._axis = turn.as_rotvec() / self._turn_rad if self._turn_rad else np.array([0.0, 0.0, 1.0])
        self.length_m = float(np.linalg.norm(self._shift_m))
        if self.length_m > _LONGEST_LINE_M:
            raise NoMotion(f"The line is {self.length_m:.0f} m long, which is out of reach.", "OCM_POSE_UNREACHABLE")
        carried = np.abs(self._others).max(initial=0.0)
        self._steps = max(ceil(max(self.length_m / _STEP_M, self._turn_rad / _STEP_RAD, carried / _STEP_RAD) - 1e-2), 1)

    def follow(self) -> tuple[Floats, Floats]:
        """Shares (N,) of the way, and the postures (N, J) there. Between them the tool is within 0.1 mm of the line.

        Raises:
            NoMotion: The arm cannot follow. The text says where and why.
        """
        shares = np.linspace(0.0, 1.0, self._steps + 1)
        postures = [self._start]
        for share, held, pose in zip(shares[1:], *self._goals(shares[1:]), strict=True):
            postures.append(self._solved(share, held, pose, postures[-1]))
        path = np.array(postures)
        self._require_one_configuration(shares, path)
        for _ in range(_MOST_HALVINGS):
            loose = np.flatnonzero(self._off_line_m(shares, path) > _OFF_LINE_M)
            if not len(loose):
                return shares, path
            middles = (shares[loose] + shares[loose + 1]) / 2
            seeds = (path[loose] + path[loose + 1]) / 2
            solved = [self._solved(*each) for each in zip(middles, *self._goals(middles), seeds, strict=True)]
            shares = np.insert(shares, loose + 1, middles)
            path = np.insert(path, loose + 1, solved, axis=0)
        raise self._singular(float(middles[0]))

    def _goals(self, shares: Floats) -> tuple[Floats, Floats]:
        """Postures that place the other joints, and the tool's poses in the world."""
        held = self._start + np.outer(shares, self._others)
        in_frame = np.tile(self._first, (len(shares), 1, 1))
        in_frame[:, :3, :3] = self._first[:3, :3] @ rotation_about(self._axis, shares * self._turn_rad)[:, :3, :3]
        in_frame[:, :3, 3] += np.outer(shares, self._shift_m)
        return held, poses_of(self._arm.cell, self._frame, held) @ in_frame

    def _solved(self, share: float, held: Floats, world_from_tool: Floats, near: Floats) -> Floats:
        arm = self._arm
        seed = held.copy()
        seed[self._columns] = near[self._columns]
        posture = arm.solver(seed).nearest(world_from_tool, seed)
        if posture is None and not len(arm.solver(seed).reachable(world_from_tool, seed)):
            raise NoMotion(f"{self._where(share)} leaves the arm's reach.", "OCM_POSE_UNREACHABLE")
        if posture is None or np.abs(posture - seed).max() > _JUMP:
            raise self._singular(share)
        if past := arm.past_limit(posture):
            remedy = "Go there by `ptp`, or start in another configuration."
            raise NoMotion(f"{self._where(share)} takes {past}. {remedy}", "SCENE_LIMIT_ON_THE_WAY")
        return posture

    def _off_line_m(self, shares: Floats, path: Floats) -> Floats:
        """(N - 1,): how far the tool point gets from where it should be, on each straight line in joint space."""
        probed = (shares[:-1, None] + np.outer(np.diff(shares), _PROBES)).ravel()
        postures = (path[:-1, None] + np.diff(path, axis=0)[:, None] * _PROBES[:, None]).reshape(len(probed), -1)
        misses = poses_of(self._arm.cell, self._arm.tool, postures)[:, :3, 3] - self._goals(probed)[1][:, :3, 3]
        off_m: Floats = np.linalg.norm(misses, axis=1).reshape(-1, len(_PROBES)).max(axis=1)
        return off_m

    def _require_one_configuration(self, shares: Floats, path: Floats) -> None:
        """The Jacobian of six joints changes its sign where the arm passes through a singularity."""
        kinematics = self._arm.cell.kinematics
        if len(self._columns) != 6 or self._arm.spins_freely:
            return
        joints = [kinematics.movable[column] for column in self._columns]
        links = kinematics.forward(path)[:, [kinematics.link_row[joint.child] for joint in joints]]
        axes = np.einsum("njab,jb->nja", links[..., :3, :3], [joint.axis for joint in joints])
        slides = np.array([joint.kind is JointKind.PRISMATIC for joint in joints])[:, None]
        moments = np.cross(links[..., :3, 3] - links[:, :1, :3, 3], axes)
        volumes = np.linalg.det(np.concatenate([np.where(slides, axes, moments), axes * ~slides], axis=2))
        sure = np.flatnonzero(np.abs(volumes) > 1e-6)
        if len(flips := sure[volumes[sure] * volumes[sure[:1]] < 0]):
            raise self._singular(float(shares[flips[0]]))

    def _singular(self, share: float) -> NoMotion:
        remedy = "Go there by `ptp`, or move the line or tilt the tool."
        return NoMotion(f"{self._where(share)} passes a singularity of the arm. {remedy}", "SCENE_SINGULARITY")

    def _where(self, share: float) -> str:
        pose = self._goals(np.array([share]))[1][0]
        return f"At {millimetres(pose)}, {share:.0%} of the way, the line of {self._arm.tool.name}"


def fixed_to_others(arm: Arm, frame: Frame, posture: Floats) -> Frame:
    """A frame that the arm itself carries, as it lies at this posture, so that it does not run ahead of the tool."""
    if set(arm.joints).isdisjoint(joints_above(arm.cell, frame.link)):
        return frame
    return Frame(frame.name, None, poses_of(arm.cell, frame, posture))
