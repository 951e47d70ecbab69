"""From the field values of one PackML source to a Status for each of its modules. No I/O, and time is an argument."""

from collections import Counter
from collections.abc import Mapping
from math import isfinite
from typing import NamedTuple

from cell_scene.actuation.code_tables import state_table
from cell_scene.actuation.packml import NOT_REPORTED, PRODUCTION_MODE, State, Status
from cell_scene.actuation.steps import Phase, Sample, StrokeReader
from cell_scene.model.cell import Instance, Signal
from cell_scene.model.plc import FieldReading, PlcSource
from cell_scene.timing import NEVER, to_ns

UNKNOWN_STATE = 0
_OTHER_MODE = 2
_LONGEST_TEXT = 120  # What a PLC sends may be repeated in every snapshot.

type Values = Mapping[str, object]
"""By address. A field that could not be read holds an ``Unreadable``."""


class Unreadable(Exception):
    """Its text completes the sentence "The joints have their whole travel, because ..."."""


class Report(NamedTuple):
    """``lost``: nothing that the source said before still holds, signals included; the status says why."""

    status: Status
    lost: bool = False


class Translator:
    def __init__(self, source: PlcSource, instances: Mapping[str, Instance]) -> None:
        self._source = source
        self.watchdog_s = source.watchdog_s
        self._watchdog_ns = NEVER if self.watchdog_s is None else to_ns(self.watchdog_s)
        done = Counter(stroke.done for module in source.modules.values() for stroke in module.strokes.values())
        self._modules = [_Module(source, instances[name], done) for name in source.modules]
        self._beat: object = None
        self._alive_ns: int | None = None

    def translate(self, values: Values, now_ns: int) -> list[Report]:
        """Reports in the order in which they happened. Each one is also a sign of life."""
        address = self._source.keep_alive
        beat = values[address] if address else None
        if isinstance(beat, Unreadable):
            return self.lose(str(beat))
        has_beaten = address is None or (self._beat is not None and beat != self._beat)
        self._beat = beat
        reports = []
        if self._alive_ns is not None and now_ns - self._alive_ns > self._watchdog_ns:
            reports = self.lose(f"{address or 'its source'} was still for longer than watchdog_s")
            self._beat = beat
        if has_beaten:
            self._alive_ns = now_ns
        if self._alive_ns is not None:
            reports += [report for module in self._modules for report in module.read(values, repeat=has_beaten)]
        return reports

    def lose(self, why: str) -> list[Report]:
        self._beat = self._alive_ns = None
        return [module.lose(why) for module in self._modules]


class _Module:
    def __init__(self, source: PlcSource, instance: Instance, done_uses: Mapping[FieldReading | None, int]) -> None:
        self._name = instance.name
        self._fields = fields = source.modules[instance.name]
        self._states = state_table(source)
        self._production_modes = source.production_modes
        shared = {name for name, stroke in fields.strokes.items() if stroke.done and done_uses[stroke.done] > 1}
        self._strokes = StrokeReader(instance, fields.strokes, source.sequence, shared)
        self._last: Status | None = None

    def lose(self, why: str) -> Report:
        self._strokes.forget()
        self._last = None
        return Report(Status(self._name, UNKNOWN_STATE, why_unknown=why), lost=True)

    def read(self, values: Values, *, repeat: bool) -> list[Report]:
        try:
            statuses = self._statuses(values)
        except Unreadable as error:
            return [self.lose(str(error))]
        is_news = statuses != [self._last]
        self._last = statuses[-1]
        return list(map(Report, statuses)) if is_news or repeat else []

    def _statuses(self, values: Values) -> list[Status]:
        for address in self._fields.addresses:
            if isinstance(value := values[address], Unreadable):
                raise Unreadable(str(value))
        fields = self._fields
        signals = {name: _reading(values, reading) for name, reading in fields.signals.items()}
        mode = NOT_REPORTED
        if self._fields.mode:
            mode = PRODUCTION_MODE if _integer(values, self._fields.mode) in self._production_modes else _OTHER_MODE
        # One is added because a PLC's counter starts at 0, which in a Status means not reported.
        cycle = _integer(values, fields.cycle) % (2**32 - 1) + 1 if fields.cycle else NOT_REPORTED
        return [
            Status(self._name, phase.state or UNKNOWN_STATE, phase.capability, mode, cycle, signals, phase.why)
            for phase in self._phases(values, in_production=mode != _OTHER_MODE)
        ]

    def _phases(self, values: Values, *, in_production: bool) -> list[Phase]:
        state = State.EXECUTE
        if self._fields.state:
            code = _integer(values, self._fields.state)
            if code not in self._states:
                self._strokes.forget()
                why = f"state code {code} in {self._fields.state} is not in the source's table of codes"
                return [Phase(None, why=why)]
            state = self._states[code]
        strokes = self._fields.strokes
        if not strokes:
            return [Phase(state, self._capability(values))]
        if not in_production:
            self._strokes.forget()
            return [Phase(state)]
        step = _integer(values, self._fields.step) if self._fields.step else None
        valves = frozenset(name for name, stroke in strokes.items() if stroke.valve and _is_on(values, stroke.valve))
        done = frozenset(name for name, stroke in strokes.items() if stroke.done and _is_on(values, stroke.done))
        return self._strokes.read(Sample(state, step, valves, done))

    def _capability(self, values: Values) -> str:
        """An unlisted number goes on as it is: it names no capability, so a run of it is widened and reported."""
        fields = self._fields
        if fields.capability is None:
            return fields.always_runs or ""
        if fields.numbers:
            number = _integer(values, fields.capability)
            return fields.numbers.get(number, f"number {number}" if number else "")
        if not isinstance(name := values[fields.capability], str):
            raise Unreadable(f"{fields.capability} holds {_shown(name)}, not a name; give `numbers` to translate it")
        return name.strip("\0 ")[:_LONGEST_TEXT]


def _integer(values: Values, address: str) -> int:
    value = values[address]
    if not isinstance(value, int | float) or not float(value).is_integer():
        raise Unreadable(f"{address} holds {_shown(value)}, not a whole number")
    return int(value)


def _reading(values: Values, reading: FieldReading) -> Signal:
    value = values[reading.field] if reading.bit is None else bool(_integer(values, reading.field) >> reading.bit & 1)
    if not (isinstance(value, str) or (isinstance(value, int | float) and isfinite(value))):
        raise Unreadable(f"{reading.field} holds {_shown(value)}, not a truth value, a number or a text")
    if reading.equals is None:
        return value
    if isinstance(value, str) != isinstance(reading.equals, str):
        raise Unreadable(f"{reading.field} holds {_shown(value)}, which cannot be compared with {reading.equals!r}")
    return bool(value) == reading.equals if isinstance(reading.equals, bool) else value == reading.equals


def _is_on(values: Values, reading: FieldReading) -> bool:
    if isinstance(value := _reading(values, reading), str):
        raise Unreadable(f"{reading.field} holds the text {_shown(value)}; give `equals` to say which text means on")
    return bool(value)


def _shown(value: object) -> str:
    return repr(value)[:_LONGEST_TEXT]
