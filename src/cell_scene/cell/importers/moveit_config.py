"""Finds a robot's files in a MoveIt configuration package, by the conventions of MoveIt's Setup Assistant."""

import glob
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cell_scene.cell.files.ros_yaml import mappings_in, read_ros_yaml
from cell_scene.cell.urdf.packages import Packages, dependencies_of, find_package
from cell_scene.errors import CellSceneError
from cell_scene.model.findings import Findings

_URDFS = ("config/*.urdf.xacro", "config/*.urdf", "urdf/*.urdf.xacro", "urdf/*.urdf")
_SRDFS = ("config/*.srdf", "config/*.srdf.xacro", "srdf/*.srdf", "srdf/*.srdf.xacro")
_ARGUMENT = re.compile(r"""(\S+?):=(?:"([^"]*)"|'([^']*)'|(\S*))""")
"""As on xacro's command line, where the shell takes the quotes away."""


@dataclass(frozen=True)
class UserFiles:
    """The user's files. ``controllers`` has the joints of each controller, by its name."""

    urdf: Path
    srdf: Path | None = None
    joint_limits: Path | None = None
    xacro_args: Mapping[str, str] = field(default_factory=dict)
    controllers: Mapping[str, frozenset[str]] = field(default_factory=dict)
    is_moveit_config: bool = False


def find_user_files(path: Path, srdf: Path | None, package_paths: Sequence[Path], findings: Findings) -> UserFiles:
    """From a description, or from the folder of a MoveIt configuration.

    The limits and controllers of a description are those of the package that holds its SRDF.

    Raises:
        CellSceneError: The folder has no description, or several that nothing chooses between.
    """
    if not path.is_dir():
        package = None if srdf is None else srdf.absolute().parent.parent
        if package is None or not (package / "package.xml").is_file():
            return UserFiles(path, srdf)
        return _with_settings(package, path, srdf, {}, findings)
    assistant = _setup_assistant(path, findings)
    srdf = srdf or _srdf_of(path, assistant.get("srdf", {}))
    recorded = assistant.get("urdf", {})
    words = _ARGUMENT.findall(str(recorded.get("xacro_args") or ""))
    arguments = {name: "".join(spellings) for name, *spellings in words}
    return _with_settings(path, _urdf_of(path, recorded, srdf, package_paths), srdf, arguments, findings)


def _with_settings(
    package: Path, urdf: Path, srdf: Path | None, arguments: Mapping[str, str], findings: Findings
) -> UserFiles:
    limits = package / "config/joint_limits.yaml"
    controllers = _controllers(package, findings)
    return UserFiles(urdf, srdf, limits if limits.is_file() else None, arguments, controllers, is_moveit_config=True)


def _setup_assistant(package: Path, findings: Findings) -> dict[str, dict[Any, Any]]:
    """Its sections, which ROS 1 names in capitals."""
    path = package / ".setup_assistant"
    document = read_ros_yaml(path, findings) if path.is_file() else None
    return {key.lower(): each for key, each in mappings_in(document)}


def _srdf_of(package: Path, recorded: Mapping[Any, Any]) -> Path | None:
    """An SRDF that stands beside a URDF of its name wins, since that pair is what MoveIt's launch files load."""
    found = _first_found(package, _SRDFS)
    described = {_stem(each) for each in _first_found(package, _URDFS[:2])}
    paired = [each for each in found if _stem(each) in described]
    if len(paired) == 1:
        return paired[0]
    if (path := package / str(recorded.get("relative_path"))).is_file():
        return path
    return _only(found, "SRDFs", "Choose one with --srdf.")


def _urdf_of(package: Path, recorded: Mapping[Any, Any], srdf: Path | None, package_paths: Sequence[Path]) -> Path:
    """The package's own description wins over the one that it was made from, which it includes."""
    found = _first_found(package, _URDFS)
    if paired := [each for each in found if srdf is not None and _stem(each) == _stem(srdf)]:
        return paired[0]
    remedy = "Name the URDF itself, and the SRDF with --srdf."
    if "relative_path" in recorded:
        name = recorded.get("package")
        folder = find_package(str(name), package, package_paths) if name else package
        if folder is not None:
            return folder / str(recorded["relative_path"])
        if not found:
            raise CellSceneError(
                f"{package} takes its URDF from the package {name!r}, which was not found. "
                "Source the workspace that holds it, or give its folder with --package-path."
            )
    if not found and srdf is not None:
        found = _in_dependencies(package, _stem(srdf), package_paths)
    if (urdf := _only(found, "URDFs", remedy)) is None:
        raise CellSceneError(f"{package} has no URDF in config/ or urdf/, and no .setup_assistant names one. {remedy}")
    return urdf


def _in_dependencies(package: Path, stem: str, package_paths: Sequence[Path]) -> list[Path]:
    """A hand-written configuration names its URDF only in a launch file, but depends on the package that holds it."""
    folders = filter(None, map(Packages(package, package_paths).find, dependencies_of(package)))
    patterns = [f"*/{glob.escape(stem)}{suffix}" for suffix in (".urdf.xacro", ".xacro", ".urdf")]
    return [path for folder in folders for path in _first_found(folder, patterns)]


def _first_found(package: Path, patterns: Sequence[str]) -> list[Path]:
    return next((found for pattern in patterns if (found := sorted(package.glob(pattern)))), [])


def _only(found: Sequence[Path], what: str, remedy: str) -> Path | None:
    if len(found) > 1:
        raise CellSceneError(f"There are several {what}: {', '.join(map(str, found))}. {remedy}")
    return found[0] if found else None


def _stem(path: Path) -> str:
    return path.name.partition(".")[0]


def _controllers(package: Path, findings: Findings) -> dict[str, frozenset[str]]:
    """Those that MoveIt sends to come first, and then those of ros2_control."""
    controllers: dict[str, frozenset[str]] = {}
    for path in sorted(package.glob("config/*controllers.yaml"), key=lambda each: ("moveit" not in each.name, each)):
        for key, entry in mappings_in(read_ros_yaml(path, findings)):
            joints = entry.get("joints", [entry["joint"]] if "joint" in entry else None)
            if isinstance(joints, list):
                controllers.setdefault(str(entry.get("name", key) or ""), frozenset(map(str, joints)))
    return controllers
