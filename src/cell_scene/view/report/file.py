"""Where a report goes. It takes the place of an earlier report, and never of any other file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cell_scene.errors import CellSceneError
from cell_scene.view.report.page import FIRST_LINE, refusal_page
from cell_scene.writing import NotWritten, write_files


@contextmanager
def report_file(path: Path) -> Iterator[Callable[[str], None]]:
    """Removes the earlier report before the work starts, so that no ending leaves its verdict standing.

    Gives the function that writes the new one. A refusal is written as a report too.
    """
    if not path.parent.is_dir():
        raise CellSceneError(f"There is no folder {path.parent} to write {path.name} in.")
    if path.exists() and not _is_replaceable(path):
        raise CellSceneError(f"{path} exists, and is not a report. Name another file.")
    try:
        path.resolve().unlink(missing_ok=True)
    except OSError as error:
        raise NotWritten(f"{path} is out of date, and cannot be removed: {error.strerror}.") from error

    def write(page: str) -> None:
        write_files({path: page})

    try:
        yield write
    except CellSceneError as refusal:
        with suppress(NotWritten):  # The refusal matters more, and no report is no verdict.
            write(refusal_page(str(refusal)))
        raise


def _is_replaceable(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(FIRST_LINE)) in (b"", FIRST_LINE.encode())
