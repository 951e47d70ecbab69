"""Finds two publishers that disagree about one joint. A message does not say who sent it, so its values must."""

from collections.abc import Hashable, Sequence
from math import dist, inf, remainder, tau

from cell_scene.geometry.kinematics import JointKind
from cell_scene.model.cell import Cell
from cell_scene.scene.joints.measured_joint import top_speed_of
from cell_scene.sources.stamps import Reporter
from cell_scene.timing import NEVER, SECOND_NS

_SLIDING_TOLERANCE_M = 2e-3
_TURNING_TOLERANCE_RAD = 5e-3
_SPELL_NS = SECOND_NS // 2
_JUMPS_FOR_A_CONFLICT = 3
_REMEMBERED_NS = 2 * SECOND_NS


class _Extent:
    """The values that one driver has given for one joint, over the last one or two spells."""

    def __init__(self) -> None:
        self.count = self.delay_ns = 0
        self.heard_ns = self._began_ns = -NEVER
        self.low = self._new_low = inf
        self.high = self._new_high = -inf

    def add(self, position: float, now_ns: int, delay_ns: int) -> None:
        if now_ns - self._began_ns > _SPELL_NS:
            self._began_ns = now_ns
            self.low = self._new_low
            self.high = self._new_high
            self._new_low = self._new_high = position
        self._new_low = min(self._new_low, position)
        self._new_high = max(self._new_high, position)
        self.low = min(self.low, position)
        self.high = max(self.high, position)
        self.count += 1
        self.heard_ns = now_ns
        self.delay_ns = delay_ns


class JointConflicts:
    """A conflict ends trust until it has not been seen for two seconds."""

    def __init__(self, cell: Cell, reports: Reporter) -> None:
        self._joints = cell.kinematics.movable
        self._reports = reports
        self._top_speeds = [top_speed_of(joint, cell.instance_of_link[joint.child]) for joint in self._joints]
        self._tolerances = [
            _SLIDING_TOLERANCE_M if joint.kind is JointKind.PRISMATIC else _TURNING_TOLERANCE_RAD
            for joint in self._joints
        ]
        self._extents: dict[int, dict[Hashable, _Extent]] = {}
        self._jumps: dict[int, tuple[int, bool, int]] = {}  # The last one's time and direction, and how many in a row.

    def forget(self) -> None:
        self._extents.clear()
        self._jumps.clear()

    def compare(self, driver: Hashable, column: int, position: float, now_ns: int, delay_ns: int) -> None:
        """For a joint that several drivers report. They disagree if no motion or delay explains their distance."""
        extents = self._extents.setdefault(column, {})
        if driver not in extents:
            extents[driver] = _Extent()
        ours = extents[driver]
        heard_before_ns = ours.heard_ns
        ours.add(position, now_ns, delay_ns)
        for other, theirs in list(extents.items()):
            if now_ns - theirs.heard_ns > _REMEMBERED_NS:
                del extents[other]
            elif theirs is not ours and theirs.heard_ns >= heard_before_ns and min(ours.count, theirs.count) > 1:
                self._compare_extents(column, ours, theirs, now_ns)

    def follow(
        self, columns: Sequence[int], before: Sequence[float], after: Sequence[float], step_ns: int, now_ns: int
    ) -> None:
        """For two messages in a row that look alike. If two sent them, a joint jumps to and fro faster than it can."""
        if not dist(before, after) > _SLIDING_TOLERANCE_M:
            return
        twice_step_s = 2 * abs(step_ns) / SECOND_NS
        for column, old, new in zip(columns, before, after, strict=True):
            possible = self._tolerances[column] + self._top_speeds[column] * twice_step_s
            if abs(new - old) > possible and abs(jump := self._difference(column, new, old)) > possible:
                last_ns, was_upward, count = self._jumps.get(column, (-NEVER, False, 0))
                if now_ns - last_ns > _SPELL_NS * 2 or was_upward == (jump > 0):
                    count = 0
                self._jumps[column] = now_ns, jump > 0, count + 1
                if count + 1 >= _JUMPS_FOR_A_CONFLICT:
                    self._report(column, old, new, now_ns)

    def _compare_extents(self, column: int, ours: _Extent, theirs: _Extent, now_ns: int) -> None:
        our_middle = (ours.low + ours.high) / 2
        their_middle = (theirs.low + theirs.high) / 2
        motion = ours.high - ours.low + theirs.high - theirs.low
        delay = self._top_speeds[column] * abs(ours.delay_ns - theirs.delay_ns) / SECOND_NS
        if abs(self._difference(column, our_middle, their_middle)) > self._tolerances[column] + motion + delay:
            self._report(column, their_middle, our_middle, now_ns)

    def _difference(self, column: int, a: float, b: float) -> float:
        return remainder(a - b, tau) if self._joints[column].kind is JointKind.CONTINUOUS else a - b

    def _report(self, column: int, one: float, other: float, now_ns: int) -> None:
        name = self._joints[column].name
        text = (
            f"{name} is reported both at {one:.4g} and at {other:.4g}, so it has two publishers. "
            "Stop one, or give each arm its own `joint_states` topic."
        )
        self._reports.distrust("SCENE_JOINT_CONFLICT", name, text, now_ns + _REMEMBERED_NS)
