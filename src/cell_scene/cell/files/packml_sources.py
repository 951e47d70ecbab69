"""The cell file's `packml_sources`: how to read PackML from a topic of any type, or from a PLC's server."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from cell_scene.cell.files.entry import Entry, fault
from cell_scene.model.cell import Instance
from cell_scene.model.findings import Findings

type StateName = Literal[
    "clearing", "stopped", "starting", "idle", "suspended", "execute", "stopping", "aborting", "aborted", "holding",
    "held", "unholding", "suspending", "unsuspending", "resetting", "completing", "complete",
]  # fmt: skip

Address = Annotated[str, Field(min_length=1)]
"""On a topic, a field path such as `state.val` or `inputs[3]`. On OPC UA, a NodeId or a path of browse names.
On Modbus, a table and a number from 0, as in `holding/100`.
"""

_INVALID = "SCENE_PACKML_SOURCE_INVALID"
_FIELD_PATH = re.compile(r"[a-zA-Z]\w*(\[\d+\])?(\.[a-zA-Z]\w*(\[\d+\])?)*", re.ASCII)
_PLAIN_INTEGER = re.compile(r"(std_msgs|example_interfaces)/msg/U?Int\d+")
_PACKML_STATUS = "packml_msgs/msg/Status"
_MODBUS_TABLES = ("holding", "input", "coil", "discrete")
_SERVER_WATCHDOG_S = 1.0


def check_modbus_address(address: str, tables: Sequence[str] = _MODBUS_TABLES, width: int = 1) -> int:
    """Returns its number. ``width`` is how many registers it takes."""
    table, _, number = address.partition("/")
    if table not in tables or not re.fullmatch(r"\d{1,5}", number, re.ASCII) or int(number) + width > 2**16:
        remedy = f"Write TABLE/NUMBER, counting from 0, where the table is one of: {', '.join(tables)}."
        raise fault(f"{address!r} is no Modbus address that can be used here.", remedy)
    return int(number)


class ReadingEntry(Entry):
    """One value of the source. A bare address is short for `{field: ADDRESS}`."""

    field: Address
    bit: Annotated[int, Field(ge=0, le=63)] | None = None
    """Only this bit of an integer, counted from the least significant."""
    equals: bool | int | str | None = None
    """True while the value is this one. `equals: false` reads a valve that moves when it is off."""


ShortReading = Annotated[
    ReadingEntry,
    BeforeValidator(
        lambda value: {"field": value} if isinstance(value, str) else value, json_schema_input_type=str | ReadingEntry
    ),
]


class StrokeEntry(Entry):
    """How to see one capability run on a PLC that stays in EXECUTE. Only `done` or `done_steps` completes it."""

    steps: tuple[int, ...] = ()
    """The steps that command it."""
    valve: ShortReading | None = None
    """The output that commands it."""
    done_steps: tuple[int, ...] = ()
    """Steps that the PLC reaches only once it has proof that the stroke has ended."""
    done: ShortReading | None = None
    """An end switch or done bit. It must be seen to turn true."""

    @model_validator(mode="after")
    def _is_commanded_one_way(self) -> Self:
        if bool(self.steps) == (self.valve is not None):
            raise fault("Exactly one thing must command a stroke.", "Give either `steps` or `valve`.")
        if both := set(self.steps) & set(self.done_steps):
            raise fault(f"Step {min(both)} cannot both command the stroke and prove its end.", "List it once.")
        return self


class ModuleFieldsEntry(Entry):
    """What the source says about one module. `state` and `mode` default to the source's."""

    state: Address | None = None
    mode: Address | None = None
    cycle: Address | None = None
    """A counter that rises by one with each run of this module."""
    capability: Address | None = None
    """The field that holds the running capability's name, or its number in `numbers`."""
    numbers: Mapping[int, str] = {}
    always_runs: str | None = None
    """The capability of every run, for a module that has only one to report."""
    strokes: Mapping[str, StrokeEntry] = {}
    signals: Mapping[str, ShortReading] = {}

    @model_validator(mode="after")
    def _names_its_runs_one_way(self) -> Self:
        if sum(map(bool, (self.capability, self.always_runs, self.strokes))) != 1:
            raise fault("One key must say what runs.", "Give exactly one of `capability`, `always_runs` and `strokes`.")
        if self.numbers and not self.capability:
            raise fault("`numbers` needs `capability`.", "Name the field that holds the number.")
        if self.cycle and self.strokes:
            raise fault("`cycle` does not go with `strokes`.", "Remove it: the source's `sequence` shows missed steps.")
        return self


class OpcUaEntry(Entry):
    url: str
    unit: Address | None = None
    """The PackML unit's node. Browse paths start there, and its state and mode are found by their standard names."""
    credentials: Annotated[str, Field(pattern=r"^[A-Z][A-Z0-9_]*$")] | None = None
    """NAME in the variables CELL_SCENE_OPCUA_<NAME>_USERNAME and so on. Without it, the client is anonymous."""
    security: Literal["none", "Basic256Sha256", "Aes128Sha256RsaOaep", "Aes256Sha256RsaPss"] | None = None
    """By default Basic256Sha256 with `credentials`, and none without."""
    poll_s: Annotated[float, Field(ge=0.002, le=3600)] = 0.02
    """Lower sees a stroke begin sooner, and loads the PLC more."""

    @field_validator("url")
    @classmethod
    def _is_an_endpoint(cls, url: str) -> str:
        if not re.fullmatch(r"opc\.tcp://[^\s/@]+:\d{1,5}(/\S*)?", url):
            raise fault(
                "`url` is no endpoint.", "Write opc.tcp://HOST:PORT, with no user or password: see `credentials`."
            )
        return url

    @model_validator(mode="after")
    def _has_what_security_needs(self) -> Self:
        if self.security not in (None, "none") and self.credentials is None:
            raise fault("`security` needs `credentials`.", "Name the environment variables that hold the certificates.")
        return self


class ModbusEntry(Entry):
    """A Modbus TCP server."""

    host: Annotated[str, Field(pattern=r"^[\w.:-]+$")]
    port: Annotated[int, Field(ge=1, le=65_535)] = 502
    device: Annotated[int, Field(ge=0, le=255)] = 1
    """Its unit identifier."""
    poll_s: Annotated[float, Field(ge=0.002, le=3600)] = 0.02
    """Lower sees a change sooner, and loads the PLC more."""


class PackMLSource(Entry):
    """One topic or server, which may report on many modules."""

    topic: Annotated[str, Field(pattern=r"^(~?/)?[A-Za-z_]\w*(/[A-Za-z_]\w*)*$")] | None = None
    type: Annotated[str, Field(pattern=r"^\w+/msg/\w+$")] | None = None
    opcua: OpcUaEntry | None = None
    modbus: ModbusEntry | None = None
    codes: Literal["standard", "packml_msgs", "ocm", "opc30050"] | Mapping[int, StateName] | None = None
    """The table of state codes. It is never guessed: one message type is in use with two of them."""
    state: Address | None = None
    mode: Address | None = None
    production_modes: tuple[int, ...] = (1,)
    step: Address | None = None
    sequence: tuple[int, ...] = ()
    """Every step of the cycle, in order. Any other is unknown, and a jump covers the strokes that it passes."""
    watchdog_s: Annotated[float, Field(gt=0, le=86_400)] | None = None
    """Silence for this long means a dead source. For a server it is 1 by default."""
    keep_alive: Address | None = None
    """A field that changes at least twice in each `watchdog_s`. It shows a stopped PLC behind a live gateway."""
    modules: Annotated[Mapping[str, ModuleFieldsEntry], Field(min_length=1)]

    @property
    def name(self) -> str:
        if self.modbus:
            return self.modbus.host
        return self.opcua.url if self.opcua else str(self.topic)

    @property
    def patience_s(self) -> float | None:
        """`watchdog_s`, or its default."""
        return self.watchdog_s or (None if self.topic else _SERVER_WATCHDOG_S)

    def state_of(self, module: ModuleFieldsEntry) -> str | None:
        if self.opcua and self.opcua.unit:
            standard = "BaseStateMachine" if self.codes == "opc30050" else "Status/StateCurrent"
        elif _PLAIN_INTEGER.fullmatch(self.type or "") and not module.strokes:
            standard = "data"
        else:
            standard = "state.val" if self.type == _PACKML_STATUS else ""
        return module.state or self.state or standard or None

    def mode_of(self, module: ModuleFieldsEntry) -> str | None:
        """`mode: null` says that a source lacks the standard mode field."""
        if module.mode or "mode" in self.model_fields_set:
            return module.mode or self.mode
        if self.opcua and self.opcua.unit:
            return "Status/UnitModeCurrent"
        return "mode.val" if self.type == _PACKML_STATUS else None

    def step_of(self, module: ModuleFieldsEntry) -> str | None:
        return self.step if any(stroke.steps or stroke.done_steps for stroke in module.strokes.values()) else None

    def addresses_of(self, module: ModuleFieldsEntry) -> list[str]:
        """Every field that a report on this module needs."""
        strokes = module.strokes.values()
        readings = [*module.signals.values(), *(each for stroke in strokes for each in (stroke.valve, stroke.done))]
        step = self.step_of(module)
        plain = [self.state_of(module), self.mode_of(module), module.cycle, module.capability, step, self.keep_alive]
        return list(dict.fromkeys(filter(None, [*plain, *(each.field for each in readings if each)])))

    @property
    def addresses(self) -> list[str]:
        return list(dict.fromkeys(each for module in self.modules.values() for each in self.addresses_of(module)))

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        server = self.opcua or self.modbus
        if sum(map(bool, (self.topic, self.opcua, self.modbus))) != 1 or (self.topic is None) != (self.type is None):
            raise fault("A source is one topic or one server.", "Give either `topic` and its `type`, or a server.")
        for address in self.addresses if self.modbus else ():
            check_modbus_address(address)
        if self.topic and (wrong := [each for each in self.addresses if not _FIELD_PATH.fullmatch(each)]):
            raise fault(f"{wrong[0]!r} is not a field path.", "Write it like state.val or inputs[3].")
        if not self.opcua and self.codes == "opc30050":
            raise fault(
                "opc30050 reads the state machines of an OPC UA server, and this has none.", "Use `codes: standard`."
            )
        if self.topic and self.keep_alive and self.watchdog_s is None:
            raise fault("`keep_alive` needs `watchdog_s`.", "Give the time within which the field must change.")
        if server and 4 * server.poll_s > (self.watchdog_s or _SERVER_WATCHDOG_S):
            raise fault("`watchdog_s` must be at least four times `poll_s`.", "Raise it, or poll more often.")
        if len(set(self.sequence)) != len(self.sequence):
            raise fault("`sequence` lists a step twice.", "List each step once, in the order of the cycle.")
        for name, module in self.modules.items():
            self._check_module(name, module)
        return self

    def _check_module(self, name: str, module: ModuleFieldsEntry) -> None:
        if self.state_of(module) is None and not module.strokes:
            raise fault(f"Nothing says which field holds the PackML state of {name}.", "Give `state`.")
        if self.state_of(module) is not None and self.codes is None:
            raise fault(
                "The state codes are not named.", "Give `codes`: standard, packml_msgs, ocm, opc30050 or a table."
            )
        steps = {step for stroke in module.strokes.values() for step in (*stroke.steps, *stroke.done_steps)}
        if steps and not self.step:
            raise fault(f"The strokes of {name} name steps.", "Give `step`, the field that holds the step number.")
        if unlisted := steps - set(self.sequence):
            raise fault(f"`sequence` lacks {min(unlisted)}.", "List every step of the cycle, in order.")


def check_sources(sources: Sequence[PackMLSource], instances: Mapping[str, Instance], findings: Findings) -> None:
    """Reports what the sources name and the cell lacks, and what two of them claim."""
    claimed: dict[str, PackMLSource] = {}
    topics: dict[str, PackMLSource] = {}
    for source in sources:
        if source.topic and topics.setdefault(source.topic, source) is not source:
            findings.add(_INVALID, source.place("topic"), f"Two sources read {source.topic}.", "Merge their modules.")
        for name, module in source.modules.items():
            place = source.place("modules", name)
            if name not in instances:
                findings.unknown(_INVALID, place, "The cell has no instance", name, instances)
                continue
            if (first := claimed.setdefault(name, source)) is not source:
                findings.add(_INVALID, place, f"{name} already takes its state from {first.name}.", "Keep one source.")
            _check_names(module, instances[name], findings)


def _check_names(module: ModuleFieldsEntry, instance: Instance, findings: Findings) -> None:
    named = [(module.place("numbers", str(number)), name) for number, name in module.numbers.items()]
    named += [(module.place("strokes", name), name) for name in module.strokes]
    named += [(module.place("always_runs"), module.always_runs)] if module.always_runs else []
    for place, name in named:
        if name not in instance.capabilities:
            findings.unknown(_INVALID, place, f"{instance.name} has no capability", name, instance.capabilities)
    for name in module.signals:
        if name not in instance.signals:
            findings.unknown(
                _INVALID, module.place("signals", name), f"{instance.name} has no signal", name, instance.signals
            )
    moving = (each.name for each in instance.capabilities.values() if each.targets or each.attaches or each.releases)
    unseen = [name for name in moving if name not in module.strokes and name != instance.reset_runs]
    if module.strokes and unseen and not module.damaged:
        cause = f"`strokes` lacks {', '.join(unseen)}, so {instance.name} could move unseen."
        findings.add(
            _INVALID, module.place("strokes"), cause, "Say what commands each capability that moves something."
        )
