"""Several hosts, and several cells."""

import subprocess
import sys
from pathlib import Path

from support.live import Rig
from support.live_cell import CLOSED, OPEN, STROKE, write_cell


def test_nodes_on_separate_hosts_come_through_a_partition():
    """In a process and a network of its own: DDS lists the interfaces only once, and other tests' nodes would too."""
    apart = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    command = [*apart, sys.executable, "-m", "pytest", "-q", Path(__file__).with_name("partition.py")]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_two_cells_side_by_side_keep_to_themselves(rig, tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("neighbour"), "neighbour") as neighbour:
        rig.launch_suite(write_cell(rig.folder))
        neighbour.launch_suite(write_cell(neighbour.folder, nest_x_mm=600))
        for each in (rig, neighbour):
            each.settled(STROKE)
        still = neighbour.bring_to("unclamp", OPEN)
        rig.bring_to("clamp", CLOSED)
        rig.programs["run"].kill()
        assert neighbour.settled(OPEN).collision_revisions == still.collision_revisions
        assert len({each.digest for each in neighbour.snapshots} | {each.digest for each in rig.snapshots}) == 2
