"""Reads a list of taught points, as a pendant, a spreadsheet or a person writes it."""

import re
from pathlib import Path

import numpy as np

from cell_scene.geometry.poses import Floats
from cell_scene.programs.calibration import CalibrationRefused

_MOST_BYTES = 1 << 20
_NUMBER = re.compile(r"[-+]?(\d{1,9}(\.\d*)?|\.\d+)([eE][-+]?0?\d|[eE]-\d+)?")


def read_points(path: Path) -> tuple[Floats, Floats]:
    """Nominal and taught points (N, 3) in metres, from lines of six numbers in millimetres.

    A line may begin with the point's name, and `#` begins a comment. Above the first point, a line with fewer than
    three numbers is a heading.

    Raises:
        CalibrationRefused: With the line that is not six numbers.
    """
    rows: list[list[str]] = []
    for number, line in enumerate(_text_of(path).splitlines(), start=1):
        cells = _cells_of(re.sub(r"(^|\s)#.*", "", line))
        numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
        if not cells or (not rows and len(numbers) < 3):
            continue
        if len(numbers) != 6 or numbers not in (cells, cells[1:]):
            remedy = "Write X, Y and Z in the frame, then X, Y and Z as taught, in millimetres."
            raise CalibrationRefused(f"{path}:{number}: This is not six numbers. {remedy}")
        rows.append(numbers)
    points_m = np.array(rows, dtype=float).reshape(-1, 6) / 1000
    return points_m[:, :3], points_m[:, 3:]


def _text_of(path: Path) -> str:
    with path.open("rb") as file:
        content = file.read(_MOST_BYTES + 1)
    if len(content) > _MOST_BYTES:
        raise CalibrationRefused(f"{path} has over {_MOST_BYTES:,} bytes, and is no list of taught points.")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise CalibrationRefused(f"{path} is not UTF-8 text. Save it as that.") from None


def _cells_of(line: str) -> list[str]:
    """Where semicolons or tabs part the values, a comma within one is its decimal mark."""
    if re.search(r"\d\s*\"?[;\t]", line):
        line = re.sub(r"(?<=\d),(?=\d)", ".", line)
    return re.findall(r'[^\s,;"]+', line)
