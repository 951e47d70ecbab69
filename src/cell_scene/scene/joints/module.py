"""Where one module's joints can be. A joint is a range until it is proven a value."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from math import tau

from cell_scene.actuation.packml import AT_REST, State, Status
from cell_scene.actuation.runs import Event, Happened, PackMLMachine
from cell_scene.actuation.turns import AGREEMENT, end_of_turn, turns_towards
from cell_scene.actuation.watchdog import Liveness
from cell_scene.errors import CellSceneError
from cell_scene.model.cell import Capability, Condition, Evidence, Instance, Range, Signal
from cell_scene.scene.joints.intervals import as_text, clipped, gap_between, joined

_PLAUSIBLE_OVERRUN = 0.05
"""Of the travel. A measurement further beyond a limit is in other units, or of another joint."""

_FULL_TURN = 6.283
"""A joint that turns all the way round has no value that is out of reach."""


class NotConfirmable(CellSceneError):
    """The module moves, is not in production, or reports a signal that contradicts the operator."""


@dataclass(frozen=True)
class JointEstimate:
    """A joint's range, the likeliest value in it, and a code and text if its sources disagree."""

    range: Range
    position: float
    doubt: tuple[str, str] | None = None


class ModuleTracker:
    """``travel`` has the module's joints that follow no other, and ``continuous`` those of them that turn without end.

    ``signals`` (by instance) and ``measured`` (fresh positions by joint) are shared, and kept current by the owner.
    """

    def __init__(
        self,
        instance: Instance,
        travel: Mapping[str, Range],
        continuous: Collection[str],
        signals: Mapping[str, dict[str, Signal]],
        measured: Mapping[str, float],
    ) -> None:
        self.instance = instance
        self.machine = PackMLMachine(instance, self._is_met)
        self.liveness = Liveness(instance)
        self.basis = "nothing heard yet"
        self.fault = ""
        self.travel = travel
        self._signals = signals
        self._measured = measured
        self.actuated = frozenset(joint for each in instance.capabilities.values() for joint in each.targets)
        self._driven_joints = [joint for joint in travel if joint in self.actuated]
        self._wrapping = {joint for joint in continuous if instance.turns.get(joint) != "direct"}
        self._believed = dict(travel)
        self._settled_by: dict[str, Capability] = {}
        self._heading_for: dict[str, float] = {}
        self._confirmed: dict[str, Capability] = {}
        self._refuted: set[str] = set()
        self._evidence_held: set[Evidence] = set()

    @property
    def deadline_ns(self) -> int:
        return min(self.machine.deadline_ns, self.liveness.alive_until_ns)

    def verdicts(self, conditions: Iterable[Condition]) -> list[bool | None]:
        return [condition.holds(self._signals[condition.instance]) for condition in conditions]

    def hear(self, status: Status, now_ns: int) -> list[Event]:
        events = self.advance(now_ns)
        self.liveness.hear(status, now_ns)
        before = self.machine.phase, self.machine.in_production
        if self.machine.state is None:
            self.basis = self.basis if self._settled_by else "no run has been seen to complete"
            self.fault = ""
            self._confirmed.clear()
        self._signals[self.instance.name].update(status.signals)
        events += self._apply(self.machine.hear(status, now_ns))
        if (self.machine.phase, self.machine.in_production) != before:
            self._confirmed.clear()
        self.review_signals()
        return events

    def advance(self, now_ns: int) -> list[Event]:
        if now_ns > self.liveness.alive_until_ns:
            return self.lose(self.liveness.why_dead, "SCENE_PACKML_SOURCE_LOST")
        return self._apply(self.machine.advance(now_ns))

    def lose(self, why: str, fault: str = "") -> list[Event]:
        self.liveness.lose()
        self._signals[self.instance.name].clear()
        self._evidence_held.clear()
        return self._apply(self.machine.lose_track(why, fault))

    def stop_at(self, stops: Mapping[str, Range]) -> None:
        for joint in stops.keys() & self._settled_by.keys():
            self._believed[joint] = stops[joint]

    def assume(self, positions: Mapping[str, float]) -> None:
        """Offline only: take these positions as known."""
        self._believed.update((joint, (position, position)) for joint, position in positions.items())
        self._heading_for.update(positions)
        self.basis = "assumed"

    def confirm(self, capability: Capability) -> None:
        """An operator's word, good until the state changes, that the joints are where this capability leaves them."""
        if self.machine.is_moving or not self.machine.in_production:
            busy = "a capability runs" if self.machine.is_moving else "it is not in production mode"
            raise NotConfirmable(
                f"{self.instance.name} cannot be confirmed while {busy}. Confirm it once it is at rest."
            )
        if False in self.verdicts(capability.postconditions):
            raise NotConfirmable(
                f"{self.instance.name} reports a signal that contradicts a postcondition of {capability.name}. "
                "Check the module and its sensors."
            )
        self._confirmed.update(dict.fromkeys(capability.targets, capability))
        self._refuted -= capability.targets.keys()

    def assume_completed(self, capability: Capability) -> None:
        """As `confirm`, but it lasts as if the run had been seen. It is for the start of a recording."""
        self.confirm(capability)
        self._cover_stroke(capability, began=False)
        self._finish(capability)
        self.basis = f"{capability.name} is taken to have completed"

    def review_signals(self) -> None:
        """Widen whatever a postcondition or an end switch no longer supports."""
        for joint, capability in list(self._confirmed.items()):
            if False in self.verdicts(capability.postconditions):
                del self._confirmed[joint]
        for joint, capability in list(self._settled_by.items()):
            if False in self.verdicts(capability.postconditions):
                self._forget([joint], f"a postcondition of {capability.name} is false")
        held = {evidence for evidence in self.instance.evidence if self.verdicts([evidence.when]) == [True]}
        for evidence in self._evidence_held - held:
            if not self._is_stroking(evidence.joint):
                self._forget([evidence.joint], f"{evidence.when.signal} no longer proves its position")
        self._evidence_held = held

    def estimates(self) -> dict[str, JointEstimate]:
        return {joint: self._estimate(joint) for joint in self.travel}

    def note_contradictions(self) -> None:
        """Remembers which joints are seen away from their targets, since that outlasts the sighting."""
        for joint in self._driven_joints:
            believed = self._believed_or_confirmed(joint)
            proven = self._proven(joint, believed)
            if proven is None or self._is_stroking(joint) or self._is_out_of_limit(joint, proven):
                continue
            if self._contradicts(joint, proven, believed):
                self._refuted.add(joint)
            else:
                self._refuted.discard(joint)

    def leeway(self, joint: str, covered: Range) -> float | None:
        """How far outside ``covered`` a measured joint can get while it obeys its controller.

        None if nothing is known to command it, so that it may start at any time.
        """
        believed = self._believed[joint]
        phase = self.machine.phase
        if joint not in self.actuated or joint in self._refuted:
            return None
        if phase is State.RESETTING and self.instance.reset_runs:
            return None
        is_followed = self.machine.is_moving or phase in AT_REST or believed != self.travel[joint]
        measured = self._proven(joint, believed)
        if not is_followed or measured is None or gap_between(measured, believed) > AGREEMENT:
            return None
        return max(covered[0] - believed[0], believed[1] - covered[1], 0.0)

    def _is_met(self, capability: Capability) -> bool | None:
        verdicts = self.verdicts(capability.postconditions)
        if False in verdicts:
            return False
        return True if verdicts and all(verdicts) else None

    def _is_stroking(self, joint: str) -> bool:
        running = self.machine.running
        return self.machine.is_moving and joint in (running.targets if running else self.actuated)

    def _estimate(self, joint: str) -> JointEstimate:
        believed = self._believed_or_confirmed(joint)
        proven = self._proven(joint, believed)
        travel = self.travel[joint]
        if proven is None:
            covered = travel if joint in self._refuted else believed
            confirmed = self._confirmed.get(joint)
            likely = confirmed.targets[joint] if confirmed else self._heading_for.get(joint, 0.0)
            return JointEstimate(covered, clipped(likely, covered))
        position = clipped(self._position(joint, believed) or 0.0, proven)
        if self._is_out_of_limit(joint, proven):
            text = f"{joint} is measured at {position:g}, far outside its limits {as_text(travel)}"
            return JointEstimate(joined(proven, travel), position, ("SCENE_JOINT_OUT_OF_LIMIT", text))
        if self._is_stroking(joint):
            return JointEstimate(joined(believed, proven), position)
        if self._contradicts(joint, proven, believed):
            text = f"{joint} is seen in {as_text(proven)}, but its last capability left it in {as_text(believed)}"
            return JointEstimate(joined(believed, proven), position, ("SCENE_JOINT_CONTRADICTED", text))
        return JointEstimate(proven, position)

    def _believed_or_confirmed(self, joint: str) -> Range:
        if confirmed := self._confirmed.get(joint):
            return _end_of_stroke(confirmed, joint, self.travel[joint])
        return self._believed[joint]

    def _is_out_of_limit(self, joint: str, proven: Range) -> bool:
        low, high = self.travel[joint]
        plausible = _PLAUSIBLE_OVERRUN * (high - low) + AGREEMENT
        return high - low < _FULL_TURN and gap_between(proven, (low, high)) > plausible

    def _contradicts(self, joint: str, proven: Range, believed: Range) -> bool:
        return believed != self.travel[joint] and gap_between(proven, believed) > AGREEMENT

    def _position(self, joint: str, believed: Range) -> float | None:
        """As measured. A driven joint's encoder may wrap, so its value is taken in the turn where we believe it."""
        position = self._measured.get(joint)
        if position is None or joint not in self.actuated:
            return position
        return self._in_the_turn_of(joint, (position, position), sum(believed) / 2)[0]

    def _in_the_turn_of(self, joint: str, span: Range, angle: float) -> Range:
        shift = turns_towards(sum(span) / 2, angle) if joint in self._wrapping else 0.0
        return span[0] + shift, span[1] + shift

    def _proven(self, joint: str, believed: Range) -> Range | None:
        """What a measurement or the end switches show. Where they disagree, all of them are covered."""
        position = self._position(joint, believed)
        near = sum(believed) / 2 if position is None else position
        claims = [self._in_the_turn_of(joint, each.proves, near) for each in self._evidence_held if each.joint == joint]
        if position is not None:
            claims.append((position, position))
        if len(claims) < 2:
            return claims[0] if claims else None
        lows, highs = zip(*claims, strict=True)
        return (max(lows), min(highs)) if max(lows) <= min(highs) else (min(lows), max(highs))

    def _apply(self, events: list[Event]) -> list[Event]:
        """Returns the events as they turned out: a run whose postcondition is false did not finish."""
        return [self._apply_one(event) for event in events]

    def _apply_one(self, event: Event) -> Event:
        capability = event.capability
        match event.happened:
            case Happened.FINISHED if capability and False in self.verdicts(capability.postconditions):
                self._forget(capability.targets, f"{capability.name} completed with a false postcondition")
                self.fault = "SCENE_POSTCONDITION_FALSE"
                return Event(Happened.INTERRUPTED, capability, self.basis)
            case Happened.FINISHED if capability:
                self._finish(capability)
            case Happened.FOUND_COMPLETE if capability and self._was_settled_otherwise(capability):
                return self._apply_one(Event(Happened.MAY_HAVE_RUN, capability))
            case Happened.BEGAN | Happened.MAY_HAVE_RUN if capability:
                self._cover_stroke(capability, began=event.happened is Happened.BEGAN)
            case Happened.INTERRUPTED if self.instance.holds_position:
                self.basis = f"{event.why}, and it holds its position"
                self.fault = event.fault
            case Happened.INTERRUPTED | Happened.LOST_TRACK:
                self._forget(capability.targets if capability and event.in_order else self.actuated, event.why)
                self.fault = event.fault
        return event

    def _was_settled_otherwise(self, capability: Capability) -> bool:
        return any(self._settled_by.get(joint, capability) is not capability for joint in capability.targets)

    def _cover_stroke(self, capability: Capability, *, began: bool) -> None:
        for joint, target in capability.targets.items():
            start = self._start_of_stroke(joint) if began else self._believed[joint]
            end = end_of_turn(start, target, self.instance.turns.get(joint)) if joint in self._wrapping else target
            settled = self._in_the_turn_of(joint, capability.settles_within.get(joint, (end, end)), end)
            low, high = joined(joined(start, (end, end)), settled)
            goes_round = joint in self._wrapping and high - low >= tau
            self._believed[joint] = self.travel[joint] if goes_round else (low, high)
            self._heading_for[joint] = end
            self._settled_by.pop(joint, None)
            self._confirmed.pop(joint, None)
        self.basis = f"{capability.name} {'runs' if began else 'may have run'}"
        self.fault = ""

    def _start_of_stroke(self, joint: str) -> Range:
        believed = self._believed[joint]
        proven = self._proven(joint, believed)
        refuted = joint in self._refuted
        self._refuted.discard(joint)
        if proven is None:
            return self.travel[joint] if refuted else believed
        return proven if gap_between(proven, believed) <= AGREEMENT else joined(believed, proven)

    def _finish(self, capability: Capability) -> None:
        for joint in capability.targets:
            self._believed[joint] = _end_of_stroke(capability, joint, self._believed[joint])
            self._settled_by[joint] = capability
        self.basis = f"{capability.name} completed"
        self.fault = ""

    def _forget(self, joints: Iterable[str], why: str) -> None:
        for joint in joints:
            self._believed[joint] = self.travel[joint]
            self._settled_by.pop(joint, None)
            self._confirmed.pop(joint, None)
        self.basis = why


def _end_of_stroke(capability: Capability, joint: str, stroke: Range) -> Range:
    """Jaws that close on a part stop somewhere on the way, unless the cell file says where."""
    if joint in capability.settles_within:
        return capability.settles_within[joint]
    target = capability.targets[joint]
    return stroke if capability.touches or capability.attaches else (target, target)
