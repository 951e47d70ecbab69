"""The example's cycle with the noise and the delays of real sources is still clear."""

import numpy as np
import pytest
from support import messages
from support.bags import write_bag
from support.cells import copy_example, edit
from support.fed_cell import WALL_S
from support.messages import DETECTIONS, STATUS, TF, row, seen
from support.shifts import PERIOD_NS, START_NS, joint_states

from cell_scene.actuation.packml import State
from cell_scene.cell.load import load_cell
from cell_scene.example import EXAMPLE_CELL
from cell_scene.messages.detections import decode_detections, encode_detections
from cell_scene.replay import ReplayOptions, replay
from cell_scene.replay.simulation import simulate_cycle
from cell_scene.timing import to_ns


def with_noise(raw, rng, noise_m):
    frame, found = decode_detections(raw)
    moved = [each._replace(row=(*(each.row[:3] + rng.uniform(-noise_m, noise_m, 3)), *each.row[3:])) for each in found]
    return encode_detections(found[0].stamp_ns, frame, moved) if found else raw


@pytest.mark.parametrize("stamps_from_s", [WALL_S, 12])
@pytest.mark.parametrize(("noise_mm", "error_mm", "camera_s"), [(0.3, 0.6, 0.05), (1, 2, 0.2)])
def test_noise_and_delay_raise_no_alarm(tmp_path, noise_mm, error_mm, camera_s, stamps_from_s):
    path = edit(copy_example(tmp_path), "aliases: [block]", f"aliases: [block]\n    pose_error_mm: {error_mm}")
    cell, rng, recorded = load_cell(path), np.random.default_rng(1), []
    delays_s = {"detections": camera_s, "/tf": camera_s, "packml": 0.03, "joint_states": 0.005}
    for time_ns, topic, type_name, raw in simulate_cycle(cell, to_ns(1) * stamps_from_s):
        sent = with_noise(raw, rng, noise_mm / 1000) if topic == "detections" else raw
        recorded.append(
            (to_ns(1) * WALL_S + time_ns + to_ns(delays_s[topic]), f"/{topic.lstrip('/')}", type_name, sent)
        )
    result = replay(cell, write_bag(tmp_path / "bag", sorted(recorded, key=lambda message: message[0])))
    assert (result.verdict, result.contacts, result.notices.listed) == ("clear", (), [])
    assert all(result.seconds(each.end_ns) < 1 for each in result.untrusted.listed)


@pytest.mark.parametrize("speed_rad_s", [0.9, 1.0])
def test_a_part_that_the_arm_hides_in_passing_stays_known_when_nothing_else_makes_news(tmp_path, speed_rad_s):
    cell = load_cell(EXAMPLE_CELL)
    over_pallet = np.array([0.507099, 0.603675, 1.572939, 0, 0.964979, 0.507099])
    turned = np.clip(speed_rad_s * (np.arange(0, 4, PERIOD_NS / 1e9) - 1), 0, 2) - 1
    recorded = list(joint_states(cell, over_pallet + turned[:, None] * np.eye(6)[0]))
    recorded.append((START_NS, "/tf_static", TF, messages.tf((0, "world", "pallet_link", row(0.45, 0.25, 0.015)))))
    for state in (State.EXECUTE, State.COMPLETE):
        recorded.append((START_NS, "/packml", STATUS, messages.status(0, "gripper1", state, "release")))
    for step in range(0, len(turned) - 40, 10):
        stamp_ns = START_NS + step * PERIOD_NS
        found = [seen(row(0.45, 0.25, 0.06), "part")] if abs(turned[step]) > 0.25 else []
        picture = messages.detections(stamp_ns, "world", *found)
        recorded.append((stamp_ns + to_ns(0.3), "/detections", DETECTIONS, picture))
    bag = write_bag(tmp_path / "bag", sorted(recorded, key=lambda message: message[0]))
    for period_s in (0, None):
        result = replay(cell, bag, ReplayOptions(period_s=period_s))
        assert [each.reason.code for each in result.untrusted.listed if result.seconds(each.start_ns) > 1] == []
        assert result.verdict == "clear"
