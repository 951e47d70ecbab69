"""Reads and writes serialised ROS messages field by field: CDR of either byte order, and ROS 1's packed form.

The nodes take raw bytes, because building message objects costs more than all that we then do with them.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from struct import Struct
from struct import error as StructError  # noqa: N812

import numpy as np

from cell_scene.errors import CellSceneError
from cell_scene.geometry.poses import Floats
from cell_scene.timing import SECOND_NS

_BYTE_ORDERS = {b"\0\1": "<", b"\0\0": ">"}
_LENGTH_AT = {order: Struct(order + "I").unpack_from for order in "<>"}
_DOUBLES = {order: np.dtype(order + "f8") for order in "<>"}
_CDR_START = 4
_MOST_PADDING = 3
_LONGEST_NAME = 4096
_CUT_SHORT = "it ends before its last field"

STAMPS_NS = range(2**31 * SECOND_NS)
"""The times that a header can hold."""

compiled = lru_cache(maxsize=256)(Struct)


class Malformed(CellSceneError):
    """The bytes are not a message of the expected type."""


class Reader:
    """Every method raises Malformed rather than read past the end. Finish with ``end``."""

    __slots__ = ("_gaps", "_length_at", "at", "order", "raw", "ros1")

    def __init__(self, raw: bytes, ros1: bool = False, *, bare_order: str = "") -> None:
        """``bare_order``: The bytes are fields in this byte order, without the four that open a CDR message."""
        order = bare_order or ("<" if ros1 else _BYTE_ORDERS.get(raw[:2]))
        if order is None:
            raise Malformed("it does not begin as plain CDR")
        self.raw = raw
        self.ros1 = ros1
        self.order = order
        self.at = 0 if ros1 or bare_order else _CDR_START
        self._gaps = 0 if ros1 else 3
        self._length_at = _LENGTH_AT[order]

    def skip(self, size: int, alignment: int = 1) -> int:
        """Returns where the skipped bytes begin."""
        start = self.at if self.ros1 or not size else self.at + (_CDR_START - self.at) % alignment
        self.at = start + size
        if self.at > len(self.raw):
            raise Malformed(_CUT_SHORT)
        return start

    def integer(self, code: str = "I") -> int:
        form = compiled(self.order + code)
        value: int = form.unpack_from(self.raw, self.skip(form.size, form.size))[0]
        return value

    def count(self) -> int:
        """The length of a sequence. Most fields begin with one, so it calls no other method."""
        start = self.at + (-self.at & self._gaps)
        self.at = start + 4
        left = len(self.raw) - self.at
        if left < 0 or (count := self._length_at(self.raw, start)[0]) > left:
            raise Malformed(_CUT_SHORT)
        return int(count)

    def doubles(self, count: int) -> tuple[float, ...]:
        return compiled(f"{self.order}{count}d").unpack_from(self.raw, self.skip(8 * count, 8))

    def array(self) -> Floats:
        """A float64[], read-only."""
        count = self.count()
        return np.ndarray(count, _DOUBLES[self.order], self.raw, self.skip(8 * count, 8))

    def octets(self) -> bytes:
        count = self.count()
        self.at += count
        return self.raw[self.at - count : self.at]

    def string(self) -> str:
        text = self.octets()
        if not self.ros1:
            if text[-1:] != b"\0":
                raise Malformed("a string lacks its terminator")
            text = text[:-1]
        try:
            return text.decode()
        except UnicodeDecodeError:
            raise Malformed("a string is not UTF-8") from None

    def strings(self) -> list[str]:
        return [self.string() for _ in range(self.count())]

    def stamp(self) -> int:
        seconds, nanoseconds = stamp_form(self.order, self.ros1).unpack_from(self.raw, self.skip(8, 4))
        return int(seconds * SECOND_NS + nanoseconds)

    def header(self) -> tuple[int, str]:
        """The stamp in nanoseconds, and the frame."""
        if self.ros1:
            self.skip(4)
        return self.stamp(), self.string()

    def end(self) -> None:
        if len(self.raw) - self.at > (0 if self.ros1 else _MOST_PADDING):
            raise Malformed("it goes on past its last field")


def stamp_form(order: str, ros1: bool) -> Struct:
    return compiled(order + ("II" if ros1 else "iI"))


def sparse_form(order: str, fields: Sequence[tuple[int, str]]) -> Struct:
    """Unpacks each (offset, struct code) in one call, and skips what lies between. Offsets must rise."""
    pieces = [order]
    at = 0
    for offset, code in fields:
        pieces.append(f"{offset - at}x{code}")
        at = offset + compiled(order + code).size
    return Struct("".join(pieces))


class LayoutReader(Reader):
    """Notes where every length and string lies. Messages that agree in those bytes have their numbers in one place.

    Alignment gaps are left out, since some middlewares leave old memory in them.
    """

    __slots__ = ("spans",)

    def __init__(self, raw: bytes, ros1: bool) -> None:
        super().__init__(raw, ros1)
        self.spans = [[0, 0 if ros1 else 2]]

    def count(self) -> int:
        count = super().count()
        self._note(self.at - 4, self.at)
        return count

    def string(self) -> str:
        """A publisher whose frames come and go makes a new layout each time, so known strings take a short cut."""
        start = self.at if self.ros1 else self.at + -self.at % 4
        end = start + 4 + int.from_bytes(self.raw[start : start + 4], "little" if self.order == "<" else "big")
        if end - start > _LONGEST_NAME:
            raise Malformed(f"it is cut short, or a name is longer than {_LONGEST_NAME} bytes")
        text = _decoded(self.raw[start:end], self.order, self.ros1)
        self._note(start, end)
        self.at = end
        return text

    def _note(self, start: int, end: int) -> None:
        if self.spans[-1][1] == start:
            self.spans[-1][1] = end
        else:
            self.spans.append([start, end])

    def stamp_field(self) -> tuple[int, str]:
        """Passes the start of a header, and returns its stamp as a field for `sparse_form`."""
        self.skip(4 if self.ros1 else 0)
        return self.skip(8, 4), stamp_form(self.order, self.ros1).format[1:]

    def matcher(self) -> Callable[[bytes], bool]:
        """Ends the message. The result tells whether another of the same length has this layout."""
        self.end()
        unpack = sparse_form("<", [(start, f"{end - start}s") for start, end in self.spans]).unpack_from
        expected = unpack(self.raw)
        return lambda raw: unpack(raw) == expected


@lru_cache(maxsize=4096)
def _decoded(field: bytes, order: str, ros1: bool) -> str:
    return Reader(field, ros1, bare_order=order).string()


class Recurring[T]:
    """A run of fields that is mostly as in the message before. Then it is not read again, and gives the same object.

    It must begin with a sequence or a string, and ``parse`` must give something that nobody alters.
    """

    def __init__(self, parse: Callable[[Reader], T]) -> None:
        self._parse = parse
        self._last: dict[tuple[str, int], tuple[bytes, T]] = {}

    def __call__(self, reader: Reader) -> T:
        start = reader.at + -reader.at % 4
        place = reader.order, start % 8  # The gaps before doubles depend on it.
        if (last := self._last.get(place)) is not None and reader.raw.startswith(last[0], start):
            reader.at = start + len(last[0])
            return last[1]
        value = self._parse(reader)
        self._last[place] = reader.raw[start : reader.at], value
        return value


class Writer:
    """Little-endian CDR."""

    __slots__ = ("buffer",)

    def __init__(self) -> None:
        self.buffer = bytearray(b"\0\1\0\0")

    def put(self, data: bytes, alignment: int = 1) -> None:
        if data:
            self.buffer += bytes((_CDR_START - len(self.buffer)) % alignment) + data

    def number(self, code: str, value: float) -> None:
        form = compiled("<" + code)
        try:
            self.put(form.pack(value), form.size)
        except StructError:
            raise Malformed(f"{value!r} does not fit its field") from None

    def doubles(self, values: Sequence[float]) -> None:
        self.put(compiled(f"<{len(values)}d").pack(*values), 8)

    def array(self, values: Floats | Sequence[float]) -> None:
        data = np.asarray(values, _DOUBLES["<"]).tobytes()
        self.put((len(data) // 8).to_bytes(4, "little"), 4)
        self.put(data, 8)

    def octets(self, data: bytes) -> None:
        self.put(len(data).to_bytes(4, "little") + data, 4)

    def string(self, text: str) -> None:
        self.put(_packed_string(text), 4)

    def strings(self, texts: Sequence[str]) -> None:
        self.put(packed_strings(tuple(texts)), 4)

    def header(self, stamp_ns: int, frame: str = "") -> None:
        self.put(stamp_form("<", False).pack(*divmod(stamp_ns, SECOND_NS)), 4)
        self.string(frame)

    def finish(self) -> bytes:
        return bytes(self.buffer)


@lru_cache(maxsize=4096)
def _packed_string(text: str) -> bytes:
    data = text.encode() + b"\0"
    return len(data).to_bytes(4, "little") + data


def packed_texts(count: int, texts: Iterable[str]) -> bytes:
    """A sequence of ``count`` strings, or of as many messages that hold only strings, as CDR."""
    packed = bytearray(count.to_bytes(4, "little"))
    for text in texts:
        packed += bytes(-len(packed) % 4) + _packed_string(text)
    return bytes(packed)


@lru_cache(maxsize=64)
def packed_strings(texts: tuple[str, ...]) -> bytes:
    """A string[] as CDR. Most lists of names are the same in every message."""
    return packed_texts(len(texts), texts)
