"""What each part rests on. It moves with that, and falls if it is let go with nothing under it."""

from collections.abc import Mapping
from types import MappingProxyType

import numpy as np

from cell_scene.geometry.poses import Floats, Mask, displacement_bound, frozen, invert
from cell_scene.model.cell import Cell
from cell_scene.scene.objects import doubts
from cell_scene.scene.objects.tracker import ObjectTracker
from cell_scene.scene.parts.attachments import Attachments, Release
from cell_scene.scene.parts.ground import Below, ground_of
from cell_scene.scene.parts.rests import Rest, loads_of, on_movable_bodies, riders_of
from cell_scene.scene.parts.trails import Trails
from cell_scene.scene.snapshot import Attachment
from cell_scene.timing import NEVER, SECOND_NS

_UNMOVED_M = 2e-4
"""A link that shifts a part by less than this stands still, but for its encoders' noise."""

_SEARCH_PERIOD_NS = SECOND_NS // 4


class Supports:
    """``by_object`` and ``riders`` are as in a snapshot. Each is replaced when it changes, and never altered."""

    def __init__(self, cell: Cell, objects: ObjectTracker, attachments: Attachments, trails: Trails) -> None:
        self._cell = cell
        self._objects = objects
        self._attachments = attachments
        self._trails = trails
        self._link_count = len(cell.kinematics.link_ids)
        self._object_rows = slice(self._link_count, self._link_count + len(cell.objects))
        self._rests: dict[str, Rest] = {}
        self._on_movable: dict[str, list[str]] = {}
        self._on_links: list[str] = []  # Those of its keys that are links, or ride on one.
        self._objects_state: object = None
        self._states: dict[str, tuple[bytes, bool, bool]] = {}
        self._searching: set[str] = set()
        self._next_search_ns = -NEVER
        self._hanging: set[str] = set()
        self._attached: dict[str, Attachment] = {}
        self._has_news = False
        self.by_object: Mapping[str, str] = MappingProxyType({})
        self.riders: Mapping[str, Attachment] = MappingProxyType({})
        self._parts = {name for name in cell.objects if name in cell.shapes}
        self._ground = ground_of(cell)
        for name, spec in cell.objects.items():
            if spec.pose is not None and spec.present and name in self._parts:
                self._seat_as_in_the_file(name)
        self._homes = {name: (rest.body, rest.offset) for name, rest in self._rests.items()}
        self._list()

    def follow(self, now_ns: int, clamps: Mapping[str, str]) -> None:
        """Brings every part up to date with what carries it. ``clamps`` has a link for each part that jaws hold."""
        objects = self._objects
        objects.take_sightings()
        if self._attachments.by_object != self._attached:
            self._attached = dict(self._attachments.by_object)
            self._has_news = True
            for name in self._attached:
                self.lift(name)
        released = self._attachments.take_released()
        unclamped = [name for name in sorted(self._hanging) if name not in clamps]
        clamped = [name for name in clamps if name not in self._rests]
        for name in dict.fromkeys([*released, *unclamped, *clamped]):
            if name in self._parts and name not in self._attached:
                self._land(name, clamps.get(name), released.get(name), now_ns)
        self._list()
        for body in self._bodies_to_follow():
            self._carry(body, self._on_movable[body], now_ns)
        self._search(now_ns)
        self._list()

    def rest(self, name: str, body: str, offset: Floats, anchor: Floats | None = None) -> None:
        """``anchor`` is the pose of the body at which the part is where we have it; by default the present one."""
        row = self._objects.index[name]
        anchor = self._pose_of(body)[0] if anchor is None else anchor
        self._rests[name] = Rest(body, frozen(offset), frozen(offset), anchor.copy())
        self._objects.set_supported(row, self._ground.supports_of(name)[self._cell.entity_row[body]])
        self._searching.discard(name)
        self._states.pop(body, None)
        self._has_news = True

    def lift(self, name: str) -> None:
        """The part rests on nothing any more."""
        self._searching.discard(name)
        self._hanging.discard(name)
        if self._rests.pop(name, None):
            row = self._objects.index[name]
            self._objects.set_supported(row, False)
            self._objects.set_handled(row, -NEVER)
            self._has_news = True

    def share_carrier(self, name: str, other: str) -> None:
        """A part stands where another does, and goes with the same support or link."""
        if grip := self._attachments.by_object.get(other):
            self.rest(name, grip.link, grip.link_from_object)
        elif rest := self._rests.get(other):
            self.rest(name, rest.body, rest.offset, rest.anchor)
            self._rests[name].is_carried = rest.is_carried
            if other in self._hanging:
                self._hanging.add(name)

    def home_of(self, name: str) -> Floats:
        """Where a part's `pose` in the file is now, given how its support has moved since the initial state."""
        if (home := self._homes.get(name)) is None:
            pose: Floats = self._ground.as_in_the_file[0][self._cell.entity_row[name]]
            return pose
        body, offset = home
        return self._pose_of(body)[0] @ offset

    def search_again(self, name: str) -> None:
        """The part has left its support, and may stand on another."""
        self.lift(name)
        self._searching.add(name)
        self._next_search_ns = -NEVER

    def _seat_as_in_the_file(self, name: str) -> None:
        """A file's poses are those of the initial state, wherever the supports are now."""
        cell = self._cell
        ground = self._ground
        declared = ground.supports_of(name)
        others = ground.can_move & ~ground.on_robot & ~ground.starts_absent
        if not (declared.any() or ground.can_move[cell.entity_row[name]]):
            return
        poses, is_known = ground.as_in_the_file
        error_m = np.zeros(len(poses))
        is_known = is_known & ~self._carried_by(name)
        for group in cell.objects[name].groups:  # A finished part does not stand on its own blank.
            is_known[[cell.entity_row[group]] if group in cell.objects else []] = False
        below = ground.below(name, poses, (declared | others) & is_known, error_m, 0.0)
        if below.body is None and declared.any():
            below = ground.below(name, poses, declared & is_known, error_m)
        if below.body is None:
            self._keep_searching(name, is_known)
            return
        anchor = poses[cell.entity_row[below.body]]
        self.rest(name, below.body, invert(anchor) @ poses[cell.entity_row[name]], anchor)
        self._rests[name].is_carried = True

    def _land(self, name: str, clamp: str | None, began: Release | None, now_ns: int) -> None:
        objects = self._objects
        row = self._objects.index[name]
        self.lift(name)
        objects.set_supported(row, False)
        if objects.freshness.absent[row]:
            return
        among = ~self._ground.on_robot | self._ground.supports_of(name)
        below = self._below(name, among, now_ns, np.inf)
        if below.is_resting and below.body is not None:
            if clamp is None and below.drop_m > 0:
                settled = objects.poses[row].copy()
                settled[2, 3] -= below.drop_m
                objects.shift(row, settled)
            if began is not None:  # Whenever the hand let go on its way up, the part ends on the support.
                slip_m = began.slip_m + float(displacement_bound(began.pose, objects.poses[row], objects.radius_m[row]))
                objects.set_slip(row, min(slip_m, objects.padding.slip_m[row]))
            self.rest(name, below.body, self._offset_in(below.body, name, now_ns))
        elif clamp is None:
            objects.lose(row, doubts.dropped(name, below.body, below.drop_m))
        else:  # It hangs in the jaws, and goes where they go.
            self._hanging.add(name)
            self.rest(name, clamp, self._offset_in(clamp, name, now_ns))

    def _search(self, now_ns: int) -> None:
        """Finds the support of each part that stands at a new place, and of those that had none."""
        objects = self._objects
        arrived = [objects.specs[row].entity_id for row in objects.take_arrivals()]
        is_due = bool(arrived) or not self._next_search_ns - _SEARCH_PERIOD_NS <= now_ns < self._next_search_ns
        waiting = sorted(self._searching) if is_due else []
        if waiting:
            self._next_search_ns = now_ns + _SEARCH_PERIOD_NS
        for name in dict.fromkeys([*arrived, *waiting]):
            if name in self._parts and name not in self._attached and name not in self._hanging:
                self._find_support(name, now_ns, has_arrived=name in arrived)

    def _find_support(self, name: str, now_ns: int, *, has_arrived: bool) -> None:
        objects = self._objects
        row = self._objects.index[name]
        home = self._cell.objects[name].pose
        is_sighted = bool(objects.freshness.observed[row])
        self.lift(name)
        if objects.freshness.absent[row] or not (self._ground.has_supports(name) or not is_sighted):
            return
        if has_arrived and not is_sighted and home is not None and np.array_equal(home, objects.poses[row]):
            self._seat_as_in_the_file(name)
            return
        among = self._ground.supports_of(name)
        if not is_sighted and not has_arrived:
            among[: self._link_count] = False  # A link that comes to stand under a part does not pick it up.
        below = self._below(name, among, now_ns, 0.0 if is_sighted else np.inf)
        if below.body is None:
            self._keep_searching(name, self._attachments.entity_poses(now_ns)[1])
            return
        self.rest(name, below.body, self._offset_in(below.body, name, now_ns))
        if home is not None and not is_sighted:
            self._rests[name].is_carried = True
            objects.set_doubt(row, doubts.off_its_support(objects.specs[row]), stands=False)

    def _keep_searching(self, name: str, is_known: Mask) -> None:
        """A part that nothing watches is lost if it can only be on something that moves, and is on none of them."""
        objects = self._objects
        spec = self._cell.objects[name]
        if not self._ground.has_supports(name):
            return
        self._searching.add(name)
        rows = [self._cell.entity_row[body] for body in spec.rests_on]
        is_sighted = objects.freshness.observed[objects.index[name]]
        if rows and spec.pose is not None and not is_sighted and (self._ground.can_move & is_known)[rows].all():
            objects.set_doubt(objects.index[name], doubts.off_its_support(spec))

    def _bodies_to_follow(self) -> list[str]:
        """The movable supports, lower ones first. A stack that no link carries is skipped until an object changes."""
        if not self._on_movable:
            return []
        objects = self._objects
        freshness = objects.freshness
        arrays = objects.poses, freshness.absent, freshness.located, freshness.fresh_ns
        before = self._objects_state
        self._objects_state = [*(array.tobytes() for array in arrays), *freshness.doubts]
        if self._objects_state != before or freshness.observed.any():
            return list(self._on_movable)
        return self._on_links

    def _carry(self, body: str, names: list[str], now_ns: int) -> None:
        objects = self._objects
        pose, is_exact = self._pose_of(body)
        support = objects.index.get(body)
        is_gone = support is not None and self._is_gone(support, now_ns)
        state = pose.tobytes(), is_exact, is_gone
        has_changed = self._states.get(body) != state
        self._states[body] = state
        if support is not None and not objects.freshness.located[support] and not is_gone:
            return
        if not (has_changed or is_gone):  # Then only a part that has news of its own needs a look.
            has_news = (objects.freshness.absent | objects.freshness.observed | objects.has_moved).tolist()
            names = [name for name in names if has_news[objects.index[name]]]
        for name in names:
            row = objects.index[name]
            rest = self._rests.get(name)
            if rest is None:
                continue
            if objects.freshness.absent[row] or (is_gone and not rest.is_carried):
                self.search_again(name)
                continue
            if objects.is_seen_since_handled(row) and rest.is_carried:
                rest.is_carried = False
                self._has_news = True
                self._note_offset(name, rest, pose)
            if has_changed and rest.is_carried:
                objects.set_doubt(row, doubts.off_its_support(objects.specs[row]), stands=is_gone)
            if has_changed and (rest.is_carried or not is_exact or self._has_moved(name, rest, pose)):
                self._move_with(name, rest, pose, is_exact, now_ns)
            elif objects.has_moved[row]:
                self._note_offset(name, rest, pose)

    def _move_with(self, name: str, rest: Rest, pose: Floats, is_exact: bool, now_ns: int) -> None:
        objects = self._objects
        row = self._objects.index[name]
        if rest.offset is not rest.still_offset:  # Either it slid, or its camera was quicker than the support's news.
            slid_m = displacement_bound(rest.offset, rest.still_offset, objects.radius_m[row])
            objects.set_slip(row, objects.padding.slip_m[row] + float(slid_m))
            rest.offset = rest.still_offset
            self._has_news = True
        support = objects.index.get(rest.body)
        is_seen_moving = support is not None and objects.estimates.is_moving[support]
        if not is_exact:
            objects.set_handled(row, NEVER)
        elif is_seen_moving and support is not None:
            objects.set_handled(row, objects.freshness.fresh_ns[support] - objects.freshness.lag_ns[support])
        elif objects.handled_ns[row] == NEVER or self._has_moved(name, rest, pose):
            objects.set_handled(row, now_ns)
            rest.anchor = pose.copy()
        if not objects.own_speed_m_s()[row]:
            objects.stop_aging(row)
        self._has_news |= not rest.is_carried
        rest.is_carried = True
        self._trails.note(name, objects.poses[row, :3, 3], now_ns)
        objects.shift(row, pose @ rest.offset, is_news=name not in self.riders)

    def _note_offset(self, name: str, rest: Rest, pose: Floats) -> None:
        """A sighting, or a pair of jaws, has put the part elsewhere on its support."""
        objects = self._objects
        row = self._objects.index[name]
        rest.offset = frozen(invert(pose) @ objects.poses[row])
        rest.anchor = pose.copy()
        if not objects.estimates.is_moving[row]:
            rest.still_offset = rest.offset
        self._has_news |= name in self.riders

    def _has_moved(self, name: str, rest: Rest, pose: Floats) -> bool:
        """Whether the support has, by more than the noise of its sensors."""
        objects = self._objects
        support = objects.index.get(rest.body)
        if support is None or rest.body in self.riders:
            radius_m = objects.radius_m[objects.index[name]]
            return bool(displacement_bound(rest.anchor @ rest.offset, pose @ rest.offset, radius_m) > _UNMOVED_M)
        return bool(displacement_bound(rest.anchor, pose, objects.radius_m[support]) > objects.padding.noise_m[support])

    def _is_gone(self, row: int, now_ns: int) -> bool:
        """Absent, or somewhere in its region. A support that is merely stale ends trust by itself."""
        objects = self._objects
        if objects.held[row] or not objects.specs[row].region:
            return bool(objects.freshness.absent[row])
        return not objects.freshness.is_fresh(row, now_ns)

    def _pose_of(self, body: str) -> tuple[Floats, bool]:
        """The likeliest pose, and false if a joint above it is a range."""
        if body in self._cell.kinematics.link_row:
            return self._attachments.link_pose(body)
        if rider := self._attachments.by_object.get(body) or self.riders.get(body):
            world_from_link, is_exact = self._attachments.link_pose(rider.link)
            return world_from_link @ rider.link_from_object, is_exact
        return self._objects.poses[self._objects.index[body]], True

    def _offset_in(self, body: str, name: str, now_ns: int) -> Floats:
        return invert(self._pose_of(body)[0]) @ self._attachments.object_pose(name, now_ns)[0]

    def _below(self, name: str, among: Mask, now_ns: int, deepest_m: float) -> Below:
        poses, is_known = self._attachments.entity_poses(now_ns)
        error_m = np.zeros(len(poses))
        error_m[self._object_rows] = self._objects.errors_m()
        return self._ground.below(name, poses, among & is_known & ~self._carried_by(name), error_m, deepest_m)

    def _carried_by(self, name: str) -> Mask:
        """What rests on a part, at any height, cannot also be its support."""
        carried = np.zeros(len(self._cell.entity_ids), dtype=bool)
        level = {name}
        while level := {each for each, rest in self._rests.items() if rest.body in level}:
            carried[[self._cell.entity_row[each] for each in level]] = True
        return carried

    def _list(self) -> None:
        """Brings up to date all that follows from the rests and the attachments."""
        if not self._has_news:
            return
        self._has_news = False
        self._on_movable = {}
        moving = on_movable_bodies(self._cell, self._rests)
        for name, rest in moving.items():
            self._on_movable.setdefault(rest.body, []).append(name)
        self._objects.set_loads(loads_of(self._objects, moving))
        riders = riders_of(self._cell, moving, self._attached, self.riders)
        self._on_links = [body for body in self._on_movable if body in riders or body not in self._cell.objects]
        self._objects_state = None
        if riders != self.riders:
            self.riders = MappingProxyType(riders)
        if (by_object := {name: rest.body for name, rest in self._rests.items()}) != self.by_object:
            self.by_object = MappingProxyType(by_object)
