"""ROS 1 bags of format 2.0, with or without their index."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from struct import Struct
from typing import Any, BinaryIO

from cell_scene.replay.bags.storage import (
    MAX_BLOCK_BYTES,
    BagRefused,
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
from cell_scene.timing import SECOND_NS

MAGIC = b"#ROSBAG V2.0\n"

_MESSAGE = b"\2"
_BAG_HEADER = b"\3"
_CHUNK = b"\5"
_CHUNK_INFO = b"\6"
_CONNECTION = b"\7"
_LENGTH = Struct("<I").unpack_from
_TIME = Struct("<II").unpack_from
_MESSAGE_HEADER_BYTES = 38
_LONGEST_HEADER = 2**20


def open_ros1(path: Path) -> Storage:
    storage = Storage()
    size = path.stat().st_size
    chunks = {}
    described = {}
    expected = -1
    with path.open("rb") as file:
        for at, header, data_at, length in _records(file, size):
            op = header.get("op")
            is_whole = data_at + length <= size
            if op == _BAG_HEADER:
                if header.get("encryptor"):
                    raise BagRefused(f"{path} is encrypted. Decrypt it with `rosbag decrypt` first.")
                expected = _integer(header, "chunk_count") if 0 < _integer(header, "index_pos") <= size else -1
            elif op == _CHUNK:
                # A recorder fills in a chunk's length when it closes it.
                held = min(length or MAX_BLOCK_BYTES, size - data_at)
                whole_size = _integer(header, "size") if length and is_whole else None
                method = header.get("compression", b"").decode(errors="replace")
                chunks[at] = partial(_load, path, storage, data_at, held, method, whole_size)
                if not length:
                    break
            elif op == _CONNECTION and is_whole:
                _declare(storage, header, file.read(length))
            elif op == _CHUNK_INFO and is_whole:
                times = (_time(header.get(name, b"").ljust(8, b"\0"), 0) for name in ("start_time", "end_time"))
                described[_integer(header, "chunk_pos")] = tuple(times)
    storage.is_cut_off = len(described) != expected or described.keys() != chunks.keys()
    for at, load in chunks.items():
        if not storage.is_cut_off:
            storage.blocks.append(Block(described[at][0], described[at][1], load))
            continue
        try:
            storage.add_by_reading(load)
        except Damaged:
            last_ns = storage.blocks[-1].end_ns if storage.blocks else None
            if last_ns is not None:  # Loading it again reports it, at about the right time.
                storage.blocks.append(Block(last_ns, last_ns, load))
    return storage


def _records(file: BinaryIO, size: int) -> Iterator[tuple[int, dict[str, bytes], int, int]]:
    """Each record's place and header, and its data's place and length. The file stands at the data."""
    at = len(MAGIC)
    while at + 8 <= size:
        file.seek(at)
        header_length = int.from_bytes(file.read(4), "little")
        if not 0 < header_length < _LONGEST_HEADER or (data_at := at + 8 + header_length) > size:
            return
        header = _fields(file.read(header_length))
        length = int.from_bytes(file.read(4), "little")
        yield at, header, data_at, length
        at = data_at + length


def _load(
    path: Path, storage: Storage, start: int, length: int, method: str, size: int | None, labels: Mapping[int, Any]
) -> list[Message]:
    data = decompress(read_range(path, start, length), method)
    messages: list[Message] = []
    at = 0
    available = len(data)
    while at + 4 <= available and (data_at := at + 8 + _LENGTH(data, at)[0]) <= available:
        if (end := data_at + _LENGTH(data, data_at - 4)[0]) > available:
            break
        # A message's header has three fields, in any order.
        time_at = data.find(b"\r\0\0\0time=", at, data_at)
        id_at = data.find(b"\t\0\0\0conn=", at, data_at)
        if data_at - at == 8 + _MESSAGE_HEADER_BYTES and time_at > 0 and id_at > 0:
            if (connection := _LENGTH(data, id_at + 9)[0]) in labels:
                messages.append((_time(data, time_at + 9), labels[connection], data[data_at:end]))
        elif (header := _fields(data[at + 4 : data_at - 4])).get("op") == _CONNECTION:
            _declare(storage, header, data[data_at:end])
        elif header.get("op") == _MESSAGE and len(header.get("time", b"")) == 8:
            if (connection := _integer(header, "conn")) in labels:
                messages.append((_time(header["time"], 0), labels[connection], data[data_at:end]))
        else:
            break
        at = end
    if size not in (None, at):
        raise Damaged("holds records that do not add up to its size")
    return messages


def _declare(storage: Storage, header: dict[str, bytes], data: bytes) -> None:
    fields = _fields(data) | header
    topic, type_name, text = (
        fields.get(key, b"").decode(errors="replace") for key in ("topic", "type", "message_definition")
    )
    storage.topics[_integer(header, "conn")] = Topic(absolute(topic), with_msg(type_name), "ros1", text)


def _fields(header: bytes) -> dict[str, bytes]:
    fields = {}
    at = 0
    while at + 4 <= len(header):
        end = at + 4 + _LENGTH(header, at)[0]
        name, _, value = header[at + 4 : end].partition(b"=")
        fields[name.decode(errors="replace")] = value
        at = end
    return fields


def _integer(header: dict[str, bytes], name: str) -> int:
    return int.from_bytes(header.get(name, b""), "little")


def _time(data: bytes, at: int) -> int:
    seconds, nanoseconds = _TIME(data, at)
    return int(seconds * SECOND_NS + nanoseconds)
