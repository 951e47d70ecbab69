import json
import tempfile

import numpy as np
from support.bags import write_bag
from support.cells import copy_example

from cell_scene.cell.load import load_cell
from cell_scene.cli.main import main
from cell_scene.example import EXAMPLE_CELL
from cell_scene.messages.definitions import typestore
from cell_scene.planners.tesseract.loading import require_tesseract
from cell_scene.programs import verify_plan
from cell_scene.replay import replay
from cell_scene.replay.simulation import simulate_cycle
from cell_scene.sources.feed import SceneFeed


def test_the_demo_tells_its_story_and_leaves_nothing_behind(tmp_path, monkeypatch, capsys):
    require_tesseract()  # Its folder lasts until the process ends.
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert main(["demo"]) == 0
    lines = capsys.readouterr().out.splitlines()
    opened, closing, closed = (line for line in lines if "revision" in line)
    assert opened.endswith(" clear")
    assert "(0 to 6 mm) blocked" in closing
    assert "blocked" in closed
    assert "nest1__jaw_left" in closed
    assert "OCM_ACTUATION_OUT_OF_LIMIT" in "".join(lines)
    assert not list(tmp_path.iterdir())


def test_the_kept_bag_replays_clear(tmp_path, capsys):
    assert main(["demo", "--keep", str(tmp_path / "bag")]) == 0
    capsys.readouterr()
    assert main(["replay", str(EXAMPLE_CELL), str(tmp_path / "bag"), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["problems"], result["notices"]) == ([], [])
    assert all(episode["end_s"] < 0.5 for episode in result["untrusted"])


def test_a_plan_with_targets_is_simulated_along_the_motion_that_verify_finds(tmp_path):
    down = "lin: {frame: above, xyz_mm: [0, 0, -80], rpy_deg: [180, 0, 180]}"
    steps = f"- {{module: robot1, ptp: {{frame: above, rpy_deg: [180, 0, 180]}}}}\n- {{module: robot1, {down}}}\n"
    path = copy_example(tmp_path)
    path.write_text(path.read_text() + steps + "frames: {above: {xyz_mm: [450, 0, 300]}}\n")
    cell = load_cell(path)
    recorded = [(time_ns, f"/{topic.lstrip('/')}", *rest) for time_ns, topic, *rest in simulate_cycle(cell)]
    result = replay(cell, write_bag(tmp_path / "bag", recorded))
    assert result.verdict == "clear"
    np.testing.assert_allclose(result.snapshot.joint_positions, verify_plan(cell).steps[-1].after.joint_positions)


def test_the_simulated_cycle_is_well_formed_and_can_repeat():
    feed, start_ns, carried = SceneFeed(cell := load_cell(EXAMPLE_CELL)), 10**18, False
    for cycle in range(2):
        for time_ns, topic, type_name, raw in simulate_cycle(cell, start_ns):
            assert typestore().serialize_cdr(typestore().deserialize_cdr(raw, type_name), type_name) == raw
            feed.feed(topic, raw, start_ns + time_ns)
            snapshot = feed.tick(start_ns + time_ns)
            assert snapshot.trusted or (cycle == 0 and time_ns < 5e8)
            carried |= bool(snapshot.attachments)
        start_ns += time_ns + 50_000_000
    assert (carried, snapshot.epoch) == (True, 0)
