"""What both MoveIt back ends do with a planning scene. They differ only in how they reach it."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping
from itertools import product
from typing import Any, Protocol

from moveit_msgs.msg import PlanningSceneComponents

from cell_scene.geometry.poses import IDENTITY, Floats, invert, pose_from_xyz_rpy
from cell_scene.geometry.shapes import Shape, Sphere
from cell_scene.model.cell import Cell, Planner
from cell_scene.planners.backend import Backend, HeldBody, Holding
from cell_scene.planners.contract import ContractBroken
from cell_scene.planners.moveit.diff import difference, removal, scene_diff, unchecked_by_default
from cell_scene.planners.moveit.items import Geometry, HeldScene, Item
from cell_scene.planners.moveit.robot_model import RobotModel
from cell_scene.planners.moveit.wanted import CORE, COVER, WantedScene, wanted_scene
from cell_scene.scene.snapshot import CellSnapshot
from cell_scene.world.world import Change, Pairs, World

COMPONENTS = (
    PlanningSceneComponents.ROBOT_STATE_ATTACHED_OBJECTS
    | PlanningSceneComponents.WORLD_OBJECT_GEOMETRY
    | PlanningSceneComponents.ALLOWED_COLLISION_MATRIX
    | PlanningSceneComponents.LINK_PADDING_AND_SCALING
)
_ROUNDS = 2  # Removing a second copy of an attached body also removes its allowed pairs.
_PROBE = "cell_scene/probe/"
_LINK_FROM_PROBE = pose_from_xyz_rpy((0.0, 0.0, 1000.0))  # Out of every robot's way.


class JointPublisher(Protocol):
    """Tells MoveIt where the fixtures in its robot model stand."""

    def follow(self, snapshot: CellSnapshot, columns: Mapping[str, int]) -> None:
        """``columns`` has the cell's column for each joint, by MoveIt's name for it."""

    def close(self) -> None: ...


class MoveItBackend(Backend):
    """MoveIt's own answer to a diff says little, so each is judged by reading the whole scene back."""

    def __init__(self, cell: Cell, planner: Planner, fixture_joints: JointPublisher) -> None:
        super().__init__(cell, planner)
        self._fixture_joints = fixture_joints
        self._applied: tuple[World, RobotModel, WantedScene] | None = None
        self._held: HeldScene | None = None
        self._pairs_sent: Pairs = frozenset()
        self._entity_of = {name + ending: name for name in cell.shapes for ending in (COVER, CORE, "")}
        self._cores = {name + CORE for name in cell.shapes}

    @abstractmethod
    def _send(self, diff: Any) -> None:
        """Returns once MoveIt has handled a PlanningScene message."""

    @abstractmethod
    def _fetch(self) -> Any:
        """MoveIt's PlanningScene message, with at least COMPONENTS."""

    def _link_shapes(self) -> Mapping[str, tuple[Shape, ...]]:
        """The collision geometry of MoveIt's links, by its names for them, if there is a way to see it."""
        return {}

    def close(self) -> None:
        self._fixture_joints.close()

    def apply(self, world: World, change: Change) -> None:
        if self._applied is not None and self._held is not None and not change.whole:
            model = self._applied[1]
            if self._reconcile(world, model, self._held, rounds=1) is None:
                return
        # MoveIt is new to us, was restarted or was meddled with: it may even have another robot model now.
        held = self._read()
        model = RobotModel(world, self.planner, held, self._locate, self._link_shapes())
        if (left := self._reconcile(world, model, held, _ROUNDS)) is not None:
            raise ContractBroken(self.planner, [left])

    def read_back(self, entity_ids: Collection[str] | None = None) -> Holding:
        """Some bodies are answered from the reading that ended ``apply``, as MoveIt can only be asked for all."""
        held = self._read(self._held) if entity_ids is None or self._held is None else self._held
        found = held.attached | held.objects
        names = {self._entity_of.get(name, name): name for name in found if name not in self._cores}
        asked = names.keys() if entity_ids is None else names.keys() & set(entity_ids)
        if self._applied is None:
            return Holding({entity_id: _body(found[names[entity_id]], IDENTITY, None) for entity_id in asked})
        world, model, wanted = self._applied
        if not held.same_robot(model.held):  # Then nothing of ours is known to be in its place.
            asked = {entity_id for entity_id in asked if not self._is_ours(entity_id)}
        model.require_full_size(held)
        unchecked = {name for pair in unchecked_by_default(held, wanted) for name in pair}
        asked = asked - {self._entity_of.get(name) for name in unchecked}  # What is not checked is as good as missing.
        world_from_planning = invert(model.planning_from_world(world))
        bodies = {
            entity_id: _body(found[names[entity_id]], world_from_planning, model)
            for entity_id in asked
            if _has_its_core(entity_id, held, wanted)
        }
        return Holding(bodies, frozenset(pair for pair in world.exempt if _is_exempt(pair, held, wanted)))

    def _read(self, earlier: HeldScene | None = None) -> HeldScene:
        self._held = None
        self._held = HeldScene(self._fetch(), earlier)
        return self._held

    def _reconcile(self, world: World, model: RobotModel, held: HeldScene, rounds: int) -> str | None:
        """Sends what differs from ``held``. Returns what is still wrong afterwards."""
        wanted = wanted_scene(world, model, self._applied[2] if self._applied else None)
        self._applied = world, model, wanted
        self._fixture_joints.follow(world.snapshot, model.fixture_joints)
        diff = self._difference(held, wanted)
        if diff is not None and diff.allowed_collision_matrix.entry_names:
            held = self._read(held)  # Others may have changed the matrix since it was read.
            diff = self._difference(held, wanted)
        for _ in range(rounds):
            if diff is None or not held.same_robot(model.held):
                break
            self._pairs_sent |= wanted.allowed
            self._held = None
            self._send(diff)
            held = self._read(held)
            diff = self._difference(held, wanted)
        if not held.same_robot(model.held):
            return "MoveIt's robot model changed, or its base moved, while the scene was sent"
        if diff is not None:
            return _describe(diff)
        self._pairs_sent = wanted.allowed
        return None

    def _difference(self, held: HeldScene, wanted: WantedScene) -> Any | None:
        # A pair that the cell may exempt for a while is ours even if an earlier run of ours allowed it.
        names = wanted.names
        passing = [pair for pair in self.cell.resting_contacts if pair <= names.keys()]
        pairs = {frozenset(each) for first, second in passing for each in product(names[first], names[second])}
        pairs |= {pair for pair in held.allowed if any(self._entity_of.get(name, name) != name for name in pair)}
        return difference(held, wanted, self._is_ours, self._pairs_sent | pairs)

    def _is_ours(self, name: str) -> bool:
        return name in self._entity_of or name.startswith(_PROBE)

    def _locate(self, links: Collection[str]) -> dict[str, Floats]:
        """Where links are in the planning frame. MoveIt tells it for an object that is added in a link's frame."""
        probe = Item(Geometry.of([Sphere(0.001)]), _LINK_FROM_PROBE)
        self._send(scene_diff([probe.addition(_PROBE + link, link) for link in links]))
        objects = self._read().objects
        found = {link: objects[_PROBE + link] for link in links if _PROBE + link in objects}
        self._send(scene_diff([removal(_PROBE + link) for link in found]))
        return {link: item.shape_poses[0] @ invert(_LINK_FROM_PROBE) for link, item in found.items()}


def _body(item: Item, world_from_planning: Floats, model: RobotModel | None) -> HeldBody:
    if item.link is None:
        return HeldBody(item.geometry.shapes(), world_from_planning @ item.pose)
    return HeldBody(item.geometry.shapes(), item.pose, model.link_id(item.link) if model else item.link)


def _has_its_core(entity_id: str, held: HeldScene, wanted: WantedScene) -> bool:
    """Without it, MoveIt would let the body pass through what it rests on."""
    core = wanted.items.get(entity_id + CORE)
    return core is None or core.matches(held.find(entity_id + CORE))


def _is_exempt(pair: frozenset[str], held: HeldScene, wanted: WantedScene) -> bool:
    if not pair <= wanted.names.keys():
        return False
    first, second = (wanted.names[entity_id][0] for entity_id in pair)
    return (
        frozenset((first, second)) in held.allowed
        or (first in held.objects and second in held.objects)
        or any(a in held.attached and b in held.attached[a].touch_links for a, b in ((first, second), (second, first)))
    )


def _describe(diff: Any) -> str:
    def listed(objects: Iterable[Any]) -> list[str]:
        return sorted(each.id for each in objects)

    if attached := diff.robot_state.attached_collision_objects:
        links = sorted({each.link_name for each in attached})
        return f"MoveIt did not take {listed(each.object for each in attached)}; does its robot have the links {links}?"
    what = listed(diff.world.collision_objects) or "the allowed pairs"
    return f"MoveIt did not keep {what} as sent; see its log, and whether another program writes the same IDs"
