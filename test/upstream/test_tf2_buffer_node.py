"""The provider with a real tf2_ros.Buffer as its pose source."""

import pytest

pytest.importorskip("tf2_ros", reason="needs a sourced ROS 2 Jazzy: tf2_ros has no wheel")

from support.live import Rig, xyz_of
from support.live_cell import STROKE, write_cell


def test_the_pallet_is_followed_and_goes_stale(tmp_path):
    with Rig(tmp_path, "buffered") as rig:
        rig.launch_suite(write_cell(tmp_path), pose_source="tf2_buffer")
        assert xyz_of(rig.settled(STROKE), "pallet") == rig.plant.pallet_xyz
        rig.plant.pallet_xyz = (0.2, 0.6, 0.02)
        rig.snapshot(lambda each: each.trusted and xyz_of(each, "pallet") == (0.2, 0.6, 0.02))
        rig.plant.silent.add("camera")
        assert [reason.subject for reason in rig.snapshot(lambda each: not each.trusted).reasons] == ["pallet"]
