"""The nodes on separate hosts, which are network namespaces of the test's own. test_hosts.py runs this file."""

import subprocess
from contextlib import ExitStack

import pytest
from support.live import Program, until
from support.live_cell import CLOSED, OPEN, STROKE, write_cell

from cell_scene.ros.runtime.peers import ROLES

ADDRESSES = [f"10.77.0.{number}" for number in range(1, 5)]  # The test's own, then one for each node.


def ip(command, prefix=()):
    subprocess.run([*prefix, "ip", *command.split()], check=True)


class Host:
    """Has its own network and its own /dev/shm, and one cable to the test's switch."""

    def __init__(self, stack, folder, address):
        self.cable = f"cable{address[-1]}"
        script = "mount -t tmpfs tmpfs /dev/shm && echo ready && exec sleep infinity"
        holder = Program(["unshare", "--net", "--mount", "sh", "-c", script], folder / f"{self.cable}.log")
        stack.callback(holder.kill)
        until(lambda: "ready" in holder.output)
        self.prefix = ["nsenter", f"--target={holder.process.pid}", "--net", "--mount"]
        ip(f"link add {self.cable} type veth peer name eth0 netns {holder.process.pid}")
        ip(f"link set {self.cable} master switch up")
        for command in (f"address add {address}/24 dev eth0", "link set eth0 up", "link set lo up"):
            ip(command, self.prefix)


@pytest.fixture
def hosts(tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_STATIC_PEERS", ";".join(ADDRESSES))
    with ExitStack() as stack:
        ip("link add switch up type bridge")
        stack.callback(ip, "link delete switch")
        ip(f"address add {ADDRESSES[0]}/24 dev switch")
        yield {role: Host(stack, tmp_path, address) for role, address in zip(ROLES, ADDRESSES[1:], strict=True)}


def test_a_clamp_during_a_partition_is_never_hidden_behind_a_trusted_open_world(hosts, rig):
    """The PLC's watchdog is too long to help."""
    cell = write_cell(rig.folder)
    for role, host in hosts.items():
        rig.launch_node(role, cell, prefix=host.prefix)
    rig.settled(STROKE)
    rig.bring_to("unclamp", OPEN)

    ip(f"link set {hosts['scene_provider'].cable} nomaster")
    rig.until_ok(False)
    rig.until(lambda: not rig.applied[-1].trusted and "Lost contact" in rig.programs["scene_provider"].output)
    assert rig.check().verdict == "unknown"
    since = len(rig.applied)
    rig.plant.begin("clamp")
    ip(f"link set {hosts['scene_provider'].cable} master switch")

    rig.settled(STROKE)
    assert rig.trusted_jaw_ranges(since) == {STROKE}
    assert rig.check().verdict == "blocked"
    rig.bring_to("clamp", CLOSED)
