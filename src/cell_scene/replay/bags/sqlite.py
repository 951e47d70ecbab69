"""rosbag2's SQLite files, with or without definitions."""

import mmap
import shutil
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cell_scene.replay.bags.sqlite_pages import Pages
from cell_scene.replay.bags.storage import BagRefused, Block, Damaged, EveryId, Message, Storage, Topic, absolute

MAGIC = b"SQLite format 3\0"

_BLOCK_ROWS = 256
_SPAN = (
    "SELECT min(timestamp), max(timestamp), max(id) "
    "FROM (SELECT id, timestamp FROM messages WHERE id > ? ORDER BY id LIMIT ?)"
)


def open_sqlite(path: Path, cleanup: ExitStack) -> Storage:
    options = "immutable=1"
    if (log := Path(f"{path}-wal")).is_file() and log.stat().st_size:
        # A killed recorder leaves its last messages in the log. Reading that writes, so it is done on a copy.
        folder = Path(cleanup.enter_context(TemporaryDirectory()))
        shutil.copyfile(log, folder / log.name)
        path = Path(shutil.copyfile(path, folder / path.name))
        options = ""
    database = cleanup.enter_context(closing(sqlite3.connect(f"{path.resolve().as_uri()}?{options}", uri=True)))
    database.text_factory = partial(bytes.decode, errors="replace")
    database.set_authorizer(_deny_views)
    try:
        database.execute("PRAGMA writable_schema = ON")  # Without it, a file shorter than its header says is refused.
        storage = Storage(_topics(database))
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        raise BagRefused(f"{path} has no readable list of topics ({error}).") from None
    with path.open("rb") as file:
        pages = Pages(cleanup.enter_context(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)))
    try:
        if options and not pages.are_all_there:
            raise sqlite3.DatabaseError
        storage.blocks = list(_blocks(database))
    except (sqlite3.DatabaseError, UnicodeDecodeError):
        storage.is_cut_off = True
        pages.salvage(storage)
    return storage


def _deny_views(_action: int, _table: object, _column: object, _database: object, view: str | None) -> int:
    """A recorder writes tables. A view in the place of one may never end."""
    return sqlite3.SQLITE_DENY if view else sqlite3.SQLITE_OK


def _blocks(database: sqlite3.Connection) -> Iterator[Block]:
    after = -1
    while (span := database.execute(_SPAN, (after, _BLOCK_ROWS)).fetchone())[2] is not None:
        start_ns, end_ns, last = span
        if not all(isinstance(value, int) for value in span) or last <= after:
            raise sqlite3.DatabaseError
        yield Block(start_ns, end_ns, partial(_load, database, after, last))
        after = last


def _topics(database: sqlite3.Connection) -> dict[int, Topic]:
    definitions = {}
    with suppress(sqlite3.DatabaseError):  # Before Iron there is no such table.
        query = "SELECT topic_type, encoded_message_definition FROM message_definitions WHERE encoding != 'unknown'"
        definitions = dict(database.execute(query))
    return {
        key: Topic(absolute(str(name)), str(kind), str(encoding), str(definitions.get(kind, "")))
        for key, name, kind, encoding in database.execute("SELECT id, name, type, serialization_format FROM topics")
    }


def _load(database: sqlite3.Connection, after: int, last: int, labels: Mapping[int, Any]) -> list[Message]:
    wanted = "" if isinstance(labels, EveryId) else f"AND topic_id IN ({','.join('?' * len(labels))})"
    query = (
        "SELECT timestamp, topic_id, ifnull(CAST(data AS BLOB), x'') FROM messages NOT INDEXED "
        f"WHERE id > ? AND id <= ? {wanted} ORDER BY id"
    )
    try:
        rows = database.execute(query, (after, last, *labels))
        return [(int(time_ns), labels[topic], data) for time_ns, topic, data in rows]
    except (sqlite3.DatabaseError, KeyError, TypeError, ValueError) as error:
        raise Damaged(f"cannot be read ({error})") from None
