"""Proves that a planner holds a snapshot: each step is applied, read back and compared."""

from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache

import numpy as np

from cell_scene.errors import CellSceneError
from cell_scene.geometry.poses import Floats
from cell_scene.geometry.shapes import Box, Cylinder, Mesh, Shape, Sphere
from cell_scene.model.cell import Cell, Planner
from cell_scene.planners.backend import Ability, Backend, HeldBody, Holding
from cell_scene.registry.catalog.collision import contract_violations
from cell_scene.scene.snapshot import CellSnapshot
from cell_scene.world.robot import Robot
from cell_scene.world.world import Body, Change, Pairs, World, world_of

_PROBLEMS_TOLD = 10


class ContractBroken(CellSceneError):
    """A planner does not hold, or cannot hold, the cell. ``problems`` has every reason."""

    def __init__(self, planner: Planner, problems: Sequence[str]) -> None:
        self.problems = tuple(problems)
        more = f"; and {len(problems) - _PROBLEMS_TOLD} more" if len(problems) > _PROBLEMS_TOLD else ""
        told = "; ".join(problems[:_PROBLEMS_TOLD])
        super().__init__(f"Planner {planner.name!r} ({planner.backend}) breaks the collision contract: {told}{more}.")


class Contract:
    """Keeps one planner's world equal to the cell's, and proves each step by reading it back.

    Args:
        backend: The back end to drive. Nothing else should call its ``apply``.

    Raises:
        ContractBroken: The back end lacks an ability that this cell needs.
    """

    def __init__(self, backend: Backend) -> None:
        needs = abilities_needed(backend.cell, backend.planner.robot)
        if lacking := [(ability, name) for ability, name in needs.items() if ability not in backend.abilities]:
            problems = [f"it cannot {ability}, which {name} needs; use another back end" for ability, name in lacking]
            raise ContractBroken(backend.planner, problems)
        self.backend = backend
        self._world: World | None = None
        self._granted: Pairs = frozenset()
        """Every pair that we may have left exempt in the planner."""

    @property
    def applied(self) -> CellSnapshot | None:
        """The last snapshot that was read back from the planner; None at first, and after any failure."""
        return None if self._world is None else self._world.snapshot

    def sync(self, snapshot: CellSnapshot) -> None:
        """Sends what changed and reads that back. After a failure, the next call sends and reads everything.

        Args:
            snapshot: Any snapshot of the back end's cell. They may be repeated, skipped or out of order.

        Raises:
            ContractBroken: The planner does not hold the snapshot's world, or the snapshot is of another cell.
            PlannerAway: The planner does not answer.
        """
        if snapshot.cell.digest != self.backend.cell.digest:
            raise ContractBroken(self.backend.planner, ["the snapshot is of another cell than the planner's"])
        older = self._world
        self._world = None
        world = world_of(snapshot, self.backend.planner.robot)
        change = world.changes_since(older)
        if change.pairs:
            self._granted |= world.exempt
        self.backend.apply(world, change)
        problems = list(self._unapplied(world, change))
        if change.whole and not problems:
            problems = list(self._breaches(world))
        if problems and not change.whole:  # The planner may have been restarted since the last step.
            return self.sync(snapshot)
        if problems:
            raise ContractBroken(self.backend.planner, problems)
        self._world = world
        self._granted = world.exempt
        return None

    def verify(self) -> None:
        """Reads everything back. A planner that was restarted or meddled with is refilled, and then judged again.

        Raises:
            ContractBroken: It still differs from ``applied``, or nothing is applied.
            PlannerAway: The planner does not answer.
        """
        world = self._world
        self._world = None
        if world is None:
            raise ContractBroken(self.backend.planner, ["no snapshot is applied"])
        if any(self._breaches(world)):
            self.sync(world.snapshot)
        else:
            self._world = world

    def _breaches(self, world: World) -> Iterator[str]:
        """The five points, against the world expected at this revision; then each body and pair."""
        holding = self.backend.read_back()
        registry = world.cell.registry
        expected = [name for name in world if name not in world.links or name in holding.bodies]
        dynamic = frozenset(registry.dynamic_collision_entity_ids)
        yield from contract_violations(
            self.backend.describe(holding.bodies),
            world_ids=expected,
            dynamic_ids=[name for name in expected if name in dynamic],
            ids_with_geometry=world.cell.shapes,
            mode=registry.resolve_collision_world_mode(batch_size=1),
            aliases=registry.aliases,
        )
        yield from self._differences(world, holding, [name for name in expected if name in holding.bodies])
        yield from _wrong_pairs(world, holding, frozenset())

    def _unapplied(self, world: World, change: Change) -> Iterator[str]:
        moved = change.moved
        if moved and (poses := self.backend.read_poses(moved)) is not None:
            rows = [world.cell.entity_row[name] for name in moved]
            in_place = (np.abs(poses - world.poses[rows]) <= self.backend.pose_tolerance).all(axis=(1, 2))
            moved = tuple(moved[index] for index in (~in_place).nonzero()[0])
        sent = list(dict.fromkeys((*change.reshaped, *change.repadded, *moved)))
        if not sent and not change.removed and not change.pairs:
            return
        holding = self.backend.read_back([*sent, *change.removed])
        if missing := [name for name in sent if name not in holding.bodies and name not in world.links]:
            yield f"collision world: {missing} missing from the planner"
        if left := [name for name in change.removed if name in holding.bodies]:
            yield f"collision world: the planner still holds {left}"
        yield from self._differences(world, holding, [name for name in sent if name in holding.bodies])
        yield from _wrong_pairs(world, holding, self._granted - world.exempt - world.resting)

    def _differences(self, world: World, holding: Holding, names: Collection[str]) -> Iterator[str]:
        for name in names:
            shapes = self.backend.represent(body := world[name])
            if difference := _difference(body, shapes, holding.bodies[name], self.backend.pose_tolerance):
                yield f"{name} {difference}"


def abilities_needed(cell: Cell, robot: str | None) -> dict[Ability, str]:
    """Each ability that the cell calls for, with one entity that needs it."""
    moved = Robot(cell, robot)
    needs = {}
    for link in (link for link in cell.kinematics.link_ids if link in cell.shapes):
        chain = moved.chain_to(link)
        if chain.movable:
            needs[Ability.UPDATES] = needs[Ability.SWEEPS] = link
        if chain.carrier not in (None, link):
            needs[Ability.ATTACHMENTS] = link
    for name in cell.registry.dynamic_collision_entity_ids:
        if name in cell.objects:  # Its padding grows with its speed, so its shape changes too.
            needs[Ability.UPDATES] = needs[Ability.SWEEPS] = name
    for instance in cell.instances.values():
        for capability in instance.capabilities.values():
            if capability.attaches and moved.chain_to(capability.attach_link or instance.root_link).carrier is not None:
                needs[Ability.ATTACHMENTS] = capability.attaches[0]
    return needs


def _difference(body: Body, shapes: tuple[Shape, ...], held: HeldBody, tolerance: float) -> str:
    if held.carrier != body.carrier:
        return f"is held on {held.carrier or 'the world'}, not on {body.carrier or 'the world'}"
    (wanted, body_from_wanted) = _ordered(shapes)
    (found, body_from_found) = _ordered(held.shapes)
    if wanted != found:
        return f"has other geometry in the planner ({len(found)} shapes, where {len(wanted)} were sent)"
    # Planners differ in how they split a pose between the body and its shapes.
    error = body.pose @ body_from_wanted - held.pose @ body_from_found
    if not np.maximum.reduce(np.abs(error), axis=None, initial=0.0) <= tolerance:
        off_m = np.linalg.norm(error[:, :3, 3], axis=1).max()
        return f"has another pose in the planner ({off_m * 1000:.3f} mm away, or turned)"
    return ""


@lru_cache(maxsize=4096)
def _ordered(shapes: tuple[Shape, ...]) -> tuple[list[str], Floats]:
    """Each shape's hash and its pose in the body, in an order that does not depend on the planner's."""
    ordered = sorted((geometry_hash(shape), index) for index, shape in enumerate(shapes))
    poses = np.array([shapes[index].body_from_shape for _, index in ordered]).reshape(-1, 4, 4)
    return [digest for digest, _ in ordered], poses


def geometry_hash(shape: Shape) -> str:
    """Of the shape's kind and every dimension, vertex and face, but not of its pose."""
    match shape:
        case Box(size_m=(x, y, z)):
            return f"box {x:.9f} {y:.9f} {z:.9f}"
        case Cylinder():
            return f"cylinder {shape.radius_m:.9f} {shape.length_m:.9f}"
        case Sphere():
            return f"sphere {shape.radius_m:.9f}"
    assert isinstance(shape, Mesh)
    return Mesh(shape.vertices_m, shape.faces).digest


def _wrong_pairs(world: World, holding: Holding, withdrawn: Pairs) -> Iterator[str]:
    """Pairs that others have allowed are theirs to answer for."""
    if holding.exempt is None:
        return
    for pair in world.exempt - holding.exempt:
        if all(name in world for name in pair) and not all(name in world.links for name in pair):
            yield f"the planner does not exempt {sorted(pair)}"
    for pair in withdrawn & holding.exempt:
        yield f"the planner still exempts {sorted(pair)}"
