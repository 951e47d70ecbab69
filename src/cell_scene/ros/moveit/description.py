"""The collision geometry of move_group's links, from the URDF in its `robot_description` parameter."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from cell_scene.cell.urdf import read_urdf
from cell_scene.geometry.shapes import Shape
from cell_scene.model.cell import Cell


def link_shapes(urdf: str, cell: Cell) -> Mapping[str, tuple[Shape, ...]]:
    """By the URDF's link names. Empty if it cannot be read whole on this host.

    Its packages are looked for in the sourced workspaces, and among those that the cell is read from.
    """
    folders = {folder for path in cell.files for folder in path.resolve().parents}
    packages = sorted(folder for folder in folders if (folder / "package.xml").is_file())
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "robot_description.urdf")
        path.write_text(urdf, "utf-8")
        fragment, findings = read_urdf(path, packages)
    if fragment is None or any(finding.refuses for finding in findings):
        return {}
    return {name: link.shapes for name, link in fragment.links.items() if link.shapes}
