"""Many TF messages at once, as columns. All are walked in step, so that numpy does the work for each transform."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cell_scene.geometry.poses import Floats, Indices, Mask, Nanoseconds
from cell_scene.messages.pose_rows import IDENTITY_ROW, ROW_BYTES
from cell_scene.messages.tf import encode_transforms
from cell_scene.timing import SECOND_NS

type Keys = NDArray[np.uint64]

_LITTLE_ENDIAN_CDR = 0x0100
_ONE_TRANSFORM = b"\0\1\0\0\1\0\0\0"
_LONGEST_NAME = 256
_MOST_TRANSFORMS = 2000
_MIX = np.uint64(0x9E3779B97F4A7C15)
_FIRST_BYTES = np.array([2 ** (8 * count) - 1 for count in range(9)], dtype=np.uint64)


class TfColumns(NamedTuple):
    """The transforms of the plain messages, in order.

    Attributes:
        is_plain: For each message, whether it is whole, little-endian, and of ordinary size. Read the others singly.
        messages: For each transform, its message's place.
        keys: A hash of its parent's and its child's name, as `edge_keys` gives it.
        stamps_ns: Its stamp.
        rows: (N, 7) its numbers, unchecked.
        data: All the messages' bytes.
        places: (3, N) where in them its parent's name, its child's name and its row begin.
    """

    is_plain: Mask
    messages: Indices
    keys: Keys
    stamps_ns: Nanoseconds
    rows: Floats
    data: bytes
    places: Indices

    def alone(self, transform: int) -> bytes:
        """A message with this one transform."""
        parent_at, child_at, row_at = self.places[:, transform].tolist()
        names_end = child_at + 4 + int.from_bytes(self.data[child_at : child_at + 4], "little")
        names = self.data[parent_at - 8 : names_end]
        return _ONE_TRANSFORM + names + bytes(-(4 + len(names)) % 8) + self.data[row_at : row_at + ROW_BYTES]


def edge_keys(edges: Sequence[tuple[str, str]]) -> Keys:
    """For each parent and child. It is 0 where a name is too long for the columns."""
    columns = decode_columns([encode_transforms([(0, parent, child, IDENTITY_ROW)]) for parent, child in edges])
    keys = np.zeros(len(edges), dtype=np.uint64)
    keys[columns.messages] = columns.keys
    return keys


def decode_columns(raws: Sequence[bytes]) -> TfColumns:
    """Bad bytes raise nothing: their message is not plain."""
    sizes = np.fromiter(map(len, raws), np.intp, len(raws))
    data = b"".join([*raws, bytes(4 * _LONGEST_NAME)])
    starts = np.cumsum(sizes) - sizes
    is_plain, messages, places = _walk(data, starts, sizes)
    parents_at, children_at, rows_at = places
    lengths = _everywhere(data, "<u4")
    keys = np.zeros(len(messages), dtype=np.uint64)
    for names_at in (parents_at, children_at):
        keys = _hashed(keys, data, names_at, lengths[names_at].astype(np.intp) + 4)
    seconds = _everywhere(data, "<i4")[parents_at - 8].astype(np.int64)
    stamps_ns = seconds * SECOND_NS + lengths[parents_at - 4]
    rows = _everywhere(data, f"V{ROW_BYTES}")[rows_at].view("<f8").reshape(-1, 7)
    return TfColumns(is_plain, messages, keys, stamps_ns, rows, data, places)


def _walk(data: bytes, starts: Indices, sizes: Indices) -> tuple[Mask, Indices, Indices]:
    """Which messages are plain; and for each of their transforms its message, and where its names and row lie."""
    lengths = _everywhere(data, "<u4")
    counts = lengths[starts + 4].astype(np.intp)
    is_plain = (_everywhere(data, "<u2")[starts] == _LITTLE_ENDIAN_CDR) & (counts <= _MOST_TRANSFORMS)
    is_plain &= counts * ROW_BYTES < sizes
    counts *= is_plain
    firsts = np.cumsum(counts) - counts
    places = np.empty((3, counts.sum()), dtype=np.intp)
    longest_first = np.argsort(-counts, kind="stable")
    origins = starts[longest_first] + 4  # CDR aligns its fields from here.
    limits = sizes[longest_first]
    slots = firsts[longest_first]
    at = np.full(len(starts), 4)
    remaining = np.searchsorted(-counts[longest_first], -np.arange(counts.max(initial=0)))
    for step, active in enumerate(remaining.tolist()):
        origin = origins[:active]
        parent = at[:active] + 8
        child = parent + np.minimum(lengths[origin + parent], _LONGEST_NAME) + 7 & -4
        row = child + np.minimum(lengths[origin + child], _LONGEST_NAME) + 11 & -8
        places[:, slots[:active] + step] = origin + parent, origin + child, origin + row
        at[:active] = np.minimum(row + ROW_BYTES, limits[:active])
    left_over = limits - 4 - at
    is_plain[longest_first] &= (left_over >= 0) & (left_over < 4)
    messages = np.repeat(np.arange(len(starts)), counts)
    is_plain[messages[(lengths[places[:2]] >= _LONGEST_NAME).any(axis=0)]] = False
    if not is_plain.all():
        places = places[:, is_plain[messages]]
        messages = messages[is_plain[messages]]
    return is_plain, messages, places


def _hashed(keys: Keys, data: bytes, starts: Indices, sizes: Indices) -> Keys:
    """Mixes a run of bytes into each key, eight at a time."""
    words = _everywhere(data, "<u8")
    for offset in range(0, sizes.max(initial=0), 8):
        left = sizes - offset
        mixed = (keys ^ words[starts + offset] & _FIRST_BYTES.take(left, mode="clip")) * _MIX
        keys = np.where(left > 0, mixed ^ mixed >> np.uint64(29), keys)
    return keys


def _everywhere(data: bytes, dtype: str) -> np.ndarray:
    """The value of that type which begins at each byte."""
    return np.ndarray(len(data) - np.dtype(dtype).itemsize + 1, dtype, data, strides=(1,))
