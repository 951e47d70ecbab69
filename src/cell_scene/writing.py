"""The one way in which files and folders are written: under another name first, so that they appear whole."""

import os
import shutil
from collections.abc import Iterator, Mapping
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
    target = Path(os.path.realpath(path))
    try:
        with TemporaryDirectory(prefix=".cell-scene.", dir=target.parent) as scratch:
            draft = Path(scratch, target.name)
            yield draft
            if target.is_file():
                shutil.copymode(target, draft)
            draft.replace(target)
    except NotWritten:
        raise
    except OSError as error:
        raise NotWritten(f"{path} was not written: {error.strerror or error}.") from error


def write_files(contents: Mapping[Path, str | bytes]) -> None:
    """Writes text as UTF-8. No file is replaced until all are on the disk, and the first is replaced last.

    A device or a pipe, such as /dev/stdout, cannot be replaced, and is written to.

    Raises:
        NotWritten: A file cannot be written. If the disk is full, all are as they were.
    """
    if folders := [path for path in contents if path.is_dir()]:
        raise NotWritten(f"{folders[0]} was not written: it is a folder.")
    with ExitStack() as drafts:
        for path, content in contents.items():
            data = content.encode() if isinstance(content, str) else content
            if path.exists() and not path.is_file():
                path.write_bytes(data)
                continue
            with drafts.enter_context(draft_of(path)).open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())  # Else a power cut could leave the new name on an empty file.
