"""A restart of all the nodes at once."""

from cell_scene_ros import srv
from geometry_msgs.msg import Pose
from support.live_cell import write_cell


def test_a_part_attached_by_service_is_not_forgotten(rig, monkeypatch):
    monkeypatch.setenv("ROS_HOME", str(rig.folder / "ros_home"))
    run = rig.launch_suite(write_cell(rig.folder))
    epoch = rig.snapshot(lambda each: each.trusted).epoch
    assert rig.call(srv.Attach, "scene/attach", object="part", link="robot1__tool", use_pose=True, pose=Pose()).success
    run.stop()
    run.start()
    rig.snapshot(lambda each: each.epoch != epoch and [reason.subject for reason in each.reasons] == ["part"])
    assert not any(each.trusted for each in rig.snapshots if each.epoch != epoch)
    assert rig.call(srv.SetPresence, "scene/set_presence", object="part", present=False).success
    rig.snapshot(lambda each: each.trusted)
    assert not list((rig.folder / "ros_home" / "cell_scene").iterdir())
