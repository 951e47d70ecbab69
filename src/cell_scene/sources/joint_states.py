"""sensor_msgs/JointState from any number of drivers. Each set of names on a topic is a source with its own stamps."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import hypot, isfinite, nan

from cell_scene.messages.cdr import LayoutReader, Malformed, Writer, sparse_form
from cell_scene.model.cell import Cell
from cell_scene.scene.joints.ranges import joints_of_the_only_planned_robot
from cell_scene.scene.provider import CellProvider
from cell_scene.scene.snapshot import CellSnapshot
from cell_scene.sources.joint_conflicts import JointConflicts
from cell_scene.sources.joint_sensors import JointSensors
from cell_scene.sources.reports import shortened
from cell_scene.sources.stamps import Order, StampWatch, Timebase
from cell_scene.timing import SECOND_NS, to_ns

OWN_FRAME_ID = "cell_scene"
"""Marks the joint states that we publish for MoveIt. They are no measurements, and must not narrow a range."""

MAX_JOINTS = 10_000

_MAX_LAYOUTS = 256
_FARTHEST = 1e7  # Radians or metres. More is no measurement.

type Sample = tuple[int, tuple[int, ...], tuple[float, ...], int]
"""The receiving time, columns of the cell's kinematics, their positions, and the message's stamp."""

NEW_EPOCH: Sample = (0, (), (), 0)
"""Stands among the samples where time began again."""


class JointStateLayout:
    """Where the stamp and the cell's joints lie in one driver's messages.

    fields: The offset and struct code of the stamp, then of the position of each of ``columns``.
    """

    def __init__(self, raw: bytes, ros1: bool, column_of: Mapping[str, int]) -> None:
        self.reader = reader = LayoutReader(raw, ros1)
        stamp = reader.stamp_field()
        self.is_ours = reader.string() == OWN_FRAME_ID
        if (count := reader.count()) > MAX_JOINTS:
            raise Malformed(f"it has {count} joints, and the limit is {MAX_JOINTS}")
        self.names = [reader.string() for _ in range(count)]
        positions = reader.count()
        positions_at = reader.skip(8 * positions, 8)
        for _velocity_then_effort in range(2):
            reader.skip(8 * reader.count(), 8)
        self.matches = reader.matcher()
        if positions not in (0, count):
            raise Malformed(f"it has {count} names but {positions} positions")
        known = [(i, column_of[name]) for i, name in enumerate(self.names[:positions]) if name in column_of]
        self.columns = tuple(column for _, column in known)
        if len(set(self.columns)) < len(known):
            raise Malformed("it names one joint twice")
        self.fields = [stamp, *((positions_at + 8 * i, "d") for i, _ in known)]
        self.read = sparse_form(reader.order, self.fields).unpack_from


@dataclass(eq=False)
class Driver:
    """The sender of all messages on a topic that have one layout.

    measured: The layout's columns that are known to have a sensor, and ``unproven`` the others.
    shared: Those of ``measured`` that another driver reports too.
    """

    layout: JointStateLayout
    watch: StampWatch
    moves_obstacles: bool
    unproven: set[int]
    measured: tuple[int, ...] = ()
    shared: set[int] = field(default_factory=set)
    last_stamp_ns: int = 0
    last_positions: tuple[float, ...] = ()


class JointStates:
    """At ``flush`` each driver's newest message wins."""

    def __init__(self, cell: Cell, provider: CellProvider, timebase: Timebase, ros1: bool = False) -> None:
        self._cell = cell
        self._provider = provider
        self._timebase = timebase
        self._ros1 = ros1
        self._sensors = JointSensors(cell)
        self._conflicts = JointConflicts(cell, timebase.reports)
        self._drivers: dict[tuple[str, int], list[Driver]] = {}
        self._first_driver_of: dict[int, Driver] = {}
        self._watches: dict[tuple[str, frozenset[int]], StampWatch] = {}
        self._layouts = 0
        self.waiting: dict[Driver, tuple[tuple[int, ...], tuple[float, ...]]] = {}
        self.moves_obstacles = False
        """Whether any of the waiting messages does."""
        self._planned = {cell.kinematics.column[joint] for joint in joints_of_the_only_planned_robot(cell)}
        self._undriven = {cell.kinematics.column[joint] for joint in undriven_joints(cell)}
        self.names_heard: set[str] = set()
        self.joints_heard: set[str] = set()
        """The cell's joints among them, by their cell-wide names."""
        self.guessed_columns: set[int] = set()
        """The joints that our own messages have named."""
        self._samples: list[Sample] | None = None

    def driver_of(self, topic: str, raw: bytes) -> Driver | None:
        """The driver of a message, if one like it has been heard."""
        for driver in self._drivers.get((topic, len(raw)), ()):
            if driver.layout.matches(raw):
                return driver
        return None

    def hear(self, topic: str, raw: bytes, now_ns: int) -> None:
        driver = self.driver_of(topic, raw) or self._new_driver(topic, raw)
        if not driver.layout.columns:
            return
        values = driver.layout.read(raw)
        stamp_ns = values[0] * SECOND_NS + values[1]
        positions = values[2:]
        if driver.layout.is_ours:
            for column, position in zip(driver.layout.columns, positions, strict=True):
                self._sensors.note_guess(column, position)
            return
        if not hypot(*positions) < _FARTHEST:
            positions = tuple(position if abs(position) < _FARTHEST else nan for position in positions)
        if driver.unproven:
            positions = self._without_fillers(driver, positions, now_ns)
        if not positions:
            return
        order = driver.watch.admit(stamp_ns, now_ns)
        self._look_for_conflicts(driver, positions, stamp_ns, now_ns)
        if order is Order.NEWER or order is Order.SAME:
            self.waiting.pop(driver, None)
            self.waiting[driver] = driver.measured, positions
            self.moves_obstacles |= driver.moves_obstacles
            if self._samples is not None:
                self._samples.append((now_ns, driver.measured, positions, stamp_ns))

    def flush(self) -> None:
        for driver, (columns, positions) in self.waiting.items():
            self._provider.observe_joints(columns, positions, driver.watch.fresh_ns, driver.watch.delay_ns)
        self.waiting.clear()
        self.moves_obstacles = False

    def are_covered_by(self, snapshot: CellSnapshot) -> bool:
        """Whether each waiting position of an obstacle is within the snapshot's range, give or take its stray."""
        for driver, (columns, positions) in self.waiting.items():
            if driver.moves_obstacles:
                for column, position in zip(columns, positions, strict=True):
                    low, high = snapshot.joint_ranges[column]
                    stray = snapshot.joint_stray[column]
                    if not low - stray <= position <= high + stray and column not in self._planned:
                        return False
        return True

    def keep_samples(self) -> None:
        """From now on every message is kept for ``take_samples``."""
        self._samples = [NEW_EPOCH]

    def take_samples(self) -> list[Sample]:
        samples = self._samples or []
        self._samples = []
        return samples

    def forget(self) -> None:
        self._forget_drivers()
        self._watches.clear()
        self.waiting.clear()
        if self._samples is not None:
            self._samples.append(NEW_EPOCH)

    def _forget_drivers(self) -> None:
        self._drivers.clear()
        self._first_driver_of.clear()
        self._conflicts.forget()
        self._layouts = 0

    def _without_fillers(self, driver: Driver, positions: tuple[float, ...], now_ns: int) -> tuple[float, ...]:
        """The positions of ``driver.measured``, which this message may add to."""
        position_of = dict(zip(driver.layout.columns, positions, strict=True))
        valid = (column for column in driver.unproven if isfinite(position_of[column]))
        if proven := {column for column in valid if self._sensors.shows_a_sensor(column, position_of[column])}:
            driver.unproven -= proven
            self._list_measured(driver)
        for column in (driver.unproven & self._undriven) - self._first_driver_of.keys():
            name = self._cell.kinematics.movable[column].name
            text = f"The joint states of {name} may be fillers, and are not used. If it has a sensor, list it in "
            self._timebase.reports.notice("SCENE_JOINT_NOT_MEASURED", name, text + "`measured_joints`.", now_ns)
        return tuple([position_of[column] for column in driver.measured])

    def _list_measured(self, driver: Driver) -> None:
        driver.measured = tuple(column for column in driver.layout.columns if column not in driver.unproven)
        driver.moves_obstacles = not self._planned.issuperset(driver.measured)
        driver.last_positions = ()
        for column in driver.measured:
            first = self._first_driver_of.setdefault(column, driver)
            if first is not driver:
                first.shared.add(column)
                driver.shared.add(column)

    def _look_for_conflicts(self, driver: Driver, positions: tuple[float, ...], stamp_ns: int, now_ns: int) -> None:
        if driver.last_positions:
            step_ns = stamp_ns - driver.last_stamp_ns
            self._conflicts.follow(driver.measured, driver.last_positions, positions, step_ns, now_ns)
        driver.last_positions = positions
        driver.last_stamp_ns = stamp_ns
        if driver.shared:
            for column, position in zip(driver.measured, positions, strict=True):
                if column in driver.shared and isfinite(position):
                    self._conflicts.compare(driver, column, position, now_ns, driver.watch.delay_ns)

    def _new_driver(self, topic: str, raw: bytes) -> Driver:
        kinematics = self._cell.kinematics
        column_of = {name: kinematics.column[joint] for name, joint in self._cell.joint_names_on(topic).items()}
        layout = JointStateLayout(raw, self._ros1, column_of)
        self._layouts += 1
        if self._layouts > _MAX_LAYOUTS:
            self._forget_drivers()
        if len(self.names_heard) < MAX_JOINTS:
            self.names_heard.update(map(shortened, layout.names))
        key = topic, frozenset(() if layout.is_ours else layout.columns)
        if key not in self._watches:
            if len(self._watches) >= MAX_JOINTS:
                del self._watches[next(iter(self._watches))]
            self._watches[key] = self._new_watch(topic, layout.columns)
        driver = Driver(layout, self._watches[key], False, set(layout.columns) - self._sensors.sure)
        if layout.is_ours:
            self.guessed_columns.update(layout.columns)
        else:
            self.joints_heard.update(kinematics.movable[column].name for column in layout.columns)
            self._list_measured(driver)
        self._drivers.setdefault((topic, len(raw)), []).append(driver)
        return driver

    def _new_watch(self, topic: str, columns: tuple[int, ...]) -> StampWatch:
        joints = [self._cell.kinematics.movable[column] for column in columns]
        max_age_s = min((self._cell.instance_of_link[joint.child].max_age_s for joint in joints), default=0.0)
        subject = f"{joints[0].name} on {topic}" if joints else topic
        return StampWatch(subject, self._timebase, to_ns(max_age_s), topic=topic)


def undriven_joints(cell: Cell) -> list[str]:
    """Those that no capability drives and that follow no other, so that only a measurement can place them."""
    capabilities = [each for instance in cell.instances.values() for each in instance.capabilities.values()]
    driven = {joint for capability in capabilities for joint in capability.targets}
    return [joint.name for joint in cell.kinematics.movable if joint.mimic is None and joint.name not in driven]


def message_names(cell: Cell, topic: str | None = None) -> dict[str, str]:
    """For each joint, the shortest of its names in JointState messages: on one topic, or in the cell as a whole."""
    joint_of = cell.joint_names if topic is None else cell.joint_names_on(topic)
    return {joint_of[name]: name for name in sorted(joint_of, key=len, reverse=True)}


def encode_joint_state(stamp_ns: int, positions: Mapping[str, float]) -> bytes:
    writer = Writer()
    writer.header(stamp_ns)
    writer.strings(list(positions))
    for values in (list(positions.values()), [], []):
        writer.array(values)
    return writer.finish()
