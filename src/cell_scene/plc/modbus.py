"""One connection to a Modbus TCP server. An address is a table and a number from 0, as in ``holding/100``."""

from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

from pymodbus.client import AsyncModbusTcpClient

from cell_scene.actuation.mapping import Unreadable
from cell_scene.model.plc import ModbusServer, PlcSource

_REQUEST_TIMEOUT_S = 1.0
_LONGEST_BLOCK = 125  # Registers in one request.


class _Block(NamedTuple):
    table: str
    first: int
    length: int

    def __str__(self) -> str:
        return f"{self.table}/{self.first}" + (f" to {self.first + self.length - 1}" if self.length > 1 else "")


class ModbusConnection:
    def __init__(self, client: AsyncModbusTcpClient, device: int) -> None:
        self._client = client
        self._device = device

    async def find(self, source: PlcSource) -> "_Registers":
        return _Registers(self, source.addresses)

    async def read_word(self, address: str) -> int:
        """The first register has the low half."""
        low, high = await self.read_block(_Block(*_split(address), 2))
        return high << 16 | low

    async def write_word(self, address: str, word: int) -> None:
        halves = [word & 0xFFFF, word >> 16]
        answer = await self._client.write_registers(_split(address)[1], halves, device_id=self._device)
        if answer.isError():
            raise Unreadable(f"it refuses to have {address} written, with Modbus exception {_code_of(answer)}")

    async def read_block(self, block: _Block) -> Sequence[int]:
        read = {
            "holding": self._client.read_holding_registers,
            "input": self._client.read_input_registers,
            "coil": self._client.read_coils,
            "discrete": self._client.read_discrete_inputs,
        }[block.table]
        answer = await read(block.first, count=block.length, device_id=self._device)
        if answer.isError():
            raise Unreadable(f"the server refuses to read {block}, with Modbus exception {_code_of(answer)}")
        values: Sequence[int] = answer.registers if block.table in ("holding", "input") else answer.bits
        if len(values) < block.length:
            raise Unreadable(f"the server's answer for {block} is too short")
        return values[: block.length]


class _Registers:
    """Neighbours are read together. A gap is never read across, since a server may refuse what it has not mapped."""

    def __init__(self, connection: ModbusConnection, addresses: Iterable[str]) -> None:
        self._connection = connection
        self._places = {address: _split(address) for address in addresses}
        self._blocks: list[_Block] = []
        for table, number in sorted(set(self._places.values())):
            last = self._blocks[-1] if self._blocks else _Block("", 0, 0)
            if last.table == table and last.first + last.length == number and last.length < _LONGEST_BLOCK:
                self._blocks[-1] = last._replace(length=last.length + 1)
            else:
                self._blocks.append(_Block(table, number, 1))
        self.takes_one_request = len(self._blocks) == 1

    async def read(self) -> dict[str, object]:
        found: dict[tuple[str, int], object] = {}
        for block in self._blocks:
            values: Sequence[object]
            try:
                values = await self._connection.read_block(block)
            except Unreadable as error:
                values = [error] * block.length
            found.update(((block.table, number), value) for number, value in enumerate(values, block.first))
        return {address: found[place] for address, place in self._places.items()}


@asynccontextmanager
async def connect_modbus(server: ModbusServer) -> AsyncIterator[ModbusConnection]:
    """It neither repeats a request nor reconnects by itself, since an old write could then land late."""
    client = AsyncModbusTcpClient(
        server.host, port=server.port, timeout=_REQUEST_TIMEOUT_S, retries=0, reconnect_delay=0
    )
    try:
        if not await client.connect():
            raise ConnectionError("it takes no connection")
        yield ModbusConnection(client, server.device)
    finally:
        client.close()


def _code_of(refusal: object) -> object:
    return getattr(refusal, "exception_code", "unknown")


def _split(address: str) -> tuple[str, int]:
    table, _, number = address.partition("/")
    return table, int(number)
