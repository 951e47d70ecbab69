"""The CPU of the whole scene_provider process for each TF message, beside a process that only runs tf2_ros's listener.

Both hear the same 200 moving frames at 30 Hz, and end with the same pose. The provider tracks five of them and
publishes its snapshots and journal. It needs a sourced ROS 2 with tf2_ros.
"""

import json
import os
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import HERE, Ratio, lacks

RATE_HZ, MESSAGES = 30, 450


def listen():
    """Prints, for each line that it reads, how many messages it has had and where the first frame is."""
    import threading

    import rclpy
    from tf2_ros import Buffer, TransformListener

    class Counting(TransformListener):
        count = 0

        def callback(self, data):
            super().callback(data)
            self.count += 1

    rclpy.init()
    node, buffer = rclpy.create_node("listener"), Buffer()
    listener = Counting(buffer, node)
    threading.Thread(target=rclpy.spin, args=(node,), daemon=True).start()
    for _ in sys.stdin:
        x_m = listener.count and buffer.lookup_transform("world", "frame_0", rclpy.time.Time()).transform.translation.x
        print(json.dumps([listener.count, x_m]), flush=True)


def cpu_s(process):
    user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def seconds_per_message(rig, folder):
    from diagnostic_msgs.msg import DiagnosticArray
    from support.busy_tf import FRAMES, pose_at
    from support.fed_cell import objects_cell
    from support.live import xyz_of
    from tf2_msgs.msg import TFMessage

    from cell_scene.messages.tf import encode_transforms

    provider = rig.launch_node("scene_provider", objects_cell(folder, FRAMES[:5])).process
    command = [sys.executable, __file__, "listen", "--ros-args", "-r", f"/tf:=/{rig.namespace}/tf"]
    listener = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    rig.callback(listener.kill)
    reports, tf = rig.record(DiagnosticArray, "/diagnostics"), rig.node.create_publisher(TFMessage, "tf", 100)
    rig.plant.silent = {"plc", "camera", "driver"}
    rig.until(lambda: tf.get_subscription_count() == 2)

    def publish(steps):
        """Returns (CPU seconds, messages) of each so far."""
        for step in steps:
            poses = [(time.time_ns(), "world", frame, pose_at(i, step / RATE_HZ)) for i, frame in enumerate(FRAMES)]
            tf.publish(encode_transforms(poses))
            time.sleep(1 / RATE_HZ)
        x_m = poses[0][3][0]
        rig.until(lambda: abs(ask_listener()[1] - x_m) < 1e-9)
        rig.snapshot(lambda each: abs(xyz_of(each, FRAMES[0])[0] - x_m) < 2e-4)
        spent, heard = (cpu_s(provider), cpu_s(listener)), len(reports)
        rig.until(lambda: len(reports) > heard + 1)
        inputs = next(each for each in reports[-1].status if each.name.endswith(": inputs"))
        taken = next(int(pair.value) for pair in inputs.values if pair.key.endswith("tf"))
        return zip(spent, (taken, ask_listener()[0]), strict=True)

    def ask_listener():
        print(file=listener.stdin, flush=True)
        return json.loads(listener.stdout.readline())

    before, after = list(publish(range(RATE_HZ))), list(publish(range(RATE_HZ, RATE_HZ + MESSAGES)))
    return [(end[0] - start[0]) / (end[1] - start[1]) for start, end in zip(before, after, strict=True)]


def measure():
    if "ROS_DISTRO" not in os.environ or find_spec("tf2_ros") is None:
        lacks("the CPU beside tf2's listener needs a sourced ROS 2 with tf2_ros")
        return
    done = subprocess.run([HERE.parent / "scripts/with-ros", "python", __file__], stdout=subprocess.PIPE, check=True)
    ours_s, theirs_s = json.loads(done.stdout.splitlines()[-1])
    detail = f"{ours_s * 1e3:.2f} ms a message; tf2_ros {theirs_s * 1e3:.2f} ms"
    yield Ratio("tf2: the provider's process, vs a bare TransformListener", theirs_s / ours_s, 2, detail)


if __name__ == "__main__":
    if "listen" in sys.argv:
        listen()
    else:
        from support.live import Rig

        with TemporaryDirectory() as folder, Rig(Path(folder), "bench") as rig:
            print(json.dumps(seconds_per_message(rig, Path(folder))))
