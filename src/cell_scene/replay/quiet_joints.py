"""Reads the planned robot's joint states in bulk, so that the feed needs only some of them.

Those in between go straight to the check of the motion, which still gets every one. Any that the feed might have
something to say about is fed, with the one before it.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from cell_scene.geometry.poses import Floats, Mask, Nanoseconds
from cell_scene.replay.bags.storage import Message
from cell_scene.replay.options import DEFAULT_PERIOD_S
from cell_scene.replay.robot_samples import SampleRun
from cell_scene.replay.routing import Route
from cell_scene.scene.joints.measured_joint import least_gap_ns, top_speed_of
from cell_scene.scene.joints.ranges import joints_of_the_only_planned_robot
from cell_scene.sources.channels import Kind
from cell_scene.sources.feed import SceneFeed
from cell_scene.sources.joint_states import Driver
from cell_scene.timing import SECOND_NS, to_ns

_FEWEST = 16  # For fewer messages, numpy costs more than it saves.
_STEPS_WHILE_FRESH = 3  # A longest step is a fifth of max_age_s, and one more may follow a period.
_NOISE = 1e-3  # Radians or metres. It is less than what the feed takes for a jump between two publishers.


class Unfed(NamedTuple):
    """Stands in a batch for joint states in a row. ``stamp_before_ns`` is that of the one before them."""

    driver: Driver
    stamp_before_ns: int
    run: SampleRun
    messages: list[Message]

    def follows_on(self) -> bool:
        """Whether the feed has taken the one before them. If not, they must be fed after all."""
        driver = self.driver
        return driver.watch.newest_ns == self.stamp_before_ns and driver.last_stamp_ns == self.stamp_before_ns


class QuietJoints:
    """The feed gets a joint state at least every ``period_s``, and all those around the ``moments_ns``.

    With no period, it gets them only often enough to keep them fresh, unless the robot could hold or hide something.
    """

    def __init__(self, feed: SceneFeed, period_s: float | None, moments_ns: Collection[int]) -> None:
        cell = feed.cell
        self._joint_states = feed.joint_states
        self._moments_ns = moments_ns
        planned = joints_of_the_only_planned_robot(cell)
        joints = [joint for joint in cell.kinematics.movable if joint.name in planned]
        owners = [cell.instance_of_link[joint.child] for joint in joints]
        self._columns = {cell.kinematics.column[joint.name] for joint in joints}
        self._top_speeds = {
            cell.kinematics.column[joint.name]: top_speed_of(joint, owner)
            for joint, owner in zip(joints, owners, strict=True)
        }
        self._longest_step_ns = min(map(least_gap_ns, owners), default=0)
        self._period_ns = min(to_ns(DEFAULT_PERIOD_S if period_s is None else period_s), self._longest_step_ns)
        if period_s is None and cell.objects.keys().isdisjoint(cell.registry.dynamic_collision_entity_ids):
            self._period_ns = _STEPS_WHILE_FRESH * self._longest_step_ns

    def thinned(self, batch: list[Message]) -> list[Message]:
        """The batch, with each quiet run as one message whose label is an Unfed."""
        if not (self._columns and self._period_ns and len(batch) >= _FEWEST):
            return batch
        if (found := self._find_driver(batch)) is None:
            return batch
        route, size, driver = found
        places = np.array([i for i, (_, label, raw) in enumerate(batch) if label is route and len(raw) == size])
        places, run = self._decoded(batch, places, driver)
        is_unfed = np.zeros(len(places), dtype=bool)
        is_next = self._is_quiet(run) & (np.diff(places) == 1)
        is_unfed[1:-1] = is_next[:-1] & is_next[1:] & (np.diff(run.times_ns[1:] // self._period_ns) == 0)
        for moment_ns in self._moments_ns:
            is_unfed &= np.abs(run.times_ns - moment_ns) > 2 * self._period_ns
        thinned: list[Message] = []
        done = 0
        for first, end in (np.flatnonzero(np.diff(is_unfed)) + 1).reshape(-1, 2).tolist():
            place = places.item(first)
            thinned += batch[done:place]
            done = place + end - first
            unfed = Unfed(driver, run.stamps_ns.item(first - 1), run.part(slice(first, end)), batch[place:done])
            thinned.append((batch[place][0], unfed, b""))
        return thinned + batch[done:]

    def _find_driver(self, batch: list[Message]) -> tuple[Route, int, Driver] | None:
        """One that gives the whole robot and nothing else, and that the feed has no doubt about."""
        for _, route, raw in batch[:_FEWEST]:
            if type(route) is Route and route.kind is Kind.JOINT_STATES:
                driver = self._joint_states.driver_of(route.topic, raw)
                if driver and set(driver.measured) == self._columns and not (driver.unproven or driver.shared):
                    return route, len(raw), driver
        return None

    def _decoded(self, batch: list[Message], places: np.ndarray, driver: Driver) -> tuple[np.ndarray, SampleRun]:
        """Those of the messages that have the driver's layout."""
        layout = driver.layout
        data = np.frombuffer(b"".join([batch[place][2] for place in places.tolist()]), np.uint8).reshape(
            len(places), -1
        )
        names = np.concatenate([np.arange(start, end) for start, end in layout.reader.spans])
        matches = (data.take(names, axis=1) == np.frombuffer(layout.reader.raw, np.uint8)[names]).all(axis=1)
        places = places[matches]
        offsets = np.array([offset for offset, _ in layout.fields])
        numbers = data.take((offsets[:, None] + np.arange(8)).ravel(), axis=1)[matches]
        order = layout.reader.order
        seconds, nanoseconds = numbers.view(f"{order}u4")[:, :2].astype(np.int64).T
        times_ns: Nanoseconds = np.array([batch[place][0] for place in places.tolist()])
        positions: Floats = numbers.view(f"{order}f8")[:, 1:].astype(np.float64)
        return places, SampleRun(times_ns, driver.measured, positions, seconds * SECOND_NS + nanoseconds)

    def _is_quiet(self, run: SampleRun) -> Mask:
        """For each step from one to the next: whether it is on time, and one that the robot can make."""
        steps_ns = np.diff(run.stamps_ns)
        speeds = np.array([self._top_speeds[column] for column in run.columns])
        with np.errstate(all="ignore"):
            is_possible = np.abs(np.diff(run.positions, axis=0)) <= _NOISE + speeds * (steps_ns[:, None] * 2e-9)
        is_on_time = (steps_ns > 0) & (np.maximum(steps_ns, np.diff(run.times_ns)) <= self._longest_step_ns)
        is_quiet: Mask = is_on_time & is_possible.all(axis=1)
        return is_quiet
