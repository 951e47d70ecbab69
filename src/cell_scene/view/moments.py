"""One moment to draw, whether it comes from a button, a plan, a bag or the live cell."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from cell_scene.actuation.packml import KNOWN_CODES, State
from cell_scene.geometry.poses import Floats, frozen
from cell_scene.model.cell import Cell
from cell_scene.scene.snapshot import CellSnapshot, ModuleState, Reason

if TYPE_CHECKING:
    from cell_scene.planners.checks import Contact


@dataclass(frozen=True, eq=False)
class Way:
    """``waypoints`` (N, len(joints)) through ``scene``."""

    scene: CellSnapshot
    joints: tuple[str, ...]
    waypoints: Floats

    def positions_at(self, places: ArrayLike) -> Floats:
        """(..., len(joints)), where 2.5 is midway between the third waypoint and the fourth."""
        rows = np.arange(len(self.waypoints))
        return np.stack([np.interp(np.asarray(places), rows, column) for column in self.waypoints.T], axis=-1)

    def scene_at(self, place: float) -> CellSnapshot:
        return posed(self.scene, dict(zip(self.joints, self.positions_at(place).tolist(), strict=True)))


@dataclass(frozen=True, eq=False)
class Moment:
    """
    ages_s: Since each object, measured joint and module was last heard of. None offline, where no time passes.
    remarks: What a check had to say beyond its contacts and the snapshot's own reasons.
    path: The move that it is part of.
    reserved: What is left of each path that a robot has reserved.
    recorded: The contacts in a replay's words, which tell a hit from a margin and give its depth.
    """

    snapshot: CellSnapshot
    caption: str
    contacts: tuple[Contact, ...] = ()
    ages_s: Mapping[str, float] | None = None
    remarks: tuple[Reason, ...] = ()
    path: Way | None = None
    reserved: tuple[Way, ...] = ()
    recorded: tuple[str, ...] = ()

    @property
    def contact_texts(self) -> tuple[str, ...]:
        return self.recorded or tuple(map(contact_text, self.contacts))


def posed(snapshot: CellSnapshot, positions: Mapping[str, float]) -> CellSnapshot:
    """The snapshot with these joints, and all that they carry, at exactly these values."""
    cell = snapshot.cell
    kinematics = snapshot.cell.kinematics
    values = snapshot.joint_positions.copy()
    ranges = snapshot.joint_ranges.copy()
    poses = snapshot.poses.copy()
    values[[kinematics.column[joint] for joint in positions]] = list(positions.values())
    values = kinematics.with_followers(values)
    driven = kinematics.driven_by(positions)
    ranges[driven] = values[driven, None]
    poses[: len(kinematics.link_ids)] = kinematics.forward(values)
    for name, rider in snapshot.riders.items():
        poses[cell.entity_row[name]] = poses[cell.entity_row[rider.link]] @ rider.link_from_object
    stale = (name for name in snapshot.stale_robots if not driven[cell.columns_of(name)].any())
    return replace(
        snapshot,
        joint_positions=frozen(values),
        joint_ranges=frozen(ranges),
        poses=frozen(poses),
        stale_robots=frozenset(stale),
    )


def contact_text(contact: Contact) -> str:
    """Without its place along a path, which only the path's owner can read."""
    return str(replace(contact, fraction=0.0))


def state_text(module: ModuleState) -> str:
    state = State(module.state).name if module.state in KNOWN_CODES else "unknown"
    return f"{state} {module.running}".strip()


def packml_instances(cell: Cell) -> list[str]:
    return [name for name, instance in cell.instances.items() if instance.capabilities]
