"""tf2_msgs/TFMessage. A publisher sends the same frames again and again, so each layout is parsed only once."""

from collections.abc import Iterable
from struct import error as StructError  # noqa: N812
from typing import NamedTuple

from cell_scene.messages.cdr import LayoutReader, Malformed, Reader, Writer, compiled, stamp_form
from cell_scene.messages.pose_rows import ROW_BYTES, Row

MAX_FRAMES = 20_000
CACHED_TRANSFORMS = 2 * MAX_FRAMES

_LAYOUTS_FOR_ONE_KEY = 8
_STEADY_LAYOUTS = 4  # A publisher with more is taken to change its frames all the time.
_LEARN_EVERY = 64  # Of its unknown layouts, in case it has settled.


class Slot(NamedTuple):
    """Where one transform lies in a message."""

    parent: str
    child: str
    stamp_at: int
    row_at: int


class TfLayout:
    """``unnamed`` has the transforms that tf2 refuses too: with an empty frame, or a frame as its own parent."""

    def __init__(self, raw: bytes, ros1: bool) -> None:
        reader = LayoutReader(raw, ros1)
        self.order = reader.order
        self.slots: list[Slot] = []
        self.unnamed: list[Slot] = []
        self._read_slots(reader, _count_transforms(reader))
        self.matches = reader.matcher()
        self.read_stamp = stamp_form(self.order, ros1).unpack_from
        self._row = compiled(self.order + "7d").unpack_from

    def _read_slots(self, reader: LayoutReader, count: int) -> None:
        for _ in range(count):
            stamp_at = reader.skip(12 if reader.ros1 else 8, 4) + 4 * reader.ros1
            parent = reader.string().removeprefix("/")
            child = reader.string().removeprefix("/")
            slot = Slot(parent, child, stamp_at, reader.skip(ROW_BYTES, 8))
            (self.slots if parent and child and parent != child else self.unnamed).append(slot)

    def row(self, raw: bytes, slot: Slot) -> Row:
        return self._row(raw, slot.row_at)


class TfLayouts:
    """Finds a message's layout by its length and its first child, then confirms every name."""

    def __init__(self, ros1: bool = False) -> None:
        self._ros1 = ros1
        self._gap_bits = 0 if ros1 else 3
        self._known: dict[tuple[int, bytes], list[TfLayout]] = {}
        self._misses: dict[bytes, int] = {}
        self._transforms = 0

    def read(self, raw: bytes) -> list[tuple[TfLayout, bytes]]:
        """The message with its layout. If its publisher's frames come and go, a message for each transform instead."""
        try:  # The first parent's length lies at byte 16. In either byte order, its lowest byte will do for a key.
            at = 20 + raw[16] + raw[19]
            at += -at & self._gap_bits
            first_child = raw[at : at + 4 + raw[at] + raw[at + 3]]
        except IndexError:
            first_child = b""
        for layout in self._known.get((len(raw), first_child), ()):
            if layout.matches(raw):
                return [(layout, raw)]
        return self._read_unknown(raw, first_child)

    def _read_unknown(self, raw: bytes, first_child: bytes) -> list[tuple[TfLayout, bytes]]:
        misses = self._misses.get(first_child, 0) + 1
        if misses > _STEADY_LAYOUTS and misses % _LEARN_EVERY and len(singles := _singles(raw, self._ros1)) > 1:
            self._misses[first_child] = misses
            return [self.read(single)[0] for single in singles]
        layout = TfLayout(raw, self._ros1)
        key = (len(raw), first_child)
        self._transforms += len(layout.slots) + len(layout.unnamed) + 1
        if self._transforms > CACHED_TRANSFORMS:
            self._known = {}
            self._misses = {}
            self._transforms = 0
        self._known[key] = [layout, *self._known.get(key, ())][:_LAYOUTS_FOR_ONE_KEY]
        self._misses[first_child] = misses
        return [(layout, raw)]


def _count_transforms(reader: Reader) -> int:
    if (count := reader.count()) > MAX_FRAMES:
        raise Malformed(f"it has {count} transforms, and the limit is {MAX_FRAMES}")
    return count


def _singles(raw: bytes, ros1: bool) -> list[bytes]:
    """Cuts a message into one for each transform. It follows the lengths, and leaves the names unread."""
    reader = Reader(raw, ros1)
    length = compiled(reader.order + "I")
    head = raw[: reader.at] + length.pack(1)
    length_at = length.unpack_from
    singles = []
    count = _count_transforms(reader)
    at = reader.at
    parent_after, name_gap, row_gap = (12, 0, 0) if ros1 else (8, 3, 7)
    try:
        for _ in range(count):
            end = at + parent_after + 4 + length_at(raw, at + parent_after)[0]
            end += -end & name_gap
            end += 4 + length_at(raw, end)[0]
            names = raw[at : end + (at - end - 4 & row_gap)]  # With the gap that the row needs in its new place.
            at = end + (4 - end & row_gap) + ROW_BYTES
            singles.append(head + names + raw[at - ROW_BYTES : at])
    except StructError:
        at = len(raw) + 1
    reader.skip(at - reader.at)
    reader.end()
    return singles


def encode_transforms(transforms: Iterable[tuple[int, str, str, Row]]) -> bytes:
    """Each is a stamp in nanoseconds, a parent, a child and a pose."""
    writer = Writer()
    listed = list(transforms)
    writer.number("I", len(listed))
    for stamp_ns, parent, child, row in listed:
        writer.header(stamp_ns, parent)
        writer.string(child)
        writer.doubles(row)
    return writer.finish()
