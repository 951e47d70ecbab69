import json
import subprocess
import sys

from support.cells import copy_example, edit

from cell_scene.cli.main import main
from cell_scene.example import EXAMPLE_CELL


def verify(capsys, path):
    status = main(["verify", str(path), "--json"])
    return status, json.loads(capsys.readouterr().out)


def test_the_example_is_clear(capsys):
    status, answer = verify(capsys, EXAMPLE_CELL)
    assert (status, answer["verdict"], answer["contacts"], len(answer["steps"])) == (0, "clear", [], 13)


def test_the_process_ends_without_a_word_on_standard_error():
    done = subprocess.run([sys.executable, "-m", "cell_scene", "verify", EXAMPLE_CELL], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_contacts_come_with_their_step_and_canonical_ids(tmp_path, capsys):
    path = edit(copy_example(tmp_path), "xyz_mm: [450, 250, 15]", "xyz_mm: [450, 250, 10]")
    status, answer = verify(capsys, path)
    (contact,) = answer["contacts"]
    assert (status, answer["verdict"], contact["step"], contact["b"]) == (1, "blocked", 0, "pallet")
    assert main(["verify", str(path)]) == 1
    assert f"{contact['a']} is 5.0 mm into pallet" in capsys.readouterr().out


def test_a_step_that_cannot_run_is_given_with_its_line(tmp_path, capsys):
    path = edit(copy_example(tmp_path), "- {module: nest1, op: unclamp}\n", "- {module: nest1, op: clamp}\n")
    (reason,) = verify(capsys, path)[1]["reasons"]
    assert path.read_text().splitlines()[reason["line"] - 2 :][:2] == ["- {module: nest1, op: clamp}"] * 2
    assert main(["verify", str(path)]) == 1
    assert f"{path}:{reason['line']}: SCENE_PRECONDITION_FALSE" in capsys.readouterr().out


def test_a_refused_cell_is_unknown_and_comes_with_its_findings(tmp_path, capsys):
    status, answer = verify(capsys, edit(copy_example(tmp_path), "op: clamp", "op: clmap"))
    assert (status, answer["verdict"], answer["contacts"]) == (1, "unknown", [])
    assert "OCM_UNKNOWN_OP" in [finding["code"] for finding in answer["findings"]]
