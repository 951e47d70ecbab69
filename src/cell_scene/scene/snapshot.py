"""What is known about a cell at one moment. With the Cell, one snapshot gives each planner's whole world."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from cell_scene.geometry.poses import Floats
from cell_scene.model.cell import Cell
from cell_scene.registry.polling.faults import FaultKind, SceneFault
from cell_scene.registry.polling.snapshot import SceneSnapshot
from cell_scene.registry.state import ObservedArticulationJointState
from cell_scene.timing import SECOND_NS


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


def joint_state(ranges: Floats, positions: Floats, stray: Floats) -> Floats:
    """(4, J): all that decides where the links below each joint can be."""
    return np.concatenate([ranges.T, positions[None], stray[None]])


@dataclass(frozen=True, eq=False)
class SnapshotContents:
    """What a snapshot says. Rows are entities, and columns joints.

    epoch: Versions and revisions compare only within one.
    version: Rises when anything here changes materially, trust included.
    revision: Rises when a planner's world changes or a stroke starts; not when a cell's only planned robot moves.
    stamp_ns: When it was made, on the receiving clock.
    poses: (E, 4, 4) in the world. Links stand at ``joint_positions``.
    presence: (E,) values of Presence.
    padding_m: (E,) how far an object can be from its pose unreported. Zero for links; the cell's margin is apart.
    error_m: (E,) the part of that which remains while it stands still. A hand that comes for it keeps only this.
    moving: Objects that are not known to stand still: seen to move, new, or not locked.
    joint_ranges: (J, 2) low and high.
    joint_positions: (J,) a value within each range: the measurement or target where there is one. For drawing, and
        exact where low equals high.
    joint_stray: (J,) how far a measured joint can be outside its range unreported. Links are padded for it.
    seen_joint_stray: (J,) the same for the motion that was seen, without the allowance for a start from rest.
    stale_robots: Robots without fresh joint states. They have their whole travel, and checks that need to know where
        they stand answer unknown.
    attachments: The link that carries each object that a module has taken.
    supports: The body that each object rests on.
    riders: Every object that moves with a link: the attachments, and what rests on a link that a joint can move.
    engaged: Pairs (link, object) in which the link holds the object, or is closing on it. They may touch.
    reasons: Why it is untrusted; empty when trusted.
    notices: What is covered but worth knowing: a contradicted target, an unknown state code.
    changed: The entities whose pose, volume or presence differs from the version before.
    """

    epoch: int
    version: int
    revision: int
    stamp_ns: int
    poses: Floats
    confidence: Floats
    presence: NDArray[np.uint8]
    padding_m: Floats
    error_m: Floats
    moving: frozenset[str]
    joint_ranges: Floats
    joint_positions: Floats
    joint_stray: Floats
    seen_joint_stray: Floats
    stale_robots: frozenset[str]
    attachments: Mapping[str, Attachment]
    supports: Mapping[str, str]
    riders: Mapping[str, Attachment]
    engaged: frozenset[frozenset[str]]
    modules: Mapping[str, ModuleState]
    reasons: tuple[Reason, ...]
    notices: tuple[Reason, ...]
    changed: tuple[str, ...]

    @property
    def trusted(self) -> bool:
        return not self.reasons


@dataclass(frozen=True, eq=False)
class CellSnapshot(SnapshotContents):
    """Immutable, arrays included. Rows follow ``cell.entity_ids`` and columns ``cell.kinematics.movable``."""

    cell: Cell = field(repr=False)

    def pose_of(self, entity_id: str) -> Floats | None:
        """The world pose by canonical ID; None if it was never seen, is absent or is only known to be in its region."""
        row = self.cell.entity_row[entity_id]
        pose: Floats = self.poses[row]
        return pose if self.presence[row] <= Presence.STALE else None

    def link_pose(self, link: str) -> Floats:
        """The pose (4, 4) of a link or any entity, known or not. Raises KeyError for an unknown canonical ID."""
        pose: Floats = self.poses[self.cell.entity_row[link]]
        return pose

    def range_of(self, instance: str, local_joint: str) -> tuple[float, float]:
        joint = self.cell.instances[instance].joints[local_joint]
        low, high = self.joint_ranges[self.cell.kinematics.column[joint]].tolist()
        return low, high

    def as_scene_snapshot(self) -> SceneSnapshot:
        """The same moment in the registry's terms, as one environment. A pose that is not known is NaN."""
        poses = np.where((self.presence <= Presence.STALE)[:, None, None], self.poses, np.nan)
        changed = np.zeros(len(poses), dtype=bool)
        changed[[self.cell.entity_row[entity_id] for entity_id in self.changed]] = True
        joints = {
            (name, local): ObservedArticulationJointState([[sum(span) / 2]], [span[0] == span[1]])
            for name, instance in self.cell.instances.items()
            for local in instance.joints
            for span in [self.range_of(name, local)]
        }
        return SceneSnapshot.from_arrays(
            timestamp=self.stamp_ns / SECOND_NS,
            version=self.version,
            entity_ids=self.cell.entity_ids,
            poses=poses[:, None],
            confidences=self.confidence,
            collision_world_revision=(self.revision,),
            collision_entity_ids=self.cell.registry.dynamic_collision_entity_ids,
            articulation_joints=joints,
            changed=changed,
            world_frame=self.cell.world_frame,
            faults=tuple(map(_as_fault, self.reasons)) + self._swept_links(),
        )

    def _swept_links(self) -> tuple[SceneFault, ...]:
        """That snapshot has one pose for each link, which does not cover a link that is somewhere in a range."""
        kinematics = self.cell.kinematics
        swept = kinematics.links_below(self.joint_ranges[:, 0] != self.joint_ranges[:, 1])
        links = (link for link, is_swept in zip(kinematics.link_ids, swept, strict=True) if is_swept)
        text = "a joint above it is known only as a range"
        return tuple(SceneFault(link, FaultKind.INVALID_JOINT, text) for link in links if link in self.cell.shapes)


_FAULT_KINDS = {
    "SCENE_STALE": FaultKind.STALE,
    "SCENE_CONFIDENCE_LOW": FaultKind.LOW_CONFIDENCE,
    "SCENE_POSE_INVALID": FaultKind.INVALID_POSE,
    "SCENE_STATIC_MOVED": FaultKind.STATIC_MOVED,
}


def _as_fault(reason: Reason) -> SceneFault:
    return SceneFault(reason.subject, _FAULT_KINDS.get(reason.code, FaultKind.SOURCE_FAILED), reason.message)
