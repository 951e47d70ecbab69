"""The documented 0.5 s and 0.2 s: a real bridge with its default parameters, on a steady clock that the test steps."""

import sys
from types import SimpleNamespace

import pytest
from cell_scene_ros.msg import AppliedRevision, Heartbeat
from support.live_cell import write_cell

from cell_scene import OfflineScene, load_cell
from cell_scene.messages.snapshot import SnapshotCodec
from cell_scene.ros import topics
from cell_scene.ros.nodes.bridge import BridgeNode
from cell_scene.ros.nodes.provider import ProviderNode
from cell_scene.ros.runtime.follower import Follower
from cell_scene.ros.runtime.process import made
from cell_scene.ros.runtime.worker_loop import Entities

OUTSIDE_PLANNER = "planners: [{name: arm, backend: moveit_py, robot: robot1}]"


class Peers:
    """Speaks for the provider and for a planner, and only when told to."""

    def __init__(self, rig, cell, lease_s):
        self.now_s = 1000.0
        self._rig = rig
        self._cell = cell
        self._lease_s = lease_s
        self._scene = OfflineScene(cell)
        entities = rig.enter_context(Entities(rig.node))
        self._snapshots = entities.publisher(topics.SNAPSHOT)
        self._heartbeats = entities.publisher(topics.HEARTBEAT)
        self._applied = entities.publisher(topics.APPLIED)

    def publish(self, snapshot):
        self.snapshot = snapshot
        self._snapshots.publish(SnapshotCodec(self._cell).encode(snapshot))

    def run(self, capability):
        self.publish(self._scene.run("nest1", capability))

    def beat(self):
        place = {"epoch": self.snapshot.epoch, "version": self.snapshot.version, "digest": self._cell.digest}
        self._heartbeats.publish(Heartbeat(**place, lease_s=self._lease_s))

    def report(self, snapshot):
        place = {"epoch": snapshot.epoch, "version": snapshot.version, "collision_revision": snapshot.revision}
        self._applied.publish(AppliedRevision(planner="arm", digest=self._cell.digest, trusted=True, **place))

    def ok_after(self, seconds, meanwhile=lambda: None):
        """The clock steps, and stands while the bridge has ample time to hear and to answer."""
        self.now_s += seconds
        for _ in range(4):
            meanwhile()
            heard = len(self._rig.oks)
            self._rig.until(lambda heard=heard: len(self._rig.oks) > heard + 3)
        return self._rig.oks[-1].data


@pytest.fixture
def peers(rig, monkeypatch):
    path = write_cell(rig.folder, more=OUTSIDE_PLANNER)
    path.write_text(path.read_text().replace("    frame: pallet_link\n", "    nominal_pose: {xyz_mm: [0, 600, 20]}\n"))
    cell = load_cell(path)
    options = {"context": rig.node.context, "namespace": rig.namespace}
    with made(ProviderNode, cell, **options) as provider:
        peers = Peers(rig, cell, provider.value("lease_s"))
    for owner in (Follower, BridgeNode):
        monkeypatch.setattr(sys.modules[owner.__module__], "time", SimpleNamespace(monotonic=lambda: peers.now_s))
    with made(BridgeNode, cell, **options) as bridge:
        bridge.start()
        peers.run("unclamp")
        rig.until(lambda: peers.ok_after(0, lambda: (peers.beat(), peers.report(peers.snapshot))))
        yield peers


def test_ok_outlasts_the_provider_by_half_a_second(peers):
    def planner_goes_on():
        peers.report(peers.snapshot)

    assert peers.ok_after(0.499, planner_goes_on)
    assert not peers.ok_after(0.002, planner_goes_on)


def test_one_heartbeat_that_a_stall_held_up_brings_no_trust_back(peers):
    def planner_goes_on():
        peers.report(peers.snapshot)

    assert not peers.ok_after(2, planner_goes_on)
    peers.beat()
    assert not peers.ok_after(0, planner_goes_on)
    peers.beat()
    assert peers.ok_after(0, planner_goes_on)


def test_ok_outlasts_a_silent_planner_by_half_a_second(peers):
    assert peers.ok_after(0.499, peers.beat)
    assert not peers.ok_after(0.002, peers.beat)


def test_a_planner_may_lag_behind_a_revision_for_a_fifth_of_a_second(peers):
    held = peers.snapshot

    def planner_lags():
        peers.beat()
        peers.report(held)

    peers.run("clamp")
    assert peers.ok_after(0, planner_lags)
    assert peers.ok_after(0.199, planner_lags)
    assert not peers.ok_after(0.002, planner_lags)
    assert peers.ok_after(0, lambda: peers.report(peers.snapshot))
