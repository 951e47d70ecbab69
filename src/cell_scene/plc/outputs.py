"""Writes the arbiter's signals to the PLCs that the cell file names, and reads their echoes."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from time import monotonic

from cell_scene.interlock.arbiter import Arbiter
from cell_scene.model.cell import Cell
from cell_scene.model.plc import PlcOutput
from cell_scene.plc.connecting import Background, connector_for, keep_connected
from cell_scene.plc.connection import Connection

_REQUEST_TIMEOUT_S = 1.0
_HURRIED_POLL_S = 0.001
_LONGEST_HURRY_S = 0.1


class PlcOutputs(Background):
    """Serves the cell's `plc_outputs` on a thread, from ``start`` until ``close``. It writes only each `word`.

    Args:
        cell: The loaded cell.
        arbiter: Gives the words and takes the echoes.
        wake: Called on that thread when the arbiter should decide again at once.

    Raises:
        CellSceneError: A library is not installed, or a credential cannot be used.
    """

    def __init__(self, cell: Cell, arbiter: Arbiter, wake: Callable[[], object]) -> None:
        self._links = [_Link(index, output, arbiter, wake) for index, output in enumerate(cell.plc_outputs)]
        super().__init__("plc outputs", [link.serve for link in self._links])

    def nudge(self) -> None:
        """The signals have changed, so they are written without waiting for the next poll."""
        for link in self._links:
            self.call(link.nudge)


class _Link:
    def __init__(self, index: int, output: PlcOutput, arbiter: Arbiter, wake: Callable[[], object]) -> None:
        self._index = index
        self._output = output
        self._arbiter = arbiter
        self._wake = wake
        self._connect = connector_for(output.server)
        self._nudged = asyncio.Event()

    def nudge(self) -> None:
        self._nudged.set()

    async def serve(self) -> None:
        self._nudged = asyncio.Event()  # An event belongs to the loop that first waits for it.
        await keep_connected(self._connect, self._beat, partial(self._arbiter.lose_output, self._index))

    async def _beat(self, connection: Connection) -> None:
        written: int | None = None
        last_echo: int | None = None
        hurried_until_s = 0.0
        while True:
            self._nudged.clear()
            async with asyncio.timeout(_REQUEST_TIMEOUT_S):
                echo = await connection.read_word(self._output.echo)
                was_awaited = self._arbiter.awaits_echo(self._index)
                word = self._arbiter.exchange(self._index, echo, monotonic())
                if echo != last_echo and (was_awaited or last_echo is None or (echo ^ last_echo) & 0xFFFF):
                    self._wake()
                # A PLC that has restarted has lost the word, and its echo may look the same.
                if word != written or (word >> 16 != echo >> 16 and monotonic() > hurried_until_s):
                    await connection.write_word(self._output.word, word)
            if word != written and self._arbiter.awaits_echo(self._index):
                hurried_until_s = monotonic() + _LONGEST_HURRY_S
            written = word
            last_echo = echo
            is_hurried = self._arbiter.awaits_echo(self._index) and monotonic() < hurried_until_s
            with suppress(TimeoutError):
                async with asyncio.timeout(_HURRIED_POLL_S if is_hurried else self._output.server.poll_s):
                    await self._nudged.wait()
