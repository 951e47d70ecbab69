"""The whole loop: a PLC program behind a real server obeys the bridge's word, and the arm goes through its gate."""

import threading
import time
from contextlib import closing

import pytest
from support.controllers import start_stand_in
from support.gated_arm import ABOVE_NEST, GATES, IN_NEST, SUCCEEDED, Arm
from support.live_cell import MAX_AGE_S, OPEN
from support.plc_program import PlcProgram
from support.plc_servers import ModbusPlc, NativeOpcUaPlc
from support.wall_cell import trajectory, write_wall_cell

CLAMP, OK = 0, 1


class Cpu:
    """Scans until it is closed, unless it is halted."""

    def __init__(self, server):
        self.program = PlcProgram()
        self.is_halted = False
        self._server = server
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._scan)
        self._thread.start()

    def close(self):
        self._closed.set()
        self._thread.join()

    def _scan(self):
        while not self._closed.wait(0.02):
            if not self.is_halted:
                self.program.word = self._server.read_word()
                self.program.scan(time.monotonic())
                self._server.write_echo(self.program.echo)


@pytest.mark.parametrize(("kind", "library"), [(ModbusPlc, "pymodbus"), (NativeOpcUaPlc, "asyncua")])
def test_the_arm_enters_only_once_the_plc_has_shown_that_it_knows(rig, kind, library):
    pytest.importorskip(library)
    server = rig.enter_context(closing(kind()))
    cpu = rig.enter_context(closing(Cpu(server)))
    outputs = [{**server.output, "bits": ["nest1.clamp", "scene/ok"]}]
    rig.plant.silent = {"driver", "camera"}
    cell = write_wall_cell(rig.folder, {"gates": GATES, "plc_outputs": outputs}, max_age_s=MAX_AGE_S)
    start_stand_in(rig)
    suite = rig.launch_suite(cell)
    arm = Arm(rig)
    rig.bring_to("unclamp", OPEN)
    arm.go([0.1, 0.2], ABOVE_NEST)
    rig.until(lambda: cpu.program.allows(CLAMP) and cpu.program.allows(OK))

    cpu.is_halted = True
    entering = arm.send(trajectory([IN_NEST], [2]))
    rig.until(lambda: any("echo" in wait.why for wait in arm.decisions[-1].waits))
    heard = len(arm.decisions)
    rig.until(lambda: len(arm.decisions) > heard + 30)
    assert arm.positions == pytest.approx(ABOVE_NEST)

    cpu.is_halted = False
    arm.until_moving()
    assert not cpu.program.allows(CLAMP)
    assert arm.ending(entering)[0] == SUCCEEDED
    assert not cpu.program.allows(CLAMP)
    arm.go(ABOVE_NEST)
    rig.until(lambda: cpu.program.allows(CLAMP))

    suite.kill()
    rig.until(lambda: not cpu.program.allowed)
