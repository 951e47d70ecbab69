"""What the three containers have in common: topics, and blocks of messages that can be loaded one at a time."""

import bz2
import sys
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from lz4.frame import LZ4FrameDecompressor

from cell_scene.errors import CellSceneError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_BLOCK_BYTES = 2**30

type Message = tuple[int, Any, bytes]
"""The log time, the reader's own label for the topic, and the serialised message."""

_DECOMPRESSORS: Mapping[str, Callable[[], Any]] = {
    "zstd": zstd.ZstdDecompressor,
    "lz4": LZ4FrameDecompressor,
    "bz2": bz2.BZ2Decompressor,
}


class BagRefused(CellSceneError):
    """Nothing can be read from it."""


class Damaged(Exception):
    """One block cannot be read. Its text completes "the block ..."."""


class Topic(NamedTuple):
    """``definition`` is empty if the bag has none. ``encoding`` is ``cdr`` or ``ros1`` if we can read it."""

    name: str
    type: str
    encoding: str
    definition: str = ""


class Block(NamedTuple):
    """``load`` gives, in recorded order, the messages whose topic IDs have a label."""

    start_ns: int
    end_ns: int
    load: Callable[[Mapping[int, Any]], list[Message]]
    topic_ids: Collection[int] = ()
    """Empty if not known."""


@dataclass
class Storage:
    """One file of a bag."""

    topics: dict[int, Topic] = field(default_factory=dict)
    blocks: list[Block] = field(default_factory=list)
    is_cut_off: bool = False

    def add_by_reading(self, load: Callable[[Mapping[int, Any]], list[Message]]) -> None:
        """Adds a block that no index describes."""
        if messages := load(EveryId()):
            times = [message[0] for message in messages]
            self.blocks.append(Block(min(times), max(times), load, {message[1] for message in messages}))


class EveryId(dict[int, int]):
    """Labels each topic with its own ID."""

    def __contains__(self, key: object) -> bool:
        return True

    def __missing__(self, key: int) -> int:
        return key


def read_range(path: Path, start: int, size: int) -> bytes:
    """Fewer bytes if the file ends first."""
    if size > MAX_BLOCK_BYTES:
        raise _too_large()
    with path.open("rb", buffering=0) as file:
        file.seek(start)
        return file.read(size)


def decompress(data: bytes, method: str, unpacked_bytes: int = 0) -> bytes:
    """As much as the data holds, even if it stops short. ``unpacked_bytes`` of its block came before it."""
    if method in ("", "none"):
        return data
    if method not in _DECOMPRESSORS:
        raise Damaged(f"has the unknown compression {method!r}")
    try:
        whole: bytes = _DECOMPRESSORS[method]().decompress(data, MAX_BLOCK_BYTES - unpacked_bytes + 1)
    except (zstd.ZstdError, OSError, RuntimeError) as error:
        raise Damaged(f"cannot be decompressed ({error})") from None
    if unpacked_bytes + len(whole) > MAX_BLOCK_BYTES:
        raise _too_large()
    return whole


def unpack_file(packed: Path, plain: Path) -> None:
    """A file that zstd has compressed whole. If it stops short, the container in it shows as cut off."""
    with zstd.open(packed) as source, plain.open("wb") as target, suppress(EOFError, zstd.ZstdError):
        while piece := source.read1(2**17):
            target.write(piece)


def _too_large() -> Damaged:
    return Damaged(f"is larger than {MAX_BLOCK_BYTES >> 20} MiB")


def absolute(topic: str) -> str:
    return "/" + "/".join(filter(None, topic.split("/")))


def with_msg(type_name: str) -> str:
    """ROS 1's `pkg/Name` as `pkg/msg/Name`."""
    return type_name.replace("/", "/msg/") if type_name.count("/") == 1 else type_name
