"""The boxes around whatever some joints move, and the space that they take as they do."""

from collections.abc import Sequence
from math import ceil, hypot, prod, tau

import numpy as np

from cell_scene.geometry.kinematics import JointKind
from cell_scene.geometry.poses import IDENTITY, Floats
from cell_scene.interlock.spaces import Space, box_around
from cell_scene.model.cell import Cell
from cell_scene.scene.snapshot import CellSnapshot
from cell_scene.world.robot import Robot, reach_m, strays_m

_PATH_STEP_M = 0.04
_MAX_PATH_STEPS = 400
_SWEEP_STEP_M = 0.02
_MAX_SWEEP_STEPS = 256
_SMALL_MOVE = 1e-3


class MovedBoxes:
    """The links below ``leaders``, and the parts that ride on them. Call ``follow`` first, with each snapshot."""

    def __init__(self, cell: Cell, leaders: Sequence[str]) -> None:
        kinematics = cell.kinematics
        self._cell = cell
        self._tree = Robot(cell, None)
        self.columns = [kinematics.column[joint] for joint in leaders]
        self._endless = np.array([kinematics.movable[i].kind is JointKind.CONTINUOUS for i in self.columns], dtype=bool)
        below = np.flatnonzero(kinematics.links_below(kinematics.driven_by(leaders)))
        self.links = [kinematics.link_ids[row] for row in below]
        self.moved_by = kinematics.moved_by[below].any(axis=0)
        """(J,): every joint that moves one of the links."""
        joint_count = len(kinematics.movable)
        self._gearing = np.abs(
            kinematics.with_followers(np.eye(joint_count)) - kinematics.with_followers(np.zeros(joint_count))
        )
        self.load: object = None
        """Equal while the same parts ride in the same way."""
        self.levers_m = np.ones(joint_count)
        """(J,): how far a joint moves any point, at most, for each radian or metre. Followers count with leaders."""

    def follow(self, snapshot: CellSnapshot) -> None:
        cell = self._cell
        riders = [(name, rider) for name, rider in snapshot.riders.items() if rider.link in self.links]
        paddings_m = [snapshot.padding_m.item(cell.entity_row[name]) for name, _ in riders]
        load = [(name, rider.link, rider.link_from_object.tobytes()) for name, rider in riders], paddings_m
        if load == self.load:
            return
        self.load = load
        bodies = [(link, link, IDENTITY, 0.0) for link in self.links]
        for (name, rider), padding_m in zip(riders, paddings_m, strict=True):
            bodies.append((name, rider.link, rider.link_from_object, padding_m))
        self._build(snapshot, bodies)

    def distance_m(self, a: Sequence[float], b: Sequence[float]) -> float:
        """No point is further apart at these two positions of the leaders."""
        return float(np.abs(self.short_way(np.subtract(a, b))) @ self.levers_m[self.columns])

    def short_way(self, differences: Floats) -> Floats:
        """Differences (..., len(leaders)), without the whole turns of continuous joints."""
        if not self._endless.any():
            return differences
        return np.where(self._endless, differences - tau * np.round(differences / tau), differences)

    def along(self, snapshot: CellSnapshot, rows: Floats, margin_m: float) -> Space:
        """On the straight lines between ``rows`` (N, len(leaders)). Progress counts in rows."""
        levers_m = self.levers_m[self.columns]
        travelled_m = np.concatenate([[0.0], np.cumsum(np.abs(np.diff(rows, axis=0)) @ levers_m)])
        count = min(max(ceil(travelled_m[-1] / _PATH_STEP_M), 1), _MAX_PATH_STEPS)
        step_m = travelled_m[-1] / count
        middles_m = (np.arange(count) + 0.5) * step_m
        low, high = snapshot.joint_ranges.T
        positions = np.tile((low + high) / 2, (count, 1))
        positions[:, self.columns] = np.transpose([np.interp(middles_m, travelled_m, values) for values in rows.T])
        doubt = (high - low) / 2 + snapshot.seen_joint_stray
        doubt[self._gearing[self.columns].any(axis=0)] = 0.0
        # A box moves no further than the whole robot's fastest point, and one near the base much less.
        shares = (self._box_levers_m @ self._gearing[self.columns].T / np.maximum(levers_m, 1e-12)).max(axis=1)
        padding_m = self._box_levers_m @ doubt + shares * step_m / 2 + margin_m
        until = np.searchsorted(travelled_m, middles_m + step_m / 2 + 1e-9).astype(float)
        return self._space(positions, padding_m, until)

    def within(self, snapshot: CellSnapshot, ranges: Floats) -> Space:
        """At any positions within ``ranges`` (J, 2)."""
        low, high = ranges.T
        widths = np.where(self.moved_by & (self.levers_m > 0), high - low, 0.0)
        counts = np.maximum(np.ceil(widths * self.levers_m / _SWEEP_STEP_M), 1).astype(int)
        while prod(counts.tolist()) > _MAX_SWEEP_STEPS:
            counts[counts.argmax()] = ceil(counts.max() / 2)
        steps = widths / counts
        positions = (low + steps / 2)[None]
        for column in np.flatnonzero(counts > 1):
            positions = np.repeat(positions, counts[column], axis=0)
            positions[:, column] += np.resize(np.arange(counts[column]), len(positions)) * steps[column]
        return self._space(positions, self._box_levers_m @ (steps / 2 @ self._gearing + snapshot.seen_joint_stray))

    def anywhere(self, snapshot: CellSnapshot) -> Space:
        """One cube that holds everything that they can reach."""
        kinematics = self._cell.kinematics
        first = kinematics.movable[min(self.columns)]
        pose = np.eye(4)
        pose[:3, 3] = (IDENTITY if first.parent is None else snapshot.link_pose(first.parent))[:3, 3]
        half_m = 0.0
        for row, radius_m in zip(self._link_rows, self._radii_m, strict=True):
            for joint in reversed(self._tree.chain_to(kinematics.link_ids[row]).down):
                if joint.child in self.links:
                    radius_m += hypot(*joint.parent_from_joint[:3, 3].tolist())
                    if joint.kind is JointKind.PRISMATIC:
                        radius_m += np.abs(kinematics.travel[kinematics.column[joint.name]]).max()
            half_m = max(half_m, radius_m)
        return Space(pose[None], np.full((1, 3), half_m))

    def _build(self, snapshot: CellSnapshot, bodies: list[tuple[str, str, Floats, float]]) -> None:
        kinematics = self._cell.kinematics
        small_move = np.full(len(kinematics.movable), _SMALL_MOVE)
        self._link_rows: list[int] = []
        self._radii_m: list[float] = []
        poses = []
        halves_m = []
        levers_m = []
        for name, link, link_from_body, padding_m in bodies:
            if shapes := self._cell.shapes.get(name):
                radius_m = reach_m(shapes, link_from_body, padding_m)
                lever_m = strays_m(self._tree.chain_to(link), small_move, snapshot, radius_m) / _SMALL_MOVE
                for body_from_box, half_m in map(box_around, shapes):
                    self._link_rows.append(kinematics.link_row[link])
                    self._radii_m.append(radius_m)
                    poses.append(link_from_body @ body_from_box)
                    halves_m.append(half_m + padding_m)
                    levers_m.append(lever_m)
        self._link_from_box = np.reshape(poses, (len(poses), 4, 4))
        self._half_m = np.reshape(halves_m, (len(poses), 3))
        self._box_levers_m = np.reshape(levers_m, (len(poses), len(small_move)))
        self.levers_m = (self._box_levers_m @ self._gearing.T).max(axis=0, initial=0.0)

    def _space(self, positions: Floats, padding_m: Floats, until: Floats | None = None) -> Space:
        world_from_box = self._cell.kinematics.forward(positions)[:, self._link_rows] @ self._link_from_box
        half_m = np.tile(self._half_m + padding_m[:, None], (len(positions), 1))
        return Space(
            world_from_box.reshape(-1, 4, 4), half_m, None if until is None else np.repeat(until, len(self._link_rows))
        )
