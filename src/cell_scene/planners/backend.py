"""What every planner's back end offers: apply a world, read it back, describe it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from cell_scene.errors import CellSceneError
from cell_scene.geometry.poses import Floats
from cell_scene.geometry.shapes import Shape
from cell_scene.model.cell import Cell, Planner
from cell_scene.registry.catalog.collision import CollisionWorldInfo
from cell_scene.registry.catalog.refs import SceneCollisionWorldMode
from cell_scene.world.world import Body, Change, Pairs, World


class PlannerAway(CellSceneError):
    """A planner in another process does not answer. That is no breach: it may not have started yet."""


class Ability(StrEnum):
    """Each value completes the sentence "The back end cannot ..."."""

    UPDATES = "move its obstacles"
    SWEEPS = "change a body's shape"
    ATTACHMENTS = "attach a body to its robot"


@dataclass(frozen=True, eq=False)
class HeldBody:
    """``pose`` is in the frame of the link ``carrier``, or in the world if that is None."""

    shapes: tuple[Shape, ...]
    pose: Floats
    carrier: str | None = None


@dataclass(frozen=True, eq=False)
class Holding:
    """What a planner says that it holds, other people's bodies included. ``exempt`` is None if it was not read."""

    bodies: Mapping[str, HeldBody]
    exempt: Pairs | None = None


class Backend(ABC):
    """Keeps one planner's world. Drive it through a ``Contract``, which proves each step by reading it back.

    A subclass gives ``apply`` and ``read_back``, and narrows ``abilities`` if its planner lacks one.

    Args:
        cell: The cell whose world the planner holds.
        planner: The entry of ``cell.planners`` that this back end serves.
    """

    abilities: frozenset[Ability] = frozenset(Ability)
    pose_tolerance = 1e-6
    """What the planner's number format may cost, in metres and in the entries of a rotation matrix."""

    def __init__(self, cell: Cell, planner: Planner) -> None:
        self.cell = cell
        self.planner = planner

    @abstractmethod
    def apply(self, world: World, change: Change) -> None:
        """Makes the planner hold a world: each body under its ID, with the shapes that ``represent`` gives.

        Args:
            world: All that the planner must hold, with poses in metres.
            change: What differs from the last call. If ``change.whole``, nothing may be assumed about the planner.

        Raises:
            PlannerAway: The planner does not answer.
        """

    @abstractmethod
    def read_back(self, entity_ids: Collection[str] | None = None) -> Holding:
        """Asks the planner what it holds. An answer from the back end's own memory would prove nothing.

        Args:
            entity_ids: The bodies to ask for; None for all, other programs' included.

        Returns:
            Those that the planner has. The robot's own links may be left out.

        Raises:
            PlannerAway: The planner does not answer.
        """

    def read_poses(self, entity_ids: Sequence[str]) -> Floats | None:
        """Poses (N, 4, 4) of bodies that were only moved, if the planner has a faster way than ``read_back``."""
        return None

    def represent(self, body: Body) -> tuple[Shape, ...]:
        """The shapes that the planner is given for a body. They contain the body and its padding."""
        return body.grown_shapes()

    def close(self) -> None:  # noqa: B027  Most back ends hold nothing that needs it.
        """Lets go of the planner."""

    @property
    def collision_world_info(self) -> CollisionWorldInfo:
        return self.describe(self.read_back().bodies)

    def describe(self, entity_ids: Collection[str]) -> CollisionWorldInfo:
        """The registry's view of a planner that holds these bodies, less the foreign objects that may stay."""
        ours = tuple(name for name in entity_ids if name not in self.planner.foreign_objects)
        dynamic = frozenset(self.cell.registry.dynamic_collision_entity_ids)
        return CollisionWorldInfo(
            entity_ids=ours,
            dynamic_entity_ids=tuple(name for name in ours if name in dynamic),
            batch_mode=self.cell.registry.resolve_collision_world_mode(batch_size=1) or SceneCollisionWorldMode.SHARED,
            supports_updates=Ability.UPDATES in self.abilities,
        )


type Factory = Callable[[Cell, Planner], Backend]


_REGISTERED: dict[str, Factory] = {}


def register_backend(name: str, factory: Factory) -> None:
    """Adds a back end to this process. Call it before the nodes start, or before ``create_backend``.

    Args:
        name: What a planner in the cell file calls it, as in ``backend: NAME``.
        factory: Takes the cell and the planner, and gives the back end. A subclass of ``Backend`` does.
    """
    _REGISTERED[name] = factory


def registered_backends() -> Mapping[str, Factory]:
    """The factories that ``register_backend`` was given, by name."""
    return dict(_REGISTERED)
