"""Decides who may move. Two motions whose spaces meet never hold a yes together, and each gets its turn."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from math import inf, isfinite
from threading import Lock

from cell_scene.interlock.handshake import Handshake
from cell_scene.interlock.judge import Judge
from cell_scene.interlock.messages import Claim, Decision, GateState, Grant, Wait
from cell_scene.interlock.robot_claims import Held, RobotClaims
from cell_scene.interlock.spaces import meet
from cell_scene.interlock.used_signals import UsedSignals
from cell_scene.model.cell import Cell
from cell_scene.model.interlock import SCENE_OK
from cell_scene.scene.snapshot import CellSnapshot

_LEAST_TURN_S = 0.05


class Arbitration:
    """The arbiter's rules, apart from any geometry. ``words`` has the signals of each PLC output, by its name.

    A goal asks by its claim. A signal asks whenever it is clear, since nothing tells us whether the PLC wants it. All
    wait in one queue. A signal gives way once it has had its turn, and a goal keeps its space until it has passed.
    """

    def __init__(
        self,
        judge: Judge,
        robots: Sequence[str],
        words: Mapping[str, Sequence[str]],
        session: int,
        now_s: float,
        lease_s: float,
        max_lag_s: float,
    ) -> None:
        self._judge = judge
        self._session = session
        self._lease_s = lease_s
        self._max_lag_s = max_lag_s
        self._lock = Lock()
        self._robots = {robot: RobotClaims(robot, lease_s, now_s) for robot in robots}
        self._word_names = list(words)
        self._handshakes = [Handshake(signals) for signals in words.values()]
        self._used = [
            UsedSignals({signal: judge.module_of[signal] for signal in signals if signal != SCENE_OK})
            for signals in words.values()
        ]
        self._in_words = {signal for signals in words.values() for signal in signals}
        self._link_faults: dict[int, str] = {}
        self._queue: dict[str, object] = {}  # A robot with its claim's session and serial, or a signal with None.
        self._yes_since_s: dict[str, float] = {}
        self._on_topic_until_s: dict[str, float] = {}
        self._said: tuple[float, frozenset[str]] = -inf, frozenset()
        self._compared: CellSnapshot | None = None

    def hear(self, claim: Claim, now_s: float) -> None:
        """A claim counts only if it answers one of our decisions of the last lease."""
        with self._lock:
            is_fresh = claim.arbiter == self._session and now_s - claim.answers_s <= self._lease_s
            if is_fresh and claim.robot in self._robots and self._is_well_formed(claim):
                self._robots[claim.robot].hear(claim, now_s)

    def yes(self, now_s: float) -> frozenset[str]:
        """The signals that are true. None is, once the last decision is older than ``max_lag_s``."""
        decided_s, signals = self._said
        return signals if now_s - decided_s <= self._max_lag_s else frozenset()

    def exchange(self, output: int, echo: int, now_s: float) -> int:
        """Takes the echo that was just read from the PLC of ``cell.plc_outputs[output]``; returns the word to write."""
        with self._lock:
            handshake = self._handshakes[output]
            self._link_faults.pop(output, None)
            if (answer := handshake.hear(echo, now_s)) is not None:
                self._used[output].hear(answer, now_s)
            return handshake.word(self.yes(now_s), is_fresh=now_s - self._said[0] <= self._max_lag_s)

    def awaits_echo(self, output: int) -> bool:
        """Whether something may be waiting for this PLC's next echo."""
        return self._handshakes[output].is_awaited

    def lose_output(self, output: int, why: str) -> None:
        """For ``problems``. What the PLC may hold stays held until it answers again."""
        self._link_faults[output] = why

    def problems(self, now_s: float) -> list[str]:
        """What keeps the interlock from working, in words."""
        with self._lock:
            found = [f"The gate of {name} is silent." for name, robot in self._robots.items() if not robot.is_live]
            for robot in self._robots.values():
                if robot.is_live and robot.is_loose and robot.claim:
                    found.append(f"Everything within the reach of {robot.robot} waits. {robot.claim.note}")
            for output, (name, handshake) in enumerate(zip(self._word_names, self._handshakes, strict=True)):
                if now_s - handshake.echoed_s > self._lease_s:
                    why = self._link_faults.get(output, "check that its CPU runs, and its program")
                    found.append(f"The PLC does not echo {name}: {why}.")
            return found

    def decide(
        self, snapshot: CellSnapshot | None, now_s: float, subscribed: Collection[str] = (), ok: bool = True
    ) -> Decision:
        """Call it whenever something has been heard, and several times in each ``max_lag_s``.

        Args:
            snapshot: None while there is none that may be relied on. Then every answer is no.
            now_s: Seconds on a steady clock.
            subscribed: The signals that somebody reads on a topic. Only those and the PLCs' are judged.
            ok: The value of `scene/ok`.
        """
        with self._lock:
            if snapshot is not None:
                self._judge.follow(snapshot)
            for robot in self._robots.values():
                robot.follow(None if snapshot is None else self._judge, now_s)
            if snapshot is None or snapshot.reasons:
                decision = self._refuse_all(now_s)
            else:
                decision = self._decide(snapshot, now_s, subscribed, ok)
            self._said = now_s, frozenset(decision.yes)
            return decision

    def _is_well_formed(self, claim: Claim) -> bool:
        """A gate that sends nonsense, as from another cell file, counts as silent."""
        if claim.state == GateState.LOOSE:
            return True
        joint_count = self._judge.joint_count(claim.robot)
        has_rows = not len(claim.path) % joint_count and (claim.state == GateState.IDLE or bool(claim.path))
        total = sum(claim.path) + sum(claim.position) + claim.progress + claim.remaining_s
        return claim.state in GateState and has_rows and len(claim.position) == joint_count and isfinite(total)

    def _refuse_all(self, now_s: float) -> Decision:
        self._yes_since_s.clear()
        asking = (name for name, robot in self._robots.items() if robot.waiting or robot.reserved)
        waits = tuple(Wait(name, SCENE_OK, "the scene is not trusted") for name in asking)
        return Decision(self._session, now_s, 0, 0, waits=waits, lease_s=self._lease_s)

    def _decide(self, snapshot: CellSnapshot, now_s: float, subscribed: Collection[str], ok: bool) -> Decision:
        judge = self._judge
        held = {name: space for name, robot in self._robots.items() if (space := robot.held(judge, now_s))}
        heard = (signal for signal in judge.module_of if signal in self._in_words or signal in subscribed)
        on_paths = tuple(name for name, robot in self._robots.items() if robot.reserved)
        # What a robot withholds is checked only once that has passed, since checks beside a moving arm are slow.
        clear = [
            each
            for each in heard
            if next(self._in_the_way_of_signal(each, held, {}), None) or judge.is_clear(each, on_paths)
        ]
        running = dict.fromkeys(judge.running(), "it runs")
        for used in self._used:
            running.update(dict.fromkeys(used.held(judge, now_s), "it runs"))
        self._withdraw(clear, held, running, have_strokes_changed=snapshot is not self._compared)
        self._compared = snapshot
        self._line_up(clear)
        waits = self._serve_queue(held, running, now_s)
        for signal in self._yes_since_s.keys() - self._in_words:
            self._on_topic_until_s[signal] = now_s + self._max_lag_s
        grants = []
        for name, robot in self._robots.items():
            if (claim := robot.reserved) is not None:
                loose = {other: space for other, space in held.items() if self._robots[other].is_loose}
                if wait := next(self._robots_in_the_way(name, held[name], loose), None):
                    waits.append(wait)
                else:
                    grants.append(Grant(name, claim.session, claim.serial, claim.sent_s))
        moving = {*held, *filter(None, map(judge.module_of.get, running))}
        yes = sorted([*self._yes_since_s, *([SCENE_OK] if ok else [])])
        return Decision(
            self._session,
            now_s,
            snapshot.epoch,
            snapshot.version,
            tuple(yes),
            tuple(sorted(moving)),
            tuple(grants),
            tuple(waits),
            self._lease_s,
        )

    def _withdraw(
        self, clear: Sequence[str], held: Mapping[str, Held], running: Mapping[str, str], *, have_strokes_changed: bool
    ) -> None:
        """Ends each yes that is no longer clear, or that something has come to meet."""
        rivals = dict(running)
        for signal in list(self._yes_since_s):
            if signal not in clear or next(self._in_the_way_of_signal(signal, held, rivals), None):
                del self._yes_since_s[signal]
            elif have_strokes_changed:
                rivals[signal] = "it is its turn"

    def _line_up(self, clear: Sequence[str]) -> None:
        """Of those that come at once, signals go first."""
        asking: dict[str, object] = {signal: None for signal in clear if signal not in self._yes_since_s}
        for name, robot in self._robots.items():
            if claim := robot.waiting:
                asking[name] = claim.session, claim.serial
        self._queue = {name: ticket for name, ticket in self._queue.items() if asking.get(name, False) == ticket}
        self._queue |= asking

    def _serve_queue(self, held: dict[str, Held], running: dict[str, str], now_s: float) -> list[Wait]:
        """Gives a yes to each in turn that nothing is in the way of. Returns why the others wait."""
        waits = []
        robots_ahead: dict[str, Held] = {}
        signals_ahead: dict[str, str] = {}
        for name in list(self._queue):
            signals = signals_ahead | self._said_yes(now_s) | running
            if name in self._robots:
                found = self._serve_goal(self._robots[name], held, robots_ahead, signals, now_s)
            else:
                found = self._serve_signal(name, held, robots_ahead, signals, now_s)
                # A stroke may run for long, and no goal should wait that out behind a signal that may not be wanted.
                if found and not any(wait.for_whom in running for wait in found):
                    signals_ahead[name] = "it is its turn"
            if found:
                waits.append(found[0])
            else:
                del self._queue[name]
        return waits

    def _serve_goal(
        self,
        robot: RobotClaims,
        held: dict[str, Held],
        ahead: dict[str, Held],
        signals: Mapping[str, str],
        now_s: float,
    ) -> list[Wait]:
        """Adds its space to ``held`` if it gets it, and else to ``ahead``."""
        assert robot.claim is not None
        name = robot.robot
        space = self._judge.path_space(name, robot.claim.path)
        wanted = Held(space, 0.0, "it asked first")
        found = [Wait(name, name, robot.why_loose)] if robot.is_loose else []
        found += self._robots_in_the_way(name, wanted, held)
        found += self._robots_in_the_way(name, wanted, ahead)
        found += [
            Wait(name, each, why) for each, why in signals.items() if self._judge.robot_meets(name, space, 0.0, each)
        ]
        if found:
            ahead[name] = wanted
            self._end_turns(found, now_s)
        else:
            robot.reserved = robot.claim
            held[name] = wanted._replace(why="its path is reserved")
        return found

    def _serve_signal(
        self, signal: str, held: dict[str, Held], ahead: dict[str, Held], signals: Mapping[str, str], now_s: float
    ) -> list[Wait]:
        found = [*self._in_the_way_of_signal(signal, held, {}), *self._in_the_way_of_signal(signal, ahead, {})]
        if found:
            return found
        found += self._in_the_way_of_signal(signal, {}, signals)
        if found:
            self._end_turns(found, now_s)
        else:
            self._yes_since_s[signal] = now_s
        return found

    def _said_yes(self, now_s: float) -> dict[str, str]:
        """The signals that their readers may take for true, each with why."""
        said = {name: "its no is on the way" for name, until_s in self._on_topic_until_s.items() if now_s <= until_s}
        for handshake in self._handshakes:
            said.update(dict.fromkeys(sorted(handshake.may_hold - {SCENE_OK}), "the PLC has not yet echoed its no"))
        return said | dict.fromkeys(self._yes_since_s, "it is its turn")

    def _end_turns(self, waits: Sequence[Wait], now_s: float) -> None:
        """A yes is withdrawn for another's sake only once its reader has had the time to use it."""
        for signal in (wait.for_whom for wait in waits):
            if signal in self._yes_since_s:
                handshakes = [each for each in self._handshakes if signal in each.signals]
                turn_s = _LEAST_TURN_S if handshakes else self._max_lag_s
                if now_s - self._yes_since_s[signal] >= turn_s and all(signal in each.holds for each in handshakes):
                    del self._yes_since_s[signal]

    def _robots_in_the_way(self, name: str, wanted: Held, held: Mapping[str, Held]) -> Iterator[Wait]:
        for other, theirs in held.items():
            if other != name and meet(wanted.space, wanted.progress, theirs.space, theirs.progress):
                yield Wait(name, other, theirs.why)

    def _in_the_way_of_signal(
        self, signal: str, held: Mapping[str, Held], signals: Mapping[str, str]
    ) -> Iterator[Wait]:
        judge = self._judge
        for robot, theirs in held.items():
            if not theirs.only_for_robots and judge.robot_meets(robot, theirs.space, theirs.progress, signal):
                yield Wait(signal, robot, theirs.why)
        module = judge.module_of[signal]
        for other, why in signals.items() if module else ():
            if judge.module_of[other] not in (None, module) and judge.strokes_meet(signal, other):
                yield Wait(signal, other, why)


class Arbiter(Arbitration):
    """Gives the gates their reservations, and the PLCs their permits and zones. Threads may share it.

    Args:
        cell: The loaded cell.
        session: A number that no other run of the arbiter has.
        now_s: Seconds on a steady clock, as are all times here.
        lease_s: A gate that is silent for this long counts as dead.
        max_lag_s: A yes lapses this long after it was decided. A reader of a topic has this long to act on a no.
    """

    def __init__(self, cell: Cell, session: int, now_s: float, lease_s: float = 0.5, max_lag_s: float = 0.2) -> None:
        words = {f"{output.word} on {output.server.name}": output.bits for output in cell.plc_outputs}
        super().__init__(Judge(cell), [gate.robot for gate in cell.gates], words, session, now_s, lease_s, max_lag_s)
