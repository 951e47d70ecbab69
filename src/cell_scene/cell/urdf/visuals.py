"""The <visual> geometry of a cell's links. Only the viewer reads it: no verdict depends on it."""

from cell_scene.cell.files.xml import Report
from cell_scene.cell.urdf.expand import read_description
from cell_scene.cell.urdf.links import LinkReader
from cell_scene.geometry.shapes import Shape
from cell_scene.model.cell import Cell


def visuals_of(cell: Cell) -> dict[str, tuple[Shape, ...]]:
    """By link ID. A link is left out if one of its visuals cannot be read."""
    visuals = {}
    for source in cell.visual_sources:
        robot, _ = read_description(source.path, source.package_paths, source.xacro_args, "OCM_FRAGMENT_MALFORMED")
        reader = LinkReader(Report(source.path), source.package_paths, lambda _: False)
        for element in robot.findall("link"):
            link = source.link_ids.get(element.get("name", ""))
            if link is not None and (shapes := reader.visuals(element)):
                visuals[link] = shapes
    return visuals
