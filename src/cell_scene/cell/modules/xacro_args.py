"""Finds an argument in `xacro_args` that the description never asks for."""

import re

from cell_scene.cell.files.module_file import GeometryEntry
from cell_scene.cell.urdf import Fragment
from cell_scene.errors import did_you_mean
from cell_scene.model.findings import Findings

_ARGUMENT = re.compile(r"""(?::arg\b[^<>]*?\bname\s*=\s*["']|\$\(arg\s+|\barg\(\s*["'])([^"'()\s]+)""")
_MESH_SUFFIXES = (".stl", ".obj", ".dae", ".ply")


def judge_xacro_args(geometry: GeometryEntry, fragment: Fragment, findings: Findings) -> None:
    """A misspelt one is refused, since the description's default, such as a smaller arm, would stand in for it."""
    if not geometry.xacro_args:
        return
    descriptions = (path for path in fragment.files if path.suffix.lower() not in _MESH_SUFFIXES)
    asked = {name for path in descriptions for name in _ARGUMENT.findall(path.read_text("utf-8", "replace"))}
    for name in geometry.xacro_args:
        if name not in asked:
            hint = did_you_mean(name, sorted(asked - geometry.xacro_args.keys()))
            cause = f"The fragment takes no argument {name!r}.{hint}"
            findings.ignored(geometry.place("xacro_args", name), cause, "Correct or remove it.", hides=bool(hint))
