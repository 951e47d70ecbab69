"""The one way in which files and folders are written: under another name first, so that they appear whole."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from cell_scene.errors import CellSceneError


class NotWritten(CellSceneError, OSError):
    """The system refused a write. The text names the file that was asked for, and not its draft."""


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """Gives a free path at which to make a file or a folder, which then takes the place of ``path`` in one step.

    If the block raises, ``path`` stays as it was. Nothing of the draft is left either way. A symbolic link is
    followed, and a file that is replaced keeps its permissions.

    Raises:
        NotWritten: The draft cannot be made, written or renamed.
    """
    with _drafts_of([path]) as drafts, _writing(path):
        yield drafts[path]


def write_files(contents: Mapping[Path, str | bytes]) -> None:
    """Writes text as UTF-8. No file is replaced until all are on the disk, and the first is replaced last.

    A device or a pipe, such as /dev/stdout, cannot be replaced, and is written to.

    Raises:
        NotWritten: A file cannot be written. If the disk is full, all are as they were.
    """
    if folders := [path for path in contents if path.is_dir()]:
        raise NotWritten(f"{folders[0]} was not written: it is a folder.")
    data = {path: content.encode() if isinstance(content, str) else content for path, content in contents.items()}
    devices = [path for path in data if path.exists() and not path.is_file()]
    with _drafts_of(path for path in data if path not in devices) as drafts:
        for path, content in data.items():
            with _writing(path):
                drafts.get(path, path).write_bytes(content)
        # Else a power cut could leave a new name on an empty file. The disk takes them faster once all are written.
        for path, draft in drafts.items():
            with _writing(path), draft.open("rb") as file:
                os.fsync(file.fileno())


@contextmanager
def _drafts_of(paths: Iterable[Path]) -> Iterator[dict[Path, Path]]:
    """Those for one folder share a scratch folder in it."""
    targets = {path: Path(os.path.realpath(path)) for path in paths}
    with ExitStack() as stack:
        scratches: dict[Path, str] = {}
        for path, target in targets.items():
            if target.parent not in scratches:
                with _writing(path):
                    scratch = TemporaryDirectory(prefix=".cell-scene.", dir=target.parent)
                scratches[target.parent] = stack.enter_context(scratch)
        drafts = {path: Path(scratches[target.parent], target.name) for path, target in targets.items()}
        yield drafts
        for path, target in reversed(targets.items()):
            with _writing(path):
                if target.is_file():
                    shutil.copymode(target, drafts[path])
                drafts[path].replace(target)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except NotWritten:
        raise
    except OSError as error:
        raise NotWritten(f"{path} was not written: {error.strerror or error}.") from error
