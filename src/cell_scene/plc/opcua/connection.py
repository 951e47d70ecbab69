"""One session with an OPC UA server."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from asyncua import ua
from asyncua.client.client import Client
from asyncua.common.node import Node

from cell_scene.actuation.mapping import Unreadable
from cell_scene.model.plc import OpcUaServer, PlcSource
from cell_scene.plc.opcua.security import Credentials
from cell_scene.plc.opcua.tags import Tags, plain_value

_REQUEST_TIMEOUT_S = 4.0
_GOODBYE_S = 0.5
_SESSION_TIMEOUT_MS = 30_000  # A PLC has few sessions, and holds each lost one for this long.
_WORD_TYPES = (ua.VariantType.UInt32, ua.VariantType.Int32)


class OpcUaConnection:
    def __init__(self, client: Client, unit: str | None) -> None:
        self._client = client
        self._tags = Tags(client, unit)
        self._words: dict[str, tuple[Node, ua.VariantType]] = {}

    async def find(self, source: PlcSource) -> Tags:
        return await Tags.find(self._client, source)

    async def read_word(self, address: str) -> int:
        node, _ = await self._word(address)
        try:
            value = plain_value([await node.read_data_value(raise_on_bad_status=False)])
        except Unreadable as error:
            raise Unreadable(f"{address} {error}") from error
        if not isinstance(value, int):
            raise Unreadable(f"{address} holds no number")
        return value % 2**32

    async def write_word(self, address: str, word: int) -> None:
        node, kind = await self._word(address)
        if kind is ua.VariantType.Int32 and word >= 2**31:
            word -= 2**32
        # Without a DataValue of our own it gets a timestamp, which many PLCs refuse.
        await node.write_value(ua.DataValue(ua.Variant(word, kind)))

    async def _word(self, address: str) -> tuple[Node, ua.VariantType]:
        if address not in self._words:
            node = self._client.get_node(await self._tags.node_at(address))
            kind = await node.read_data_type_as_variant_type()
            if kind not in _WORD_TYPES:
                raise Unreadable(f"{address} is of type {kind.name}. Make it a DWORD, UDINT or DINT")
            self._words[address] = node, kind
        return self._words[address]


@asynccontextmanager
async def connect_opcua(server: OpcUaServer, credentials: Credentials) -> AsyncIterator[OpcUaConnection]:
    """It does not reconnect by itself, since a request would then wait for the link and land late."""
    client = Client(server.url, timeout=_REQUEST_TIMEOUT_S, watchdog_intervall=_REQUEST_TIMEOUT_S)
    client.name = client.description = "cell_scene"
    client.session_timeout = _SESSION_TIMEOUT_MS
    try:
        await credentials.apply(client)
        await client.connect()
        yield OpcUaConnection(client, server.unit)
    finally:
        with suppress(Exception):
            await asyncio.wait_for(client.disconnect(), _GOODBYE_S)
        with suppress(Exception):
            client.disconnect_socket()
