"""A bag of any kind as one stream of messages, by log time and then in recorded order."""

import os
import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from itertools import pairwise
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import yaml

from cell_scene.messages.cdr import STAMPS_NS
from cell_scene.replay.bags import mcap, ros1, sqlite
from cell_scene.replay.bags.storage import (
    BagRefused,
    Block,
    Damaged,
    EveryId,
    Message,
    Storage,
    Topic,
    decompress,
    unpack_file,
)
from cell_scene.scene.snapshot import Reason
from cell_scene.timing import SECOND_NS

GAP = None
"""The label of an empty message that stands where messages were lost."""

_ZSTD = b"\x28\xb5\x2f\xfd"
_SUFFIXES = (".mcap", ".db3", ".bag", ".zstd", ".active")
_TIME = itemgetter(0)
_LONGEST_FIRST_STEP_NS = SECOND_NS // 2  # A time that goes on from 0 within this really began there.


class Bag:
    """``path`` is a rosbag2 folder, its metadata.yaml, or one file. ``problems`` grows as damage is found."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.problems: list[Reason] = []
        self._files: list[tuple[Path, Storage]] = []
        self._gaps_ns: list[int] = []
        with ExitStack() as self._cleanup:
            self._open_files(_files_of(path))
            self._cleanup = self._cleanup.pop_all()
        self._first_timed_ns = self._mend_time_zero()
        blocks = [block for _, storage in self._files for block in storage.blocks]
        self.start_ns = min((block.start_ns for block in blocks), default=0)
        self.end_ns = max((block.end_ns for block in blocks), default=0)
        self.topics = sorted({topic for _, storage in self._files for topic in storage.topics.values()})
        for file, storage in self._files:
            if storage.is_cut_off:
                self._report_cut(file, storage)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def messages(self, labels: Mapping[Topic, Any]) -> Iterator[list[Message]]:
        """The messages of these topics, in batches. Only blocks that overlap in time are in memory together."""
        blocks: list[tuple[Block, Path, dict[int, Any]]] = []
        for file, storage in self._files:
            by_id = {key: labels[topic] for key, topic in storage.topics.items() if topic in labels}
            wanted = (b for b in storage.blocks if not b.topic_ids or not by_id.keys().isdisjoint(b.topic_ids))
            blocks += [(block, file, by_id) for block in wanted if by_id]
        order = sorted(range(len(blocks)), key=lambda index: blocks[index][0].start_ns)
        waiting: dict[int, list[Message]] = {-1: [(time_ns, GAP, b"") for time_ns in sorted(self._gaps_ns)]}
        for place, index in enumerate(order):
            waiting[index] = self._load(*blocks[index])
            until_ns = blocks[order[place + 1]][0].start_ns if place + 1 < len(order) else 2**64
            batch: list[Message] = []
            for key in sorted(waiting):
                cut = bisect_left(waiting[key], until_ns, key=_TIME)
                batch += waiting[key][:cut]
                del waiting[key][:cut]
            waiting = {key: rest for key, rest in waiting.items() if rest}
            yield sorted(batch, key=_TIME)

    def _load(self, block: Block, file: Path, labels: dict[int, Any]) -> list[Message]:
        try:
            messages = sorted(block.load(labels), key=_TIME)
            if messages and not (messages[0][0] in STAMPS_NS and messages[-1][0] in STAMPS_NS):
                raise Damaged("has an impossible log time")
            if messages and messages[0][0] < self._first_timed_ns:
                messages = [(time_ns or self._first_timed_ns, label, raw) for time_ns, label, raw in messages]
            if messages and messages[0][2].startswith(_ZSTD):  # Compressed one by one: no CDR begins so.
                messages = list(_decompressed(messages))
        except Damaged as damage:
            text = (
                f"In {file.name}, the block from {self._when(block.start_ns)} to {self._when(block.end_ns)} {damage}."
            )
            if (
                problem := Reason("SCENE_BAG_DAMAGED", file.name, f"{text} Its messages are lost.")
            ) not in self.problems:
                self.problems.append(problem)
            return [(block.start_ns, GAP, b"")]
        return messages

    def _mend_time_zero(self) -> int:
        """A recorder on simulated time logs at 0 until it hears /clock. Returns the time that those messages get."""
        blocks = [block for _, storage in self._files for block in storage.blocks]
        if all(block.start_ns for block in blocks):
            return 0
        times_ns = [block.start_ns for block in blocks]
        for block in (block for block in blocks if block.end_ns and not block.start_ns):
            with suppress(Damaged):  # It is reported when its messages are read.
                times_ns += [time_ns for time_ns, _, _ in block.load(EveryId())]
        first_ns = min(filter(None, times_ns), default=0)
        if first_ns <= _LONGEST_FIRST_STEP_NS:
            return 0
        for _, storage in self._files:
            storage.blocks = [
                block._replace(start_ns=block.start_ns or first_ns, end_ns=block.end_ns or first_ns)
                for block in storage.blocks
            ]
        text = (
            "Some messages were logged at time 0, as a recorder on simulated time does until it hears /clock. "
            f"They count as logged with the first of the others, at {first_ns / SECOND_NS:.3f} s."
        )
        self.problems.append(Reason("SCENE_BAG_TIME_ZERO", "", text))
        return first_ns

    def _open_files(self, files: list[Path]) -> None:
        refusals = []
        after_a_gap = False
        for file in files:
            try:
                storage = self._open(file)
            except BagRefused as refusal:
                lost = "Static transforms and PackML states that only it held are missing from the replay."
                self.problems.append(Reason("SCENE_BAG_FILE_MISSING", file.name, f"{refusal} {lost}"))
                refusals.append(refusal)
                after_a_gap = True
                continue
            self._drop_impossible_blocks(file, storage)
            if after_a_gap and storage.blocks:
                self._gaps_ns.append(min(block.start_ns for block in storage.blocks))
            self._files.append((file, storage))
            after_a_gap = storage.is_cut_off
        if not self._files:
            raise refusals[0]

    def _drop_impossible_blocks(self, file: Path, storage: Storage) -> None:
        possible = list(filter(_is_possible, storage.blocks))
        if len(possible) < len(storage.blocks):
            text = f"In {file.name}, a block has log times before 1970 or after 2038. Its messages are lost."
            self.problems.append(Reason("SCENE_BAG_DAMAGED", file.name, text))
            self._gaps_ns += [a.end_ns for a, b in pairwise(storage.blocks) if _is_possible(a) and not _is_possible(b)]
            storage.blocks = possible

    def _open(self, file: Path) -> Storage:
        try:
            if not file.is_file():
                raise BagRefused(f"{file} does not exist.")
            return self._open_by_content(file)
        except OSError as error:
            raise BagRefused(f"{file} cannot be read or unpacked: {error.strerror}.") from None

    def _open_by_content(self, file: Path) -> Storage:
        with file.open("rb") as stream:
            head = stream.read(16)
        if head.startswith(mcap.MAGIC):
            return mcap.open_mcap(file)
        if head.startswith(ros1.MAGIC):
            return ros1.open_ros1(file)
        if head.startswith(sqlite.MAGIC):
            return sqlite.open_sqlite(file, self._cleanup)
        if head.startswith(_ZSTD) and file.suffix == ".zstd":
            return self._open_by_content(self._unpacked(file))
        raise BagRefused(f"{file} is {'not an MCAP, SQLite or ROS 1 (2.0) bag' if head else 'empty'}.")

    def _unpacked(self, file: Path) -> Path:
        plain = Path(self._cleanup.enter_context(TemporaryDirectory())) / file.stem
        unpack_file(file, plain)
        return plain

    def _report_cut(self, file: Path, storage: Storage) -> None:
        last_ns = max((block.end_ns for block in storage.blocks), default=None)
        where = "holds no whole message" if last_ns is None else f"is readable up to {self._when(last_ns)}"
        self.problems.append(Reason("SCENE_BAG_CUT_OFF", file.name, f"{file.name} is cut off, and {where}."))

    def _when(self, time_ns: int) -> str:
        return f"{(time_ns - self.start_ns) / SECOND_NS:.3f} s"


def _decompressed(messages: list[Message]) -> Iterator[Message]:
    size = 0
    for time_ns, label, packed in messages:
        size += len(raw := decompress(packed, "zstd", size))
        yield time_ns, label, raw


def _is_possible(block: Block) -> bool:
    return block.start_ns in STAMPS_NS and block.end_ns in STAMPS_NS


def _files_of(path: Path) -> list[Path]:
    """In the order of recording. Files that should be there and are not are included."""
    folder = path.parent if path.name == "metadata.yaml" else path
    if not folder.is_dir():
        return [path]
    listed = [folder / name for name in _listed_names(folder / "metadata.yaml")]
    if any(map(os.path.exists, listed)):
        return listed
    found = [file for file in folder.iterdir() if file.suffix in _SUFFIXES and not file.name.startswith(".")]
    splits = {_split_of(file): file for file in sorted(found, reverse=True)}  # Of x.db3 and x.db3.zstd, the first.
    stems = sorted({stem for stem, _ in splits})
    if len(names := sorted(set(map(_stem_of, found)))) > len(splits):  # Two recordings under one name.
        stems = names
    if len(stems) != 1:
        remedy = f"several bags ({', '.join(stems[:4])}). Name one file" if stems else "no .mcap, .db3 or .bag file"
        raise BagRefused(f"{folder} holds {remedy}.")
    numbers = sorted(number for _, number in splits)
    absent = {number - 1 for number in numbers if number > 0} - set(numbers)
    return [splits.get((stems[0], n), folder / f"{stems[0]}_{n}") for n in sorted({*numbers, *absent})]


def _stem_of(file: Path) -> str:
    return re.sub(r"(\.(mcap|db3|bag|zstd|active))+$", "", file.name)


def _split_of(file: Path) -> tuple[str, int]:
    """A file's bag and its number in it. rosbag2 has named them NAME_NUMBER, and later NUMBER_NAME_TIME."""
    stem = _stem_of(file)
    if match := re.fullmatch(r"(0|[1-9]\d{0,5})_(?:(.*)_)?\d{4}_\d\d_\d\d-\d\d_\d\d_\d\d", stem):
        return match[2] or "", int(match[1])
    match = re.fullmatch(r"(.*)_(0|[1-9]\d{0,5})", stem)
    return (match[1], int(match[2])) if match else (stem, 0)


def _listed_names(metadata: Path) -> list[str]:
    """Empty if the file is absent or unreadable, as it is after a crash: the bag's own files say all the rest."""
    try:
        paths = yaml.load(metadata.read_bytes(), yaml.CBaseLoader)["rosbag2_bagfile_information"]["relative_file_paths"]
        return list(dict.fromkeys(Path(name).name for name in paths))
    except (OSError, yaml.YAMLError, RecursionError, KeyError, TypeError):
        return []
