"""tf2_msgs/TFMessage. A publisher sends the same frames again and again, so each layout is parsed only once."""

from collections.abc import Iterable
from struct import error as StructError  # noqa: N812
from typing import NamedTuple

from cell_scene.sources.cdr import LayoutReader, Malformed, Writer, compiled, stamp_form
from cell_scene.sources.pose_rows import ROW_BYTES, Row

MAX_FRAMES = 20_000

_CACHED_TRANSFORMS = 2 * MAX_FRAMES
_LAYOUTS_FOR_ONE_KEY = 8
_LENGTH = {order: compiled(order + "I").unpack_from for order in "<>"}


class Slot(NamedTuple):
    """Where one transform lies in a message."""

    parent: str
    child: str
    stamp_at: int
    row_at: int


class Layout:
    """``unnamed`` has the transforms that tf2 refuses too: with an empty frame, or a frame as its own parent."""

    def __init__(self, raw: bytes, ros1: bool) -> None:
        reader = LayoutReader(raw, ros1)
        self.order = reader.order
        self.slots: list[Slot] = []
        self.unnamed: list[Slot] = []
        if (count := reader.count()) > MAX_FRAMES:
            raise Malformed(f"it has {count} transforms, and the limit is {MAX_FRAMES}")
        self._read_slots(reader, count)
        self.matches = reader.matcher()
        self.read_stamp = stamp_form(self.order, ros1).unpack_from
        self._row = compiled(self.order + "7d").unpack_from

    def _read_slots(self, reader: LayoutReader, count: int) -> None:
        for _ in range(count):
            stamp_at = reader.skip(12 if reader.ros1 else 8, 4) + 4 * reader.ros1
            parent, child = reader.string().removeprefix("/"), reader.string().removeprefix("/")
            slot = Slot(parent, child, stamp_at, reader.skip(ROW_BYTES, 8))
            (self.slots if parent and child and parent != child else self.unnamed).append(slot)

    def row(self, raw: bytes, slot: Slot) -> Row:
        return self._row(raw, slot.row_at)


class Layouts:
    """Finds a message's layout by its length and its first child, then confirms every name."""

    def __init__(self, ros1: bool = False) -> None:
        self._ros1 = ros1
        self._known: dict[tuple[int, bytes], list[Layout]] = {}
        self._transforms = 0

    def of(self, raw: bytes) -> Layout:
        key = len(raw), self._first_child(raw)
        for layout in self._known.get(key, ()):
            if layout.matches(raw):
                return layout
        layout = Layout(raw, self._ros1)
        self._transforms += len(layout.slots) + 1
        if self._transforms > _CACHED_TRANSFORMS:
            self._known, self._transforms = {}, 0
        self._known[key] = [layout, *self._known.get(key, ())][:_LAYOUTS_FOR_ONE_KEY]
        return layout

    def _first_child(self, raw: bytes) -> bytes:
        """In both encodings the first parent's length lies at byte 16."""
        try:
            length_at = _LENGTH["<" if self._ros1 or raw[1] else ">"]
            at = 20 + length_at(raw, 16)[0]
            at += 0 if self._ros1 else -at % 4
            return raw[at : at + 4 + length_at(raw, at)[0]]
        except (StructError, IndexError):
            return b""


def encode_transforms(transforms: Iterable[tuple[int, str, str, Row]]) -> bytes:
    """Each is a stamp in nanoseconds, a parent, a child and a pose."""
    writer, listed = Writer(), list(transforms)
    writer.number("I", len(listed))
    for stamp_ns, parent, child, row in listed:
        writer.header(stamp_ns, parent)
        writer.string(child)
        writer.doubles(row)
    return writer.finish()
