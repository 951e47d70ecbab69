"""Finds what ``package://``, ``file://`` and relative paths name. Nothing is ever fetched."""

# ruff: noqa: PTH112, PTH113

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from os.path import isdir, isfile, normpath  # Unlike Path's, these never raise on a name that is too long.
from pathlib import Path
from urllib.parse import unquote

from cell_scene.cell.files.refusal import MAX_XML_BYTES, MeshRefused, Refusal, read_bytes
from cell_scene.cell.files.xml import parse_xml
from cell_scene.errors import did_you_mean
from cell_scene.model.findings import MAX_SUGGESTIONS

_MISSING = "SCENE_MESH_MISSING"
PACKAGE_REMEDY = "Source the workspace that holds it, or add its folder to package_paths."


def find_file(uri: str, beside: Path, package_paths: Sequence[Path] = ()) -> Path:
    """The file that ``uri`` names in a description that lies in the folder ``beside``."""
    return Locator(beside, package_paths).find(uri)


class Locator:
    """Finds the files of one description, and searches for each package once."""

    def __init__(self, beside: Path, package_paths: Sequence[Path]) -> None:
        self._beside = beside.resolve()
        self._package = cache(partial(find_package, beside=self._beside, package_paths=package_paths))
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
        """A description copied out of its package keeps its meshes beside it, or one folder up."""
        tails = (inside, "meshes/" + f"/{inside}".partition("/meshes/")[2])
        path = next(filter(isfile, (f"{folder}/{tail}" for folder in self._loose_folders for tail in tails)), None)
        if path is None:
            cause = f"The package {package!r} was not found, nor {inside} beside the description."
            raise MeshRefused(_MISSING, cause, PACKAGE_REMEDY)
        if (other := self._stands_in_for.setdefault(normpath(path), package)) != package:
            cause = f"The packages {other!r} and {package!r} were not found, and {path} cannot belong to both."
            raise MeshRefused(_MISSING, cause, PACKAGE_REMEDY)
        return path


def find_package(name: str, beside: Path, package_paths: Sequence[Path]) -> Path | None:
    """Configured paths win, then the folders around the description, then the sourced ROS workspaces."""
    beside = beside.resolve()
    for folder in (*package_paths, beside, *beside.parents, *_folders_in("ROS_PACKAGE_PATH")):
        # Unless it was configured, a neighbour that merely has the name is not taken for the package.
        if isfile(f"{folder}/{name}/package.xml") or (folder in package_paths and isdir(folder / name)):
            return folder / name
        if _package_name(folder) == name:
            return folder
    return next(filter(isdir, (prefix / "share" / name for prefix in _folders_in("AMENT_PREFIX_PATH"))), None)


def _package_name(folder: Path) -> str:
    """What its package.xml says, else the folder's own name."""
    if isfile(manifest := f"{folder}/package.xml"):
        with suppress(Refusal):
            return parse_xml(read_bytes(Path(manifest), MAX_XML_BYTES, _MISSING), _MISSING).findtext("name", "").strip()
    return folder.name


def _folders_in(variable: str) -> Iterator[Path]:
    return (Path(entry) for entry in os.environ.get(variable, "").split(os.pathsep) if entry)
