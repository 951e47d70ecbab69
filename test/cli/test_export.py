import json

import numpy as np
import pytest
import yaml
from lxml import etree
from support.cells import CellFiles, copy_example, edit, placed
from support.curobo import collides, needs_curobo, real_checker

from cell_scene.cell.load import load_cell
from cell_scene.cli.main import main
from cell_scene.example import EXAMPLE_CELL
from cell_scene.geometry.poses import invert, pose_from_xyz_xyzw
from cell_scene.scene.offline import OfflineScene
from cell_scene.world.world import world_of

JAW = "nest1__jaw_left"
CART = "{entity_id: cart, collision_role: dynamic, frame: cart, geometry: [{shape: box, size: [1, 1, 1], units: m}]}"


@pytest.fixture
def export(capsys):
    def run(*words, cell=EXAMPLE_CELL, code=0):
        assert main(["export", str(cell), *map(str, words)]) == code
        return capsys.readouterr()

    return run


def example_world(*after):
    return world_of(OfflineScene.after(load_cell(EXAMPLE_CELL), after).snapshot, "robot1")


@pytest.mark.parametrize("kind", ["cuboid", "mesh"])
def test_curobo_has_each_obstacle_under_its_id_and_follows_after(export, kind):
    before, after = (
        yaml.safe_load(export("--to", "curobo", "--as", kind, *words).out) for words in ([], ["--after", "nest1.clamp"])
    )
    assert list(before) == [kind]
    assert set(before[kind]) == set(example_world().obstacles)
    assert before[kind][JAW] != after[kind][JAW]


def test_poses_are_in_the_robots_frame_unless_another_is_named(export):
    world = example_world()
    world_from_root = world.snapshot.pose_of(world.cell.instances["robot1"].root_link)
    for words, frame_from_world in (([], invert(world_from_root)), (["--frame", "world"], np.eye(4))):
        pose = yaml.safe_load(export("--to", "curobo", *words).out)["mesh"]["pallet"]["pose"]
        assert pose[:3] == pytest.approx((frame_from_world @ world["pallet"].pose)[:3, 3])


def test_it_says_what_an_obstacle_format_cannot_hold(export):
    assert f"rides on it: {', '.join(example_world().mounted)}." in export("--to", "moveit").err


def test_a_scene_file_lists_the_obstacles(export, tmp_path):
    assert export("--to", "moveit", "--out", tmp_path).out == ""
    lines = (tmp_path / "cell.scene").read_text().splitlines()
    assert [line[2:] for line in lines if line.startswith("* ")] == list(example_world().obstacles)
    assert lines[-1] == "."


def test_a_urdf_comes_with_its_srdf_and_agrees_with_show(export, tmp_path, capsys):
    import yourdfpy

    export("--to", "urdf", "--after", "nest1.clamp", "--out", tmp_path / "line.urdf")
    assert export("--to", "srdf", "--after", "nest1.clamp").out == (tmp_path / "line.srdf").read_text()
    state = etree.parse(tmp_path / "line.srdf").findall("group_state/joint")
    robot = yourdfpy.URDF.load(tmp_path / "line.urdf", load_meshes=False)
    robot.update_cfg({joint.get("name"): float(joint.get("value")) for joint in state})
    main(["show", str(EXAMPLE_CELL), "--after", "nest1.clamp", "--json"])
    shown = json.loads(capsys.readouterr().out)["entities"]
    for name in example_world():
        pose = pose_from_xyz_xyzw(shown[name]["xyz"] + shown[name]["xyzw"])
        assert robot.get_transform(name) == pytest.approx(pose, abs=1e-6)


@pytest.mark.parametrize(
    ("words", "text"),
    [
        (["--after", "nest1.clmap"], "clamp"),
        (["--robot", "robot2"], "Did you mean 'robot1'"),
        (["--frame", "wrold"], "Did you mean 'world'"),
        (["--out", "no/such/folder/cell.yml"], "No such file"),
    ],
)
def test_bad_arguments_are_refused(export, words, text):
    printed = export("--to", "curobo", *words, code=1)
    assert text in printed.err
    assert printed.out == ""


def test_an_obstacle_with_no_known_pose_stops_the_export(export, tmp_path):
    cell = copy_example(tmp_path)
    edit(cell, "  rigid_objects:\n", f"  rigid_objects:\n  - {CART}\n")
    printed = export("--to", "moveit", cell=cell, code=1)
    assert "would not contain the cell" in printed.err
    assert "cart" in printed.err
    assert printed.out == ""


def test_the_cell_file_is_never_overwritten(export, tmp_path):
    before = (cell := copy_example(tmp_path)).read_text()
    export("--to", "curobo", "--out", cell, cell=cell, code=1)
    assert cell.read_text() == before


@needs_curobo
@pytest.mark.parametrize("kind", ["cuboid", "mesh", "sphere"])
def test_curobo_parses_the_export_and_finds_the_closed_jaw(export, kind):
    from curobo.scene import Scene

    jaw = example_world("nest1.clamp")[JAW]
    centre = (jaw.pose @ [*jaw.shapes[0].outline.mean(axis=0), 1])[:3]
    scene = yaml.safe_load(export("--to", "curobo", "--as", kind, "--frame", "world", "--after", "nest1.clamp").out)
    parsed = Scene.create(scene)
    assert [obstacle.name for obstacle in parsed.objects] == list(scene[kind])
    if kind == "sphere":
        assert any(np.linalg.norm(ball.pose[:3] - centre) < ball.radius for ball in parsed.sphere if JAW in ball.name)
    else:
        assert collides(real_checker(scene), [centre, np.add(centre, (0, 0, 5))]) == [True, False]


def test_a_mesh_reads_back_to_the_last_digit_even_with_a_bare_exponent(tmp_path, export):
    foil = "{entity_id: foil, collision_role: static, pose: {xyz_mm: [0, 0, 900]}, geometry: [%s]}"
    cell = copy_example(tmp_path)
    edit(
        cell, "rigid_objects:\n", "rigid_objects:\n  - " + foil % "{shape: box, size: [1, 1, 0.00002], units: m}" + "\n"
    )
    mesh = yaml.safe_load(export("--to", "curobo", cell=cell).out)["mesh"]["foil"]
    assert {z for _, _, z in mesh["vertices"]} == {-1e-05, 1e-05}
    assert len(mesh["faces"]) == 36


@pytest.mark.parametrize("kind", ["curobo", "moveit"])
def test_an_export_with_no_obstacle_says_so(export, tmp_path, kind):
    files = CellFiles(tmp_path)
    cell = files.cell(modules=[placed("robot1", files.gantry())])
    assert "The export is empty" in export("--to", kind, cell=cell).err
    assert "empty" not in export("--to", kind).err
