"""What random scenes never give: exact alignment, long grazes, whole turns, nesting and crowds."""

from itertools import product

import numpy as np
import pytest
import trimesh

from cell_scene.planners.checks import Verdict
from oracle import arms, solids
from oracle.cases import answered
from oracle.curves import Curve
from oracle.judge import Judge
from oracle.layout import FLAT, Robot, Thing
from oracle.scenes import Scene

CLEAR, BLOCKED = Verdict.CLEAR, Verdict.BLOCKED
SIDE = 0.125
"""Exact in binary, so that faces are exactly parallel and centres exactly the same."""


class Trial:
    """One body among things, on the joints `axes`: slides along "x", "y" and "z", and "turn" about Z."""

    def __init__(self, folder, body, things, axes=("x", "y", "z"), body_xyz=FLAT, base_xyz=FLAT, margin_m=0.0):
        urdf = arms.new_robot()
        links = ["base", *axes]
        for link in links:
            arms.add_link(urdf, link, *[(body, body_xyz, FLAT)] * (link == links[-1]))
        for parent, child in zip(links, axes, strict=False):
            kind = "continuous" if child == "turn" else "prismatic"
            arms.add_joint(urdf, kind, parent, child, FLAT, axis=[child == "x", child == "y", child in ("z", "turn")])
        scene = Scene(np.random.default_rng(0), [Robot("arm", urdf, base_xyz)], margin_m=margin_m)
        for number, placed in enumerate(things):
            scene.add(Thing(f"thing{number}", *placed))
        self.joints = scene.model.joints
        self.judge = Judge(scene, folder)
        self._groups = scene.groups()

    def verdict(self, waypoints, *timing):
        return self.result(waypoints, *timing).verdict

    def result(self, waypoints, *timing):
        curve = _curve(waypoints, *timing)
        return self.judge.checker.check_trajectory(self.judge.snapshot, self.joints, curve.waypoints, **curve.timing)

    def clearance_m(self, waypoints):
        return self.judge.checker.clearance(self.judge.snapshot, self.joints, waypoints).distance_m

    def judged(self, waypoints, *timing):
        """The verdict, once all the Checker's answers have been held against the oracle."""
        faults = list(self.judge.faults(answered(_curve(waypoints, *timing), self._groups)))
        assert not faults, f"{waypoints}: {faults}"
        return self.verdict(waypoints, *timing)


def _curve(*arrays):
    return Curve(*(np.array(each, dtype=float) for each in arrays))


def cube(side, xyz=FLAT):
    return trimesh.creation.box((side,) * 3).apply_translation(xyz)


def inverted(mesh):
    return trimesh.Trimesh(mesh.vertices, mesh.faces[:, ::-1])


SHAPES = {
    "box": lambda folder: solids.box(SIDE, SIDE, SIDE),
    "cylinder": lambda folder: solids.cylinder(SIDE / 2, SIDE),
    "sphere": lambda folder: solids.sphere(SIDE / 2),
    "cube of many coplanar triangles": lambda folder: solids.mesh(folder, cube(SIDE).subdivide().subdivide()),
    "channel": lambda folder: solids.mesh(folder, solids.channel(np.full(3, SIDE))),
    "tunnel": lambda folder: solids.mesh(folder, solids.tunnel(np.full(3, SIDE))),
}
"""All fill the same box."""


@pytest.mark.parametrize(("body", "thing"), list(product(SHAPES, repeat=2)))
def test_shapes_that_are_exactly_aligned(body, thing, tmp_path):
    trial = Trial(tmp_path, SHAPES[body](tmp_path), [(SHAPES[thing](tmp_path), FLAT)])
    assert trial.verdict([[0, 0, 0]]) is BLOCKED
    for gap_m, verdict in ((2.01e-4, CLEAR), (-1e-5, BLOCKED)):
        assert trial.judged([[SIDE + gap_m, -0.25, 0], [SIDE + gap_m, 0.25, 0]]) is verdict
        assert trial.judged([[0.5, 0, 0], [SIDE + gap_m, 0, 0], [0.5, 0, 0]]) is verdict
        trial.judged([[-0.25, 0, SIDE + gap_m], [0.25, 0, SIDE + gap_m]])
        trial.judged([[SIDE + gap_m, SIDE + gap_m, -0.25], [SIDE + gap_m, SIDE + gap_m, 0.25]])


def test_flat_sheets_in_one_plane(tmp_path):
    sheet = solids.mesh(tmp_path, trimesh.Trimesh([[0, 0, 0], [SIDE, 0, 0], [0, SIDE, 0]], [[0, 1, 2]]))
    trial = Trial(tmp_path, sheet, [(sheet, FLAT)])
    assert trial.verdict([[-1, 0, 0], [1, 0, 0]]) is BLOCKED
    assert trial.verdict([[0.01, 0.01, -1], [0.01, 0.01, 0.7]]) is BLOCKED
    assert trial.verdict([[-1, 0, 2.01e-4], [1, 0, 2.01e-4]]) is CLEAR
    assert trial.verdict([[-1, SIDE + 2.01e-4, 0], [1, SIDE + 2.01e-4, 0]]) is CLEAR


@pytest.mark.parametrize("margin_m", [0, 0.005])
@pytest.mark.parametrize("body", ["sphere", "cylinder", "box"])
def test_a_graze_that_lasts_for_two_whole_turns_is_clear(body, margin_m, tmp_path):
    drum = solids.cylinder(1 - SIDE / 2 - margin_m - 2.01e-4, 1)
    trial = Trial(tmp_path, SHAPES[body](tmp_path), [(drum, FLAT)], ["turn"], (1, 0, 0), margin_m=margin_m)
    path = [[-2 * np.pi], [2 * np.pi]]
    assert trial.verdict(path) is CLEAR
    assert margin_m + 1e-4 <= trial.clearance_m(path) <= margin_m + 2.011e-4


def test_a_peg_spins_and_slides_in_a_bore(tmp_path):
    bush = solids.mesh(tmp_path, trimesh.creation.annulus(0.05, 0.08, 0.1, sections=96))
    peg = solids.cylinder(0.05 * np.cos(np.pi / 96) - 2.01e-4, 0.3)
    trial = Trial(tmp_path, peg, [(bush, FLAT)], ["z", "turn"])
    path = [[-0.5, -7], [0.5, 7]]
    assert trial.verdict(path) is CLEAR
    assert 1e-4 <= trial.clearance_m(path) <= 2.011e-4


@pytest.mark.parametrize("turns", [1, 2, 4, 64, 1024])
def test_whole_turns_that_end_where_they_began_meet_a_wire(turns, tmp_path):
    wire = (solids.cylinder(1e-4, 1), (np.cos(1), np.sin(1), 0))
    trial = Trial(tmp_path, solids.sphere(1e-3), [wire], ["turn"], (1, 0, 0))
    (contact,) = trial.result([[0], [2 * np.pi * turns]]).contacts
    assert contact.positions["arm__turn_joint"] == pytest.approx(1 - 1.1e-3, abs=3e-4)


@pytest.mark.parametrize("duration_s", [0.01, 1, 1e6])
@pytest.mark.parametrize(("accelerations", "swing_m"), [((), 0.25), (([[0], [0]],), 0.3125)], ids=["cubic", "quintic"])
def test_a_curve_between_equal_positions_swings_out_to_a_wall(accelerations, swing_m, duration_s, tmp_path):
    wall = (solids.box(1e-4, 1, 1), (swing_m + 0.01 + 5e-5, 0, 0))
    trial = Trial(tmp_path, solids.sphere(0.01), [wall], ["x"])
    timing = [0, duration_s], [[1 / duration_s], [-1 / duration_s]], *accelerations
    assert trial.judged([[1e-5], [1e-5]], *timing) is BLOCKED
    assert trial.judged([[-2.01e-4], [-2.01e-4]], *timing) is CLEAR


@pytest.mark.parametrize("where", [0, 1, 31_337, 65_536, 99_999])
def test_one_stray_waypoint_among_many_is_found(where, tmp_path):
    trial = Trial(tmp_path, solids.sphere(0.01), [(solids.box(3, 1, 0.1), (0, 0, -0.0605))])
    path = np.linspace((-1, 0, 0), (1, 0, 0), 100_000)
    assert trial.verdict(path) is CLEAR
    path[where, 2] = -5.1e-4
    (contact,) = trial.result(path).contacts
    assert contact.waypoint == pytest.approx(where, abs=0.5)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_graze_far_from_the_origin(shape, tmp_path):
    far = (90.0, -90.0, 30.0)
    trial = Trial(tmp_path, solids.sphere(SIDE / 2), [(SHAPES[shape](tmp_path), far)], base_xyz=far)
    assert trial.judged([[SIDE + 2.01e-4, -1, 0], [SIDE + 2.01e-4, 0.7, 0]]) is CLEAR
    assert trial.judged([[SIDE - 2e-6, -1, 0], [SIDE - 2e-6, 0.7, 0]]) is BLOCKED


LARGE_MESHES = {
    "concave": (lambda: solids.channel(np.full(3, 4.0)).apply_translation((1.4, 0, 0)), BLOCKED),
    "cracked": (lambda: solids.cracked(cube(1).subdivide()), BLOCKED),
    "inside out": (lambda: inverted(cube(1)), BLOCKED),
    "second of two shells": (lambda: cube(1, (-3, 0, 0)) + cube(1), BLOCKED),
    "two shells that overlap": (lambda: cube(1, (0.1, 0.1, 0.1)) + cube(1), BLOCKED),
    "around a cavity": (lambda: cube(2) + inverted(cube(1)), CLEAR),
    "an island in a cavity": (lambda: cube(3) + inverted(cube(2)) + cube(1), BLOCKED),
    "a cabinet": (lambda: solids.cabinet(np.ones(3)), CLEAR),
}


@pytest.mark.parametrize("small_one_moves", [True, False])
@pytest.mark.parametrize("small", ["sphere", "channel", "tunnel"])
@pytest.mark.parametrize("large", LARGE_MESHES)
def test_a_body_wholly_within_a_mesh(large, small, small_one_moves, tmp_path):
    make, verdict = LARGE_MESHES[large]
    body, thing = [solids.mesh(tmp_path, make()), SHAPES[small](tmp_path)][:: -1 if small_one_moves else 1]
    trial = Trial(tmp_path, body, [(thing, FLAT)])
    for path in ([[0, 0, 0]], [[0, 0, 0], [0.1, 0.1, 0.1]]):
        assert trial.verdict(path) is verdict
        assert (trial.clearance_m(path) > 0) == (verdict is CLEAR)


@pytest.mark.parametrize("large", [solids.box(1, 1, 1), solids.sphere(0.5), None], ids=["box", "sphere", "concave"])
@pytest.mark.parametrize("pair_moves", [True, False])
def test_only_the_second_shell_of_a_mesh_is_within_a_solid(large, pair_moves, tmp_path):
    pair = solids.mesh(tmp_path, cube(0.1, (-3, 0, 0)) + cube(0.1))
    large = large or solids.mesh(tmp_path, LARGE_MESHES["concave"][0]())
    body, thing = (pair, large) if pair_moves else (large, pair)
    assert Trial(tmp_path, body, [(thing, FLAT)]).verdict([[0, 0, 0], [0.1, 0, 0]]) is BLOCKED


def test_triangles_without_area_hide_nothing(tmp_path):
    needles = trimesh.Trimesh([[0, 0, 1], [0, 0, 2], [0, 0, 1.5]], [[0, 1, 2], [0, 0, 1]], process=False)
    trial = Trial(tmp_path, solids.sphere(0.01), [(solids.mesh(tmp_path, solids.channel(np.ones(3)) + needles), FLAT)])
    assert trial.verdict([[0, -1, 0.3], [0, 1, 0.3]]) is CLEAR
    assert trial.verdict([[0, -1, 0.3], [0, 0, 0.3], [1, 0, 0.3]]) is BLOCKED


@pytest.mark.slow
@pytest.mark.parametrize("spacing", [np.zeros(300), 2.0 ** -np.arange(300)], ids=["in one place", "ever closer"])
def test_every_one_of_a_heap_of_things_is_listed(spacing, tmp_path):
    trial = Trial(tmp_path, solids.sphere(0.01), [(solids.sphere(0.005), (x, 0, 0)) for x in spacing])
    assert len(trial.result([[-1, 0, 0], [2, 0, 0]]).contacts) == len(spacing)
    assert trial.verdict([[-1, 0.01521, 0], [2, 0.01521, 0]]) is CLEAR
