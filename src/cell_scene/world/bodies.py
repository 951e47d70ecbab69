"""One entity's volume, as a planner must hold it."""

from dataclasses import dataclass
from enum import StrEnum

from cell_scene.geometry.convex.pieces import grown
from cell_scene.geometry.poses import Floats
from cell_scene.geometry.shapes import Shape


class BodyKind(StrEnum):
    EXACT = "exact"
    SWEEP = "sweep"  # All that it can occupy while joints are known only as ranges.
    STALE = "stale"  # Where it was last seen.
    REGION = "region"  # The region that it cannot leave.


@dataclass(frozen=True, eq=False, slots=True)
class Body:
    """One entity's volume, as a planner must hold it.

    Attributes:
        entity_id: Its canonical ID.
        shapes: In the body's own frame, in metres, without the padding.
        kind: Whether these are its own shapes, a sweep or a region.
        key: The digest of ``shapes``.
        carrier: The robot link that it rides on (itself, for one of the robot's own links); None for an obstacle.
        dynamic: Its collision role is DYNAMIC.
        pose: ``carrier_from_body``, or ``world_from_body`` for an obstacle. A sweep's frame is not its entity's.
        padding_m: How far beyond ``shapes`` it may be. Two bodies must stay the sum of their paddings apart.
    """

    entity_id: str
    shapes: tuple[Shape, ...]
    key: str
    kind: BodyKind
    carrier: str | None
    dynamic: bool
    pose: Floats
    padding_m: float

    def grown_shapes(self) -> tuple[Shape, ...]:
        """The shapes with the padding built in, for planners that have no padding of their own."""
        return grown(self.shapes, self.padding_m)
