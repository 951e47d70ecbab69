"""The trajectories in a text file."""

from pathlib import Path

from cell_scene.trajectories.documents import documents_in
from cell_scene.trajectories.fields import trajectories_in
from cell_scene.trajectories.found import Found, Unreadable
from cell_scene.trajectories.tables import table_in

MAX_FILE_BYTES = 50_000_000


def read_trajectories(path: Path) -> list[Found]:
    """Reads a table if the file's name ends in .csv or .tsv, and else YAML or JSON.

    Returns:
        At least one trajectory, in the order of the file.

    Raises:
        TrajectoryRefused: With the file, the line, the cause and the remedy.
    """
    text = _text_of(path)
    if path.suffix.lower() in (".csv", ".tsv"):
        return [table_in(path, text)]
    if found := list(trajectories_in(documents_in(path, text))):
        return found
    raise Unreadable(
        f"{path}:1",
        "The file holds no trajectory with `joint_names` and `points`.",
        "Give a JointTrajectory, an action goal or a DisplayTrajectory. A table's name must end in .csv.",
    )


def _text_of(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Unreadable(f"{path}:{line}", "The file is not UTF-8 text.", "Save it as UTF-8.") from None
    except OSError as error:
        raise Unreadable(str(path), f"It cannot be read: {error.strerror}.", "Name a file or a bag.") from None
    if len(text) > MAX_FILE_BYTES:
        raise Unreadable(str(path), f"The file holds over {MAX_FILE_BYTES // 10**6} MB.", "Split it, or use a bag.")
    return text
