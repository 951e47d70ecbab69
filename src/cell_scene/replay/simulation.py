"""The messages that a cell's controller, robot drivers and cameras would send while its plan runs once."""

from collections.abc import Iterator, Mapping, Sequence
from struct import pack
from typing import NamedTuple

import numpy as np

from cell_scene.actuation.packml import State, Status
from cell_scene.errors import CellSceneError
from cell_scene.geometry.poses import Floats, xyz_xyzw_from_pose
from cell_scene.messages.detections import Detection, encode_detections, encode_pose
from cell_scene.messages.pose_rows import Row
from cell_scene.messages.tf import encode_transforms
from cell_scene.model.cell import Capability, Cell, Instance
from cell_scene.model.plan import MoveStep, OpStep, Step
from cell_scene.scene.offline import OfflineScene
from cell_scene.sources.channels import TYPES, Kind
from cell_scene.sources.joint_states import encode_joint_state, message_names, undriven_joints
from cell_scene.sources.status import encode_status
from cell_scene.timing import SECOND_NS, to_ns

STEP_NS = SECOND_NS // 20
JOINT_SPEED = 0.8
"""Of whichever joint has furthest to go, in rad/s or m/s."""

_PAUSE_S = 0.3
_STRAIGHT = 2e-5  # Radians or metres by which a waypoint may lie off the line that replaces it.
_STROKE_S = 0.5  # For a capability without a nominal duration.
_STEPS_FOR_A_PICTURE = 2
_STEPS_FOR_A_REPEAT = 10
# Its bytes are no UTF-8, and as a double they are about 1e-24: nothing else in a message looks like them.
_BLANK_NS = 0x7EC1F5FF * SECOND_NS + 0x3AFEC0FD

type Sent = tuple[int, str, str, bytes]
"""The time since the cycle began, the topic as the cell names it, its type, and the serialised message."""


def simulate_cycle(cell: Cell, start_ns: int = 0) -> Iterator[Sent]:
    """In the order of time, stamped from ``start_ns`` on. Observed objects begin at their nominal poses.

    Each module first runs the capability that leads to its initial state, as a controller does when it homes.
    """
    plant = SimulatedPlant(cell, start_ns)
    for instance in cell.instances.values():
        if (homing := homing_of(cell, instance)) is not None:
            yield from plant.run(instance.name, homing)
    for step, motion in zip(cell.plan, _motions_of(cell), strict=True):
        yield from plant.move(motion.joints, motion.way_in)
        if isinstance(step, OpStep):
            yield from plant.run(step.instance, cell.instances[step.instance].capabilities[step.capability])
        yield from plant.move(motion.joints, motion.way_out)
    yield from plant.wait(_PAUSE_S)


def homing_of(cell: Cell, instance: Instance) -> Capability | None:
    """The capability that leads to a module's initial state, if it has one."""
    initial = dict(zip(cell.kinematics.column, cell.initial_positions.tolist(), strict=True))
    for capability in instance.capabilities.values():
        is_initial = all(initial[joint] == target for joint, target in capability.targets.items())
        if is_initial and (capability.targets or capability.releases):
            return capability
    return None


class _StepMotion(NamedTuple):
    """The waypoints of a step: before its capability runs, and after. A move has only the first."""

    joints: Sequence[str] = ()
    way_in: Sequence[Floats] = ()
    way_out: Sequence[Floats] = ()


def _motions_of(cell: Cell) -> Iterator[_StepMotion]:
    """As the file has them. If any is left to be worked out, they are those of `verify_plan`."""
    if all(map(_is_spelt_out, cell.plan)):
        for step in cell.plan:
            yield _StepMotion(step.joints, list(step.path)) if isinstance(step, MoveStep) else _StepMotion()
        return
    from cell_scene.programs.verify import verify_plan  # It loads the proof.

    for result in verify_plan(cell).steps[1:]:
        if not len(result.waypoints) and not isinstance(result.step, OpStep):
            raise CellSceneError(f"Step {result.number} cannot be simulated: {result.result.text} Run `verify`.")
        work = len(result.waypoints) if result.work_waypoint is None else result.work_waypoint
        yield _StepMotion(result.joints, _corners(result.waypoints[: work + 1]), _corners(result.waypoints[work:]))


def _is_spelt_out(step: Step) -> bool:
    if isinstance(step, OpStep):
        return step.at is None
    return isinstance(step, MoveStep) and not step.searches


def _corners(waypoints: Floats) -> list[Floats]:
    """After the first. Those of a finely divided line are left out, since each takes a step of time."""
    corners = []
    start = 0
    for end in range(2, len(waypoints)):
        chord = waypoints[end] - waypoints[start]
        offsets = waypoints[start + 1 : end] - waypoints[start]
        shares = np.clip(offsets @ chord / (chord @ chord or 1.0), 0.0, 1.0)
        if np.abs(offsets - shares[:, None] * chord).max() > _STRAIGHT:
            start = end - 1
            corners.append(waypoints[start])
    return corners + list(waypoints[1:][-1:])


class _Repeated:
    """A message that is encoded once, stamped ``_BLANK_NS``, and sent again and again with the time filled in."""

    def __init__(self, topic: str, kind: Kind, raw: bytes) -> None:
        self.topic = topic
        self.type_name = TYPES[kind]
        self._between_stamps = raw.split(_packed_stamp(_BLANK_NS))

    def at(self, stamp_ns: int) -> bytes:
        return _packed_stamp(stamp_ns).join(self._between_stamps)


def _packed_stamp(stamp_ns: int) -> bytes:
    return pack("<iI", *divmod(stamp_ns, SECOND_NS))


class SimulatedPlant:
    """The offline scene plays the real cell: it knows where a part is once it has been put down."""

    def __init__(self, cell: Cell, start_ns: int) -> None:
        self._cell = cell
        self._start_ns = start_ns
        self._steps = 0
        self._truth = OfflineScene(cell)
        self._positions = dict(zip(cell.kinematics.column, cell.initial_positions.tolist(), strict=True))
        self._drivers = _joint_drivers(cell)
        modules = (name for name, each in cell.instances.items() if each.capabilities)
        self._statuses = {name: _status_message(cell, Status(name, State.IDLE)) for name in modules}
        self._observed = [name for name, spec in cell.objects.items() if spec.pose is None]
        self._seen: dict[str, Row] | None = None
        self._pictures: list[_Repeated] = []
        self._look()

    @property
    def elapsed_ns(self) -> int:
        """The plant's own time, which no `delay` adds to."""
        return self._steps * STEP_NS

    def run(self, instance: str, capability: Capability) -> Iterator[Sent]:
        yield self._report(Status(instance, State.STARTING, capability.name))
        yield from self._step()
        yield self._report(Status(instance, State.EXECUTE, capability.name))
        yield from self.wait(capability.nominal_duration_s or min(_STROKE_S, capability.timeout_s / 2))
        self._truth.run(instance, capability.name)
        self._look()
        met = (each for each in capability.postconditions if each.instance == instance and each.operator == "==")
        signals = {each.signal: each.value for each in met}
        yield self._report(Status(instance, State.COMPLETE, capability.name, signals=signals))
        yield from self.wait(_PAUSE_S)
        yield self._report(Status(instance, State.IDLE, signals=signals))

    def move(self, joints: Sequence[str], waypoints: Sequence[Floats]) -> Iterator[Sent]:
        """Along straight lines in joint space."""
        for goal in waypoints:
            start: Floats = np.array([self._positions[joint] for joint in joints])
            count = int(np.abs(goal - start).max() / JOINT_SPEED * SECOND_NS / STEP_NS) + 1
            for position in np.linspace(start, goal, count + 1)[1:].tolist():
                self._positions.update(zip(joints, position, strict=True))
                yield from self._step()
        if len(waypoints):
            self._truth.move({joint: self._positions[joint] for joint in joints})

    def place(self, positions: Mapping[str, float]) -> None:
        """Puts joints, by their cell-wide names, where something else has driven them."""
        self._positions.update(positions)
        self._truth.move(positions)

    def delay(self, by_ns: int) -> None:
        """Makes all further stamps later."""
        self._start_ns += by_ns

    def wait(self, seconds: float) -> Iterator[Sent]:
        for _ in range(max(to_ns(seconds) // STEP_NS, 1)):
            yield from self._step()

    def _look(self) -> None:
        """A part in a gripper is hidden from the cameras."""
        snapshot = self._truth.snapshot
        poses = {name: snapshot.pose_of(name) for name in self._observed if name not in snapshot.attachments}
        visible = {name: pose for name, pose in poses.items() if pose is not None}
        rows = xyz_xyzw_from_pose(np.reshape([*visible.values()], (-1, 4, 4))).tolist()
        if (seen := dict(zip(visible, map(tuple, rows), strict=True))) != self._seen:
            self._seen = seen
            self._pictures = list(_pictures(self._cell, seen))

    def _report(self, status: Status) -> Sent:
        self._statuses[status.instance] = message = _status_message(self._cell, status)
        return self._sent(message)

    def _step(self) -> Iterator[Sent]:
        for topic, names in self._drivers.items():
            raw = encode_joint_state(self._stamp_ns, {name: self._positions[joint] for joint, name in names.items()})
            yield self.elapsed_ns, topic, TYPES[Kind.JOINT_STATES], raw
        if not self._steps % _STEPS_FOR_A_PICTURE:
            yield from map(self._sent, self._pictures)
        if not self._steps % _STEPS_FOR_A_REPEAT:
            yield from map(self._sent, self._statuses.values())
        self._steps += 1

    @property
    def _stamp_ns(self) -> int:
        return self._start_ns + self.elapsed_ns

    def _sent(self, message: _Repeated) -> Sent:
        return self.elapsed_ns, message.topic, message.type_name, message.at(self._stamp_ns)


def _joint_drivers(cell: Cell) -> dict[str, dict[str, str]]:
    """For each topic, the joints that it reports and their names there. Each is on the first topic that knows it."""
    names_on = {topic: message_names(cell, topic) for topic in cell.topics.joint_states}
    drivers: dict[str, dict[str, str]] = {}
    for joint in undriven_joints(cell):
        if topic := next((topic for topic, names in names_on.items() if joint in names), None):
            drivers.setdefault(topic, {})[joint] = names_on[topic][joint]
    return drivers


def _status_message(cell: Cell, status: Status) -> _Repeated:
    return _Repeated(cell.topics.packml, Kind.PACKML, encode_status(status, _BLANK_NS))


def _pictures(cell: Cell, seen: dict[str, Row]) -> Iterator[_Repeated]:
    topics = cell.topics
    world = cell.world_frame
    frames = []
    detections = []
    for name, row in seen.items():
        spec = cell.objects[name]
        sighting = Detection(_BLANK_NS, world, spec.entity_id, spec.pool or "", 1.0, row)
        if spec.frame:
            frames.append((_BLANK_NS, world, spec.frame, row))
        elif spec.pose_topic:
            yield _Repeated(spec.pose_topic, Kind.POSE, encode_pose(sighting))
        else:
            detections.append(sighting)
    if frames:
        yield _Repeated(topics.tf, Kind.TF, encode_transforms(frames))
    for number, topic in enumerate(topics.detections):  # An empty picture shows that the camera is alive.
        yield _Repeated(topic, Kind.DETECTIONS, encode_detections(_BLANK_NS, world, [] if number else detections))
