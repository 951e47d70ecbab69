"""The provider's subscriptions, on real rclpy in the test's own process."""

import pytest
from support.live import until
from support.messages import TF, joints, row, tf

from cell_scene.ros.nodes.inputs import BURST_DEPTH, message_class, open_input
from cell_scene.ros.runtime.process import private_node
from cell_scene.ros.runtime.worker_loop import Entities
from cell_scene.sources.channels import Channel, Kind

MESSAGES = {
    Kind.TF: (TF, lambda number: tf((number, "world", "crate", row()))),
    Kind.JOINT_STATES: ("sensor_msgs/msg/JointState", lambda number: joints(number, {"x": 0.0})),
}


@pytest.mark.parametrize("kind", MESSAGES)
@pytest.mark.parametrize("count", [500, BURST_DEPTH + 200])
def test_a_burst_between_two_readings_is_kept_and_a_flood_keeps_its_newest(kind, count):
    """A broadcaster that sends frame after frame would otherwise lose the same first ones in every round."""
    type_name, message = MESSAGES[kind]
    with private_node("bursts") as node, Entities(node) as entities:
        opened = open_input(entities, Channel(topic="burst", type=type_name, kind=kind))
        publisher = node.create_publisher(message_class(type_name), "burst", count)
        until(publisher.get_subscription_count)
        sent = [message(number) for number in range(count)]
        for raw in sent:
            publisher.publish(raw)
        taken = []
        until(lambda: taken.extend(opened.take()) or (taken and taken[-1].startswith(sent[-1])))
    assert min(count, BURST_DEPTH) <= len(taken) <= count
    assert taken[0].startswith(sent[-len(taken)])
