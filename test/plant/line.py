"""The closed loop: a cell that moves when the product lets it, and is judged at every tick."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from math import remainder, tau

import numpy as np

from plant import messages
from plant.camera import Camera
from plant.conditions import Conditions
from plant.containment import Containment
from plant.handling import Handling, module_of
from plant.interlocked import GatedTravel, PermitWord
from plant.layouts import Layout
from plant.machines import ARM_JOINTS
from plant.messages import Network
from plant.motions import Actuation, Travel
from plant.physics import SUBSTEPS, TICK_S, Physics
from plant.plc import Plc
from plant.program import Move, Step

type Motion = Travel | GatedTravel | Actuation

_TICKS_A_FRAME = 2
_SUBSTEPS_A_REPORT = 2
_JOINT_GAP_S = 0.12
"""As the manual states it: a period of at least 20 ms, and a fifth of `max_age_s`."""


class Crash(Exception):
    """A contact that nobody meant. ``allowed`` is false if only a motion that needs no permit was under way."""

    def __init__(self, text: str, *, allowed: bool) -> None:
        super().__init__(text)
        self.allowed = allowed


@dataclass
class Findings:
    """
    escapes: For each body that stuck out of a trusted world, the most in metres, and when.
    ticks: How many there were in "all", and how many were "untrusted", "escaped", or escaped only "within latency".
    """

    escapes: dict[str, tuple[float, float]] = field(default_factory=dict)
    ticks: Counter[str] = field(default_factory=Counter)


class Line:
    """``silent`` may hold "camera" and "joints". ``tell`` is given each event in words."""

    def __init__(
        self, layout: Layout, conditions: Conditions, product, seed: int, tell: Callable[[str], None] | None = None
    ) -> None:
        # A stream for each source, so that a change in one leaves the others' luck alone.
        placing, seeing, reporting = np.random.default_rng([seed, 0]).spawn(3)
        self.product = product
        self.physics = Physics(layout, placing)
        self.handling = Handling(self.physics)
        self._network = Network()
        self.camera = Camera(self.physics, conditions, self._network, seeing)
        self.plc = Plc(layout, conditions, self._network, reporting)
        self._word = PermitWord(layout.permit_bits, product) if layout.permit_bits else None
        self.silent: set[str] = set()
        self.findings = Findings()
        self._containment = Containment(self.physics)
        self._drivers = [[f"{arm}__{joint}" for joint in ARM_JOINTS] for arm in layout.arms]
        self._drivers += [[dial] for dial in layout.dials]
        self._tell = tell
        self._told: dict[str, object] = {}
        self._ticks = 0
        self._joints_heard_s = 0.0
        self._unheard_parts: dict[str, set[str]] = {}

    @property
    def time_s(self) -> float:
        return self._ticks * TICK_S

    def motion_for(self, step: Step) -> Motion:
        if not isinstance(step, Move):
            return Actuation(step, self.physics, self._word or self.product)
        return (GatedTravel if self._word else Travel)(step, self.physics, self.product)

    def say(self, text: str) -> None:
        if self._tell and text:
            self._tell(f"{self.time_s:6.2f} s  {text}")

    def say_on_change(self, subject: str, text: str) -> None:
        """Texts that differ only in their figures count as the same."""
        gist = [word for word in text.split() if not word[-1].isdigit() or word[0].isalpha()]
        if self._told.get(subject, []) != gist:
            self._told[subject] = gist
            self.say(f"{subject}: {text or 'no longer'}")

    def tick(self, moving: list[Motion], *, homing: bool = False) -> None:
        """Lets these motions go on for a tick, tells the product, and judges its snapshot.

        Raises:
            Crash: Something was hit, torn out or dropped.
        """
        targets = {}
        for motion in moving:
            if isinstance(motion, Actuation) and not motion.started:
                motion.started = True
                self.plc.start(motion.step, self.time_s)
                self.handling.begin(motion.step)
            targets |= motion.next_targets()
        if self._word:
            self._word.running = {str(each.step) for each in moving if isinstance(each, Actuation) and not homing}
        mishaps = self.handling.mishaps(self.physics.advance(targets))
        self._ticks += 1
        if mishaps:
            unasked = bool(moving) and all(isinstance(each, Actuation) and not each.step.asks for each in moving)
            during = " and ".join(f"'{motion.step}'" for motion in moving) or "a wait"
            raise Crash(f"{'; '.join(mishaps)}, during {during}", allowed=not unasked)
        self.plc.run_until(self.time_s)
        for motion in moving:
            if isinstance(motion, Actuation) and motion.done:
                self._complete(motion, homing)
        self._report()
        self._judge()

    def _complete(self, motion: Actuation, homing: bool) -> None:
        signals = dict(motion.step.signals)
        holds = self.handling.end(motion.step)
        if "gripped" in signals:
            signals["gripped"] = holds
        self.plc.complete(motion.step, signals, self.time_s, linger=homing)

    def _report(self) -> None:
        """Drivers report, and the product makes a snapshot, at 100 Hz, as the live provider does."""
        if self.physics.layout.has_camera and "camera" not in self.silent and self._ticks % _TICKS_A_FRAME == 0:
            self.say(self.camera.shoot(self.time_s))
        for substep in range(_SUBSTEPS_A_REPORT - 1, SUBSTEPS, _SUBSTEPS_A_REPORT):
            time_s = self.time_s - TICK_S * (SUBSTEPS - 1 - substep) / SUBSTEPS
            for joints in () if "joints" in self.silent else self._drivers:
                angles = [remainder(angle, tau) for angle in self.physics.positions_after(substep, joints)]
                self._joints_heard_s = time_s
                self._network.send(time_s, "joint_states", messages.joint_state(time_s, joints, angles))
                if self._word:
                    self.product.measure(dict(zip(joints, angles, strict=True)), messages.to_ns(time_s))
            for topic, raw, arrival_ns in self._network.arrived(time_s):
                self.product.hear(topic, raw, arrival_ns)
            self.product.tick(messages.to_ns(time_s))
            if self._word:
                self._word.scan(time_s, is_connected=not self.plc.hung)

    def _judge(self) -> None:
        ticks = self.findings.ticks
        ticks["all"] += 1
        self._unheard_parts = {
            module: self._unheard_parts.get(module, set()) | self.handling.parts_moved_by(module)
            for module in (*self.plc.may_be_unheard(self.time_s), *self._unheard_drives())
        }
        doubts = self.product.doubts()
        escapes = {} if doubts else self._containment.escapes(self.product.world())
        faults = {body: beyond_m for body, beyond_m in escapes.items() if not self._is_unheard(body)}
        if doubts:
            ticks["untrusted"] += 1
        elif escapes:
            ticks["escaped" if faults else "within latency"] += 1
        for body, beyond_m in faults.items():
            self.findings.escapes[body] = max(self.findings.escapes.get(body, (0.0, 0.0)), (beyond_m, self.time_s))
        if self._tell:
            self._trace(doubts, faults)

    def _unheard_drives(self) -> list[str]:
        """The arms, their grippers and the index tables, while their joint states are overdue but have no gap yet."""
        layout = self.physics.layout
        if "joints" not in self.silent or self.time_s - self._joints_heard_s > _JOINT_GAP_S:
            return []
        return [*layout.arms, *(arm.gripper for arm in layout.arms.values()), *map(module_of, layout.dials)]

    def _is_unheard(self, body: str) -> bool:
        return any(module_of(body) == module or body in parts for module, parts in self._unheard_parts.items())

    def _trace(self, doubts: list[str], faults: dict[str, float]) -> None:
        self.say_on_change("untrusted", " ".join(doubts))
        self.say_on_change("notice", " ".join(self.product.notices()))
        for part in self.physics.layout.parts if self.physics.layout.has_camera else ():
            self.say_on_change(f"{part} is hidden", "" if self.camera.sees(part) else "from the camera")
        for body, beyond_m in faults.items():
            self.say(f"FAULT: {body} sticks {1000 * beyond_m:.1f} mm out of the trusted world")
