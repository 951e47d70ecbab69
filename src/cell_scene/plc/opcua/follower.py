"""Polls one server for as long as it is wanted, and connects again whenever it is lost.

Polling, not subscribing: one Read gives all tags of one instant, where notifications would give a new state with the
old capability; and each answer proves that the server lives.
"""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from time import monotonic_ns

from asyncua.client.client import Client

from cell_scene.actuation.mapping import Report, Translator, Unreadable
from cell_scene.actuation.packml import Status
from cell_scene.cell.files.packml_sources import PackMLSource
from cell_scene.model.cell import Instance
from cell_scene.plc.opcua.security import Credentials
from cell_scene.plc.opcua.tags import Tags
from cell_scene.timing import SECOND_NS, to_ns

_FIRST_RETRY_S, _LONGEST_RETRY_S = 0.1, 2.0
_REQUEST_TIMEOUT_S = 4.0
_GOODBYE_S = 0.5
_SESSION_TIMEOUT_MS = 30_000  # A PLC has few sessions, and holds each lost one for this long.
_SEARCH_AGAIN_NS = 2 * SECOND_NS


class Follower:
    def __init__(
        self, source: PackMLSource, instances: Mapping[str, Instance], report: Callable[[Status, float, bool], None]
    ) -> None:
        assert source.opcua is not None
        self._source, self._server, self._report = source, source.opcua, report
        self._credentials = Credentials(source.opcua)
        self._translator = Translator(source, instances)
        self._watchdog_s = float(self._translator.watchdog_s or 0)
        self._sent: dict[str, tuple[Report, int]] = {}
        self._retry_s = _FIRST_RETRY_S

    async def follow(self) -> None:
        while True:
            client = Client(self._server.url, timeout=_REQUEST_TIMEOUT_S, watchdog_intervall=_REQUEST_TIMEOUT_S)
            client.name = client.description = "cell_scene"
            client.session_timeout = _SESSION_TIMEOUT_MS
            why = "the bridge has stopped reading it"
            try:
                await self._credentials.apply(client)
                await client.connect()
                await self._poll(client)
            except Exception as error:  # asyncua has no one base class, and no fault may end the retries.
                why = str(error) or type(error).__name__
            finally:
                self._send(self._translator.lose(f"{self._server.url} cannot be read: {why}"))
                await _hang_up(client)
            await asyncio.sleep(self._retry_s)
            self._retry_s = min(2 * self._retry_s, _LONGEST_RETRY_S)

    async def _poll(self, client: Client) -> None:
        tags, found_ns = await Tags.find(client, self._source), monotonic_ns()
        while True:
            asked_ns = monotonic_ns()
            async with asyncio.timeout(self._watchdog_s):
                values = await tags.read()
            self._retry_s = _FIRST_RETRY_S
            self._send(self._translator.translate(values, monotonic_ns()))
            # A PLC that is loading its program has no tags yet, and may number them anew.
            if asked_ns - found_ns > _SEARCH_AGAIN_NS and any(isinstance(each, Unreadable) for each in values.values()):
                tags, found_ns = await Tags.find(client, self._source), monotonic_ns()
            await asyncio.sleep(self._server.poll_s - (monotonic_ns() - asked_ns) / SECOND_NS)

    def _send(self, reports: Iterable[Report]) -> None:
        now_ns = monotonic_ns()
        for report in reports:
            last, sent_ns = self._sent.get(report.status.instance, (None, 0))
            if report != last or now_ns - sent_ns >= to_ns(self._watchdog_s / 4):
                self._sent[report.status.instance] = report, now_ns
                self._report(report.status, self._watchdog_s, report.lost)


async def _hang_up(client: Client) -> None:
    with suppress(Exception):
        await asyncio.wait_for(client.disconnect(), _GOODBYE_S)
    with suppress(Exception):
        client.disconnect_socket()
