"""Reads a cell's PackML sources from their servers."""

from collections.abc import Callable

from cell_scene.actuation.packml import Status
from cell_scene.model.cell import Cell
from cell_scene.plc.connecting import Background
from cell_scene.plc.follower import Follower


class PlcClients(Background):
    """Polls every OPC UA and Modbus source, from ``start`` until ``close``, which reports every module lost.

    Args:
        cell: Its `packml_sources` name the servers.
        report: Called as ``report(status, watchdog_s, source_lost)`` on the clients' thread: at each change, and as
            a sign of life. With ``source_lost`` the status only names the instance and says why.

    Raises:
        CellSceneError: A library is not installed, or a credential cannot be used.
    """

    def __init__(self, cell: Cell, report: Callable[[Status, float, bool], None]) -> None:
        followers = [Follower(source, cell.instances, report) for source in cell.packml_sources if source.server]
        super().__init__("plc sources", [follower.follow for follower in followers])
