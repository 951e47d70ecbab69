"""What is known about a cell at one moment. With the Cell, one snapshot gives each planner's whole world."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from cell_scene.cell.model import Cell
from cell_scene.geometry.poses import Floats


class Presence(IntEnum):
    """What a snapshot's pose for an entity is worth."""

    KNOWN = 0
    STALE = 1  # Its last good pose, which it keeps; the snapshot is untrusted if it is a collision entity.
    UNSEEN = 2  # No pose at all (its row is the identity); likewise untrusted.
    IN_REGION = 3  # Somewhere in its declared region, which it fills.
    ABSENT = 4  # Not in the cell.


@dataclass(frozen=True, order=True)
class Reason:
    """Why a snapshot is untrusted, or something worth reporting. ``subject`` is an ID, a name or a source."""

    code: str
    subject: str
    message: str

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


@dataclass(frozen=True, eq=False)
class Attachment:
    link: str
    link_from_object: Floats


@dataclass(frozen=True)
class ModuleState:
    """``state`` is a standard PackML code, 0 if unknown; ``running`` names the capability under way, if any.

    ``basis`` says in a few words why its joints have the range that they have.
    """

    state: int = 0
    running: str = ""
    basis: str = "nothing heard yet"


@dataclass(frozen=True, eq=False)
class CellSnapshot:
    """Immutable, arrays included. Rows follow ``cell.entity_ids`` and columns ``cell.kinematics.movable``.

    epoch: Versions and revisions compare only within one.
    version: Rises when anything here changes materially, trust included.
    revision: Rises when a planner's world changes or a stroke starts; not when a cell's only planned robot moves.
    stamp_ns: When it was made, on the receiving clock.
    poses: (E, 4, 4) in the world. Links stand at ``joint_positions``.
    presence: (E,) values of Presence.
    padding_m: (E,) how far an object can be from its pose unreported. Zero for links; the cell's margin is apart.
    joint_ranges: (J, 2) low and high.
    joint_positions: (J,) a value within each range: the measurement or target where there is one. For drawing, and
        exact where low equals high.
    joint_stray: (J,) how far a measured joint can be outside its range unreported. Links are padded for it.
    stale_robots: Robots without fresh joint states. They have their whole travel, and checks that need to know where
        they stand answer unknown.
    engaged: Pairs (link, object) that are exempt for now, because a capability closes on the object.
    reasons: Why it is untrusted; empty when trusted.
    notices: What is covered but worth knowing: a contradicted target, an unknown state code.
    changed: The entities whose pose, volume or presence differs from the version before.
    """

    cell: Cell = field(repr=False)
    epoch: int
    version: int
    revision: int
    stamp_ns: int
    poses: Floats
    confidence: Floats
    presence: NDArray[np.uint8]
    padding_m: Floats
    joint_ranges: Floats
    joint_positions: Floats
    joint_stray: Floats
    stale_robots: frozenset[str]
    attachments: Mapping[str, Attachment]
    engaged: frozenset[frozenset[str]]
    modules: Mapping[str, ModuleState]
    reasons: tuple[Reason, ...]
    notices: tuple[Reason, ...]
    changed: tuple[str, ...]

    @property
    def trusted(self) -> bool:
        return not self.reasons

    def pose_of(self, entity_id: str) -> Floats | None:
        """The world pose by canonical ID; None if it was never seen, is absent or is only known to be in its region."""
        row = self.cell.entity_row[entity_id]
        pose: Floats = self.poses[row]
        return pose if self.presence[row] <= Presence.STALE else None

    def range_of(self, instance: str, local_joint: str) -> tuple[float, float]:
        joint = self.cell.instances[instance].joints[local_joint]
        low, high = self.joint_ranges[self.cell.kinematics.column[joint]].tolist()
        return low, high
