"""The numbered record of all that a feed was given, as Journal messages. The same entries give the same snapshots."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from cell_scene.messages.cdr import STAMPS_NS, Malformed
from cell_scene.messages.definitions import decode_own, own_typestore

JOURNAL_TYPE = "cell_scene_ros/msg/Journal"


class EntryKind(IntEnum):
    INPUT = 0
    COMMAND = 1
    TICK = 2


class JournalEntry(NamedTuple):
    kind: EntryKind
    time_ns: int
    name: str = ""
    data: bytes = b""


class Batch(NamedTuple):
    """One Journal message. ``run`` is the epoch that its feed began with."""

    run: int
    first_number: int
    digest: str
    entries: list[JournalEntry]


def encode_batch(batch: Batch) -> bytes:
    store = own_typestore()
    entry = store.types["cell_scene_ros/msg/JournalEntry"]
    entries = [entry(kind, time_ns, name, np.frombuffer(data, np.uint8)) for kind, time_ns, name, data in batch.entries]
    message = store.types[JOURNAL_TYPE](batch.run, batch.first_number, batch.digest, entries)
    return bytes(store.serialize_cdr(message, JOURNAL_TYPE, little_endian=True))


def decode_batch(raw: bytes) -> Batch:
    """Raises Malformed."""
    message = decode_own(raw, JOURNAL_TYPE)
    if not all(each.kind in EntryKind and each.time_ns in STAMPS_NS for each in message.entries):
        raise Malformed("an entry has an unknown kind or an impossible time")
    entries = [
        JournalEntry(EntryKind(each.kind), each.time_ns, each.name, bytes(each.data)) for each in message.entries
    ]
    return Batch(message.run, message.first_number, message.digest, entries)


class Journal:
    def __init__(self, run: int, digest: str) -> None:
        self._batch = Batch(run, 0, digest, [])
        encode_batch(self._batch)  # rosbags compiles its codec at the first use, which must not delay a snapshot.

    def add(self, entry: JournalEntry) -> None:
        self._batch.entries.append(entry)

    def take(self) -> bytes | None:
        batch = self._batch
        if not batch.entries:
            return None
        self._batch = batch._replace(first_number=batch.first_number + len(batch.entries), entries=[])
        return encode_batch(batch)
