"""Runs a cell's OPC UA sources on one thread."""

import asyncio
import logging
from collections.abc import Callable
from importlib.util import find_spec
from threading import Thread

from cell_scene.actuation.packml import Status
from cell_scene.errors import CellSceneError
from cell_scene.model.cell import Cell


class OpcUaClients:
    """``report(status, watchdog_s, source_lost)`` is called on that thread: at each change, and as a sign of life.

    With ``source_lost`` the status only names the instance and says why.
    """

    def __init__(self, cell: Cell, report: Callable[[Status, float, bool], None]) -> None:
        self._thread: Thread | None = None
        self._followers = []
        if sources := [source for source in cell.packml_sources if source.opcua]:
            if find_spec("asyncua") is None:
                remedy = "Install it with `pip install 'cell-scene[opcua]'`."
                raise CellSceneError(f"{cell.path} reads {sources[0].name}, which needs asyncua. {remedy}")
            from cell_scene.plc.opcua.follower import Follower

            self._followers = [Follower(source, cell.instances, report) for source in sources]

    def start(self) -> None:
        if self._followers and self._thread is None:
            logging.getLogger("asyncua").setLevel(
                logging.CRITICAL
            )  # It logs a traceback for each fault that we report.
            self._loop, self._closing = asyncio.new_event_loop(), asyncio.Event()
            self._thread = Thread(target=self._run, name="opcua", daemon=True)
            self._thread.start()

    def close(self) -> None:
        """Every module is reported lost, and nothing is reported once this returns. It may be started again."""
        if self._thread is not None:
            self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join()
            self._thread = None

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._follow_all())

    async def _follow_all(self) -> None:
        tasks = [asyncio.create_task(follower.follow()) for follower in self._followers]
        await self._closing.wait()
        # A cancellation that meets a request's timeout can be swallowed, so it is repeated.
        while pending := [task for task in tasks if task.cancel()]:
            await asyncio.wait(pending, timeout=1.0)
