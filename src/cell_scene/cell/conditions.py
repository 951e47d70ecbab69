"""Conditions as manifests write them: ``clamped == true``."""

import re
from collections.abc import Collection
from typing import NamedTuple

from cell_scene.cell.files.yaml_reader import scalar_of
from cell_scene.model.cell import COMPARISONS, Signal
from cell_scene.model.findings import Findings, Place

_NAME = re.compile(r"\s*([\w.-]*)\s*")
_COMPARISON = re.compile(rf"""({"|".join(COMPARISONS)})\s*("[^"]*"|'[^']*'|[\w.+-]+)\s*""")


class Comparison(NamedTuple):
    """``operator`` is empty where what follows the name is more than a comparison with one literal."""

    name: str
    operator: str = ""
    value: Signal = ""

    def advise_on_text(self, booleans: Collection[str], place: Place, findings: Findings) -> None:
        """A mistyped value, such as `on` or `4.5bar`, is text, and text is compared with no bool or number."""
        if not self.operator or not isinstance(self.value, str):
            return
        if self.name in booleans:
            cause = f"{self.name!r} is a bool and {self.value!r} is text, so this is never evaluated."
            findings.add("SCENE_CONDITION_UNREAD", place, cause, "Write true or false.", advise=True)
        elif self.operator not in ("==", "!="):
            cause = f"{self.value!r} is text, so this is never evaluated while {self.name!r} is a number."
            findings.add("SCENE_CONDITION_UNREAD", place, cause, "Write a number, without a unit.", advise=True)


def parse_condition(text: str) -> Comparison:
    head = _NAME.match(text)
    assert head is not None
    rest = _COMPARISON.fullmatch(text, head.end())
    if rest is None:
        return Comparison(head[1])
    value = rest[2][1:-1] if rest[2][0] in "'\"" else scalar_of(rest[2])
    if not isinstance(value, bool | int | float | str):
        return Comparison(head[1])
    return Comparison(head[1], rest[1], value if isinstance(value, bool | str) else float(value))
