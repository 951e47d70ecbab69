"""A goal's curve from where the robot stands: its proof, and where on it the robot is."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import comb
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cell_scene.geometry.poses import Floats, Mask
from cell_scene.interlock.moved_boxes import MovedBoxes
from cell_scene.model.cell import Cell
from cell_scene.model.interlock import GateSettings
from cell_scene.planners.checks import CheckRefused, Contact, Start, Verdict, Watch
from cell_scene.planners.checks.context import CheckContext
from cell_scene.planners.checks.linkage import link_of
from cell_scene.planners.checks.paths import Path
from cell_scene.planners.checks.timing import Derivatives
from cell_scene.planners.checks.trajectories import JointGroup, Trajectory
from cell_scene.scene.snapshot import CellSnapshot

_CHORD_SHARE = 0.05
"""Of the tracking error: how far the straight lines that stand for a curve may be from it."""
_ROW_STEP_M = 0.04
_MAX_ROWS_FOR_LENGTH = 2000
_BEZIER_FROM_POWERS = np.array([[comb(point, power) / comb(5, power) for point in range(6)] for power in range(1, 6)])


@dataclass(frozen=True)
class Goal:
    """A trajectory, as `Checker.check_trajectory` takes it. Its times count from when it is forwarded."""

    joints: Sequence[str]
    waypoints: ArrayLike
    times_s: ArrayLike | None = None
    velocities: Derivatives = None
    accelerations: Derivatives = None


class Objection(NamedTuple):
    """Why a route is not clear. ``may_pass``: it only meets what moves now, or a grip or release is not yet over."""

    text: str
    may_pass: bool


class Router:
    """Makes the routes of one robot. ``joints`` are its planned joints, in the order of every position here."""

    def __init__(self, cell: Cell, settings: GateSettings) -> None:
        kinematics = cell.kinematics
        self._cell = cell
        self._settings = settings
        self.context = CheckContext(cell)
        self.joints = self.context.linkage.planned[settings.robot]
        self.max_age_s = cell.instances[settings.robot].max_age_s
        self.tube_m = settings.tracking_error_m * (1 - _CHORD_SHARE)
        self._boxes = MovedBoxes(cell, self.joints)
        self.levers_m = self._boxes.levers_m[self._boxes.columns]
        self.distance_m = self._boxes.distance_m
        self.short_way = self._boxes.short_way
        others = [gate.robot for gate in cell.gates if gate.robot != settings.robot]
        self._of_other_gates = kinematics.driven_by(j for name in others for j in self.context.linkage.planned[name])
        self.group = lru_cache(maxsize=8)(self._group)
        self.for_proof = lru_cache(maxsize=1)(self._for_proof)

    def follow(self, snapshot: CellSnapshot) -> None:
        self._boxes.follow(snapshot)
        self.levers_m = self._boxes.levers_m[self._boxes.columns]

    def plan(self, goal: Goal, position: Sequence[float]) -> "Route":
        """Raises CheckRefused if the controller's curve cannot be known, or moves other joints than the robot's."""
        group = self.group(tuple(goal.joints))
        if foreign := [joint for joint in group.reader.given if joint not in self.joints]:
            raise CheckRefused(f"{foreign[0]} is not a planned joint of {self._settings.robot}. Leave it out.")
        slots = [self.joints.index(joint) for joint in group.named]
        start = Start([position[slot] for slot in slots])
        path = group.reader.path(goal.waypoints, goal.times_s, goal.velocities, goal.accelerations, start)
        points, places = _straight_lines(path, self.levers_m[slots], self._settings.tracking_error_m * _CHORD_SHARE)
        rows = np.tile(position, (len(points), 1))
        rows[:, slots] = points
        times_s = np.zeros(len(path.points)) if path.times_s is None else path.times_s
        watch = Watch(self.context, Trajectory(group, path))
        return Route(self, watch, rows, np.interp(places, np.arange(len(times_s)), times_s))

    def is_with_one_of(self, contact: Contact, snapshot: CellSnapshot, moving: Collection[str]) -> bool:
        """Whether one of its bodies belongs to, or is moved by, another instance that moves now."""
        cell = self._cell
        for link in (link_of(body, snapshot) for body in (contact.a, contact.b)):
            if link in cell.kinematics.link_row:
                joints = self.context.linkage.leaders_in(cell.kinematics.moved_by[cell.kinematics.link_row[link]])
                movers = {self.context.linkage.owner(joint) for joint in joints if joint not in self.joints}
                if any(name in moving or snapshot.modules[name].running for name in movers):
                    return True
        return False

    def _group(self, names: tuple[str, ...]) -> JointGroup:
        moved = [*self._boxes.links, *self._cell.objects]
        clearance_m = self._settings.tracking_error_m
        return JointGroup(self.context, names, self._settings.robot, clearances_m=dict.fromkeys(moved, clearance_m))

    def _for_proof(self, snapshot: CellSnapshot) -> CellSnapshot:
        """Another gate's robot is not padded for what it may do next. That is what its reservation is for."""
        return without_stray(snapshot, self._of_other_gates)


class Route:
    """``path`` has its rows, one after the other. Progress is the number of a row that the robot has passed."""

    def __init__(self, router: Router, watch: Watch, rows: Floats, times_s: Floats) -> None:
        self._router = router
        self._watch = watch
        self._watched_from = 0
        self._rows = rows
        self._times_s = times_s
        self._steps_m = np.diff(rows, axis=0) * router.levers_m
        self._squares = np.maximum((self._steps_m**2).sum(axis=1), 1e-24)
        self._levers_m = router.levers_m
        self.path = tuple(rows.ravel().tolist())

    def remaining_s(self, progress: int) -> float:
        return float(self._times_s[-1] - self._times_s[progress])

    def locate(self, position: Sequence[float], progress: int) -> tuple[int, float]:
        """The new progress, and how far the robot is from the rest of the path, at most.

        Where the path passes one place twice, the robot is taken to be on the earlier pass.
        """
        offsets_m = self._router.short_way(position - self._rows[progress:-1]) * self._levers_m
        steps_m = self._steps_m[progress:]
        shares = np.clip((offsets_m * steps_m).sum(axis=1) / self._squares[progress:], 0.0, 1.0)
        distances_m = np.abs(offsets_m - shares[:, None] * steps_m).sum(axis=1)
        within = np.flatnonzero(distances_m <= self._router.tube_m)
        if not len(within):
            return progress, float(distances_m.min())
        return progress + int(within[0]), float(distances_m[within[0]])

    def objection(self, snapshot: CellSnapshot, progress: int, moving: Collection[str]) -> Objection | None:
        """Against what remains. ``moving`` has the instances that the arbiter knows to move."""
        router = self._router
        snapshot = router.for_proof(snapshot)
        result = self._watch.update(snapshot)
        if result.verdict is Verdict.BLOCKED and progress > self._watched_from:
            last = len(self._rows) - 1
            rest = Path.straight(self._rows).part(progress, last, 0, last)
            self._watch = Watch(router.context, Trajectory(router.group(router.joints), rest))
            self._watched_from = progress
            result = self._watch.update(snapshot)
        if result.verdict is Verdict.CLEAR:
            return None
        if result.reasons:
            may_pass = all(reason.code == "SCENE_HOLD_CHANGING" for reason in result.reasons)
        else:
            may_pass = all(router.is_with_one_of(each, snapshot, moving) for each in result.contacts)
        return Objection(f"{result.verdict}: {result.text}", may_pass)


def without_stray(snapshot: CellSnapshot, joints: Mask) -> CellSnapshot:
    """The snapshot, with these joints (J,) not padded for how far they may move unreported."""
    if not joints.any():
        return snapshot
    kept = ~joints
    return replace(snapshot, joint_stray=snapshot.joint_stray * kept, seen_joint_stray=snapshot.seen_joint_stray * kept)


def _straight_lines(path: Path, levers_m: Floats, tolerance_m: float) -> tuple[Floats, Floats]:
    """Points (N, C) on the path whose joining lines keep within the tolerance, and their places among its points."""
    points = path.points
    bends = path.curve.bends
    powers = np.arange(1, 6)
    if len(bends):
        coefficients = bends.view(np.float64).reshape(*bends.shape, -1)[..., :5]
    else:
        coefficients = np.diff(points, axis=0)[..., None] * (powers == 1)
    control_points = coefficients @ _BEZIER_FROM_POWERS  # They bound the curve's length and how much it bends.
    lengths_m = np.abs(np.diff(control_points)).sum(axis=2) @ levers_m
    curvatures_m = 5 * 4 * np.abs(np.diff(control_points, 2)).max(axis=2) @ levers_m
    step_m = max(_ROW_STEP_M, lengths_m.sum() / _MAX_ROWS_FOR_LENGTH)
    counts = np.ceil(np.maximum(np.sqrt(curvatures_m / (8 * tolerance_m)), np.maximum(lengths_m / step_m, 1))).astype(
        int
    )
    segments = np.repeat(np.arange(len(counts)), counts)
    shares = (np.arange(len(segments)) - (np.cumsum(counts) - counts)[segments]) / counts[segments]
    rises = np.einsum("nck,nk->nc", coefficients[segments], shares[:, None] ** powers)
    return np.vstack([points[segments] + rises, points[-1]]), np.append(segments + shares, len(counts))
