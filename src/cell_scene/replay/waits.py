"""Who waited for whom and why, from the interlock's recorded decisions."""

from contextlib import suppress
from dataclasses import dataclass, replace

from cell_scene.messages.cdr import Malformed
from cell_scene.messages.definitions import decode_own
from cell_scene.replay.time_spent import TimeSheet
from cell_scene.timing import SECOND_NS

DECISIONS_TOPIC = "scene/decisions"
DECISION_TYPE = "cell_scene_ros/msg/Decision"

_MOST_PAIRS = 1000


@dataclass(frozen=True)
class WaitTotal:
    """All the times that the interlock held one motion back for another.

    Attributes:
        who: A robot whose goal waited; or a permit or zone that was withheld, whether or not the PLC wanted it.
        for_whom: What held the space.
        why: The interlock's words, for the longest of these waits.
        count: How many there were.
        seconds: Their sum.
        longest_s: The longest.
        longest_ns: When that began, on the replay's clock.
    """

    who: str
    for_whom: str
    why: str
    count: int
    seconds: float
    longest_s: float
    longest_ns: int


class Waits:
    """Each decision lists the waits that stand until the next. Time before ``start_ns`` does not count."""

    def __init__(self, time_sheet: TimeSheet, start_ns: int) -> None:
        self._time_sheet = time_sheet
        self._start_ns = start_ns
        self._standing: dict[tuple[str, str], tuple[int, str]] = {}
        self._totals: dict[tuple[str, str], WaitTotal] = {}

    def hear(self, raw: bytes, time_ns: int) -> None:
        with suppress(Malformed):  # The next decision says it all again.
            decision = decode_own(raw, DECISION_TYPE)
            self._update({(each.who, each.for_whom): each.why for each in decision.waits}, time_ns)

    def finish(self, end_ns: int) -> tuple[WaitTotal, ...]:
        """The longest in sum first."""
        self._update({}, end_ns)
        return tuple(sorted(self._totals.values(), key=lambda wait: (-wait.seconds, wait.who, wait.for_whom)))

    def _update(self, waits: dict[tuple[str, str], str], time_ns: int) -> None:
        if waits.keys() == self._standing.keys():
            return
        time_ns = max(time_ns, self._start_ns)
        for pair in self._standing.keys() - waits.keys():
            self._add(pair, *self._standing[pair], time_ns)
        self._standing = {pair: self._standing.get(pair, (time_ns, why)) for pair, why in waits.items()}
        self._time_sheet.note_waits(time_ns, list(waits))

    def _add(self, pair: tuple[str, str], began_ns: int, why: str, ended_ns: int) -> None:
        seconds = (ended_ns - began_ns) / SECOND_NS
        if seconds <= 0 or (pair not in self._totals and len(self._totals) >= _MOST_PAIRS):
            return
        total = self._totals.get(pair) or WaitTotal(*pair, why, 0, 0.0, 0.0, began_ns)
        if seconds > total.longest_s:
            total = replace(total, why=why, longest_s=seconds, longest_ns=began_ns)
        self._totals[pair] = replace(total, count=total.count + 1, seconds=round(total.seconds + seconds, 6))
