"""What the cell file says of a part beyond its pose: its slot in a tray, and what it is made into."""

from dataclasses import dataclass

from cell_scene.geometry.poses import Floats


@dataclass(frozen=True)
class FilledBit:
    """One bit of a module's signal, which is set while a slot holds a part."""

    instance: str
    signal: str
    bit: int


@dataclass(frozen=True, eq=False)
class Slot:
    """One place in a tray. Its name is also the ID of the part that starts there.

    tray: The name that stands for all of the tray's parts.
    frame: The named frame that the tray is laid out in; None for the world.
    row, column, layer: Each counts from 1.
    """

    name: str
    tray: str
    frame: str | None
    frame_from_slot: Floats
    row: int
    column: int
    layer: int
    filled: FilledBit | None = None


@dataclass(frozen=True)
class Tray:
    """Its slots go along a row first, then row by row, then layer by layer."""

    name: str
    frame: str | None
    slots: tuple[Slot, ...]


@dataclass(frozen=True)
class Successor:
    """When ``instance`` runs ``capability`` while the part is in ``fixture``, the part becomes ``entity_id``."""

    entity_id: str
    instance: str
    capability: str
    fixture: str
