"""Whether it is known where a stroke happened. One that completes ahead of the joint states waits for them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cell_scene.actuation.runs import Event, Happened
from cell_scene.model.cell import Capability, Cell, Instance
from cell_scene.scene.joints.measured_joint import MeasuredJoint
from cell_scene.scene.joints.ranges import JointRanges
from cell_scene.scene.parts.attachments import EXACT_RANGE, Attachments
from cell_scene.scene.snapshot import Reason


class Due(NamedTuple):
    """An event to act on now. If it ``was_blind``, its hand may have been anywhere at the time."""

    instance: Instance
    event: Event
    was_blind: bool = False


class _Running(NamedTuple):
    """``is_outdated``: the report of its start was held up, and the hand had moved by the time that it came."""

    capability: Capability
    began_ns: int
    is_outdated: bool


@dataclass
class _Waiting:
    """``before``: the last position of each of the ``joints`` that was missing when the stroke completed."""

    instance: Instance
    run: _Running
    joints: list[MeasuredJoint]
    before: dict[MeasuredJoint, float]
    was_standing: bool
    was_seen_running: bool

    @property
    def is_over(self) -> bool:
        return not any(joint.is_missing or joint.lags_behind(self.run.began_ns) for joint in self.joints)

    def due(self) -> Due:
        """A hand that stood during its stroke is padded for the way it has gone since, as for any late COMPLETE.

        One that was last seen moving may have gone further and come back, as in every pick.
        """
        moves = (abs(joint.difference(joint.last_position, before)) for joint, before in self.before.items())
        has_stayed = self.is_over and max(moves, default=0.0) <= EXACT_RANGE
        was_blind = not (self.was_standing and (self.was_seen_running or has_stayed))
        return Due(self.instance, Event(Happened.FINISHED, self.run.capability), was_blind)


class BlindStrokes:
    """``waiting`` is by instance, in the order of completion."""

    def __init__(self, cell: Cell, joints: JointRanges, attachments: Attachments) -> None:
        self._cell = cell
        self._attachments = attachments
        self._measured = joints.measurements.joints
        actuated = {joint for tracker in joints.trackers.values() for joint in tracker.actuated}
        is_leader = np.array([joint.mimic is None for joint in cell.kinematics.movable], dtype=bool)
        self._needs_measuring = is_leader & ~cell.kinematics.driven_by(actuated)
        self._running: dict[str, _Running] = {}
        self.waiting: dict[str, _Waiting] = {}

    def hear(self, instance: Instance, event: Event, now_ns: int, late_ns: int) -> list[Due]:
        """Any event but a completion ends all waiting, since it may build on what was completed."""
        capability = event.capability
        run = self._running.pop(instance.name, None)
        if event.happened is Happened.BEGAN and capability:
            joints = self._joints_of(instance, capability) if late_ns else []
            is_outdated = any(joint.moved_ns > now_ns - late_ns for joint in joints)
            self._running[instance.name] = _Running(capability, now_ns, is_outdated)
        if event.happened is not Happened.FINISHED or capability is None:
            return [*self._end(list(self.waiting)), Due(instance, event)]
        run = _Running(capability, now_ns, is_outdated=False) if run is None else run._replace(capability=capability)
        joints = self._joints_of(instance, capability)
        missing = [joint for joint in joints if joint.is_missing]
        waiting = _Waiting(
            instance,
            run,
            joints,
            before={joint: joint.last_position for joint in missing},
            was_standing=not any(joint.meter.speed for joint in missing),
            was_seen_running=all(joint.measured_ns >= run.began_ns for joint in joints),
        )
        if run.is_outdated or waiting.is_over:
            return [Due(instance, event, was_blind=run.is_outdated)]
        self.waiting[instance.name] = waiting
        return []

    def take_due(self) -> list[Due]:
        """The strokes whose joint states are back."""
        return self._end([name for name, waiting in self.waiting.items() if waiting.is_over])

    def parts_at_stake(self) -> set[str]:
        """Those that a hand which we cannot see may be closing on, and so may hide."""
        strokes = [each.run.capability for each in self.waiting.values()]
        for name, (capability, *_) in self._running.items():
            joints = self._joints_of(self._cell.instances[name], capability) if capability.attaches else []
            if any(joint.is_missing for joint in joints):
                strokes.append(capability)
        return {part for capability in strokes for part in capability.attaches}

    def reasons(self) -> Iterator[Reason]:
        for name, waiting in self.waiting.items():
            text = f"{name}.{waiting.run.capability.name} has completed, but the joint states of that time are missing."
            yield Reason("SCENE_ATTACHMENT_UNKNOWN", name, f"{text} What it holds will be known when they come.")

    def _end(self, names: list[str]) -> list[Due]:
        return [self.waiting.pop(name).due() for name in names]

    def _joints_of(self, instance: Instance, capability: Capability) -> list[MeasuredJoint]:
        """Those that move the hand, or a part which the stroke handles."""
        parts = {*capability.attaches, *capability.touches, *capability.releases}
        links = [grip.link for name, grip in self._attachments.by_object.items() if name in parts]
        if capability.attaches:
            links.append(capability.attach_link or instance.root_link)
        kinematics = self._cell.kinematics
        moves_them = kinematics.moved_by[[kinematics.link_row[link] for link in links]].any(axis=0)
        return [self._measured[column] for column in np.flatnonzero(moves_them & self._needs_measuring)]
