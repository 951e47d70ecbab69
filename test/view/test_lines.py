"""Frames, the tool's path and visual meshes, as the viewer gets them."""

import numpy as np
import pytest
from support.cells import CellFiles, link, placed
from support.views import crashing_gantry

from cell_scene import OfflineScene, load_cell, verify_plan
from cell_scene.cell.urdf.visuals import visuals_of
from cell_scene.example import TENDING_CELL
from cell_scene.view.lines import axes_of_frames, colour_of_clearance, tool_path
from cell_scene.view.plan_track import PlanTrack


def test_named_frames_module_frames_and_slots_have_axes():
    ends = axes_of_frames(OfflineScene(load_cell(TENDING_CELL)).snapshot).ends
    origins_mm = {tuple(origin) for origin in np.round(1000 * ends[:, 0]).tolist()}
    assert {(600, 0, 80), (130, 270, 30), (340, 410, 30)} <= origins_mm
    assert [0.6, 0, 0.04] in np.round(ends[:, 1], 6).tolist(), "the vice's Z axis points down"


def test_the_tools_path_turns_red_towards_a_contact(tmp_path):
    track = PlanTrack(verify_plan(load_cell(crashing_gantry(tmp_path))))
    assert track.moment_at(0.5).path is None
    lines = tool_path(track.moment_at(1.5).path)
    assert lines.ends[0, 0] - lines.ends[-1, 1] == pytest.approx([0, 0, 0.17])
    assert lines.colours[0].tolist() == colour_of_clearance(1.0) != colour_of_clearance(0.0)
    assert lines.colours[-1].tolist() == colour_of_clearance(0.0)


@pytest.mark.parametrize(
    ("geometry", "radii"), [('<sphere radius="0.03"/>', [0.03]), ('<mesh filename="no.stl"/>', [])]
)
def test_a_visual_is_read_only_for_the_viewer_and_left_out_if_it_cannot_be(tmp_path, geometry, radii):
    files = CellFiles(tmp_path)
    body = link("body", (0.1, 0.1, 0.1)).replace("</link>", f"<visual><geometry>{geometry}</geometry></visual></link>")
    cell = files.load(modules=[placed("lamp1", files.module("lamp", body))])
    assert [shape.radius_m for shape in visuals_of(cell).get("lamp1__body", ())] == radii
