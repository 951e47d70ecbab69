"""Keeps connections to PLCs up, on a thread of their own."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from functools import partial
from importlib.util import find_spec
from threading import Thread
from time import monotonic

from cell_scene.errors import CellSceneError
from cell_scene.model.plc import OpcUaServer, Server
from cell_scene.plc.connection import Connect, Connection

_FIRST_RETRY_S = 0.1
_LONGEST_RETRY_S = 2.0


def connector_for(server: Server) -> Connect:
    """Raises CellSceneError if the protocol's library is not installed, or a credential cannot be used."""
    if isinstance(server, OpcUaServer):
        _require("asyncua", "opcua", server)
        from cell_scene.plc.opcua.connection import connect_opcua
        from cell_scene.plc.opcua.security import Credentials

        return partial(connect_opcua, server, Credentials(server))
    _require("pymodbus", "modbus", server)
    from cell_scene.plc.modbus import connect_modbus

    return partial(connect_modbus, server)


async def keep_connected(
    connect: Connect, work: Callable[[Connection], Awaitable[None]], lost: Callable[[str], None]
) -> None:
    """Runs ``work`` on one connection after another, until it is cancelled. ``lost`` is told why each ended."""
    retry_s = _FIRST_RETRY_S
    while True:
        began_s = monotonic()
        try:
            async with connect() as connection:
                try:
                    await work(connection)
                except BaseException as error:
                    lost(_why(error))  # At once, since hanging up can take a while.
                    raise
        except Exception as error:  # The libraries have no one base class, and no fault may end the retries.
            lost(_why(error))
        if monotonic() - began_s > _LONGEST_RETRY_S:
            retry_s = _FIRST_RETRY_S
        await asyncio.sleep(retry_s)
        retry_s = min(2 * retry_s, _LONGEST_RETRY_S)


class Background:
    """Runs some coroutines on one thread, from ``start`` to ``close``. It may be started again."""

    def __init__(self, name: str, jobs: Sequence[Callable[[], Coroutine[None, None, None]]]) -> None:
        self._name = name
        self._jobs = jobs
        self._thread: Thread | None = None

    def start(self) -> None:
        if self._jobs and self._thread is None:
            self._loop = asyncio.new_event_loop()
            self._closing = asyncio.Event()
            self._thread = Thread(target=self._run, name=self._name, daemon=True)
            self._thread.start()

    def close(self) -> None:
        """No job runs once this returns."""
        if (thread := self._thread) is not None:
            self._thread = None
            self._loop.call_soon_threadsafe(self._closing.set)
            thread.join()

    def call(self, function: Callable[[], object]) -> None:
        """Has the thread call it, if that runs."""
        try:
            if self._thread is not None:
                self._loop.call_soon_threadsafe(function)
        except RuntimeError:  # It was closed meanwhile.
            return

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._run_jobs())

    async def _run_jobs(self) -> None:
        tasks = [asyncio.create_task(job()) for job in self._jobs]
        await self._closing.wait()
        # A cancellation that meets a request's timeout can be swallowed, so it is repeated.
        while pending := [task for task in tasks if task.cancel()]:
            await asyncio.wait(pending, timeout=1.0)


def _why(error: BaseException) -> str:
    if isinstance(error, asyncio.CancelledError):
        return "the bridge has hung up"
    return str(error) or type(error).__name__


def _require(library: str, extra: str, server: Server) -> None:
    if find_spec(library) is None:
        raise CellSceneError(f"{server.name} needs {library}. Install it with `pip install 'cell-scene[{extra}]'`.")
    logging.getLogger(library).setLevel(logging.CRITICAL)  # It logs a traceback for each fault that we report.
