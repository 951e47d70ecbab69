"""The numbered record of all that a feed was given, as Journal messages. The same entries give the same snapshots."""

from enum import IntEnum
from typing import NamedTuple

from cell_scene.messages.cdr import STAMPS_NS, Malformed, Reader, Writer


class EntryKind(IntEnum):
    INPUT = 0
    COMMAND = 1
    TICK = 2


class Entry(NamedTuple):
    kind: EntryKind
    time_ns: int
    name: str = ""
    data: bytes = b""


class Batch(NamedTuple):
    """One Journal message. ``run`` is the epoch that its feed began with."""

    run: int
    first_number: int
    digest: str
    entries: list[Entry]


def encode_batch(batch: Batch) -> bytes:
    writer = Writer()
    writer.number("Q", batch.run)
    writer.number("Q", batch.first_number)
    writer.string(batch.digest)
    writer.number("I", len(batch.entries))
    for entry in batch.entries:
        writer.number("B", entry.kind)
        writer.number("q", entry.time_ns)
        writer.string(entry.name)
        writer.octets(entry.data)
    return writer.finish()


def decode_batch(raw: bytes) -> Batch:
    reader = Reader(raw)
    batch = Batch(reader.integer("Q"), reader.integer("Q"), reader.string(), [])
    for _ in range(reader.count()):
        if (kind := reader.integer("B")) not in EntryKind:
            raise Malformed(f"an entry is of the unknown kind {kind}")
        batch.entries.append(Entry(EntryKind(kind), reader.integer("q"), reader.string(), reader.octets()))
    reader.end()
    if not all(entry.time_ns in STAMPS_NS for entry in batch.entries):
        raise Malformed("an entry has an impossible time")
    return batch


class Journal:
    def __init__(self, run: int, digest: str) -> None:
        self._batch = Batch(run, 0, digest, [])

    def add(self, entry: Entry) -> None:
        self._batch.entries.append(entry)

    def take(self) -> bytes | None:
        batch = self._batch
        if not batch.entries:
            return None
        self._batch = batch._replace(first_number=batch.first_number + len(batch.entries), entries=[])
        return encode_batch(batch)
