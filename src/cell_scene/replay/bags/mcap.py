"""MCAP files. The records are walked from the front, so neither a summary nor an end is needed."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from struct import Struct
from struct import error as StructError  # noqa: N812
from typing import Any, BinaryIO
from zlib import crc32

from cell_scene.replay.bags.storage import (
    Block,
    Damaged,
    Message,
    Storage,
    Topic,
    absolute,
    decompress,
    read_range,
    with_msg,
)

MAGIC = b"\x89MCAP0\r\n"

_FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _MESSAGE_INDEX = range(2, 8)
_DATA_END = 0x0F
_RECORD = Struct("<BQ")
_MESSAGE_RECORD = Struct("<BQH4xQ8x")
_CHUNK_FIELDS = Struct("<QQQII")
_LOOSE_BLOCK_BYTES = 2**20


def open_mcap(path: Path) -> Storage:
    with path.open("rb") as file:
        return _Mcap(path).survey(file)


class _Mcap:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._size = path.stat().st_size
        self._storage = Storage()
        self._schemas: dict[int, tuple[str, str]] = {}

    def survey(self, file: BinaryIO) -> Storage:
        storage = self._storage
        at = len(MAGIC)
        loose_from = None
        in_summary = summary_has_channels = False
        indexed: set[int] = set()
        storage.is_cut_off = True
        while at + _RECORD.size <= self._size and storage.is_cut_off:
            file.seek(at)
            opcode, length = _RECORD.unpack(file.read(_RECORD.size))
            end = at + _RECORD.size + length
            if loose_from is not None and (opcode == _CHUNK or at - loose_from > _LOOSE_BLOCK_BYTES):
                storage.add_by_reading(partial(self._load_loose, loose_from, at))
                loose_from = None
            if opcode == _CHUNK:
                self._add_chunk(file, end, indexed := set())
            if not opcode or end > self._size:
                break
            if opcode == _MESSAGE and loose_from is None:
                loose_from = at
            elif opcode == _MESSAGE_INDEX:
                indexed.add(int.from_bytes(file.read(2), "little"))
            elif opcode in (_SCHEMA, _CHANNEL):
                self._declare(opcode, file.read(length))
                summary_has_channels |= in_summary and opcode == _CHANNEL
            in_summary |= opcode == _DATA_END
            storage.is_cut_off = opcode != _FOOTER
            at = end
        if loose_from is not None:
            storage.add_by_reading(partial(self._load_loose, loose_from, at))
        if storage.is_cut_off or not summary_has_channels or not self._schemas:
            for block in storage.blocks:
                with suppress(Damaged):  # It is reported when its messages are read.
                    block.load({})
        return storage

    def _add_chunk(self, file: BinaryIO, end: int, indexed: set[int]) -> None:
        with suppress(StructError, Damaged):
            start_ns, end_ns, size, checksum, name_length = _CHUNK_FIELDS.unpack(file.read(_CHUNK_FIELDS.size))
            method = file.read(min(name_length, 64)).decode(errors="replace")
            data_at = file.tell() + 8
            load = partial(self._load_chunk, data_at, max(min(end, self._size) - data_at, 0), method)
            if end > self._size:
                self._storage.add_by_reading(partial(load, None, 0))
            elif end_ns or size:
                self._storage.blocks.append(Block(start_ns, end_ns, partial(load, size, checksum), indexed))

    def _load_loose(self, start: int, end: int, labels: Mapping[int, Any]) -> list[Message]:
        return self._messages(read_range(self._path, start, end - start), labels)[0]

    def _load_chunk(
        self, start: int, length: int, method: str, size: int | None, checksum: int, labels: Mapping[int, Any]
    ) -> list[Message]:
        """``size`` is None for a chunk that the end of the file cuts."""
        data = decompress(read_range(self._path, start, length), method)
        if checksum and crc32(data) != checksum:
            raise Damaged("fails its checksum")
        messages, read = self._messages(data, labels)
        if size not in (None, read):
            raise Damaged("holds records that do not add up to its size")
        return messages

    def _messages(self, data: bytes, labels: Mapping[int, Any]) -> tuple[list[Message], int]:
        """Also returns how many bytes the whole records take."""
        messages: list[Message] = []
        at = 0
        size = len(data)
        unpack = _MESSAGE_RECORD.unpack_from
        while True:
            try:
                opcode, length, channel, time_ns = unpack(data, at)
            except StructError:  # Other records may be shorter than a message's fields.
                opcode, length, channel, time_ns = unpack(data[at:].ljust(_MESSAGE_RECORD.size, b"\0"))
            if (end := at + 9 + length) > size:
                break
            if opcode == _MESSAGE and length >= 22:
                if channel in labels:
                    messages.append((time_ns, labels[channel], data[at + 31 : end]))
            elif opcode in (_SCHEMA, _CHANNEL):
                self._declare(opcode, data[at + 9 : end])
            elif opcode in (0, _MESSAGE):
                break
            at = end
        return messages, at

    def _declare(self, opcode: int, record: bytes) -> None:
        own_id = int.from_bytes(record[:2], "little")
        if opcode == _SCHEMA:
            name, encoding, text = _strings(record, 2, 3)
            self._schemas[own_id] = name, text if encoding in ("ros2msg", "ros2idl", "ros1msg") else ""
            return
        topic, encoding = _strings(record, 4, 2)
        type_name, definition = self._schemas.get(int.from_bytes(record[2:4], "little"), ("", ""))
        self._storage.topics[own_id] = Topic(absolute(topic), with_msg(type_name), encoding, definition)


def _strings(record: bytes, at: int, count: int) -> list[str]:
    strings = []
    for _ in range(count):
        end = at + 4 + int.from_bytes(record[at : at + 4], "little")
        strings.append(record[at + 4 : end].decode(errors="replace"))
        at = end
    return strings
