"""Where a report goes. It replaces an earlier report, whole or not at all, and never any other file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from cell_scene.errors import CellSceneError
from cell_scene.view.report.page import FIRST_LINE, refusal_page


@contextmanager
def report_file(path: Path) -> Iterator[Callable[[str], None]]:
    """Judges the path before the work starts. A refusal is reported too, so that no old verdict stays behind."""
    if not path.parent.is_dir():
        raise CellSceneError(f"There is no folder {path.parent} to write {path.name} in.")
    if path.exists() and not _is_replaceable(path):
        raise CellSceneError(f"{path} exists, and is not a report. Name another file.")
    target = path.resolve()

    def write(page: str) -> None:
        with TemporaryDirectory(prefix=".report.", dir=target.parent) as scratch:
            Path(scratch, target.name).write_text(page, "utf-8")
            Path(scratch, target.name).replace(target)

    try:
        yield write
    except CellSceneError as refusal:
        write(refusal_page(str(refusal)))
        raise


def _is_replaceable(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(FIRST_LINE)) in (b"", FIRST_LINE.encode())
