"""Polls one server for as long as it is wanted, and connects again whenever it is lost.

Polling, not subscribing: one read gives all tags of one instant, where notifications would give a new state with the
old capability; and each answer proves that the server lives.
"""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from time import monotonic_ns

from cell_scene.actuation.mapping import Report, Translator, Unreadable
from cell_scene.actuation.packml import Status
from cell_scene.model.cell import Instance
from cell_scene.model.plc import PlcSource
from cell_scene.plc.connecting import connector_for, keep_connected
from cell_scene.plc.connection import Connection, SourceReader
from cell_scene.timing import SECOND_NS, to_ns

_SEARCH_AGAIN_NS = 2 * SECOND_NS


class Follower:
    def __init__(
        self, source: PlcSource, instances: Mapping[str, Instance], report: Callable[[Status, float, bool], None]
    ) -> None:
        assert source.server is not None
        assert source.watchdog_s is not None
        self._source = source
        self._poll_s = source.server.poll_s
        self._watchdog_s = source.watchdog_s
        self._decisive = source.decisive_addresses
        self._report = report
        self._connect = connector_for(source.server)
        self._translator = Translator(source, instances)
        self._sent: dict[str, tuple[Report, int]] = {}

    async def follow(self) -> None:
        await keep_connected(self._connect, self._poll, self._lose)

    def _lose(self, why: str) -> None:
        self._send(self._translator.lose(f"{self._source.name} cannot be read: {why}"))

    async def _poll(self, connection: Connection) -> None:
        reader = await connection.find(self._source)
        found_ns = monotonic_ns()
        while True:
            asked_ns = monotonic_ns()
            async with asyncio.timeout(self._watchdog_s):
                values = await self._read_one_instant(reader)
            self._send(self._translator.translate(values, monotonic_ns()))
            # A PLC that is loading its program has no tags yet, and may number them anew.
            if asked_ns - found_ns > _SEARCH_AGAIN_NS and any(isinstance(each, Unreadable) for each in values.values()):
                reader = await connection.find(self._source)
                found_ns = monotonic_ns()
            await asyncio.sleep(self._poll_s - (monotonic_ns() - asked_ns) / SECOND_NS)

    async def _read_one_instant(self, reader: SourceReader) -> dict[str, object]:
        """Where that takes several requests, they are repeated until two rounds agree."""
        values = await reader.read()
        while not reader.takes_one_request:
            before = values
            values = await reader.read()
            if all(_is_same(before[address], values[address]) for address in self._decisive):
                break
        return values

    def _send(self, reports: Iterable[Report]) -> None:
        now_ns = monotonic_ns()
        for report in reports:
            last, sent_ns = self._sent.get(report.status.instance, (None, 0))
            if report != last or now_ns - sent_ns >= to_ns(self._watchdog_s / 4):
                self._sent[report.status.instance] = report, now_ns
                self._report(report.status, self._watchdog_s, report.lost)


def _is_same(a: object, b: object) -> bool:
    return a == b or (isinstance(a, Unreadable) and isinstance(b, Unreadable))
