"""Frames, `ptp` and `lin`, loops, branches and results, on a six-axis arm with a spherical wrist."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from support.cells import CellFiles, box, capability, joint, link, placed

from cell_scene.cell.load import CellRefused, load_cell
from cell_scene.cli.main import main
from cell_scene.geometry.poses import pose_from_xyz_rpy
from cell_scene.programs import verify_plan

DOWN = [180, 0, 0]
FRAMES = {"tray": {"xyz_mm": [400, 200, 0], "rpy_deg": [0, 0, 30]}, "corner": {"parent": "tray", "xyz_mm": [50, 0, 0]}}
READY = {"j2": 0.2, "j3": 1.4, "j5": 1.5}


def arm_urdf(j1_rad=3.0):
    urdf = link("base") + link("turret") + link("upper", (0.04, 0.04, 0.3), (0, 0, 0.2))
    urdf += link("lower", (0.04, 0.04, 0.3), (0, 0, 0.2)) + link("roll") + link("wrist") + link("flange")
    urdf += joint("j1", "revolute", "base", "turret", (0, 0, 0.3), (0, 0, 1), (-j1_rad, j1_rad))
    urdf += joint("j2", "revolute", "turret", "upper", (0, 0, 0), (0, 1, 0), (-1, 2))
    urdf += joint("j3", "revolute", "upper", "lower", (0, 0, 0.4), (0, 1, 0), (0, 2.7))
    urdf += joint("j4", "revolute", "lower", "roll", (0, 0, 0.4), (0, 0, 1), (-3.2, 3.2))
    urdf += joint("j5", "revolute", "roll", "wrist", (0, 0, 0), (0, 1, 0), (-2.2, 2.2))
    return urdf + joint("j6", "revolute", "wrist", "flange", (0, 0, 0.05), (0, 0, 1), (-6.3, 6.3))


def write(folder, plan, *others, on=None, j1_rad=3.0, **keys):
    files = CellFiles(folder)
    arm = files.module(
        "six", arm_urdf(j1_rad), kind="robot", mechanical={"measured_joints": [f"j{n}" for n in range(1, 7)]}
    )
    robot = placed("arm", arm, joint_state=READY, **({"on": on} if on else {}))
    mechanical = {"structure": [box((10, 10, 90), (0, 0, 50))], "frames": {"tcp": {"xyz_mm": [0, 0, 100]}}}
    pin = placed("pin", files.module("pin", kind="end_effector", mechanical=mechanical), on="arm.flange")
    return files.load(modules=[robot, pin, *others], plan=plan, **{"frames": FRAMES} | keys)


def ptp(*xyz_mm, search=False, **target):
    return {"module": "arm", "ptp": {"xyz_mm": list(xyz_mm), "rpy_deg": DOWN} | target} | {"search": search}


def lin(*xyz_mm, **target):
    return {"module": "arm", "lin": {"xyz_mm": list(xyz_mm), "rpy_deg": DOWN} | target}


def tool_poses(step, between=1):
    """Along the step's path, with this many samples on each of its lines."""
    cell = step.before.cell
    points = np.arange(0, len(step.waypoints) - 1 + 1e-9, 1 / between)
    postures = np.tile(step.before.joint_positions, (len(points), 1))
    for name, positions in zip(step.joints, step.waypoints.T, strict=True):
        postures[:, cell.kinematics.column[name]] = np.interp(points, np.arange(len(positions)), positions)
    pin = cell.instances["pin"]
    return cell.kinematics.forward(postures)[:, cell.entity_row[pin.root_link]] @ pin.frames["tcp"]


def only_reason(cell):
    ((_, reason),) = verify_plan(cell).first_reasons()
    return reason


def test_a_ptp_reaches_its_target_and_a_lin_stays_on_its_line(tmp_path):
    plan = [ptp(0, 0, 150, frame="corner"), lin(100, -400, 50, frame="tray", rpy_deg=[160, 10, 40], speed_mm_s=50)]
    result = verify_plan(write(tmp_path, plan))
    assert result.verdict == "clear"
    tray = pose_from_xyz_rpy((0.4, 0.2, 0), (0, 0, np.pi / 6))
    poses = tool_poses(result.steps[2], between=7)
    np.testing.assert_allclose(poses[0], tray @ pose_from_xyz_rpy((0.05, 0, 0.15), (np.pi, 0, 0)), atol=1e-5)
    np.testing.assert_allclose(
        poses[-1], tray @ pose_from_xyz_rpy((0.1, -0.4, 0.05), np.radians([160, 10, 40])), atol=1e-5
    )
    along = poses[-1, :3, 3] - poses[0, :3, 3]
    off_m = np.linalg.norm(np.cross(poses[:, :3, 3] - poses[0, :3, 3], along), axis=1) / np.linalg.norm(along)
    assert off_m.max() < 1e-4
    assert result.steps[2].duration_s == pytest.approx(np.linalg.norm(along) / 0.05, rel=1e-3)


def test_shifts_postures_and_tool_points(tmp_path):
    plan = [
        {"module": "arm", "ptp": "home"},
        {"module": "arm", "lin": {"by_mm": [0, 0, 30]}},
        {"module": "arm", "lin": {"by_mm": [0, 0, 30], "frame": "pin.tcp"}},
        ptp(400, 0, 300, tool="arm.flange"),
        {"module": "arm", "ptp": {"deg": {"j1": 45}}},
    ]
    steps = verify_plan(write(tmp_path, plan, postures={"home": {"deg": [0, 0, 90, 0, 90, 0]}})).steps
    assert steps[1].waypoints[-1] == pytest.approx(np.radians([0, 0, 90, 0, 90, 0]))
    ends_m = [tool_poses(step)[-1, :3, 3] for step in steps[1:5]]
    np.testing.assert_allclose(ends_m, [(0.4, 0, 0.55), (0.4, 0, 0.58), (0.4, 0, 0.55), (0.4, 0, 0.2)], atol=1e-5)
    assert (steps[5].joints, steps[5].duration_s) == (("arm__j1",), pytest.approx(np.pi / 4, abs=1e-4))


@pytest.mark.parametrize(
    ("plan", "code", "words"),
    [
        ([ptp(2000, 0, 100)], "OCM_POSE_UNREACHABLE", "at (2000, 0, 100) mm. It is out of reach"),
        ([ptp(0, 500, 100)], "OCM_POSE_UNREACHABLE", "arm__j1 past its limit of 57.3 deg"),
        ([ptp(400, 0, 100), lin(2000, 0, 100)], "OCM_POSE_UNREACHABLE", "at (2000, 0, 100) mm"),
        ([ptp(400, 0, 150), lin(130, 0, 150)], "OCM_POSE_UNREACHABLE", "arm__j3 past its limit"),
    ],
)
def test_what_the_arm_cannot_reach_is_named_with_its_place(tmp_path, plan, code, words):
    reasons = [reason for _, reason in verify_plan(write(tmp_path, plan, j1_rad=1.0)).first_reasons()]
    assert [(reason.code, words in reason.message) for reason in reasons] == [(code, True)]


def test_a_limit_between_two_targets_that_are_both_within_reach(tmp_path):
    reason = only_reason(write(tmp_path, [ptp(100, 400, 150), lin(100, -400, 150)]))
    assert reason.code == "SCENE_LIMIT_ON_THE_WAY"
    assert "At (100, 140, 150) mm" in reason.message
    assert "arm__j3 past its limit" in reason.message


def test_a_lin_through_the_wrist_s_singularity(tmp_path):
    """The tool points forward, and the forearm comes level with it on the way down."""
    plan = [{"module": "arm", "ptp": {"deg": [0, 10, 60, 0, 20, 0]}}, {"module": "arm", "lin": {"by_mm": [0, 0, -300]}}]
    assert only_reason(write(tmp_path, plan)).code == "SCENE_SINGULARITY"


def rail(files):
    urdf = (
        link("bed")
        + link("car", (0.1, 0.1, 0.02))
        + joint("e1", "prismatic", "bed", "car", axis=(0, 1, 0), limits=(0, 3))
    )
    return placed("rail", files.module("rail", urdf, kind="transport", mechanical={"measured_joints": ["e1"]}))


def test_a_rail_moves_with_its_arm(tmp_path):
    plan = [
        ptp(400, 0, 100),
        lin(400, 500, 100, mm={"rail.e1": 600}),
        ptp(400, 2500, 100),
        {"module": "arm", "move": {"joints": ["rail.e1", "j1"], "path": [[2000, 10]], "units": "deg"}},
    ]
    result = verify_plan(write(tmp_path, plan, rail(CellFiles(tmp_path)), on="rail.car"))
    assert result.verdict == "clear"
    assert result.steps[2].waypoints[-1, 0] == pytest.approx(0.6)
    assert np.abs(tool_poses(result.steps[2], between=5)[:, (0, 2), 3] - (0.4, 0.1)).max() < 1e-4
    assert tool_poses(result.steps[3])[-1, :3, 3] == pytest.approx((0.4, 2.5, 0.1), abs=1e-5)
    assert result.steps[4].waypoints[-1] == pytest.approx((2, np.radians(10)))


def test_loops_vary_any_value(tmp_path):
    inner = {"for_each": [100, 150], "sequence": [ptp("${row.x}", 0, "${item}", frame="${row.on}")]}
    plan = [{"for_each": [{"x": 0, "on": "tray"}, {"x": 400, "on": "world"}], "as": "row", "sequence": [inner]}]
    ends_m = [tool_poses(step)[-1, :3, 3] for step in verify_plan(write(tmp_path, plan)).steps[1:]]
    np.testing.assert_allclose(ends_m, [(0.4, 0.2, 0.1), (0.4, 0.2, 0.15), (0.4, 0, 0.1), (0.4, 0, 0.15)], atol=1e-5)


@pytest.mark.parametrize(
    ("step", "keys", "words"),
    [
        (ptp(0, 0, 0, frame="trya"), {}, "Did you mean 'tray'"),
        ({"module": "arm", "ptp": "hoem"}, {"postures": {"home": {"deg": {"j1": 0}}}}, "Did you mean 'home'"),
        ({"module": "arm", "ptp": {"deg": [0, 0]}}, {}, "2 values in `deg` for the 6 joints"),
        ({"module": "arm", "ptp": {"deg": {"j2": 200}}}, {}, "200 deg is outside the limits"),
        ({"module": "arm", "ptp": {"mm": {"j2": 20}}}, {}, "is a length"),
        ({"module": "arm", "lin": {"deg": {"j2": 20}}}, {}, "Use `ptp`"),
        ({"module": "arm", "ptp": {"rpy_deg": DOWN}}, {}, "where to go"),
        (ptp(0, 0, "${item}"), {}, "No loop around this step"),
        ({"for_each": ["high"], "sequence": [ptp(0, 0, "${item}")]}, {}, "must be a number"),
        ({"for_each": "blanks", "sequence": [ptp(0, 0, 0)]}, {}, "no tray"),
        (ptp(0, 0, 0, by_mm=[0, 0, 1]), {}, "Keep one"),
        (ptp(0, 0, 0, speed_mm_s=5), {}, "is for a `lin`"),
        (ptp(0, 0, 0), {"frames": {"a": {"parent": "b"}, "b": {"parent": "a"}}}, "lead back to it"),
    ],
)
def test_wrong_input_is_refused_at_its_line(tmp_path, step, keys, words):
    with pytest.raises(CellRefused) as refusal:
        write(tmp_path, [step], **keys)
    (finding,) = (each for each in refusal.value.findings if each.refuses)
    assert words in finding.message
    assert finding.place.line > 1


def wall(folder, size_mm=(500, 10, 400)):
    return placed("wall", CellFiles(folder).block("wall", size_mm), (500, 200, 0))


def test_a_search_finds_the_same_way_every_time_and_only_where_it_is_asked_for(tmp_path):
    def steps(search):
        return verify_plan(write(tmp_path, [ptp(450, 0, 100), ptp(400, 400, 100, search=search)], wall(tmp_path))).steps

    assert steps(False)[2].result.verdict == "blocked"
    first, again = steps(True)[2], steps(True)[2]
    assert (first.result.verdict, first.waypoints.tolist()) == ("clear", again.waypoints.tolist())
    assert tool_poses(first)[-1, :3, 3] == pytest.approx((0.4, 0.4, 0.1), abs=1e-5)


@pytest.mark.slow
def test_a_search_that_fails_is_unknown_and_says_so(tmp_path):
    files = CellFiles(tmp_path)
    urdf = link("bed") + link("car", (0.02,) * 3) + joint("x", "prismatic", "bed", "car", axis=(1, 0, 0), limits=(0, 1))
    modules = [placed("arm", files.module("slide", urdf, kind="robot")), placed("stop", files.block(), (500, 0, -50))]
    reason = only_reason(files.load(modules=modules, plan=[{"module": "arm", "ptp": {"mm": [900]}, "search": True}]))
    assert (reason.code, "arm__car meets stop__origin" in reason.message) == ("SCENE_SEARCH_FAILED", True)


def test_a_branch_starts_with_the_stroke_cut_short_and_leaves_the_cycle_alone(tmp_path):
    files = CellFiles(tmp_path)
    urdf = link("post") + link("bar", (0.02, 0.02, 0.3), (0, 0, 0.15))
    urdf += joint("y", "prismatic", "post", "bar", axis=(0, 1, 0), limits=(0, 0.4))
    cross = capability("cross", actuates=[{"joint": "y", "to": 400, "units": "mm"}])
    gate = placed("gate", files.module("gate", urdf, capabilities=[cross]), (500, -200, 0))
    into = lin(500, 0, 100)
    plan = [ptp(400, 0, 100), {"module": "gate", "op": "cross", "on_fail": [into]}, into]
    result = verify_plan(write(tmp_path, plan, gate))
    assert [step.result.verdict for step in result.steps] == ["clear"] * 4
    ((contact,),) = (step.result.contacts for step in result.steps[2].on_fail)
    assert (result.verdict, contact.b, contact.possible) == ("blocked", "gate__bar", True)
    assert tool_poses(result.steps[3])[0, 0, 3] == pytest.approx(0.4, abs=1e-5)


def test_the_command_gives_figures_junit_and_trajectories_and_can_require_a_clearance(tmp_path, capsys):
    cell = write(tmp_path, [ptp(450, 0, 100), lin(450, 187, 100, rpy_deg=[180, 0, 0])], wall(tmp_path, (500, 10, 150)))
    out = tmp_path / "paths"
    assert main(["verify", str(cell.path), "--json", "--trajectories", str(out)]) == 0
    answer = json.loads(capsys.readouterr().out)
    last = answer["steps"][2]
    assert last["path"][0] == answer["steps"][1]["path"][-1]
    assert last["clearance_m"] == pytest.approx(0.003 - 5e-5, abs=6e-5)
    assert answer["duration_s"] == pytest.approx(sum(step["duration_s"] for step in answer["steps"]))
    assert [point["positions"] for point in yaml.safe_load((out / "step_2.yaml").read_text())["points"]] == last["path"]
    assert main(["trajectory", str(cell.path), str(out / "step_2.yaml")]) == 0

    junit = tmp_path / "plan.xml"
    assert main(["verify", str(cell.path), "--clearance", "5", "--junit", str(junit), "--trajectories", str(out)]) == 1
    cases = ElementTree.parse(junit).findall("testcase")
    assert [case.find("failure") is not None for case in cases] == [False, False, True]
    assert "keeps only 2.9 of the required 5 mm from wall__origin" in cases[2].find("failure").text
    assert [file.name for file in out.iterdir()] == ["step_1.yaml"]


@pytest.mark.parametrize("name", ["corner", "wall"])
def test_a_frame_or_a_module_follows_its_taught_points(tmp_path, name, capsys):
    cell = write(tmp_path, [ptp(0, 0, 300, frame="corner")], wall(tmp_path, (10, 10, 10)))
    nominal_mm = np.array([[0, 0, 0], [100, 0, 0], [0, 80, 0], [100, 80, 20]])
    path = cell.path
    for number, xyz_m in enumerate([(0.45, 0.21, 0.003), (0.44, 0.2, 0.0)]):
        real = pose_from_xyz_rpy(xyz_m, (0.01, 0.02, 0.5))
        np.savetxt(tmp_path / "points", np.hstack([nominal_mm, nominal_mm @ real[:3, :3].T + 1000 * real[:3, 3]]))
        overlay = tmp_path / f"fit{number}.yaml"
        assert main(["calibrate", str(path), name, str(tmp_path / "points"), "--out", str(overlay)]) == 0
        path = overlay
        step = verify_plan(load_cell(overlay)).steps[1]
        if name == "wall":
            np.testing.assert_allclose(step.after.pose_of("wall__origin"), real, atol=1e-5)
        else:
            np.testing.assert_allclose(tool_poses(step)[-1, :3, 3], (real @ (0, 0, 0.3, 1))[:3], atol=1e-5)
    assert "residuals: 0.00, 0.00, 0.00, 0.00 mm" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("points", "words"),
    [
        ("0 0 0 0 0 0\n100 0 0 100 0 0\n200 0 0 200 0 0", "one line"),
        ("x,y,z,x,y,z\n0 0 0 0 0 0\n100 0 0 100 0", "points:3: This is not six numbers"),
        ("0 0 0 0 0 0\n100 0 0 100 0 0\n0 100 0 0 110 0", "Point 3 is over 1 mm off"),
    ],
)
def test_points_that_give_no_pose_write_nothing(tmp_path, points, words, capsys):
    (tmp_path / "points").write_text(points)
    out = tmp_path / "fit.yaml"
    assert main(["calibrate", str(write(tmp_path, []).path), "tray", str(tmp_path / "points"), "--out", str(out)]) == 1
    assert words in "".join(capsys.readouterr())
    assert not out.exists()
