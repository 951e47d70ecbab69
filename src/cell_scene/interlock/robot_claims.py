"""What the arbiter knows of one gate's robot, and the space that it holds for it."""

from math import inf
from typing import NamedTuple

from cell_scene.interlock.judge import Judge
from cell_scene.interlock.messages import Claim, GateState
from cell_scene.interlock.spaces import Space

STANDS_UNGATED_S = 1.0
"""Without its gate, a robot must stand for this long. A goal that was sent reaches its controller within that."""

_MOVING = (GateState.RUNNING, GateState.STOPPING)
_STANDING = (GateState.IDLE, GateState.WAITING)


class Held(NamedTuple):
    """``only_for_robots``: it holds back goals, but no signal."""

    space: Space
    progress: float
    why: str
    only_for_robots: bool = False


class RobotClaims:
    """``reserved`` is the newest claim of the path that is granted, if one is."""

    def __init__(self, robot: str, lease_s: float, now_s: float) -> None:
        self.robot = robot
        self._lease_s = lease_s
        self.claim: Claim | None = None
        self.reserved: Claim | None = None
        self.is_live = False
        self.is_loose = True
        self._heard_s = -inf
        # An earlier arbiter's grant may still be good.
        self._may_start_until_s = self._may_run_until_s = now_s + lease_s + STANDS_UNGATED_S
        self._anchor: tuple[float, ...] | None = None
        self._moved_s = self._released_s = now_s
        self._is_shown_at_rest = False

    @property
    def waiting(self) -> Claim | None:
        claim = self.claim
        return claim if self.is_live and claim and claim.state == GateState.WAITING and not self.reserved else None

    def hear(self, claim: Claim, now_s: float) -> None:
        last = self.claim
        if last is not None and last.session == claim.session:
            if claim.sequence <= last.sequence:
                return
        elif now_s - self._heard_s <= self._lease_s:
            return  # Another run of the gate is heard only when the last has fallen silent.
        else:
            self._give_up_reservation()
        self.claim = claim
        self._heard_s = now_s
        if self.reserved is None:
            if claim.state in _MOVING:
                self._expect_motion(claim)
        elif claim.serial == self.reserved.serial and claim.state in (GateState.WAITING, *_MOVING):
            self.reserved = claim
        else:
            self.reserved = None
            self._released_s = now_s

    def follow(self, judge: Judge | None, now_s: float) -> None:
        """``judge`` is None while there is no snapshot."""
        self.is_live = now_s - self._heard_s <= self._lease_s
        position = None if judge is None else judge.position_of(self.robot)
        if not (judge and position and self._anchor and judge.is_same_place(self.robot, position, self._anchor)):
            self._anchor = position
            self._moved_s = now_s
        if not self.is_live or self.claim is None:
            self._give_up_reservation()
            self.is_loose = now_s < self._may_run_until_s or now_s - self._moved_s < STANDS_UNGATED_S
            return
        stands = self.claim.state in _STANDING
        self.is_loose = not self.reserved and (not stands or now_s < self._may_start_until_s)
        if stands:
            self._may_run_until_s = self._may_start_until_s
        self._is_shown_at_rest = bool(
            stands and judge and position and judge.is_same_place(self.robot, position, self.claim.position)
        )

    def held(self, judge: Judge, now_s: float) -> Held | None:
        if self.is_loose:
            return Held(judge.reach_space(self.robot), 0.0, self.why_loose)
        if self.reserved is not None:
            return Held(
                judge.path_space(self.robot, self.reserved.path), self.reserved.progress, "its path is reserved"
            )
        # The snapshot may lag behind the gate, even where it agrees: a path can end where it began.
        has_just_stopped = now_s - self._released_s <= self._lease_s
        if self.is_live and self.claim is not None and (has_just_stopped or not self._is_shown_at_rest):
            space = judge.place_space(self.robot, self.claim.position)
            return Held(space, 0.0, "it has only just stopped", only_for_robots=self._is_shown_at_rest)
        return None

    @property
    def why_loose(self) -> str:
        if not self.is_live:
            return "its gate is silent, and it is not yet seen to stand"
        return "it is not known where it goes"

    def _give_up_reservation(self) -> None:
        """Its gate is gone, and the controller runs a goal to its end."""
        if self.reserved is not None:
            self._expect_motion(self.reserved)
            self.reserved = None

    def _expect_motion(self, claim: Claim) -> None:
        latest_start_s = self._heard_s + self._lease_s + STANDS_UNGATED_S
        self._may_start_until_s = max(self._may_start_until_s, latest_start_s)
        self._may_run_until_s = max(self._may_run_until_s, latest_start_s + claim.remaining_s)
