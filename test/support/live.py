"""Our nodes as real processes, and plain rclpy nodes that drive and watch them from the test's process."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from tempfile import NamedTemporaryFile

from cell_scene_ros import srv
from cell_scene_ros.msg import AppliedRevision, PackMLStatus, SceneSnapshot
from geometry_msgs.msg import TransformStamped
from rclpy.exceptions import InvalidHandle
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool
from tf2_msgs.msg import TFMessage
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from cell_scene.ros.runtime.clock import stamp_of
from cell_scene.ros.runtime.peers import ROLES
from cell_scene.ros.runtime.process import private_node
from support.forked import Forked, python_words
from support.live_cell import INTO_NEST, JOINTS, PARKED

DEADLINE_S = 240
# Leases that an emulated node on a busy machine can keep.
PATIENT = {"lease_s": 3, "max_lag_s": 3}
# A benchmark must see the real start, and the real memory.
_FORKS = os.environ.get("CELL_SCENE_ROS") == "emulated" and "PYTEST_VERSION" in os.environ
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def until(condition, explain=lambda: ""):
    """The condition's first true value."""
    deadline_s = time.monotonic() + DEADLINE_S
    while not (value := condition()):
        assert time.monotonic() < deadline_s, f"Not within {DEADLINE_S} s. {explain()}"
        time.sleep(0.02)
    return value


def ros_args(namespace, **parameters):
    pairs = [word for name, value in (PATIENT | parameters).items() for word in ("-p", f"{name}:={value}")]
    remaps = [word for name in ("tf", "tf_static", "clock") for word in ("-r", f"/{name}:={name}")]
    return ["--ros-args", "-r", f"__ns:=/{namespace}", *remaps, *pairs]


def cell_scene(*words):
    command = ["cell-scene", *map(str, words)]
    if not _FORKS:
        return subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE_S)
    with NamedTemporaryFile("r") as stdout, NamedTemporaryFile("r") as stderr:
        process = Forked(python_words(command), stdout.name, stderr.name)
        try:
            return subprocess.CompletedProcess(command, process.wait(DEADLINE_S), stdout.read(), stderr.read())
        finally:
            process.kill()


class Program:
    """``may_fork``: under emulation, a Python program is spared its interpreter's start and end."""

    def __init__(self, command, log, may_fork=True):
        self.command, self._log = [str(word) for word in command], log
        self._words = python_words(self.command) if may_fork and _FORKS else None
        self.start()

    def start(self):
        self._end_expected = False
        with self._log.open("a") as log:
            if self._words:
                self.process = Forked(self._words, self._log, self._log)
            else:
                self.process = subprocess.Popen(self.command, stdout=log, stderr=log)

    @property
    def crashed(self):
        return not self._end_expected and bool(self.process.poll())

    def kill(self):
        self.process.kill()
        self.wait()

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.wait()

    def wait(self):
        self._end_expected = True
        return self.process.wait(DEADLINE_S)

    @contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    @property
    def output(self):
        return self._log.read_text()


class Plant:
    """A PLC, a camera and a joint driver that repeat themselves. Name one in ``silent`` to stop it."""

    def __init__(self, node):
        self.packml = node.create_publisher(PackMLStatus, "packml", 1000)
        self.tf = node.create_publisher(TFMessage, "tf", 100)
        self.joint_states = node.create_publisher(JointState, "joint_states", 10)
        self.silent, self.skew_ns = set(), {"camera": 0, "driver": 0}
        self.pallet_xyz, self.positions = (0.0, 0.6, 0.02), PARKED
        self.time_ns = time.time_ns
        self.status = PackMLStatus(instance="nest1", state=PackMLStatus.IDLE, watchdog_s=3600.0)
        self._lock, self._stop = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._repeat)
        self._thread.start()

    def close(self):
        self._stop.set()
        self._thread.join()

    def enter(self, state, capability=""):
        with self._lock:
            self.status.state, self.status.capability = getattr(PackMLStatus, state), capability
            self.packml.publish(self.status)

    def begin(self, capability):
        for state in ("RESETTING", "IDLE"):
            self.enter(state)
        for state in ("STARTING", "EXECUTE"):
            self.enter(state, capability)

    def run(self, capability):
        self.begin(capability)
        self.enter("COMPLETE", capability)

    def transform(self, child, xyz):
        transform = TransformStamped(child_frame_id=child)
        transform.header.frame_id, transform.header.stamp = "world", self.stamp("camera")
        translation = transform.transform.translation
        translation.x, translation.y, translation.z = xyz
        return transform

    def stamp(self, source):
        return stamp_of(self.time_ns() + self.skew_ns[source])

    def _repeat(self):
        while not self._stop.wait(0.2):
            if "camera" not in self.silent:
                self.tf.publish(TFMessage(transforms=[self.transform("pallet_link", self.pallet_xyz)]))
            if "driver" not in self.silent:
                state = JointState(name=JOINTS, position=self.positions)
                state.header.stamp = self.stamp("driver")
                self.joint_states.publish(state)
            with self._lock:
                if "plc" not in self.silent:
                    self.packml.publish(self.status)


def jaw_range(snapshot, nest="nest1"):
    column = snapshot.joint_names.index(f"{nest}__jaw_left")
    return tuple(round(value, 9) for value in snapshot.joint_ranges[2 * column : 2 * column + 2])


def xyz_of(snapshot, entity_id):
    row = snapshot.entity_ids.index(entity_id)
    return tuple(round(value, 6) for value in snapshot.poses[7 * row : 7 * row + 3])


def codes(reasons):
    return {reason.code for reason in reasons}


def trajectory(points):
    return JointTrajectory(joint_names=JOINTS, points=[JointTrajectoryPoint(positions=point) for point in points])


class Rig(ExitStack):
    """One cell in a namespace of its own: its programs, its plant, and all that it has published."""

    def __init__(self, folder, namespace):
        super().__init__()
        self.folder, self.namespace, self.programs = folder, namespace, {}
        self.node = self.enter_context(private_node(namespace))
        self.plant = Plant(self.node)
        self.callback(self.plant.close)
        self.snapshots = self.record(
            SceneSnapshot, "scene/snapshot", QoSProfile(depth=1000, durability=LATCHED.durability)
        )
        self.applied = self.record(AppliedRevision, "scene/applied")
        self.oks = self.record(Bool, "scene/ok")
        self._clients = {}
        self._executor, self._spinning = SingleThreadedExecutor(context=self.node.context), True
        self._executor.add_node(self.node)
        self._spinner = threading.Thread(target=self._spin)
        self._spinner.start()
        self.callback(self._stop_spinning)

    def record(self, message_type, topic, qos=1000, raw=False):
        messages = []
        self.node.create_subscription(message_type, topic, messages.append, qos, raw=raw)
        return messages

    @contextmanager
    def recording(self, message_type, topic, qos=1000):
        messages = []
        subscription = self.node.create_subscription(message_type, topic, messages.append, qos)
        try:
            yield messages
        finally:
            self.node.destroy_subscription(subscription)

    def stop_recording(self):
        """Leaves the cores to a benchmark."""
        for subscription in list(self.node.subscriptions):
            self.node.destroy_subscription(subscription)

    def launch(self, name, command, may_fork=True):
        self.programs[name] = program = Program(command, self.folder / f"{name}.log", may_fork)
        self.callback(program.kill)
        return program

    def launch_node(self, role, cell, *, name=None, prefix=(), **parameters):
        arguments = ros_args(self.namespace, cell=cell, **parameters)
        return self.launch(name or role, [*prefix, sys.executable, "-m", "cell_scene.ros.main", role, *arguments])

    def launch_nodes(self, cell, **parameters):
        for role in ROLES:
            self.launch_node(role, cell, **parameters)

    def launch_suite(self, cell, **parameters):
        return self.launch("run", ["cell-scene", "run", cell, *ros_args(self.namespace, **parameters)])

    def until(self, condition):
        """Fails at once, not at the deadline, if a program has crashed."""

        def met():
            crashed = [name for name, program in self.programs.items() if program.crashed]
            value = condition()
            assert value or not crashed, f"{crashed} ended. {self._explain()}"
            return value

        return until(met, self._explain)

    def snapshot(self, condition=lambda snapshot: True):
        """The latest, once it meets the condition."""
        return self.until(lambda: self.snapshots and condition(latest := self.snapshots[-1]) and latest)

    def settled(self, jaws):
        """Waits for a trusted snapshot with this range of the left jaw, for the planner to hold it, and for ok."""
        snapshot = self.snapshot(lambda each: each.trusted and jaw_range(each) == jaws)
        place = snapshot.epoch, snapshot.version
        self.until(
            lambda: (
                self.applied
                and self.applied[-1].trusted
                and (self.applied[-1].epoch, self.applied[-1].version) >= place
            )
        )
        self.until_ok(True)
        return snapshot

    def until_ok(self, wanted):
        heard = len(self.oks)
        self.until(lambda: len(self.oks) > heard and self.oks[-1].data is wanted)

    def bring_to(self, capability, jaws):
        """Runs the capability once the provider listens to the PLC."""
        self.snapshot(lambda each: each.module_states[each.module_names.index("nest1")])
        self.plant.run(capability)
        return self.settled(jaws)

    def move_tool(self, positions):
        """Waits until it stands still there, since a robot that has just moved is padded for its speed."""
        self.plant.positions = x, z = positions
        self.snapshot(lambda each: xyz_of(each, "robot1__tool") == (x, 0.0, z) and max(each.joint_stray) < 0.001)

    def ask(self, service_type, name, /, **fields):
        """Returns a future."""
        if name not in self._clients:
            self._clients[name] = self.node.create_client(service_type, name)
        self.until(self._clients[name].service_is_ready)
        return self._clients[name].call_async(service_type.Request(**fields))

    def call(self, service_type, name, /, **fields):
        future = self.ask(service_type, name, **fields)
        self.until(future.done)
        return future.result()

    def check(self, points=INTO_NEST):
        response = self.call(srv.CheckTrajectory, "scene/check_trajectory", trajectory=trajectory(points))
        assert response.success, response.failure
        return response.result

    def trusted_jaw_ranges(self, since):
        """Every range of the left jaw that a planner has called trusted, from report number ``since`` on."""
        places = {(each.epoch, each.version) for each in self.applied[since:] if each.trusted}
        return {jaw_range(each) for each in self.snapshots if (each.epoch, each.version) in places}

    def _explain(self):
        last = self.snapshots[-1] if self.snapshots else None
        state = last and (
            jaw_range(last) if "nest1__jaw_left" in last.joint_names else "",
            last.module_basis,
            last.reasons,
            last.notices,
        )
        logs = "".join(f"\n--- {name}\n{program.output}" for name, program in self.programs.items())
        return f"Snapshot: {state}\nApplied: {self.applied[-1:]}\nok: {self.oks[-1:]}{logs}"

    def _spin(self):
        while self._spinning:
            with suppress(InvalidHandle):  # A subscription was destroyed under it.
                self._executor.spin_once(timeout_sec=0.5)

    def _stop_spinning(self):
        self._spinning = False
        self._executor.wake()
        self._spinner.join()
