"""What the nodes tell each other, on real rclpy in the test's own process."""

from cell_scene_ros.msg import Peer
from support.live_cell import write_cell

from cell_scene.cell.load import load_cell
from cell_scene.ros.nodes.bridge import BridgeNode
from cell_scene.ros.runtime import cell_node
from cell_scene.ros.runtime.process import made


def test_a_bridge_says_at_once_that_it_is_active(rig, monkeypatch):
    """The provider takes its silence for a cut network only from then on, and scene/ok may already be true."""
    monkeypatch.setattr(cell_node, "REPEAT_S", 3600.0)
    cell, heard = load_cell(write_cell(rig.folder)), rig.record(Peer, "scene/peers")
    with made(BridgeNode, cell, context=rig.node.context, namespace=rig.namespace) as bridge:
        rig.until(lambda: bridge.count_subscribers(bridge.resolve_topic_name("scene/peers")) == 2)
        bridge.start()
        rig.until(lambda: any(peer.digest for peer in heard))
        assert (heard[-1].role, heard[-1].digest) == ("actuation_bridge", cell.digest)
