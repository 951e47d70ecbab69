"""Where a PLC's values are found, and where ours are written. Every default of the cell file is filled in."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class OpcUaServer:
    """``unit`` is the node at which browse paths start. ``credentials`` names the variables that hold the secrets."""

    url: str
    unit: str | None = None
    credentials: str | None = None
    security: str = "none"
    poll_s: float = 0.02

    @property
    def name(self) -> str:
        return self.url


@dataclass(frozen=True)
class ModbusServer:
    host: str
    port: int = 502
    device: int = 1
    poll_s: float = 0.02

    @property
    def name(self) -> str:
        return f"modbus://{self.host}:{self.port}"


type Server = OpcUaServer | ModbusServer


@dataclass(frozen=True)
class FieldReading:
    """The value at an address; or one ``bit`` of it; or whether that ``equals`` a value."""

    field: str
    bit: int | None = None
    equals: bool | int | str | None = None


@dataclass(frozen=True)
class StrokeSigns:
    """What commands one capability on a PLC that stays in EXECUTE, and what proves its end."""

    steps: tuple[int, ...]
    valve: FieldReading | None
    done_steps: tuple[int, ...]
    done: FieldReading | None


@dataclass(frozen=True)
class ModuleFields:
    """What a source says about one module.

    state, mode, cycle, capability, step: Addresses; None where the module has no such field.
    numbers: The capability that each value at ``capability`` means, if that is no name.
    addresses: Every field that a report on this module needs.
    """

    state: str | None
    mode: str | None
    cycle: str | None
    capability: str | None
    step: str | None
    numbers: Mapping[int, str]
    always_runs: str | None
    strokes: Mapping[str, StrokeSigns]
    signals: Mapping[str, FieldReading]
    addresses: tuple[str, ...]


@dataclass(frozen=True)
class PlcSource:
    """A ``topic`` of some ``type``, or a ``server``, that reports the PackML state of some modules.

    codes: The name of a table of state codes, or the state's name for each code.
    sequence: Every step of the cycle, in order.
    keep_alive: The address of a value that changes at least twice in each ``watchdog_s``.
    """

    topic: str | None
    type: str | None
    server: Server | None
    codes: str | Mapping[int, str]
    production_modes: tuple[int, ...]
    sequence: tuple[int, ...]
    watchdog_s: float | None
    keep_alive: str | None
    modules: Mapping[str, ModuleFields]

    @property
    def name(self) -> str:
        return self.server.name if self.server else str(self.topic)

    @property
    def opcua(self) -> OpcUaServer | None:
        return self.server if isinstance(self.server, OpcUaServer) else None

    @property
    def addresses(self) -> list[str]:
        return list(dict.fromkeys(address for module in self.modules.values() for address in module.addresses))

    @property
    def decisive_addresses(self) -> set[str]:
        """Those that must be read as of one instant. A whole signal or the keep-alive may change all the time."""
        decisive: set[str | None] = set()
        for module in self.modules.values():
            decisive.update((module.state, module.mode, module.cycle, module.capability, module.step))
            for stroke in module.strokes.values():
                decisive.update(reading.field for reading in (stroke.valve, stroke.done) if reading)
        return {address for address in decisive if address}


@dataclass(frozen=True)
class PlcOutput:
    """One 32-bit word that we write to a PLC, and one in which it answers.

    bits: The signal in each bit, from the least significant.
    """

    server: Server
    word: str
    echo: str
    bits: tuple[str, ...]
