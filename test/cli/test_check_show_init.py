import json
import subprocess
import sys

import pytest
from support.cells import binding, copy_example, edit, joint, link, rigid_object, write_yaml
from support.shared_data import shared_data

from cell_scene.cell.load import load_cell
from cell_scene.cli.main import main
from cell_scene.example import EXAMPLE_CELL


def run(capsys, *words):
    status = main([*map(str, words), "--json"])
    return status, json.loads(capsys.readouterr().out)


def test_check_passes_the_example_without_the_heavy_libraries():
    words = [sys.executable, "-X", "importtime", "-m", "cell_scene", "check", EXAMPLE_CELL, "--json"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout) == {"ok": True, "findings": []}
    assert not [name for name in ("trimesh", "scipy", "manifold3d", "tesseract", "numba") if name in done.stderr]


@pytest.mark.parametrize("command", ["check", "show"])
def test_a_refusal_gives_code_file_and_line(tmp_path, capsys, command):
    path = copy_example(tmp_path)
    nest = edit(path.parent / "modules/org.example.nest/module.yaml", "to: 6, units: mm", "to: 6, units: m")
    status, result = run(capsys, command, path)
    [finding] = result["findings"]
    assert (status, result["ok"], finding["code"], finding["severity"]) == (
        1,
        False,
        "OCM_ACTUATION_OUT_OF_LIMIT",
        "refuse",
    )
    assert finding["file"] == str(nest)
    assert "to: 6, units: m}" in nest.read_text().splitlines()[finding["line"] - 1]
    assert main([command, str(path)]) == 1
    assert f"{nest}:{finding['line']}: refuse OCM_ACTUATION_OUT_OF_LIMIT: 6 m is" in "".join(capsys.readouterr())


def test_check_compares_a_binding_with_its_environment(tmp_path, capsys):
    path = write_yaml(tmp_path / "binding.yaml", {"scene_binding": binding(rigid_object("cube"))})
    environment = write_yaml(tmp_path / "env.yaml", {"simulation": {"rigid_object": [{"uid": "cone"}]}})
    _, result = run(capsys, "check", path, "--environment", environment)
    assert [finding["code"] for finding in result["findings"]] == ["SCENE_SIMULATION_UID_UNKNOWN"]


def test_show_carries_joints_forward(capsys):
    status, result = run(capsys, "show", EXAMPLE_CELL, "--after", "nest1.clamp")
    assert (status, result["joints"]["nest1"]) == (0, {"jaw_left": [0.006, 0.006], "jaw_right": [-0.006, -0.006]})
    jaw = result["entities"]["nest1__jaw_left"]
    assert (jaw["kind"], jaw["parent"], jaw["native_name"], jaw["xyz"]) == (
        "link",
        "nest1",
        "jaw_left",
        [0.42, -0.2, 0.0535],
    )
    assert main(["show", str(EXAMPLE_CELL), "--after", "nest1.clamp", "--after", "nest1.unclamp"]) == 0
    assert ["nest1", "jaw_left", "0", "m"] in [line.split() for line in capsys.readouterr().out.splitlines()]


def test_show_has_no_pose_for_what_only_an_observation_could_tell(tmp_path, capsys):
    path = write_yaml(tmp_path / "cell.yaml", {"scene_binding": binding(rigid_object("cube", frame="cube"))})
    assert run(capsys, "show", path)[1]["entities"]["cube"]["xyz"] is None
    assert main(["show", str(path)]) == 0


@pytest.fixture
def urdf(tmp_path):
    text = link("foot", (1, 1, 1)) + link("top", (1, 1, 1)) + joint("1e3", "prismatic", "foot", "top", limits=(1, 2))
    (tmp_path / "My Lift.urdf").write_text(f"<robot name='lift'>{text}</robot>")
    return tmp_path / "My Lift.urdf"


def test_init_makes_a_cell_that_loads_and_overwrites_nothing(tmp_path, urdf, capsys):
    words = ["init", str(urdf), "--out", str(tmp_path / "new")]
    assert main(words) == 0
    cell = load_cell(tmp_path / "new/cell.yaml")
    assert (cell.planners[0].robot, cell.world_frame, cell.initial_positions.tolist()) == ("my_lift", "foot", [1.5])
    assert cell.advisories == ()
    edited = edit(cell.path, "1.5", "1.25").read_text()
    assert main(words) == 1
    assert cell.path.read_text() == edited
    assert "nothing was written" in capsys.readouterr().err


def test_init_makes_a_module_whose_hint_works_once_uncommented(tmp_path, urdf):
    assert main(["init", str(urdf), "--out", str(tmp_path), "--module", "--kind", "fixture", "--name", "lift"]) == 0
    path = tmp_path / "modules/local.lift/module.yaml"
    head, _, hint = path.read_text().partition("# capabilities:")
    path.write_text(head + "capabilities:" + hint.replace("# ", ""))
    assert load_cell(path).instances["lift"].capabilities["close"].targets == {"lift__1e3": 2.0}
    assert not (tmp_path / "cell.yaml").exists()


def test_init_writes_nothing_for_a_urdf_that_is_refused(tmp_path, urdf):
    edit(urdf, '<box size="1 1 1"/>', '<mesh filename="absent.stl"/>')
    assert main(["init", str(urdf), "--out", str(tmp_path / "new")]) == 1
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    "name", ["panda", "robotiq_2f_85", "onrobot_2fg7", "abb_external_positioner", "puzzle_piece_workcell"]
)
def test_init_on_real_robots(tmp_path, capsys, name):
    [path] = shared_data(f"urdf/{name}").glob("*.urdf")
    assert main(["init", str(path), "--out", str(tmp_path), "--name", "r"]) == 0
    capsys.readouterr()
    assert run(capsys, "show", tmp_path / "cell.yaml")[1]["joints"]["r"]
    assert run(capsys, "verify", tmp_path / "cell.yaml")[1]["verdict"] == "clear"
