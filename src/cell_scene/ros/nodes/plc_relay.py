"""Republishes what the cell's OPC UA and Modbus sources say on `packml`, for the provider and any recording."""

from contextlib import closing

from cell_scene_ros.msg import PackMLStatus

from cell_scene.actuation.packml import Status
from cell_scene.model.cell import Cell
from cell_scene.plc.clients import PlcClients
from cell_scene.ros.nodes.inputs import STATUS_DEPTH
from cell_scene.ros.runtime.clock import ReceivingClock
from cell_scene.ros.runtime.worker_loop import Entities
from cell_scene.ros.topics import Topic, reliable
from cell_scene.sources.status import encode_status


def relay_plc_states(entities: Entities, cell: Cell, clock: ReceivingClock) -> None:
    if not any(source.server for source in cell.packml_sources):
        return  # A publisher that leaves `packml` costs every module on it its range, so none is made in vain.
    publisher = entities.publisher(Topic(cell.topics.packml, PackMLStatus, reliable(STATUS_DEPTH)))

    def report(status: Status, watchdog_s: float, source_lost: bool) -> None:
        publisher.publish(encode_status(status, clock.now_ns(), watchdog_s, source_lost))

    entities.enter_context(closing(PlcClients(cell, report))).start()
