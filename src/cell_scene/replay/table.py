"""The near misses of a replay as CSV, for a spreadsheet."""

import csv
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import StringIO
from pathlib import Path

from cell_scene.errors import CellSceneError
from cell_scene.replay.result import ReplayResult
from cell_scene.writing import NotWritten, write_files

COLUMNS = ("robot", "a", "b", "distance_mm", "time_s", "count", "change_mm_per_h")


@contextmanager
def csv_file(path: Path) -> Iterator[Callable[[ReplayResult], None]]:
    """Gives the function that writes the table. An earlier one is removed first, and no other file is replaced."""
    if not path.parent.is_dir():
        raise CellSceneError(f"There is no folder {path.parent} to write {path.name} in.")
    header = ",".join(COLUMNS).encode()
    try:
        if path.is_file():
            with path.open("rb") as file:
                if file.read(len(header)) not in (b"", header):
                    raise CellSceneError(f"{path} exists, and is not a table of near misses. Name another file.")
            path.resolve().unlink()
    except OSError as error:
        raise NotWritten(f"{path} is out of date, and cannot be removed: {error.strerror}.") from error
    yield lambda result: write_files({path: near_misses_csv(result)})


def near_misses_csv(result: ReplayResult) -> str:
    """A header, and a row for each pair, the nearest first."""
    text = StringIO()
    writer = csv.writer(text)
    writer.writerow(COLUMNS)
    for miss in result.near_misses:
        names = map(_as_text, (miss.robot, miss.a, miss.b))
        change = "" if miss.change_m_per_h is None else f"{miss.change_m_per_h * 1e3:.3f}"
        writer.writerow(
            [*names, f"{miss.distance_m * 1e3:.2f}", f"{result.seconds(miss.time_ns):.3f}", miss.count, change]
        )
    return text.getvalue()


def _as_text(name: str) -> str:
    """A spreadsheet would read a name that begins otherwise as a formula, a number or a date."""
    return name if name[:1].isalpha() or name[:1] == "_" else f"'{name}"
