"""OCM's units. They are case-sensitive, and nothing else is guessed at."""

from collections.abc import Mapping
from math import pi

from cell_scene.model.findings import Findings, Place

METRES_PER = {"mm": 0.001, "cm": 0.01, "m": 1.0, "in": 0.0254, "ft": 0.3048}
RADIANS_PER = {"deg": pi / 180, "rad": 1.0}
UNITS = METRES_PER | RADIANS_PER

_SPELT_OUT = {
    "millim": "mm",
    "centim": "cm",
    "met": "m",
    "inch": "in",
    "feet": "ft",
    "foot": "ft",
    "deg": "deg",
    "°": "deg",
    "rad": "rad",
}


def unit_factor(unit: str, table: Mapping[str, float], place: Place, findings: Findings) -> float | None:
    """What turns a value in this unit into metres or radians; None, with a finding, if the table lacks it."""
    if unit in table:
        return table[unit]
    meant = next((short for start, short in _SPELT_OUT.items() if unit.lower().startswith(start)), unit.lower())
    hint = f" Did you mean {meant!r}?" if meant in table else ""
    cause = f"{unit!r} is not a unit that can stand here.{hint}"
    findings.add("OCM_UNIT_UNRECOGNISED", place, cause, f"Use one of: {', '.join(table)}.")
    return None
