"""How far one measured joint can be from its last report: its speed, times how long it can go unreported."""

from math import remainder, tau

from cell_scene.geometry.kinematics import Joint, JointKind
from cell_scene.model.cell import Instance
from cell_scene.scene.joints.envelope import Envelope
from cell_scene.scene.joints.speedometer import Speedometer
from cell_scene.timing import NEVER, SECOND_NS, to_ns

DEFAULT_SLIDING_M_S = 2.0
DEFAULT_TURNING_RAD_S = 4.0

_LEAST_HORIZON_NS = SECOND_NS // 50
_HEADROOM = 1.25
_ROUNDING = 0.01


def top_speed_of(joint: Joint, owner: Instance) -> float:
    """In m/s or rad/s: the cell file's, else the URDF's, else the default."""
    default = DEFAULT_SLIDING_M_S if joint.kind is JointKind.PRISMATIC else DEFAULT_TURNING_RAD_S
    return owner.max_joint_speed or joint.speed_limit or default


def least_gap_ns(owner: Instance) -> int:
    """Joint states that are overdue by less than this are late, but have no gap."""
    return to_ns(owner.max_age_s / 5)


class MeasuredJoint:
    """The horizon is the age that a report usually has when the next arrives. It doubles while that is overdue.

    seen_reach: How far it gets within the horizon at the speed that it shows. In a gap, that is its top speed.
    top_reach: The same at its top speed, which rises if the joint is seen to keep up more.
    deadline_ns: Until then both hold with no new report.
    is_missing: It was reported, but has a gap now or is stale. ``last_position`` outlasts that.
    moved_ns: When it was last measured in motion.
    """

    def __init__(self, joint: Joint, owner: Instance, travel: float, *, may_start_unasked: bool) -> None:
        """``may_start_unasked``: whether ``top_reach`` is of any use."""
        self.name = joint.name
        self.is_endless = joint.kind is JointKind.CONTINUOUS
        self.stated_speed = self.top_speed = top_speed_of(joint, owner)
        self.meter = Speedometer()
        self.position: float | None = None
        self.last_position = 0.0
        self.is_missing = False
        self.moved_ns = -NEVER
        self.seen_ns = self._lag_ns = 0
        self.seen_reach = self.top_reach = 0.0
        self.deadline_ns = NEVER
        self._travel = travel
        self._may_start_unasked = may_start_unasked
        self._max_age_ns = to_ns(owner.max_age_s)
        self._least_gap_ns = least_gap_ns(owner)
        self._ages = Envelope(_LEAST_HORIZON_NS)

    @property
    def measured_ns(self) -> int:
        """When the last position was true."""
        return self.seen_ns - self._lag_ns

    def lags_behind(self, time_ns: int) -> bool:
        """Whether the last position is too old to stand for the one at that time."""
        return self.position is not None and time_ns - self.measured_ns > (
            0 if self.meter.speed else self._least_gap_ns
        )

    def observe(self, position: float, now_ns: int, lag_ns: int) -> bool:
        """``lag_ns``: how old the position was on arrival. Returns whether anything has changed."""
        before = self.position
        noise = self.meter.noise
        if before is None:
            self.meter.restart(now_ns - lag_ns)
        else:
            self.meter.advance(self.difference(position, before), now_ns - lag_ns)
            if now_ns > self.seen_ns:
                self._ages.add(now_ns - self.seen_ns + self._lag_ns, now_ns)
        if self.meter.speed:
            self.moved_ns = now_ns - lag_ns
        if self.meter.kept_speed > self.top_speed * (1 + _ROUNDING):
            self.top_speed = _HEADROOM * self.meter.kept_speed
        self.position = self.last_position = position
        self.seen_ns = now_ns
        self._lag_ns = lag_ns
        return self._reckon(now_ns) or position != before or noise != self.meter.noise

    def wait(self, now_ns: int) -> bool:
        """No report has come. Returns whether anything has changed; once it is stale, ``position`` is None."""
        if now_ns - self.seen_ns <= self._max_age_ns:
            return self._reckon(now_ns)
        self.forget()
        return True

    def forget(self) -> None:
        self.position = None
        self.is_missing = True

    def difference(self, a: float, b: float) -> float:
        """``a - b``; on a continuous joint, the short way round."""
        return remainder(a - b, tau) if self.is_endless else a - b

    def _reckon(self, now_ns: int) -> bool:
        measured_ns = self.measured_ns
        age_ns = now_ns - measured_ns
        oldest_ns = self._max_age_ns + self._lag_ns
        horizon_ns = usual_ns = round(self._ages.level)
        while horizon_ns < age_ns:
            horizon_ns = min(2 * horizon_ns, oldest_ns)
        gap_ns = usual_ns + max(usual_ns, self._least_gap_ns) if self._ages.is_known else NEVER
        self.is_missing = in_a_gap = age_ns > gap_ns
        grows = self._may_start_unasked or in_a_gap or self.meter.speed
        self.deadline_ns = measured_ns + min(oldest_ns, horizon_ns if grows else NEVER, NEVER if in_a_gap else gap_ns)

        before = self.seen_reach, self.top_reach
        self.top_reach = min(self.top_speed * horizon_ns / SECOND_NS, self._travel)
        needed = max(self.meter.speed * horizon_ns / SECOND_NS, self.top_reach if in_a_gap else 0.0)
        if not needed <= self.seen_reach <= 2 * needed:  # With headroom, so that it seldom changes.
            self.seen_reach = _HEADROOM * needed
        return before != (self.seen_reach, self.top_reach)
