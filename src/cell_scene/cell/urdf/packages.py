"""Finds the folder of a ROS package, with or without a sourced workspace."""

# ruff: noqa: PTH112, PTH113

import os
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from os.path import isdir, isfile  # Unlike Path's, these never raise on a name that is too long.
from pathlib import Path

from cell_scene.cell.files.refusal import MAX_XML_BYTES, MeshRefused, Refusal, read_bytes
from cell_scene.cell.files.xml import parse_xml

PACKAGE_REMEDY = "Source the workspace that holds it, or add its folder to package_paths."

_MANIFEST = "package.xml"
_IGNORE_MARKS = frozenset({"COLCON_IGNORE", "CATKIN_IGNORE", "AMENT_IGNORE"})
_SIGNS_OF_A_WORKSPACE = ("build", "install", "devel")
_MOST_FOLDERS = 20_000
"""That one search looks into. A description may lie in a home folder."""


def find_package(name: str, beside: Path, package_paths: Sequence[Path]) -> Path | None:
    """The folder of a package, for a description that lies in the folder ``beside``. See `Packages.find`."""
    return Packages(beside, package_paths).find(name)


def dependencies_of(package: Path) -> list[str]:
    """The packages that its package.xml names; none if that cannot be read."""
    with suppress(Refusal):
        manifest = parse_xml(read_bytes(package / _MANIFEST, MAX_XML_BYTES, ""), "")
        return sorted({each.text.strip() for each in manifest if str(each.tag).endswith("depend") and each.text})
    return []


class Packages:
    """The packages that one description can name. Each tree of folders is searched once."""

    def __init__(self, beside: Path, package_paths: Sequence[Path]) -> None:
        self._around = [beside.resolve(), *beside.resolve().parents]
        self._configured = package_paths
        self._packages_below = cache(_packages_below)
        self.find = cache(self._find)

    def _find(self, name: str) -> Path | None:
        """The first of: the configured paths, the folders around the description, the sourced ROS, its workspace.

        Raises:
            MeshRefused: Two packages have this name, and neither is nearer.
        """
        return next(filter(None, self._candidates(name)), None)

    def _candidates(self, name: str) -> Iterator[Path | None]:
        for folder in self._configured:
            yield folder / name if isdir(folder / name) else _at_or_in(folder, name)
        yield from (self._only_one_below(folder, name) for folder in self._configured)
        yield from (_at_or_in(folder, name) for folder in self._around)
        for folder in _folders_in("ROS_PACKAGE_PATH"):
            yield _at_or_in(folder, name) or self._only_one_below(folder, name)
        yield from filter(isdir, (prefix / "share" / name for prefix in _folders_in("AMENT_PREFIX_PATH")))
        yield from (self._only_one_below(folder, name, depth) for folder, depth in self._source_trees())

    def _source_trees(self) -> Iterator[tuple[Path, int]]:
        """From the nearest out, with how deep each is searched. A folder that merely lies above is not searched."""
        yield self._around[0], _MOST_FOLDERS
        for folder in self._around:
            if isfile(folder / _MANIFEST):
                yield folder.parent, 1
            if folder.name == "src" or os.path.lexists(folder / ".git"):
                yield folder, _MOST_FOLDERS
            if any(isdir(folder / sign) for sign in _SIGNS_OF_A_WORKSPACE):
                yield folder / "src", _MOST_FOLDERS

    def _only_one_below(self, tree: Path, name: str, depth: int = _MOST_FOLDERS) -> Path | None:
        found = self._packages_below(tree, depth).get(name, [])
        if len(found) > 1:
            cause = f"The package {name!r} is both {found[0]} and {found[1]}."
            raise MeshRefused("SCENE_MESH_MISSING", cause, "Add the one that is meant to package_paths.")
        return found[0] if found else None


def _at_or_in(folder: Path, name: str) -> Path | None:
    """A neighbour that merely has the name is not taken for the package."""
    if isfile(f"{folder}/{name}/{_MANIFEST}"):
        return folder / name
    return folder if _package_name(folder) == name else None


def _packages_below(tree: Path, most_depth: int) -> dict[str, list[Path]]:
    """As colcon finds them: never within another, and not in a folder that is hidden or marked to be ignored."""
    packages = defaultdict(list)
    waiting = deque([(str(tree), 0)])
    seen: set[str] = set()
    while waiting and len(seen) < _MOST_FOLDERS:
        folder, depth = waiting.popleft()
        if (real := os.path.realpath(folder)) in seen:
            continue
        seen.add(real)
        with suppress(OSError), os.scandir(folder) as listing:
            entries = {entry.name: entry for entry in listing}
            if depth and not _IGNORE_MARKS.isdisjoint(entries):
                continue
            if _MANIFEST in entries:
                packages[_package_name(Path(folder))].append(Path(folder))
            elif depth < most_depth:
                shown = (entries[name] for name in sorted(entries) if not name.startswith("."))
                waiting.extend((entry.path, depth + 1) for entry in shown if entry.is_dir())
    return packages


def _package_name(folder: Path) -> str:
    """What its package.xml says, else the folder's own name."""
    if isfile(manifest := f"{folder}/{_MANIFEST}"):
        with suppress(Refusal):
            return parse_xml(read_bytes(Path(manifest), MAX_XML_BYTES, ""), "").findtext("name", "").strip()
    return folder.name


def _folders_in(variable: str) -> Iterator[Path]:
    return (Path(entry) for entry in os.environ.get(variable, "").split(os.pathsep) if entry)
