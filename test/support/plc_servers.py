"""Real Modbus and OPC UA servers on loopback, each with a word and an echo that a test's PLC program works on."""

import asyncio
import json
import os
import socket
import subprocess
import sys
from contextlib import closing
from threading import Thread


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


class ModbusPlc:
    """It has the registers 0 to 31. The test reaches them as any client does."""

    def __init__(self, port=None):
        from pymodbus.client import ModbusTcpClient
        from pymodbus.server import ModbusTcpServer
        from pymodbus.simulator import DataType, SimData, SimDevice

        self.port = port or free_port()
        self.output = {"modbus": {"host": "127.0.0.1", "port": self.port}, "word": "holding/0", "echo": "holding/2"}

        async def serve():
            device = SimDevice(1, [SimData(0, count=32, values=0, datatype=DataType.REGISTERS)])
            server = ModbusTcpServer(device, address=("127.0.0.1", self.port))
            await server.serve_forever(background=True)
            return server

        self._loop = asyncio.new_event_loop()
        self._thread = Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._server = asyncio.run_coroutine_threadsafe(serve(), self._loop).result(30)
        self._client = ModbusTcpClient("127.0.0.1", port=self.port)
        assert self._client.connect()

    def registers(self):
        return self._client.read_holding_registers(0, count=32).registers

    def set(self, first, *values):
        assert not self._client.write_registers(first, list(values)).isError()

    def read_word(self):
        low, high = self.registers()[:2]
        return high << 16 | low

    def write_echo(self, echo):
        self.set(2, echo & 0xFFFF, echo >> 16)

    def close(self):
        if self._thread.is_alive():
            self._client.close()
            asyncio.run_coroutine_threadsafe(self._server.shutdown(), self._loop).result(30)
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()


class OpcUaPlc:
    """`Word` is of the given type. `Fixed` cannot be written, and `Short` has 16 bits."""

    def __init__(self, kind="UInt32"):
        from asyncua import sync, ua

        self._unsigned = ua.VariantType.UInt32
        url = f"opc.tcp://127.0.0.1:{free_port()}"
        self.output = {"opcua": {"url": url}, "word": "Word", "echo": "Echo"}
        self._server = sync.Server()
        self._server.set_endpoint(url)
        self._server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
        add = self._server.nodes.objects.add_variable
        self._word = add(1, "Word", 0, ua.VariantType[kind])
        self._word.set_writable()
        self._echo = add(1, "Echo", 0, self._unsigned)
        add(1, "Fixed", 0, self._unsigned)
        add(1, "Short", 0, ua.VariantType.UInt16).set_writable()
        self._server.start()

    def read_word(self):
        return self._word.read_value() % 2**32

    def write_echo(self, echo):
        self._echo.write_value(echo, self._unsigned)

    def close(self):
        self._server.stop()


class NativeOpcUaPlc:
    """An OpcUaPlc in a native process. Emulated, its server takes minutes to start."""

    def __init__(self):
        python = os.environ.get("CELL_SCENE_NATIVE_PYTHON", sys.executable)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen([python, "-P", __file__], text=True, **pipes)
        self.output = json.loads(self._process.stdout.readline())

    def read_word(self):
        print(file=self._process.stdin, flush=True)
        return int(self._process.stdout.readline())

    def write_echo(self, echo):
        print(echo, file=self._process.stdin, flush=True)

    def close(self):
        self._process.communicate()


if __name__ == "__main__":
    with closing(OpcUaPlc()) as plc:
        print(json.dumps(plc.output), flush=True)
        for line in sys.stdin:
            if line.strip():
                plc.write_echo(int(line))
            else:
                print(plc.read_word(), flush=True)
