"""Turns observations, PackML reports and commands into versioned snapshots of one cell."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import ArrayLike

from cell_scene.actuation.packml import Status
from cell_scene.actuation.runs import Happened
from cell_scene.errors import CellSceneError, did_you_mean
from cell_scene.geometry.poses import Floats, Indices, invert, rigid
from cell_scene.model.cell import Capability, Cell
from cell_scene.scene.joints.module import ModuleTracker
from cell_scene.scene.joints.ranges import JointRanges
from cell_scene.scene.objects.freshness import NEVER_AGES
from cell_scene.scene.objects.tracker import ObjectTracker, selected
from cell_scene.scene.parts.carriers import Carriers
from cell_scene.scene.publisher import Publisher
from cell_scene.scene.restart import take_over
from cell_scene.scene.sightings import Sighted, Sightings
from cell_scene.scene.snapshot import CellSnapshot, Reason
from cell_scene.timing import SECOND_NS

__all__ = ["NEVER_AGES", "CellProvider", "CommandRefused"]

MAX_REPORTS = 256
"""Sources report under names that come off the wire. Past this many, one reason stands for the rest."""


class CommandRefused(CellSceneError):
    """Nothing has changed."""


class CellProvider:
    """Inputs are cheap, and ``tick`` does the work. Times are nanoseconds on the receiving clock.

    It reads no clock and is not thread-safe, so the same calls always give the same snapshots.
    """

    def __init__(self, cell: Cell, epoch: int = 0) -> None:
        self.cell = cell
        self.epoch = epoch
        self._joints = JointRanges(cell)
        self._objects = ObjectTracker(cell)
        self._carriers = Carriers(cell, self._joints, self._objects)
        self._attachments = self._carriers.attachments
        self._gripping = self._carriers.gripping
        self._sightings = Sightings(self._joints, self._objects, self._carriers)
        self._publisher = Publisher(cell, self._joints, self._objects, self._carriers)
        self._reports: dict[tuple[str, str], tuple[Reason, bool]] = {}
        self._unlisted: dict[str, set[str]] = {}
        self._witnesses: dict[tuple[str, str], set[str]] = {}
        self._now_ns = self._ticked_ns = 0
        self._stroke_began = False

    def tick(self, now_ns: int) -> CellSnapshot:
        """The same snapshot as before, unless something changed. Time that goes back begins a new epoch."""
        if now_ns < self._ticked_ns:
            self.new_epoch()
        self._now_ns = self._ticked_ns = now_ns
        self._joints.advance(now_ns)
        self._act_on_events()
        self._carriers.follow(now_ns)
        stroke_began = self._stroke_began
        self._stroke_began = False
        return self._publisher.publish(self.epoch, now_ns, dict(self._reports.values()), stroke_began=stroke_began)

    @property
    def next_deadline_ns(self) -> int:
        """With no further input, no tick before this time gives a new snapshot."""
        return min(self._joints.deadline_ns, self._objects.deadline_ns) + 1

    def covers_sightings(self) -> bool:
        """Whether the last snapshot still contains every object as it was last seen, with nothing new to say of it."""
        return self._objects.is_covered()

    def spare_m(self) -> Floats:
        """How far each object may move on from its last sighting before ``covers_sightings`` could turn false."""
        return self._objects.spare_m()

    @property
    def objects_stand(self) -> bool:
        """Whether no object moves or can move by itself, so that a sighting within its padding is only noise."""
        return not (self._objects.settled.speed_m_s.any() or self._objects.estimates.is_moving.any())

    @property
    def robot_matters_from_ns(self) -> int:
        """Until then, as of the last tick, the motion of the one planned robot changes no more than its own pose."""
        return self._carriers.robot_matters_from_ns

    def ages_s(self, now_ns: int) -> dict[str, float]:
        """Seconds since each observed object, measured joint and PackML instance was last heard of."""
        heard = {name: tracker.liveness.heard_ns for name, tracker in self._joints.trackers.items()}
        modules = {name: (now_ns - heard_ns) / SECOND_NS for name, heard_ns in heard.items() if heard_ns is not None}
        return (
            self._objects.freshness.ages_s(now_ns, self._objects.held)
            | self._joints.measurements.ages_s(now_ns)
            | modules
        )

    def last_seen(self) -> dict[str, Floats]:
        """The newest good pose of each free object. A snapshot's pose lags it by at most the thresholds."""
        objects = self._objects
        rows = np.flatnonzero(objects.freshness.located & ~objects.held).tolist()
        return {objects.specs[row].entity_id: objects.latest[row].copy() for row in rows}

    def observe_poses(
        self,
        rows: ArrayLike,
        world_poses: Floats,
        fresh_ns: ArrayLike,
        confidence: ArrayLike = 1.0,
        *,
        now_ns: int,
        lag_ns: ArrayLike = 0,
        error_m: ArrayLike = 0.0,
        viewpoint: Floats | None = None,
    ) -> None:
        """``rows`` index ``list(cell.objects)``. ``fresh_ns``: when each source's stamp advanced, or NEVER_AGES.

        ``lag_ns``: how old each pose may have been by then.
        ``error_m``: how far each may be off, if its message says so. The declared error counts where that is larger.
        ``viewpoint``: where in the world the camera is, if that is known.
        """
        self._now_ns = now_ns
        indices: Indices = np.asarray(rows, dtype=np.intp)
        if viewpoint is not None:
            self._carriers.hiding.note_viewpoint(indices, viewpoint)
        self._sightings.take(indices, Sighted(world_poses, fresh_ns, confidence, lag_ns, error_m), now_ns)

    def is_absent(self, row: int) -> bool:
        """As of the latest input, which no snapshot need show yet."""
        return bool(self._objects.freshness.absent[row])

    def may_be_hidden(self, row: int) -> bool:
        """Whether a moving link stands between an object and the camera that saw it last."""
        return self._carriers.may_be_hidden(row)

    def suspect(self, rows: Iterable[int]) -> None:
        """A source shows these objects but gives no pose. One that was absent is so no more."""
        for row in rows:
            if self._objects.freshness.absent[row]:
                self._objects.lose(row)

    def observe_class(
        self,
        pool: str,
        world_poses: Floats,
        confidence: ArrayLike,
        now_ns: int,
        lag_ns: int = 0,
        camera: str = "",
        *,
        error_m: ArrayLike = 0.0,
        viewpoint: Floats | None = None,
    ) -> None:
        """All the parts of one class that one message shows. What a camera reports, only that camera withdraws."""
        valid = rigid(world_poses)
        text = f"A {pool} came with a pose that is not valid."
        self._report_while(not valid.all(), camera, Reason("SCENE_POSE_INVALID", pool, text))
        rows = np.full(len(valid), -1, dtype=np.intp)
        rows[valid] = self._sightings.match(pool, world_poses[valid], camera, lag_ns, now_ns)
        text = f"More parts of class {pool!r} are seen than it has registered IDs. Add IDs to the pool."
        self._report_while(bool((rows[valid] < 0).any()), camera, Reason("SCENE_POOL_EXHAUSTED", pool, text))
        if (matched := rows >= 0).any():
            confidence, error_m = selected(matched, confidence, error_m)
            self.observe_poses(
                rows[matched],
                world_poses[matched],
                now_ns,
                confidence,
                now_ns=now_ns,
                lag_ns=lag_ns,
                error_m=error_m,
                viewpoint=viewpoint,
            )

    def set_time(self, now_ns: int) -> None:
        """Lets time pass without a new snapshot, so that the next command finds stale what has gone stale."""
        self._now_ns = now_ns
        self._joints.measure((), (), now_ns, 0)

    def observe_joints(self, columns: ArrayLike, positions: ArrayLike, now_ns: int, lag_ns: int = 0) -> None:
        self._now_ns = now_ns
        self._joints.measure(columns, positions, now_ns, lag_ns)

    def observe_status(self, status: Status, now_ns: int, late_ns: int = 0) -> None:
        """``late_ns``: how old the report is, if it was held up on its way."""
        tracker = self._tracker(status.instance)
        self._now_ns = now_ns
        self._joints.hear(status, now_ns)
        self._act_on_events(late_ns)
        self._carriers.review_hand(tracker, now_ns)

    def source_alive(self, instance: str, now_ns: int, watchdog_s: float | None = None) -> None:
        """A keep-alive from a source that sends values only when they change."""
        tracker = self._tracker(instance)
        self._now_ns = now_ns
        self._joints.advance(now_ns)
        tracker.liveness.keep_alive(now_ns, watchdog_s)
        self._joints.record(tracker)

    def source_lost(self, instance: str, why: str = "its source is gone, or messages were lost") -> None:
        tracker = self._tracker(instance)
        self._joints.record(tracker, tracker.lose(why, "SCENE_PACKML_SOURCE_LOST"))

    def report(self, reason: Reason, distrust: bool) -> None:
        """Stands in every snapshot until it is withdrawn; as a notice only, unless ``distrust``."""
        if len(self._reports) >= MAX_REPORTS and (reason.code, reason.subject) not in self._reports:
            if not distrust:
                return
            self._unlisted.setdefault(reason.code, set()).add(reason.subject)
            reason = Reason(reason.code, "", f"There are more reasons of this kind than the {MAX_REPORTS} listed.")
        self._reports[reason.code, reason.subject] = reason, distrust

    def withdraw(self, code: str, subject: str) -> None:
        self._reports.pop((code, subject), None)
        if subject in (unlisted := self._unlisted.get(code, set())):
            unlisted.remove(subject)
            if not unlisted:
                self._reports.pop((code, ""), None)

    def attach(self, entity: str, link: str, link_from_object: Floats | None = None) -> None:
        """Fix an object to a link: where it is now, unless ``link_from_object`` is given."""
        name = self._movable_object(entity)
        link = self._resolve(link)
        if link not in self.cell.kinematics.link_row:
            raise CommandRefused(f"{link} is not a module's link.{did_you_mean(link, self.cell.kinematics.link_ids)}")
        is_given = link_from_object is not None
        if link_from_object is None:
            world_from_link, exact = self._attachments.link_pose(link)
            world_from_object, known = self._attachments.object_pose(name, self._now_ns)
            if not (exact and known):
                unsure = name if exact else link
                raise CommandRefused(f"It is not known where {unsure} is now. Give the pose of {name} in {link}.")
            link_from_object = invert(world_from_link) @ world_from_object
        elif np.shape(link_from_object) != (4, 4) or not rigid(link_from_object):
            raise CommandRefused(f"The pose of {name} in {link} is not a finite, rigid transform.")
        self._act_on_events()
        self._attachments.attach(name, link, link_from_object)
        if is_given:
            self._objects.set_slip(self._objects.index[name], 0.0)
        self._gripping.hands.settle(self.cell.instance_of_link[link].name)

    def detach(self, entity: str) -> None:
        """Leave an attached object in the world, where it is now."""
        name = self._movable_object(entity)
        if not (holders := self._attachments.holders_of(name)):
            raise CommandRefused(f"{name} is not attached. To say that a gripper is empty, confirm its release.")
        self._act_on_events()
        self._attachments.let_go(name, holders, self._now_ns)
        for link in holders:
            self._gripping.give_up(self.cell.instance_of_link[link].name, name, self._now_ns)

    def set_presence(self, entity: str, present: bool) -> None:
        """Take an object out of the cell, attached or not, or put it back. A sighting puts it back too.

        A part that nothing watches, and that was absent or lost, comes back where the cell file has it.
        """
        name = self._movable_object(entity)
        objects = self._objects
        row = objects.index[name]
        home = self.cell.objects[name].pose
        if not present and self._attachments.holders_of(name):
            self.detach(name)
        is_unwatched = not objects.held[row] and not objects.freshness.observed[row]
        if present and home is not None and is_unwatched and not self._attachments.object_pose(name, self._now_ns)[1]:
            objects.place(row, home, NEVER_AGES)
            objects.set_slip(row, 0.0)
        objects.set_absent(row, not present)

    def confirm_state(self, instance: str, capability: str) -> None:
        """An operator's word that a module stands as this capability leaves it, holding what that makes it hold."""
        self._take_word(instance, capability, ModuleTracker.confirm)

    def assume_completed(self, instance: str, capability: str) -> None:
        """As `confirm_state`, but it outlasts changes of state, as a run that was seen to complete does."""
        self._take_word(instance, capability, ModuleTracker.assume_completed)

    def held_by(self, instance: str) -> list[str]:
        """The objects that a module has taken, as of the latest input."""
        return self._attachments.held_by(instance)

    def recover(self, previous: CellSnapshot) -> None:
        """Take over what an earlier provider knew and no source will say again. What it held stays in doubt."""
        for link in take_over(self.cell, self._objects, self._carriers, previous, self._now_ns):
            self._gripping.hands.doubt(
                self.cell.instance_of_link[link].name, "the provider was restarted", self._now_ns
            )

    def lose_objects(self, names: Iterable[str]) -> None:
        """These are in the cell, but not where the file or an earlier sighting has them. Unknown names are skipped."""
        for name in set(names) & self._objects.index.keys() & set(self.cell.registry.dynamic_collision_entity_ids):
            self._objects.lose(self._objects.index[name])

    def new_epoch(self) -> None:
        """Nothing old stays fresh, and versions start again."""
        self.epoch += 1
        self._ticked_ns = 0
        self._objects.age_everything()
        self._joints.forget("a new epoch began")

    def capability(self, instance: str, name: str) -> Capability:
        known = self._tracker(instance).instance.capabilities
        if name not in known:
            hint = did_you_mean(name, known) or f" It has: {', '.join(known) or 'none'}."
            raise CommandRefused(f"{instance} has no capability {name!r}.{hint}")
        return known[name]

    def _take_word(self, instance: str, name: str, tell: Callable[[ModuleTracker, Capability], None]) -> None:
        tracker = self._tracker(instance)
        capability = self.capability(instance, name)
        tell(tracker, capability)
        self._joints.record(tracker)
        self._act_on_events()
        self._carriers.complete(tracker.instance, capability, self._now_ns)

    def _act_on_events(self, late_ns: int = 0) -> None:
        events = self._joints.events
        self._joints.events = []
        self._carriers.handle([(tracker.instance, event) for tracker, event in events], self._now_ns, late_ns)
        for _, event in events:
            if event.happened is Happened.BEGAN and event.capability and event.capability.targets:
                self._stroke_began = True

    def _report_while(self, holds: bool, camera: str, reason: Reason) -> None:
        witnesses = self._witnesses.setdefault((reason.code, reason.subject), set())
        (witnesses.add if holds else witnesses.discard)(camera)
        if witnesses:
            self.report(reason, distrust=True)
            self._objects.review()
        else:
            self.withdraw(reason.code, reason.subject)

    def _tracker(self, instance: str) -> ModuleTracker:
        if instance not in self._joints.trackers:
            raise CommandRefused(f"The cell has no instance {instance!r}.{did_you_mean(instance, self.cell.instances)}")
        return self._joints.trackers[instance]

    def _resolve(self, name: str) -> str:
        if name not in self.cell.registry:
            raise CommandRefused(f"The cell has no entity {name!r}.{did_you_mean(name, self.cell.entity_ids)}")
        return self.cell.registry.resolve(name).entity_id

    def _movable_object(self, entity: str) -> str:
        name = self._resolve(entity)
        if name not in self.cell.objects or name in self.cell.registry.static_collision_entity_ids:
            raise CommandRefused(
                f"{name} is a fixed part of the cell. Only a scene_binding's dynamic objects can move."
            )
        return name
