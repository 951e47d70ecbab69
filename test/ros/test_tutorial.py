"""The tutorial's live step."""

import time

from std_msgs.msg import Bool
from support.docs import TUTORIAL, Reader, blocks, live_blocks
from support.live import ros_args, xyz_of

from cell_scene.cell.load import load_cell
from cell_scene.replay.simulation import simulate_cycle
from cell_scene.ros.nodes.inputs import message_class


def test_the_tutorials_cell_runs_its_cycle_live(rig, monkeypatch):
    reader, init = Reader(rig.folder), blocks(TUTORIAL, "console")[0]
    for block in blocks(TUTORIAL):
        if block.title or block == init:
            reader.do(block)
    cell = rig.folder / "cell.yaml"
    cell.write_text(cell.read_text() + "defaults: {max_age_s: 60}")  # For an emulated node on a busy machine.
    rig.plant.silent |= {"camera", "driver", "plc"}
    cycle = list(simulate_cycle(load_cell(cell)))
    types = {topic: message_class(name) for _, topic, name, _ in cycle}
    publishers = {topic: rig.node.create_publisher(each, topic, 1000) for topic, each in types.items()}
    permits = rig.record(Bool, "scene/permit/station/close")
    (run,) = (words for block in live_blocks(TUTORIAL) for words in block.commands)
    monkeypatch.chdir(rig.folder)
    rig.launch("run", [*run, *ros_args(rig.namespace)])
    rig.until(lambda: permits and all(each.get_subscription_count() for each in publishers.values()))
    assert not permits[-1].data

    def is_closed_on_the_part(snapshot):
        return "close completed" in snapshot.module_basis and xyz_of(snapshot, "part") == (0.4, 0, 0.03)

    def plays_through():
        """A node that is starved for longer than its lease rightly doubts what it has heard. So it is told again."""
        began_ns = time.monotonic_ns()
        for time_ns, topic, _, raw in cycle:
            time.sleep(max(began_ns + time_ns - time.monotonic_ns(), 0) / 1e9)
            publishers[topic].publish(raw)
        time.sleep(1)
        return any(map(is_closed_on_the_part, rig.snapshots)) and any(ok.data for ok in rig.oks)

    rig.until(plays_through)
