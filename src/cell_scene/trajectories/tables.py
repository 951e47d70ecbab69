"""Reads a CSV table: a row for each waypoint, and a header that names the time, the joints and their derivatives."""

import csv
import io
import re
from math import pi
from pathlib import Path
from typing import NamedTuple

from cell_scene.trajectories.commanded import Commanded, Point
from cell_scene.trajectories.found import Found, Unreadable, number_of

_DELIMITERS = ",;\t"
_TIME = re.compile(r"(?:t|time|time[_ ]from[_ ]start)(?:_(s|ms|ns))?", re.IGNORECASE)
_HEADING = re.compile(r"(.*?)\s*(?:[(\[]\s*(.*?)\s*[)\]])?", re.DOTALL)
_SUFFIX = re.compile(r"(.+?)(?:[._/ ](?:(pos|position)|(vel|velocity)|(acc|acceleration)))?", re.IGNORECASE | re.DOTALL)
_SECONDS_IN = {"s": 1.0, "ms": 1e-3, "ns": 1e-9}
_SI_IN = {"rad": 1.0, "m": 1.0, "deg": pi / 180, "°": pi / 180, "mm": 1e-3}
_PER_TIME = (("",), ("/s",), ("/s2", "/s^2", "/s²"))
_KINDS = ("position", "velocity", "acceleration")
_EXAMPLE = "time,joint1,joint2"


class _Column(NamedTuple):
    """``joint`` is None for the time. ``order`` is 0 for a position, and else that of the derivative."""

    joint: str | None
    order: int
    to_si: float


def table_in(path: Path, text: str) -> Found:
    """Raises Unreadable."""
    rows = _rows(path, text)
    if len(rows) < 2:
        raise Unreadable(f"{path}:1", "The table has no waypoints.", f"Give a header such as {_EXAMPLE}, then rows.")
    (where, headings), *body = rows
    columns = [_column(heading, where) for heading in headings]
    joints = _joints(columns, where)
    _require_one_decimal_mark(body)
    points = tuple(_point(columns, joints, cells, place) for place, cells in body)
    return Found(Commanded(joints, points), where, [place for place, _ in body])


def _rows(path: Path, text: str) -> list[tuple[str, list[str]]]:
    """Those with content, each with its place, and without empty cells at its end."""
    # Below the header a # begins no comment, but a spreadsheet's error such as #REF!.
    text = re.sub(r"\A((#.*|sep=.|)\n)*", lambda comments: "\n" * comments[0].count("\n"), text)
    header = next((line for line in text.split("\n") if line.strip(f'{_DELIMITERS}" ')), "")
    reader = csv.reader(io.StringIO(text), delimiter=max(_DELIMITERS, key=header.count), skipinitialspace=True)
    rows = []
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append((f"{path}:{reader.line_num}", cells))
    except csv.Error as error:
        raise Unreadable(f"{path}:{reader.line_num}", f"This is no CSV: {error}.", "Check its quotes.") from None
    return rows


def _column(heading: str, where: str) -> _Column:
    name, unit = _HEADING.fullmatch(heading).groups()  # type: ignore[union-attr]
    if not name or re.fullmatch(r"[-+]?[\d.,]+(e[-+]?\d+)?", name, re.IGNORECASE):
        raise Unreadable(where, f"The heading {heading!r} names no column.", f"Begin with a header such as {_EXAMPLE}.")
    if time := _TIME.fullmatch(name):
        return _Column(None, 0, _factor(unit or time[1] or "s", _SECONDS_IN, name, where))
    joint, _, velocity, acceleration = _SUFFIX.fullmatch(name).groups()  # type: ignore[union-attr]
    order = 1 if velocity else 2 if acceleration else 0
    units = {f"{length}{per}": factor for length, factor in _SI_IN.items() for per in _PER_TIME[order]}
    return _Column(joint, order, _factor(unit, units, name, where) if unit else 1.0)


def _factor(unit: str, factors: dict[str, float], name: str, where: str) -> float:
    if unit.lower() not in factors:
        raise Unreadable(where, f"{name} cannot be in {unit!r}.", f"Use one of {', '.join(factors)}.")
    return factors[unit.lower()]


def _joints(columns: list[_Column], where: str) -> tuple[str, ...]:
    seen = set()
    for joint, order, _ in columns:
        if (joint, order) in seen:
            what = "time" if joint is None else f"{_KINDS[order]} of {joint}"
            raise Unreadable(where, f"Two columns give the {what}.", "Remove one.")
        seen.add((joint, order))
    joints = tuple(dict.fromkeys(column.joint for column in columns if column.joint is not None))
    if not joints:
        raise Unreadable(where, "No column names a joint.", f"Begin with a header such as {_EXAMPLE}.")
    for order in sorted({0, *(column.order for column in columns)}):
        for joint in (joint for joint in joints if (joint, order) not in seen):
            remedy = "Add one, or remove that name's columns: every column but the time is taken for a joint's."
            raise Unreadable(where, f"No column gives the {_KINDS[order]} of {joint}.", remedy)
    return joints


def _require_one_decimal_mark(body: list[tuple[str, list[str]]]) -> None:
    """A comma is taken for a decimal mark, unless points show that it may part thousands."""
    if any("." in cell for _, cells in body for cell in cells):
        for where, cell in ((where, cell) for where, cells in body for cell in cells if "," in cell):
            cause = f"{cell!r} has a comma, while the table also has decimal points."
            raise Unreadable(where, cause, "Use one decimal mark, and none for thousands.")


def _point(columns: list[_Column], joints: tuple[str, ...], cells: list[str], where: str) -> Point:
    """A row may leave out a whole kind of derivative, as a point of a JointTrajectory may."""
    if len(cells) > len(columns):
        cause = f"The row has {len(cells)} values, and the header names {len(columns)}."
        raise Unreadable(where, cause, "Put the header first, and use a decimal point where commas part the values.")
    values = {
        column[:2]: number_of(cell.replace(",", "."), where) * column.to_si
        for column, cell in zip(columns, cells, strict=False)
        if cell
    }
    orders = {0, *(order for _, order in values)}
    for joint, order, _ in columns:
        if order in orders and (joint, order) not in values:
            what = "time" if joint is None else f"{_KINDS[order]} for {joint}"
            raise Unreadable(where, f"The row has no {what}.", "Fill it in. If the file is cut off, save it again.")
    positions, velocities, accelerations = (
        [values[joint, order] for joint in joints if order in orders] for order in range(3)
    )
    return Point(positions, velocities, accelerations, values.get((None, 0), 0.0))
