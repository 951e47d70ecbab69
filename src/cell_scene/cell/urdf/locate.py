"""Finds what ``package://``, ``file://`` and relative paths name. Nothing is ever fetched."""

# ruff: noqa: PTH112, PTH113

from collections.abc import Sequence
from functools import cached_property
from os.path import isdir, isfile, normpath  # Unlike Path's, these never raise on a name that is too long.
from pathlib import Path
from urllib.parse import unquote

from cell_scene.cell.files.refusal import MeshRefused
from cell_scene.cell.urdf.packages import PACKAGE_REMEDY, Packages
from cell_scene.errors import did_you_mean
from cell_scene.model.findings import MAX_SUGGESTIONS

_MISSING = "SCENE_MESH_MISSING"


def find_file(uri: str, beside: Path, package_paths: Sequence[Path] = ()) -> Path:
    """The file that ``uri`` names in a description that lies in the folder ``beside``."""
    return Locator(beside, package_paths).find(uri)


class Locator:
    """Finds the files of one description, and searches for each package once."""

    def __init__(self, beside: Path, package_paths: Sequence[Path]) -> None:
        self._beside = beside.resolve()
        self._package = Packages(beside, package_paths).find
        self._stands_in_for: dict[str, str] = {}
        self._misses = 0

    def find(self, uri: str) -> Path:
        scheme, _, rest = uri.rpartition("://")
        if scheme == "package":
            package, _, inside = rest.partition("/")
            folder = self._package(package)
            name = self._copied_out(package, inside.lstrip("/")) if folder is None else f"{folder}/{inside}"
        elif scheme in ("", "file"):
            name = str(self._beside / (unquote(rest) if scheme else rest))
        else:
            raise MeshRefused(_MISSING, f"{uri} is not a local file.", "Use a relative path, package:// or file://.")
        path = Path(name)
        if not isfile(name):
            self._misses += 1
            suggests = self._misses <= MAX_SUGGESTIONS and isdir(path.parent)
            siblings = (each.name for each in path.parent.glob("*")) if suggests else ()
            cause = f"The mesh {uri} does not exist (looked for {path}).{did_you_mean(path.name, siblings)}"
            raise MeshRefused(_MISSING, cause, "Correct the path, or add the file.")
        return path.resolve() if "/../" in name else path

    @cached_property
    def _loose_folders(self) -> list[Path]:
        """The meshes in a package's own folder are that package's, and stand in for no other's."""
        return [folder for folder in (self._beside, self._beside.parent) if not isfile(folder / "package.xml")]

    def _copied_out(self, package: str, inside: str) -> str:
        """A description copied out of its package keeps its meshes beside it, or one folder up.

        CAD exporters name a plain folder as if it were a package.
        """
        tails = (f"{package}/{inside}", inside, "meshes/" + f"/{inside}".partition("/meshes/")[2])
        path = next(filter(isfile, (f"{folder}/{tail}" for folder in self._loose_folders for tail in tails)), None)
        if path is None:
            cause = f"The package {package!r} was not found, nor its files beside the description."
            raise MeshRefused(_MISSING, cause, PACKAGE_REMEDY)
        if (other := self._stands_in_for.setdefault(normpath(path), package)) != package:
            cause = f"The packages {other!r} and {package!r} were not found, and {path} cannot belong to both."
            raise MeshRefused(_MISSING, cause, PACKAGE_REMEDY)
        return path
