"""PackML from a real Modbus server, through the real provider."""

from contextlib import closing
from queue import Queue

import pytest
from support.plc import CLAMPED, STROKE, WHOLE, plc_cell
from support.plc_servers import ModbusPlc

from cell_scene.plc.clients import PlcClients
from cell_scene.scene.provider import CellProvider

pytest.importorskip("pymodbus", reason="needs the modbus extra")


def follow(server, **module):
    nest = {"capability": "holding/11", "numbers": {1: "clamp"}} | module
    source = {"modbus": server.output["modbus"], "codes": "standard", "state": "holding/10", "watchdog_s": 20}
    cell = plc_cell(source | {"modules": {"nest": nest}})
    provider = CellProvider(cell)
    reports = Queue()
    clients = PlcClients(cell, lambda status, _, lost: reports.put((status, lost)))
    clients.start()

    def jaw_in(state):
        """And why, if the state is unknown."""
        while True:
            status, lost = reports.get(timeout=60)
            if lost:
                provider.source_lost("nest")
            else:
                provider.observe_status(status, 0)
            if status.state == state:
                return provider.tick(0).range_of("nest", "jaw_joint"), status.why_unknown

    return closing(clients), jaw_in


@pytest.mark.parametrize("capability_at", [11, 20], ids=["one request", "several"])
def test_a_stroke_is_followed_until_the_server_goes(capability_at):
    with closing(ModbusPlc()) as server:
        server.set(10, 4)
        clients, jaw_in = follow(server, capability=f"holding/{capability_at}", numbers={1: "clamp", 2: "unclamp"})
        with clients:
            jaw_in(4)
            for number, state, jaw in (
                (2, 6, WHOLE),
                (2, 17, (0, 0)),
                (2, 4, (0, 0)),
                (1, 6, STROKE),
                (1, 17, CLAMPED),
            ):
                server.set(capability_at, number)
                server.set(10, state)
                assert jaw_in(state) == (jaw, "")
            server.close()
            jaw, why = jaw_in(0)
    assert jaw == WHOLE
    assert f"modbus://127.0.0.1:{server.port} cannot be read" in why


def test_an_address_that_the_server_lacks_is_named():
    with closing(ModbusPlc()) as server:
        clients, jaw_in = follow(server, cycle="holding/900")
        with clients:
            assert jaw_in(0) == (WHOLE, "the server refuses to read holding/900, with Modbus exception 2")
