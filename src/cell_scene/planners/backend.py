"""What every planner's back end offers: apply a world, read it back, describe it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from cell_scene.errors import CellSceneError, did_you_mean
from cell_scene.geometry.poses import Floats
from cell_scene.geometry.shapes import Shape
from cell_scene.model.cell import Cell, Planner
from cell_scene.registry.catalog.collision import CollisionWorldInfo
from cell_scene.registry.catalog.refs import SceneCollisionWorldMode
from cell_scene.world.world import Body, Change, Pairs, World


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
    """Keeps one planner's world. Drive it through a ``Contract``, which proves each step by reading it back."""

    abilities: frozenset[Ability] = frozenset(Ability)
    pose_tolerance = 1e-6
    """What the planner's number format may cost, in metres and in the entries of a rotation matrix."""

    def __init__(self, cell: Cell, planner: Planner) -> None:
        self.cell, self.planner = cell, planner

    @abstractmethod
    def apply(self, world: World, change: Change) -> None:
        """Makes the planner hold ``world``. If ``change.whole``, nothing may be assumed about what it holds now."""

    @abstractmethod
    def read_back(self, entity_ids: Collection[str] | None = None) -> Holding:
        """Asks the planner for these bodies, or for all. The robot's own links may be left out."""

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


def _tesseract(cell: Cell, planner: Planner) -> Backend:
    from cell_scene.planners.tesseract.backend import TesseractBackend

    return TesseractBackend(cell, planner)


_FACTORIES: dict[str, Factory] = {"tesseract": _tesseract}


def register_backend(name: str, factory: Factory) -> None:
    """Makes ``backend: NAME`` in a cell file mean this. move_group's is registered where ROS runs."""
    _FACTORIES[name] = factory


def create_backend(cell: Cell, planner: Planner) -> Backend:
    if planner.backend not in _FACTORIES:
        raise CellSceneError(
            f"Planner {planner.name!r} needs the back end {planner.backend!r}, but this process has only "
            f"{', '.join(sorted(_FACTORIES))}.{did_you_mean(planner.backend, _FACTORIES)}"
        )
    return _FACTORIES[planner.backend](cell, planner)
