"""A shift: the line is switched on and homed, and runs its cycles until one of them does not finish."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from plant.conditions import Conditions
from plant.layouts import Layout, with_a_foreign_object
from plant.line import Crash, Findings, Line, Motion
from plant.motions import Actuation
from plant.physics import TICK_S
from plant.plc import State
from plant.program import Step, Stroke, with_a_mistake

PATIENCE_S = 3.0
"""After so long at a standstill, the line calls an operator."""
_SETTLING_S = 0.6
_PASSING_S = 0.1
_SILENCES = {"dead camera": "camera", "no joint states": "joints"}


class End(StrEnum):
    FINISHED = "finished"
    STUCK = "stuck"
    CRASHED = "crashed"
    JAMMED = "jammed"  # A contact made by a motion that the product is not asked about.


@dataclass
class Cycle:
    """``seconds`` leaves out the time for which the line was held or stopped. ``why`` explains its end."""

    end: End = End.FINISHED
    why: str = ""
    seconds: float = 0.0
    waited_s: float = 0.0


@dataclass
class Report:
    layout: str
    conditions: str
    seed: int
    findings: Findings
    cycles: list[Cycle] = field(default_factory=list)
    error: str = ""

    @property
    def faults(self) -> list[str]:
        """The product's broken promises, in words."""
        escapes = [
            f"{body} stuck {1000 * beyond_m:.1f} mm out at {time_s:.2f} s"
            for body, (beyond_m, time_s) in self.findings.escapes.items()
        ]
        crashes = [cycle.why for cycle in self.cycles if cycle.end is End.CRASHED]
        return [*escapes, *crashes, *filter(None, [self.error])]


class Shift:
    def __init__(
        self, layout: Layout, conditions: Conditions, product, seed: int, tell: Callable[[str], None] | None = None
    ) -> None:
        if conditions.foreign_object and layout.has_camera:
            layout = with_a_foreign_object(layout)
        self.line = Line(layout, conditions, product, seed, tell)
        self.report = Report(layout.name, conditions.name, seed, self.line.findings)
        self._layout = layout
        self._conditions = conditions
        self._rng = np.random.default_rng([seed, 1])
        self._active: list[Motion] = []
        self._outage_ends_s = 0.0

    def run(self) -> Report:
        self.switch_on()
        for number in range(self._conditions.cycles):
            steps = self._layout.program(number)
            if self._conditions.mistakes and number == self._conditions.cycles - 1:
                steps, mistake = with_a_mistake(steps, self._rng)
                self.line.say(f"mistake in the program: {mistake}")
            if self.run_cycle(steps).end is not End.FINISHED:
                break
        return self.report

    def switch_on(self) -> None:
        """An operator homes the modules, which needs no permit."""
        line = self.line
        self.rest(0.2)
        homing = [line.motion_for(stroke) for stroke in self._layout.homing]
        while homing := [motion for motion in homing if not motion.done]:
            line.tick(homing, homing=True)
        self.rest(_SETTLING_S)

    def rest(self, seconds: float) -> None:
        for _ in range(round(seconds / TICK_S)):
            self.line.tick([])

    def run_cycle(self, steps: list[Step]) -> Cycle:
        cycle = Cycle()
        self.report.cycles.append(cycle)
        self.line.say(f"cycle {len(self.report.cycles)} begins")
        try:
            self._run_steps(steps, cycle)
        except Crash as crash:
            cycle.end = End.CRASHED if crash.allowed else End.JAMMED
            cycle.why = str(crash)
        self.line.say(
            f"the cycle has {cycle.end}, after waiting {cycle.waited_s:.2f} of {cycle.seconds:.2f} s. {cycle.why}"
        )
        return cycle

    def _run_steps(self, steps: list[Step], cycle: Cycle) -> None:
        upset, upset_step = self._draw_upset(steps)
        for index, step in enumerate(steps):
            now = upset if index == upset_step else ""
            pauses = now in ("hold", "stop")
            self._run_while(lambda step=step, pauses=pauses: self._is_busy(None if pauses else step.actor), cycle)
            if pauses and cycle.end is End.FINISHED:
                self._run_while(
                    lambda: not all(self.line.plc.is_idle(each.actor) for each in self._layout.homing), cycle
                )
                self._pause(now)
            if cycle.end is End.FINISHED:
                self._run_step(step, now, cycle)
            if cycle.end is not End.FINISHED:
                return
        self._run_while(lambda: bool(self._active), cycle)

    def _draw_upset(self, steps: list[Step]) -> tuple[str, int | None]:
        if not self._conditions.upsets:
            return "", None
        upset = str(self._rng.choice(self._conditions.upsets))
        places = range(len(steps))
        if upset.endswith("in a stroke"):
            places = [index for index in places if isinstance(steps[index], Stroke)]
        return upset, int(self._rng.choice(places))

    def _is_busy(self, actor: str | None) -> bool:
        """Whether this actor, or with None any, has yet to end a step. An arm and its gripper take turns."""
        arm_of = {arm.gripper: name for name, arm in self._layout.arms.items()}
        busy = {arm_of.get(motion.step.actor, motion.step.actor) for motion in self._active}
        if busy and (actor is None or arm_of.get(actor, actor) in busy):
            return True
        return actor is not None and actor not in self._layout.arms and not self.line.plc.is_idle(actor)

    def _run_step(self, step: Step, upset: str, cycle: Cycle) -> None:
        line = self.line
        motion = line.motion_for(step)
        self._active.append(motion)
        line.say(f"next: {step}")
        if upset in ("hung PLC", *_SILENCES):
            begins_s = line.time_s + self._rng.uniform(0, 0.3)
            self._run_while(lambda: line.time_s < begins_s and not motion.done, cycle)
            self._begin_outage(upset)
        elif upset.endswith("in a stroke"):
            self._run_while(lambda: not motion.started, cycle)
            if cycle.end is End.FINISHED:
                self._interrupt(motion, upset.split()[0])
        if not step.background:
            self._run_while(lambda: not motion.done, cycle)

    def _run_while(self, condition: Callable[[], bool], cycle: Cycle) -> None:
        line = self.line
        moved_s = line.time_s
        while cycle.end is End.FINISHED and condition():
            objections = {motion: motion.objection() for motion in self._active}
            for motion, objection in objections.items():
                line.say_on_change(f"{motion.step.actor} waits", objection)
            moving = [motion for motion, objection in objections.items() if not objection]
            waiting = [f"'{motion.step}' is {objection}" for motion, objection in objections.items() if objection]
            cycle.seconds += TICK_S
            cycle.waited_s += TICK_S * bool(waiting)
            self._tick(moving)
            if moving or not waiting:
                moved_s = line.time_s
            elif line.time_s > max(moved_s, self._outage_ends_s) + PATIENCE_S:
                cycle.end = End.STUCK
                cycle.why = " ".join(waiting)

    def _tick(self, moving: list[Motion]) -> None:
        line = self.line
        if (line.plc.hung or line.silent) and line.time_s >= self._outage_ends_s:
            line.plc.hung = False
            line.silent.clear()
            line.say("the source is back")
        line.tick(moving)
        self._active = [motion for motion in self._active if not motion.done]

    def _begin_outage(self, upset: str) -> None:
        self._outage_ends_s = self.line.time_s + self._rng.uniform(0.3, 1.5)
        self.line.say(f"upset: {upset}")
        if upset in _SILENCES:
            self.line.silent.add(_SILENCES[upset])
        else:
            self.line.plc.hung = True

    def _pause(self, kind: str) -> None:
        """Holds or stops every module while none has a stroke."""
        self._halt([stroke.actor for stroke in self._layout.homing], kind, [], resumes_in=State.IDLE)

    def _interrupt(self, motion: Actuation, kind: str) -> None:
        """Brakes a stroke. After a hold it goes on; after a stop it must ask again. The arms stand meanwhile."""
        for _ in range(self._rng.integers(max(round(motion.step.seconds / TICK_S) - 5, 1))):
            self._tick([motion])
        motion.braked = True
        self._halt([motion.step.actor], kind, [motion], resumes_in=State.EXECUTE)
        motion.braked = False
        motion.started = kind == "hold"

    def _halt(self, modules: list[str], kind: str, braking: list[Motion], resumes_in: State) -> None:
        line = self.line
        line.say(f"upset: {kind} of {', '.join(modules)}")
        entering, halted, leaving = State.HOLDING, State.HELD, State.UNHOLDING
        if kind == "stop":
            entering, halted, leaving = State.STOPPING, State.STOPPED, State.RESETTING
            resumes_in = State.IDLE
        entering_s = 0.3 if braking else _PASSING_S
        for module in modules:
            line.plc.enter(module, line.time_s, (entering, entering_s), then=halted)
        for _ in range(round((entering_s + self._rng.uniform(0.2, 0.8)) / TICK_S)):
            self._tick(braking)
        for module in modules:
            line.plc.enter(module, line.time_s, (leaving, _PASSING_S), then=resumes_in)
        for _ in range(round(_PASSING_S / TICK_S) + 1):
            self._tick(braking)
        line.say("the line goes on")
