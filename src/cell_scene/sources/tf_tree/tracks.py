"""The history of moving transforms. Messages are kept as they came, and numbers are read only when asked for."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from copy import copy

from cell_scene.errors import CellSceneError
from cell_scene.messages.cdr import compiled, sparse_form
from cell_scene.messages.pose_rows import ROW_BYTES, Row, interpolate, is_valid
from cell_scene.messages.tf import Slot, TfLayout
from cell_scene.sources.stamps import Order, StampWatch
from cell_scene.timing import SECOND_NS

MAX_SAMPLES = 20_000
"""Of one track, however closely they are stamped."""

_TRIM_EVERY = 32
_NEWER = Order.NEWER
_PACKED_ROW = compiled("<7d")


class TransformUnavailable(CellSceneError):
    """``too_early`` is true if later messages cannot help, because the time lies before the history."""

    def __init__(self, text: str, too_early: bool = False) -> None:
        super().__init__(text)
        self.too_early = too_early


class TrackSlots:
    """The transforms of one layout that belong to one track."""

    __slots__ = ("_all_stamps", "_pickers", "layout", "lone_row_at", "parents", "slots", "stamp_at")

    def __init__(self, layout: TfLayout, slots: list[Slot]) -> None:
        self.layout = layout
        self.slots = {slot.child: slot for slot in slots}
        self.stamp_at = slots[0].stamp_at
        self.parents = {slot.child: slot.parent for slot in slots}
        self.lone_row_at = slots[0].row_at if len(slots) == 1 and layout.order == "<" else None
        self._all_stamps = sparse_form("<", [(slot.stamp_at, "q") for slot in slots]) if len(slots) > 1 else None
        self._pickers: dict[tuple[str, ...], Callable[[bytes], tuple[bytes, ...]] | None] = {}

    def shares_a_stamp(self, raw: bytes) -> bool:
        if self._all_stamps is None:
            return True
        stamps = self._all_stamps.unpack_from(raw)
        return stamps.count(stamps[0]) == len(stamps)

    def packed_rows(self, raw: bytes, children: tuple[str, ...]) -> bytes:
        """Little-endian rows, unchecked."""
        if children not in self._pickers:
            offsets = [self.slots[child].row_at for child in children]
            as_they_lie = self.layout.order == "<" and offsets == sorted(offsets)
            fields = [(offset, f"{ROW_BYTES}s") for offset in offsets]
            self._pickers[children] = sparse_form("<", fields).unpack_from if as_they_lie else None
        if picker := self._pickers[children]:
            return b"".join(picker(raw))
        return pack_rows(self.layout.row(raw, self.slots[child]) for child in children)


def pack_rows(rows: Iterable[Row]) -> bytes:
    return b"".join([_PACKED_ROW.pack(*row) for row in rows])


class Track:
    """Edges that have always arrived together and with one stamp, so that a message costs the same for one or 200.

    ``parents`` maps each child to its newest parent. ``updates`` counts the samples taken.
    """

    __slots__ = ("_messages", "_parts", "_stamps", "parents", "updates", "watch")

    def __init__(self, parents: dict[str, str], watch: StampWatch) -> None:
        self.parents = parents
        self.watch = watch
        self.updates = 0
        # Three lists, since a tuple for each sample would keep the garbage collector busy.
        self._stamps: list[int] = []
        self._parts: list[TrackSlots] = []
        self._messages: list[bytes] = []

    def alone(self, child: str) -> "Track":
        """A copy for one of its edges."""
        track = Track({child: self.parents[child]}, copy(self.watch))
        track._stamps = self._stamps.copy()
        track._parts = self._parts.copy()
        track._messages = self._messages.copy()
        return track

    def add(self, part: TrackSlots, raw: bytes, now_ns: int, history_ns: int) -> bool:
        """Returns whether an edge has a new parent."""
        seconds, nanoseconds = part.layout.read_stamp(raw, part.stamp_at)
        stamp_ns = seconds * SECOND_NS + nanoseconds
        order = self.watch.admit(stamp_ns, now_ns)
        stamps = self._stamps
        parts = self._parts
        same_part = parts and parts[-1] is part
        if order is not _NEWER and not self._make_room(order, stamp_ns, part, raw):
            return False
        stamps.append(stamp_ns)
        parts.append(part)
        self._messages.append(raw)
        self.updates += 1
        if not self.updates % _TRIM_EVERY:
            self._drop(slice(max(bisect_left(stamps, stamp_ns - history_ns), len(stamps) - MAX_SAMPLES)))
        if same_part or self.parents == part.parents:
            return False
        self.parents = {child: part.parents[child] for child in self.parents}
        return True

    def _make_room(self, order: Order, stamp_ns: int, part: TrackSlots, raw: bytes) -> bool:
        """Returns whether the sample is to go last. Of two with one stamp, the later stands."""
        if order is Order.RESTARTED:
            self._drop(slice(None))
        elif order is Order.SAME:
            self._drop(slice(-1, None))
        elif order is Order.OLDER and len(self._stamps) < MAX_SAMPLES:
            place = slice(bisect_left(self._stamps, stamp_ns), bisect_right(self._stamps, stamp_ns))
            self._stamps[place] = [stamp_ns]
            self._parts[place] = [part]
            self._messages[place] = [raw]
        return order in (Order.RESTARTED, Order.SAME)

    def _drop(self, samples: slice) -> None:
        del self._stamps[samples], self._parts[samples], self._messages[samples]

    def newest_rows(self, children: tuple[str, ...]) -> bytes:
        part = self._parts[-1]
        raw = self._messages[-1]
        if (at := part.lone_row_at) is not None:
            return raw[at : at + ROW_BYTES]
        return part.packed_rows(raw, children)

    def newest_valid_ns(self, child: str) -> int:
        if (sample := self._first_valid(child, reversed(range(len(self._stamps))))) is None:
            raise TransformUnavailable(f"frame {child!r} has had no valid transform")
        return sample[0]

    def edge_at(self, child: str, time_ns: int) -> tuple[str, Row]:
        """The parent and the pose in it. Samples that are not valid are passed over, and nothing is extrapolated."""
        split = bisect_right(self._stamps, time_ns)
        if (before := self._first_valid(child, reversed(range(split)))) is None:
            raise TransformUnavailable(f"frame {child!r} has no transform as early as that", too_early=True)
        before_ns, parent, row = before
        if before_ns == time_ns:
            return parent, row
        if (after := self._first_valid(child, range(split, len(self._stamps)))) is None:
            raise TransformUnavailable(
                f"the newest transform of frame {child!r} is {(time_ns - before_ns) / SECOND_NS:.3f} s older than that"
            )
        after_ns, next_parent, next_row = after
        if next_parent != parent:
            return parent, row
        return parent, interpolate(row, next_row, (time_ns - before_ns) / (after_ns - before_ns))

    def _first_valid(self, child: str, indices: Iterable[int]) -> tuple[int, str, Row] | None:
        for index in indices:
            part = self._parts[index]
            raw = self._messages[index]
            slot = part.slots[child]
            if is_valid(row := part.layout.row(raw, slot)):
                return self._stamps[index], slot.parent, row
        return None
