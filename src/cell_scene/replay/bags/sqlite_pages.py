"""Salvages messages from the pages of a SQLite file that is cut off or damaged.

SQLite itself finds rows through inner pages, which may lie beyond the cut, and it reads missing bytes as zeros.
"""

import mmap
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from cell_scene.replay.bags.storage import Message, Storage

_TABLE_LEAF = 0x0D
_BLOCK_BYTES = 2**20
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8, 8: 0, 9: 0}
_FIRST_BLOB_TYPE = 12


class Pages:
    def __init__(self, data: mmap.mmap) -> None:
        self._data = data
        self._size = 2**16 if data[16:18] == b"\0\1" else max(int.from_bytes(data[16:18]), 512)
        self._usable = self._size - int.from_bytes(data[20:21])
        self._count = len(data) // self._size

    @property
    def are_all_there(self) -> bool:
        return self._count >= int.from_bytes(self._data[28:32])

    def salvage(self, storage: Storage) -> None:
        step = _BLOCK_BYTES // self._size
        for first in range(1, self._count, step):
            storage.add_by_reading(partial(self._load, range(first, min(first + step, self._count))))

    def _load(self, pages: range, labels: Mapping[int, Any]) -> list[Message]:
        rows = sorted(row for page in pages for row in self._rows(page * self._size))
        return [(time_ns, labels[topic], raw) for _, topic, time_ns, raw in rows if topic in labels]

    def _rows(self, at: int) -> Iterator[tuple[int, int, int, bytes]]:
        """The whole rows of one page that have the columns of the messages table: ID, topic, time and data."""
        page = self._data[at : at + self._size]
        for cell in range(int.from_bytes(page[3:5]) if page[0] == _TABLE_LEAF else 0):
            with suppress(IndexError, KeyError):
                length, start = _varint(page, int.from_bytes(page[8 + 2 * cell : 10 + 2 * cell]))
                row_id, start = _varint(page, start)
                record = self._record(page, start, length)
                header_bytes, own_id, topic_type, time_type = record[:4]
                data_type, header_end = _varint(record, 4)
                time_at = header_bytes + _INTEGER_BYTES[topic_type]
                data_at = time_at + _INTEGER_BYTES[time_type]
                if not own_id and header_end == header_bytes and data_type == _FIRST_BLOB_TYPE + 2 * (length - data_at):
                    topic = _integer(topic_type, record[header_bytes:time_at])
                    yield row_id, topic, _integer(time_type, record[time_at:data_at]), record[data_at:]

    def _record(self, page: bytes, start: int, length: int) -> bytes:
        """A long record goes on in a chain of overflow pages. Raises IndexError if any of it is missing."""
        local = length
        most = self._usable - 35
        least = (self._usable - 12) * 32 // 255 - 23
        if length > most:
            local = least + (length - least) % (self._usable - 4)
            local = local if local <= most else least
        record = bytearray(page[start : start + local])
        following = page[start + local : start + local + 4]
        while len(record) < length <= len(self._data) and 0 < (number := int.from_bytes(following)) <= self._count:
            at = (number - 1) * self._size
            following = self._data[at : at + 4]
            record += self._data[at + 4 : at + self._usable]
        if not 5 <= length <= len(record):
            raise IndexError
        return bytes(record[:length])


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for end in range(at + 1, at + 9):
        value = value << 7 | data[end - 1] & 0x7F
        if data[end - 1] < 0x80:
            return value, end
    raise IndexError


def _integer(serial_type: int, data: bytes) -> int:
    return int.from_bytes(data, signed=True) if data else serial_type - 8
