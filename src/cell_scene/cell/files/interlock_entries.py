"""The cell file's `gates`, `zones` and `plc_outputs`."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from cell_scene.cell.files.entry import Entry, fault
from cell_scene.cell.files.geometry import ShapeEntry
from cell_scene.cell.files.packml_sources import Address, ModbusEntry, OpcUaEntry, check_modbus_address

MAX_BITS = 16

_RosName = Annotated[str, Field(pattern=r"^/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*$")]


class GateEntry(Entry):
    """A FollowJointTrajectory server in front of one robot's controller."""

    robot: str
    controller: _RosName
    """The name of the real controller, which serves CONTROLLER/follow_joint_trajectory."""
    name: Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")]
    """The gate serves NAME/follow_joint_trajectory."""
    tracking_error_mm: Annotated[float, Field(gt=0, le=1000)] = 3.0
    """How far the robot may be from the path. Paths keep this far from obstacles, and more cancels the goal."""
    stopping_distance_mm: Annotated[float, Field(ge=0, le=10_000)] = 50.0
    """How far from the path the robot may get while it brakes. Strokes and other robots keep this far off."""
    wait_s: Annotated[float, Field(ge=0, le=86_400)] = 5.0
    """How long a goal may wait for a stroke or another robot."""


class ZoneEntry(Entry):
    """A volume with a signal that no robot is in it, or about to be."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")]
    geometry: Annotated[tuple[ShapeEntry, ...], Field(min_length=1)]
    """Shapes in the world. Each counts as the box around it."""
    required_by: tuple[str, ...] = ()
    """INSTANCE.CAPABILITY for each capability that needs the zone free while it runs."""


class PlcOutputEntry(Entry):
    """One word of signals that is written to a PLC, with a counter that the PLC echoes."""

    opcua: OpcUaEntry | None = None
    modbus: ModbusEntry | None = None
    word: Address
    """A 32-bit unsigned tag, or the first of two holding registers. Nothing else is written."""
    echo: Address
    """The same, for the PLC's answer."""
    bits: Annotated[tuple[str, ...], Field(min_length=1, max_length=MAX_BITS)]
    """From bit 0 on: INSTANCE.CAPABILITY, zone/NAME or scene/ok."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if (self.opcua is None) == (self.modbus is None):
            raise fault("An output goes to one server.", "Give either `opcua` or `modbus`.")
        if self.word == self.echo:
            raise fault("`word` and `echo` are one address, so every write would confirm itself.", "Give each its own.")
        if self.modbus:
            word = check_modbus_address(self.word, ("holding",), width=2)
            echo = check_modbus_address(self.echo, ("holding", "input"), width=2)
            if self.echo.startswith("holding") and abs(word - echo) < 2:
                raise fault("`word` and `echo` overlap: each takes two registers.", "Put them two registers apart.")
        return self
