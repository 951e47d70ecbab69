"""Real tf2's answers. Debian's python3-tf2 is built for the system's Python, so this file also runs there."""

import json
import subprocess
import sys

SYSTEM_PYTHON = "/usr/bin/python3"


def ask_tf2(cases):
    """A case has transforms (static, stamp_ns, parent, child, row) and queries (target, source, time_ns or 0).

    Returns for each query a row, or None where tf2 refuses.
    """
    import pytest

    if subprocess.run([SYSTEM_PYTHON, "-I", "-c", "import tf2_py"], capture_output=True).returncode:
        pytest.skip("needs Debian's python3-tf2 for /usr/bin/python3")
    done = subprocess.run([SYSTEM_PYTHON, "-I", __file__], input=json.dumps(cases), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def _answers(case):
    import rospy
    import tf2_py
    from geometry_msgs.msg import Quaternion, TransformStamped, Vector3

    core = tf2_py.BufferCore()
    for static, stamp_ns, parent, child, row in case["transforms"]:
        message = TransformStamped(child_frame_id=child)
        message.header.stamp, message.header.frame_id = rospy.Time(0, stamp_ns), parent
        message.transform.translation, message.transform.rotation = Vector3(*row[:3]), Quaternion(*row[3:])
        (core.set_transform_static if static else core.set_transform)(message, "test")
    for target, source, time_ns in case["queries"]:
        try:
            found = core.lookup_transform_core(target, source, rospy.Time(0, time_ns)).transform
        except tf2_py.TransformException:
            yield None
        else:
            move, turn = found.translation, found.rotation
            yield [move.x, move.y, move.z, turn.x, turn.y, turn.z, turn.w]


if __name__ == "__main__":
    json.dump([list(_answers(case)) for case in json.load(sys.stdin)], sys.stdout)
