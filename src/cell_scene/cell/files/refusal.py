"""What the readers raise inside, before the file and line are put to it, and the limits that they enforce."""

from pathlib import Path

from cell_scene.errors import CellSceneError

MAX_XML_BYTES = 20_000_000
MAX_MESH_BYTES = 200_000_000
MAX_LINKS = 10_000
MAX_MESH_TRIANGLES = 1_000_000
MAX_FRAGMENT_TRIANGLES = 5_000_000
MAX_SIZE_M = 100.0


class Refusal(CellSceneError):
    def __init__(self, code: str, cause: str, remedy: str, line: int = 1, file: Path | None = None) -> None:
        super().__init__(f"{cause} {remedy}")
        self.code = code
        self.cause = cause
        self.remedy = remedy
        self.line = line
        self.file = file


class MeshRefused(Refusal):
    """A mesh file is missing, damaged, too large or of a size that cannot be meant."""


def read_bytes(path: Path, limit: int, missing_code: str) -> bytes:
    try:
        if not path.is_file():
            raise Refusal(missing_code, f"{path} is not a file.", "Correct the path, or add the file.")
        if (size := path.stat().st_size) > limit:
            cause = f"{path.name} holds {size / 1e6:.0f} MB; the limit is {limit / 1e6:.0f} MB."
            raise Refusal("SCENE_INPUT_TOO_LARGE", cause, "Simplify it, or split it.")
        with path.open("rb", buffering=0) as file:
            return file.readall()
    except OSError as error:
        raise Refusal(missing_code, f"{path} cannot be read: {error.strerror}.", "Check its permissions.") from error


def check_triangle_count(count: int) -> None:
    if count > MAX_MESH_TRIANGLES:
        cause = f"It has over {MAX_MESH_TRIANGLES:,} triangles."
        raise Refusal("SCENE_INPUT_TOO_LARGE", cause, "Export a coarser mesh for collision checking.")
