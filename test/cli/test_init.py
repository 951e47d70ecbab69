"""`cell-scene init` on a whole workcell, and on a MoveIt configuration."""

import re

import pytest
import yaml
from support.cells import edit, link, write_yaml
from support.command import run_json
from support.workcells import LINE, LINE_SEMANTICS, arm, chain, fixed, group, hinge, state, write_robot

from cell_scene.cell.importers.moveit_config import find_user_files
from cell_scene.cell.load import load_cell
from cell_scene.cli.main import main
from cell_scene.model.findings import Findings


def init(tmp_path, urdf=LINE, srdf=LINE_SEMANTICS):
    files = write_robot(tmp_path / "line.urdf", urdf), write_robot(tmp_path / "line.srdf", srdf)
    assert main(["init", str(files[0]), "--srdf", str(files[1]), "--out", str(tmp_path / "out")]) == 0
    return tmp_path / "out/cell.yaml"


@pytest.fixture
def config(tmp_path):
    """A workspace with a description, and the package that MoveIt's Setup Assistant makes for it."""
    for name in ("line_description", "line_moveit_config"):
        (tmp_path / "src" / name).mkdir(parents=True)
        (tmp_path / "src" / name / "package.xml").write_text(f"<package><name>{name}</name></package>")
    write_robot(tmp_path / "src/line_description/urdf/line.urdf", LINE)
    package = tmp_path / "src/line_moveit_config"
    write_robot(package / "config/semantics.srdf", LINE_SEMANTICS)
    (package / ".setup_assistant").write_text(
        "moveit_setup_assistant_config:\n"
        "  urdf: {package: line_description, relative_path: urdf/line.urdf}\n"
        "  srdf: {relative_path: config/semantics.srdf}\n"
        "  control_xacro: {}\n"
        "  control_xacro: {}\n"
    )
    write_yaml(package / "config/joint_limits.yaml", {"joint_limits": {"a1": {"max_acceleration": 5.0}}})
    controllers = {"controller_names": ["arm_controller"], "arm_controller": {"joints": ["a1", "a2"]}}
    write_yaml(package / "config/moveit_controllers.yaml", {"moveit_simple_controller_manager": controllers})
    write_yaml(package / "config/ros2_controllers.yaml", {"grip": {"ros__parameters": {"joint": "pinch"}}})
    return package


def test_a_workcell_becomes_an_arm_a_gripper_a_door_and_obstacles(tmp_path, capsys):
    cell = load_cell(init(tmp_path))
    kinds = {"line": "robot", "hand": "end_effector", "hatch": "fixture", "line_surroundings": "fixture"}
    assert {name: each.kind for name, each in cell.instances.items()} == kinds
    targets = {name: each.targets for name, each in cell.instances["hatch"].capabilities.items()}
    assert targets == {"shut": {"hatch__door": 0}, "ajar": {"hatch__door": 0.5}}
    assert cell.instances["hatch"].links == ("hatch__mill", "hatch__door_link")
    assert {"a1", "pinch", "door"} <= cell.joint_names.keys()
    assert {each.code for each in cell.advisories} == {"SCENE_FILL_IN"}
    assert all(each.nominal_duration_s is None for each in cell.instances["hand"].capabilities.values())
    printed = capsys.readouterr().out
    for line in (
        "arm line: a1, a2",
        "gripper hand: pinch",
        "capabilities: open, closed",
        "obstacles: line__table",
    ):
        assert line in printed
    assert run_json("verify", cell.path)[1]["verdict"] == "clear"
    assert {path.suffix for path in cell.path.parent.rglob("*.*") if path.is_file()} == {".yaml", ".json"}


def test_the_user_s_files_stay_the_one_source(tmp_path):
    path = init(tmp_path)
    edit(tmp_path / "line.srdf", 'name="door" value="0.5"', 'name="door" value="0.75"')
    edit(tmp_path / "line.urdf", "</robot>", fixed("table", "lamp", (0.1, 0.1, 0.1), (0, 0.8, 1)) + "</robot>")
    cell = load_cell(path)
    assert cell.instances["hatch"].capabilities["ajar"].targets == {"hatch__door": 0.75}
    assert "line__lamp" in cell.instances["line_surroundings"].links


def test_the_margin_holds_for_what_stands_in_the_same_urdf(tmp_path):
    urdf = link("world") + arm(joints=2) + fixed("world", "wall", (0.1, 1, 1), (0.1, 0, 0.5))
    path = init(tmp_path, urdf, "")
    assert run_json("verify", path)[1]["verdict"] == "clear"
    path.write_text(path.read_text() + "margin_mm: 50\n")
    assert "line__wall" in {each[side] for each in run_json("verify", path)[1]["contacts"] for side in "ab"}


@pytest.mark.parametrize(("home_rad", "start"), [(1.5, "home"), (0, "aside")])
def test_it_starts_where_nothing_collides(tmp_path, home_rad, start):
    urdf = link("world") + arm() + fixed("world", "beam", (0.1, 0.1, 0.1), (0, 0, 0.7))
    states = state("upright", "g", a2=0) + state("aside", "g", a2=-1.5) + state("home", "g", a2=home_rad)
    path = init(tmp_path, urdf, chain("g", "abase", "atool") + states)
    assert yaml.safe_load(path.read_text())["modules"][0]["posture"] == start
    assert run_json("verify", path)[1]["verdict"] == "clear"


def test_two_arms_that_meet_at_home_start_apart(tmp_path):
    urdf = link("world") + arm() + arm("b", xyz_m=(0.6, 0, 0.1))
    srdf = chain("left", "abase", "atool") + chain("right", "bbase", "btool")
    path = init(tmp_path, urdf, srdf + state("home", "left", a2=1.5708) + state("home", "right", b2=-1.5708))
    assert [planner.robot for planner in load_cell(path).planners] == ["left", "right"]
    assert [each.get("posture") for each in yaml.safe_load(path.read_text())["modules"]] == [None, None, "home"]
    assert run_json("verify", path)[1]["verdict"] == "clear"


def test_a_visual_covers_a_link_that_has_nothing_else(tmp_path):
    marker = fixed("atool", "tcp", (0.01, 0.01, 0.01)).replace("collision", "visual")
    assert "line__tcp" in load_cell(init(tmp_path, link("world") + arm() + marker, "")).shapes


def test_a_moveit_configuration_gives_limits_controllers_and_a_planner(tmp_path, config):
    assert main(["init", str(config), "--out", str(tmp_path / "out")]) == 0
    cell = load_cell(tmp_path / "out/cell.yaml")
    assert [(each.backend, each.robot) for each in cell.planners] == [("tesseract", "line"), ("moveit", "line")]
    assert cell.instances["line"].planning_limits["line__a1"].acceleration == 5
    assert cell.instances["hand"].measured_joints == {"hand__pinch"}
    assert "controller: arm_controller" in cell.path.read_text()


def test_a_hand_written_configuration_takes_the_urdf_of_a_package_that_it_depends_on(tmp_path, config, capsys):
    (config / ".setup_assistant").unlink()
    [urdf] = config.parent.rglob("line.urdf*")
    (config / "config/semantics.srdf").rename(config / "config/line.srdf")
    edit(config / "package.xml", "</package>", "<depend>rviz2</depend><depend>line_description</depend></package>")
    assert main(["init", str(config), "--out", str(tmp_path / "out")]) == 0
    assert f"read {urdf}" in capsys.readouterr().out


def test_the_assistants_arguments_lose_their_quotes_and_a_nameless_controller_gets_no_name(config):
    (config / ".setup_assistant").write_text("""urdf: {relative_path: a.urdf, xacro_args: a:="x y" b:='z' c:=1 d:=}""")
    for path in config.glob("config/*controllers.yaml"):
        path.write_text("controller_list: [{name: '', joints: [a1]}]")
    found = find_user_files(config, None, [], Findings())
    assert found.xacro_args == {"a": "x y", "b": "z", "c": "1", "d": ""}
    assert found.controllers == {"": {"a1"}}


def test_the_marked_places_work_once_they_are_filled_in(tmp_path):
    path = init(tmp_path)
    text = re.sub(r"(?m)^# (?!yaml)", "", path.read_text()).replace("url: FILL_IN", "url: 'opc.tcp://localhost:4840'")
    path.write_text(text.replace("FILL_IN", "'ns=2;i=1'"))
    for manifest in path.parent.glob("modules/*/module.yaml"):
        manifest.write_text(manifest.read_text().replace("FILL_IN", "2"))
    cell = load_cell(path)
    assert (cell.advisories, list(cell.packml_sources[0].modules)) == ((), ["hatch", "hand"])


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda package: (package / ".setup_assistant").unlink(), "has no URDF"),
        (lambda package: edit(package / ".setup_assistant", "line_description", "gone"), "'gone', which was not found"),
        (lambda package: (package / "config/semantics.srdf").write_text("<robot"), "SCENE_SRDF_INVALID"),
        (lambda package: (package / ".setup_assistant").write_text("a: ["), "has no URDF"),
    ],
)
def test_a_folder_that_gives_no_cell_says_why_and_nothing_is_written(tmp_path, config, capsys, spoil, words):
    spoil(config)
    assert main(["init", str(config), "--out", str(tmp_path / "out")]) == 1
    assert words in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_the_gate_works_once_it_is_uncommented(tmp_path, config):
    assert main(["init", str(config), "--out", str(tmp_path / "out")]) == 0
    path = edit(tmp_path / "out/cell.yaml", "# gates:\n# ", "gates:\n")
    assert [(gate.robot, gate.controller) for gate in load_cell(path).gates] == [("line", "arm_controller")]


def test_a_state_that_is_clear_only_for_both_at_once_is_found(tmp_path):
    """Two 40 mm blocks on one line. Moving either alone from `home` to `away` leaves them in each other."""
    slides = "".join(hinge(f"{name}1", "world", (0, 0, 0), (1, 0, 0), kind="prismatic") for name in ("left", "right"))
    srdf = group("left", "left1") + group("right", "right1")
    for name, position_m in (("left", -0.03), ("right", 0.03)):
        srdf += state("home", name, **{f"{name}1": 0}) + state("away", name, **{f"{name}1": position_m})
    path = init(tmp_path, link("world") + slides, srdf)
    assert [each["posture"] for each in yaml.safe_load(path.read_text())["modules"]] == ["away", "away"]
    assert run_json("verify", path)[1]["verdict"] == "clear"


def test_advisories_of_one_cause_are_told_once(tmp_path, capsys):
    doors = "".join(hinge(f"door{number}", "world", (number + 1, 0, 0)) for number in range(5))
    path = init(tmp_path, link("world") + arm() + doors, "")
    printed = capsys.readouterr().out
    assert (printed.count("OCM_JOINT_UNACTUATED"), "Also at 4 more" in printed) == (1, True)
    assert len(run_json("check", path)[1]["findings"]) == 5
