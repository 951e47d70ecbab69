"""Permits reach a PLC program through real servers, and its echo comes back."""

from contextlib import ExitStack, closing
from time import monotonic, sleep

import pytest
from support.interlocked import BITS, gantry_cell
from support.plc_program import PlcProgram
from support.plc_servers import ModbusPlc, OpcUaPlc

from cell_scene import OfflineScene
from cell_scene.interlock.arbiter import Arbiter
from cell_scene.plc.outputs import PlcOutputs

pytest.importorskip("asyncua", reason="needs the opcua extra")
pytest.importorskip("pymodbus", reason="needs the modbus extra")
pytestmark = pytest.mark.slow


class Wired:
    def __init__(self, stack, folder, server, **output):
        self.server = stack.enter_context(closing(server))
        cell = gantry_cell(folder, gates=[], plc_outputs=[server.output | {"bits": BITS} | output])
        self.scene = OfflineScene(cell)
        self.arbiter = Arbiter(cell, 1, monotonic(), max_lag_s=1.0)
        self.program = PlcProgram()
        self.program.echo = 0xFFF0 << 16  # So the counter uses the top bit, and soon wraps.
        server.write_echo(self.program.echo)
        self.outputs = stack.enter_context(closing(PlcOutputs(cell, self.arbiter, lambda: None)))
        self.outputs.start()

    def until(self, holds, *, decides=True):
        deadline_s = monotonic() + 60
        while not holds():
            assert monotonic() < deadline_s, self.arbiter.problems(monotonic())
            if decides:
                self.arbiter.decide(self.scene.snapshot, monotonic())
                self.outputs.nudge()
            self.program.word = self.server.read_word()
            self.program.scan(monotonic())
            self.server.write_echo(self.program.echo)
            sleep(0.005)

    def allowed(self):
        return {signal for bit, signal in enumerate(BITS) if self.program.allows(bit)}

    def has_problem(self, text):
        return any(text in problem for problem in self.arbiter.problems(monotonic()))


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.mark.parametrize("server", [ModbusPlc, OpcUaPlc, lambda: OpcUaPlc("Int32")], ids=["modbus", "opcua", "dint"])
def test_the_word_follows_the_verdicts_and_lapses_without_them(stack, tmp_path, server):
    wired = Wired(stack, tmp_path, server())
    wired.until(lambda: wired.allowed() == set(BITS))
    wired.scene.move({"arm__x": 1.0})
    wired.until(lambda: wired.allowed() == set(BITS) - {"door.close"})
    wired.until(lambda: wired.program.echo >> 16 < 0xFFF0 and wired.allowed())
    wired.until(lambda: not wired.allowed(), decides=False)
    echo = wired.program.echo
    later_s = monotonic() + 0.3
    wired.until(lambda: monotonic() > later_s, decides=False)
    assert wired.program.echo == echo
    wired.until(wired.allowed)
    wired.outputs.close()
    wired.until(lambda: not wired.allowed())


def test_only_the_word_is_written_and_a_restarted_plc_is_served_again(stack, tmp_path):
    wired = Wired(stack, tmp_path, ModbusPlc())
    wired.until(wired.allowed)
    assert not any(wired.server.registers()[4:])
    wired.server.close()
    wired.server = stack.enter_context(closing(ModbusPlc(wired.server.port)))
    wired.program = PlcProgram()
    wired.until(lambda: wired.allowed() == set(BITS))


@pytest.mark.parametrize(
    ("server", "word", "problem"),
    [
        (ModbusPlc, "holding/900", "refuses to have holding/900 written"),
        (OpcUaPlc, "Fixed", "BadNotWritable"),
        (OpcUaPlc, "Short", "Short is of type UInt16"),
        (OpcUaPlc, "Wrod", "did you mean 'Word'?"),
    ],
)
def test_a_word_that_cannot_be_written_is_reported(stack, tmp_path, server, word, problem):
    wired = Wired(stack, tmp_path, server(), word=word)
    wired.until(lambda: wired.has_problem(problem))
    assert not wired.allowed()
