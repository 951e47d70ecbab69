"""Our PackMLStatus message, and the topic that carries it."""

from math import isfinite
from typing import NamedTuple

from cell_scene.actuation.packml import Status
from cell_scene.errors import did_you_mean
from cell_scene.messages.cdr import Malformed, Reader, Writer
from cell_scene.model.cell import Cell, Signal
from cell_scene.scene.provider import CellProvider
from cell_scene.sources.reports import Reports, shortened
from cell_scene.sources.stamps import Order, StampWatch, Timebase
from cell_scene.timing import to_ns

MAX_SIGNALS = 10_000


class StatusMessage(NamedTuple):
    stamp_ns: int
    status: Status
    watchdog_s: float = 0.0
    source_lost: bool = False


def encode_status(status: Status, stamp_ns: int, watchdog_s: float = 0.0, source_lost: bool = False) -> bytes:
    """A state code that does not fit the field goes as 0, which is unknown too."""
    texts = {name: value for name, value in status.signals.items() if isinstance(value, str)}
    numbers = {name: float(value) for name, value in status.signals.items() if not isinstance(value, str)}
    writer = Writer()
    writer.header(stamp_ns)
    writer.string(status.instance)
    writer.number("B", status.state if 0 <= status.state < 256 else 0)
    writer.string(status.capability)
    writer.number("i", status.mode)
    writer.number("I", status.cycle % 2**32)
    writer.strings(list(numbers))
    writer.array(list(numbers.values()))
    writer.strings(list(texts))
    writer.strings(list(texts.values()))
    writer.number("d", watchdog_s)
    writer.number("?", source_lost)
    writer.string(status.why_unknown)
    return writer.finish()


def decode_status(raw: bytes) -> StatusMessage:
    reader = Reader(raw)
    stamp_ns, _ = reader.header()
    instance = reader.string()
    state = reader.integer("B")
    capability = reader.string()
    mode = reader.integer("i")
    cycle = reader.integer("I")
    names = reader.strings()
    values = reader.doubles(reader.count())
    text_names = reader.strings()
    texts = reader.strings()
    (watchdog_s,) = reader.doubles(1)
    source_lost = bool(reader.integer("B"))
    why_unknown = reader.string()
    reader.end()
    if len(names) != len(values) or len(text_names) != len(texts):
        raise Malformed("its signals have not as many values as names")
    if len(names) + len(text_names) > MAX_SIGNALS:
        raise Malformed(f"it has more than {MAX_SIGNALS} signals")
    if not isfinite(watchdog_s) or watchdog_s < 0:
        raise Malformed(f"its watchdog_s is {watchdog_s}")
    signals: dict[str, Signal] = dict(zip([*names, *text_names], [*values, *texts], strict=True))
    status = Status(instance, state, capability, mode, cycle, signals, why_unknown)
    return StatusMessage(stamp_ns, status, watchdog_s, source_lost)


class StatusTopic:
    """Reports are taken in the order of their arrival. A stamp is optional, and serves to show disorder and lag."""

    def __init__(self, cell: Cell, provider: CellProvider, reports: Reports, timebase: Timebase) -> None:
        self._cell = cell
        self._provider = provider
        self._reports = reports
        self._timebase = timebase
        self._watches: dict[str, StampWatch] = {}
        self.instances: dict[str, None] = {}
        """Those heard so far, in order."""

    def hear(self, raw: bytes, now_ns: int) -> None:
        stamp_ns, status, watchdog_s, source_lost = decode_status(raw)
        name = status.instance
        if name not in self._cell.instances:
            self._report_unknown(shortened(name), now_ns)
            return
        self.instances[name] = None
        if source_lost:
            self._provider.source_lost(
                name, status.why_unknown or "its gateway lost the controller, or some of its reports"
            )
        elif self._is_out_of_order(name, stamp_ns, now_ns):
            self._provider.source_lost(name, "its reports came out of order")
        else:
            watch = self._watch(name)
            self._provider.observe_status(status, now_ns, watch.delay_ns if watch.is_falling_behind else 0)
            if watchdog_s:
                self._provider.source_alive(name, now_ns, watchdog_s)

    def forget(self) -> None:
        self._watches.clear()

    def _is_out_of_order(self, name: str, stamp_ns: int, now_ns: int) -> bool:
        """A repeat may carry the stamp of the last change."""
        watch = self._watch(name)
        return stamp_ns not in (0, watch.newest_ns) and watch.admit(stamp_ns, now_ns) is Order.OLDER

    def _watch(self, name: str) -> StampWatch:
        if name not in self._watches:
            instance = self._cell.instances[name]
            allowed_ns = to_ns(instance.watchdog_s or instance.max_age_s)
            subject = f"the PackML status of {name}"
            self._watches[name] = StampWatch(subject, self._timebase, allowed_ns, topic=self._cell.topics.packml)
        return self._watches[name]

    def _report_unknown(self, name: str, now_ns: int) -> None:
        code = "SCENE_PACKML_UNKNOWN_INSTANCE"
        hint = "" if self._reports.stands(code, name) else did_you_mean(name, self._cell.instances)
        self._reports.notice(code, name, f"A PackML status is about {name!r}, which the cell lacks.{hint}", now_ns)
