"""No command leaves a cut file, replaces an input or a file that it was not asked for, or leaves an old verdict."""

import os
import resource
import signal
import subprocess
import sys

import pytest
from support.cells import CellFiles, binding, box, copy_example, edit, link, placed, pose, rigid_object, write_yaml
from support.meshes import binary_stl, block

from cell_scene.cell.load import load_cell
from cell_scene.cli.main import main
from cell_scene.example import EXAMPLE_CELL
from cell_scene.scene.moved_parts_file import MovedPartsFile
from cell_scene.scene.offline import OfflineScene
from cell_scene.view.report.file import report_file
from cell_scene.view.report.page import page
from cell_scene.writing import NotWritten, write_files

COMMAND = [sys.executable, "-m", "cell_scene"]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def on_a_full_disk(*words):
    """No file can grow beyond 1,000 bytes."""

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    command = [*COMMAND, *map(str, words)]
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(command, preexec_fn=limit, env=environment, capture_output=True, text=True)


def old_report(path):
    path.write_text(page("An earlier cell", "clear", []))
    return path


@pytest.mark.parametrize("form", ["curobo", "urdf"])
def test_a_full_disk_leaves_the_earlier_export_whole(tmp_path, form):
    words = ["export", str(EXAMPLE_CELL), "--to", form, "--out", str(tmp_path / "world.out")]
    assert main(words) == 0
    before = contents(tmp_path)
    run = on_a_full_disk(*words, "--after", "nest1.clamp")
    assert run.returncode == 1
    assert f"{tmp_path / 'world.out'} was not written" in run.stderr
    assert contents(tmp_path) == before


@pytest.mark.slow
def test_a_full_disk_leaves_nothing_of_a_new_cell_or_bag(tmp_path):
    urdf = EXAMPLE_CELL.parent / "modules/org.example.arm/arm.urdf"
    for words in (["init", urdf, "--out", tmp_path], ["simulate", EXAMPLE_CELL, "--out", tmp_path / "bag"]):
        run = on_a_full_disk(*words)
        assert (run.returncode, "was not written" in run.stderr) == (1, True), run.stderr
        assert not contents(tmp_path)
    assert main(["init", str(urdf), "--out", str(tmp_path)]) == 0


def test_a_full_disk_leaves_no_old_verdict(tmp_path):
    cell = edit(copy_example(tmp_path), "op: clamp", "op: clmap")
    run = on_a_full_disk("verify", cell, "--report", old_report(tmp_path / "report.html"))
    assert (run.returncode, "clmap" in run.stderr) == (1, True)
    assert [path.name for path in tmp_path.iterdir()] == ["example"]


@pytest.mark.parametrize("ending", [KeyboardInterrupt, MemoryError, OSError])
def test_the_old_verdict_is_gone_before_the_work_starts(tmp_path, ending):
    def work():
        with report_file(old_report(tmp_path / "report.html")):
            assert not contents(tmp_path), "a killed process runs no clean-up"
            raise ending

    with pytest.raises(ending):
        work()
    assert not contents(tmp_path)


def test_a_replay_that_is_refused_replaces_the_old_verdict(tmp_path):
    report = old_report(tmp_path / "report.html")
    assert main(["replay", str(EXAMPLE_CELL), str(tmp_path / "no bag"), "--report", str(report)]) == 1
    assert "<title>unknown" in report.read_text()


def test_export_replaces_no_file_that_the_cell_is_read_from(tmp_path, capsys):
    files = CellFiles(tmp_path)
    mesh = {"shape": "mesh", "path": "../../cover.stl"}
    urdf = link("plate").replace(
        "></link>", '><collision><geometry><mesh filename="../../plate.stl"/></geometry></collision></link>'
    )
    stand = files.module(
        "stand",
        urdf,
        geometry={"srdf": "../../stand.srdf", "collision": "../../hull.stl"},
        mechanical={"structure": [box((10, 10, 10)), mesh]},
        components=[{"refdes": "V1", "ref": files.component("valve"), "pose": pose()}],
    )
    for name in ("cover", "plate", "hull", "part"):
        (tmp_path / f"{name}.stl").write_bytes(binary_stl(block((0, 0, 0), (0.1, 0.1, 0.1))))
    (tmp_path / "stand.srdf").write_text('<robot name="stand"/>')
    part = rigid_object("part", pose=pose((0, 0, 500)), geometry=[{"shape": "mesh", "path": "part.stl"}])
    files.cell("below.yaml", modules=[placed("stand", stand)], scene_binding=binding(part))
    cell = write_yaml(tmp_path / "cell.yaml", {"extends": "below.yaml"})
    (tmp_path / "alias.yml").symlink_to("below.yaml")
    before = contents(tmp_path)
    assert len(before) == 11
    for path in before:
        assert main(["export", str(cell), "--to", "curobo", "--out", str(path)]) == 1
        assert "The cell is read from" in capsys.readouterr().err
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "addition", ['<group name="hand"/>', "<!-- tuned -->", '<disable_collisions link1="a" link2="b" reason="Never"/>']
)
def test_the_srdf_beside_a_urdf_is_replaced_only_while_nobody_has_added_to_it(tmp_path, capsys, addition):
    words = ["export", str(EXAMPLE_CELL), "--to", "urdf", "--out", str(tmp_path / "line.urdf")]
    assert main(words) == main([*words, "--after", "nest1.clamp"]) == 0
    edit(tmp_path / "line.srdf", "</robot>", f"  {addition}\n</robot>")
    before = contents(tmp_path)
    assert main(words) == 1
    assert "line.srdf would be replaced too" in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_init_writes_through_no_dangling_link(tmp_path):
    (tmp_path / "cell.yaml").symlink_to("elsewhere.yaml")
    assert main(["init", str(EXAMPLE_CELL.parent / "modules/org.example.arm/arm.urdf"), "--out", str(tmp_path)]) == 1
    assert not contents(tmp_path)


def test_a_replaced_file_keeps_its_link_and_its_permissions(tmp_path):
    real, alias = tmp_path / "real", tmp_path / "alias"
    real.touch(0o600)
    alias.symlink_to(real)
    write_files({alias: "new"})
    assert (real.read_text(), real.stat().st_mode & 0o777, alias.is_symlink()) == ("new", 0o600, True)


def test_a_pipe_is_written_to_and_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_files({pipe: "text"})
        assert reader.read() == "text"
    assert pipe.is_fifo()


def test_of_several_files_none_is_replaced_if_one_cannot_be_written(tmp_path):
    (first := tmp_path / "first").write_text("old")
    with pytest.raises(NotWritten, match="second was not written"):
        write_files({first: "new", tmp_path / "no folder" / "second": "new"})
    assert contents(tmp_path) == {first: b"old"}


def test_a_file_of_moved_parts_that_could_not_be_written_is_written_once_it_can_be(tmp_path):
    scene = OfflineScene(cell := load_cell(EXAMPLE_CELL))
    scene.attach("pallet", "gripper1__body")
    (home := tmp_path / "home").write_text("in the way")
    moved_parts = MovedPartsFile(cell, home / "cell.txt")
    with pytest.raises(FileExistsError):
        moved_parts.follow(scene.snapshot)
    moved_parts.follow(scene.snapshot)
    home.unlink()
    moved_parts.follow(scene.snapshot)
    assert moved_parts.read() == ["pallet"]


def test_a_terminated_command_leaves_no_temporary_folder(tmp_path):
    """The signal comes while the bag is being written."""
    script = (
        "import os, signal, sys, cell_scene.cli.simulate as command, cell_scene.cli.main as cli\n"
        "def cycle(*_):\n"
        "    os.kill(os.getpid(), signal.SIGTERM)\n"
        "    yield from ()\n"
        "command.simulate_cycle = cycle\n"
        "sys.exit(cli.main())"
    )
    run = subprocess.run([sys.executable, "-c", script, "simulate", EXAMPLE_CELL, "--out", tmp_path / "bag"])
    assert run.returncode == 128 + signal.SIGTERM
    assert not list(tmp_path.iterdir())
