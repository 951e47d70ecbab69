"""Finds what ``package://``, ``file://`` and relative paths name. Nothing is ever fetched."""

# ruff: noqa: PTH112, PTH113

import os
from collections.abc import Iterator, Sequence
from os.path import isdir, isfile  # Unlike Path's, these never raise on a name that is too long.
from pathlib import Path
from urllib.parse import unquote

from cell_scene.cell.urdf.refusal import MAX_XML_BYTES, MeshRefused, Refusal, read_bytes
from cell_scene.cell.urdf.xml import parse_xml
from cell_scene.errors import did_you_mean

_MISSING = "SCENE_MESH_MISSING"
PACKAGE_REMEDY = "Source the workspace that holds it, or add its folder to package_paths."


def package_of(uri: str) -> str:
    """The package that a ``package://`` URI names; empty for any other."""
    return uri.removeprefix("package://").partition("/")[0] if uri.startswith("package://") else ""


def find_file(uri: str, beside: Path, package_paths: Sequence[Path] = ()) -> Path:
    """The file that ``uri`` names in a description that lies in the folder ``beside``."""
    scheme, _, rest = uri.rpartition("://")
    if package := package_of(uri):
        path = _in_package(package, rest.partition("/")[2].lstrip("/"), beside, package_paths)
    elif scheme in ("", "file"):
        path = beside / (unquote(rest) if scheme else rest)
    else:
        raise MeshRefused(_MISSING, f"{uri} is not a local file.", "Use a relative path, package:// or file://.")
    if not isfile(path):
        siblings = (each.name for each in path.parent.glob("*")) if isdir(path.parent) else ()
        cause = f"The mesh {uri} does not exist (looked for {path}).{did_you_mean(path.name, siblings)}"
        raise MeshRefused(_MISSING, cause, "Correct the path, or add the file.")
    return path.resolve()


def find_package(name: str, beside: Path, package_paths: Sequence[Path]) -> Path | None:
    """Configured paths win, then the folders around the description, then the sourced ROS workspaces."""
    beside = beside.resolve()
    for folder in (*package_paths, beside, *beside.parents, *_folders_in("ROS_PACKAGE_PATH")):
        # Unless it was configured, a neighbour that merely has the name is not taken for the package.
        if isfile(folder / name / "package.xml") or (folder in package_paths and isdir(folder / name)):
            return folder / name
        if _package_name(folder) == name:
            return folder
    return next(filter(isdir, (prefix / "share" / name for prefix in _folders_in("AMENT_PREFIX_PATH"))), None)


def _in_package(package: str, inside: str, beside: Path, package_paths: Sequence[Path]) -> Path:
    if (folder := find_package(package, beside, package_paths)) is not None:
        return folder / inside
    # A description copied out of its package keeps its meshes beside it, or one folder up.
    tails = (inside, "meshes/" + f"/{inside}".partition("/meshes/")[2])
    folders = (folder for folder in (beside, beside.resolve().parent) if not isfile(folder / "package.xml"))
    copied = next(filter(isfile, (folder / tail for folder in folders for tail in tails)), None)
    if copied is None:
        cause = f"The package {package!r} was not found, nor {inside} beside the description."
        raise MeshRefused(_MISSING, cause, PACKAGE_REMEDY)
    return copied


def _package_name(folder: Path) -> str:
    """What its package.xml says, else the folder's own name."""
    try:
        manifest = parse_xml(read_bytes(folder / "package.xml", MAX_XML_BYTES, _MISSING), _MISSING)
    except Refusal:
        return folder.name
    return manifest.findtext("name", "").strip()


def _folders_in(variable: str) -> Iterator[Path]:
    return (Path(entry) for entry in os.environ.get(variable, "").split(os.pathsep) if entry)
