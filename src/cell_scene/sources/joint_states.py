"""sensor_msgs/JointState from any number of drivers. Each set of names on a topic is a source with its own stamps."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import hypot, nan

from cell_scene.messages.cdr import LayoutReader, Malformed, Writer, sparse_form
from cell_scene.model.cell import Cell
from cell_scene.scene.provider import CellProvider
from cell_scene.scene.snapshot import CellSnapshot
from cell_scene.sources.reports import shortened
from cell_scene.sources.stamps import Order, StampWatch, Timebase
from cell_scene.timing import SECOND_NS, to_ns

OWN_FRAME_ID = "cell_scene"
"""Marks the joint states that we publish for MoveIt. They are no measurements, and must not narrow a range."""

MAX_JOINTS = 10_000

_MAX_LAYOUTS = 256
_FARTHEST = 1e7  # Radians or metres. More is no measurement.

type Sample = tuple[int, tuple[int, ...], tuple[float, ...]]
"""The receiving time, columns of the cell's kinematics, and their positions."""

NEW_EPOCH: Sample = (0, (), ())
"""Stands among the samples where time began again."""


class _Layout:
    """Where the stamp and the cell's joints lie in one driver's messages."""

    def __init__(self, raw: bytes, ros1: bool, column_of: dict[str, int]) -> None:
        reader = LayoutReader(raw, ros1)
        stamp, is_ours = reader.stamp_field(), reader.string() == OWN_FRAME_ID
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
        self.guessed = [column_of[name] for name in self.names if is_ours and name in column_of]
        measured = [] if is_ours else self.names[:positions]
        known = [(i, column_of[name]) for i, name in enumerate(measured) if name in column_of]
        self.columns = tuple(column for _, column in known)
        if len(set(self.columns)) < len(known):
            raise Malformed("it names one joint twice")
        self.read = sparse_form(reader.order, [stamp, *((positions_at + 8 * i, "d") for i, _ in known)]).unpack_from


@dataclass(eq=False)
class _Driver:
    layout: _Layout
    watch: StampWatch
    moves_obstacles: bool


class JointStates:
    """At ``flush`` each driver's newest message wins."""

    def __init__(self, cell: Cell, provider: CellProvider, timebase: Timebase, ros1: bool = False) -> None:
        self._cell, self._provider, self._timebase, self._ros1 = cell, provider, timebase, ros1
        self._drivers: dict[tuple[str, int], list[_Driver]] = {}
        self._watches: dict[tuple[str, frozenset[int]], StampWatch] = {}
        self._layouts = 0
        self.waiting: dict[_Driver, tuple[float, ...]] = {}
        self.moves_obstacles = False
        """Whether any of the waiting messages does."""
        self._planned = _columns_of_the_only_planned_robot(cell)
        self.names_heard: set[str] = set()
        self.guessed_columns: set[int] = set()
        """The joints that our own messages have named."""
        self._samples: list[Sample] | None = None

    def hear(self, topic: str, raw: bytes, now_ns: int) -> None:
        for driver in self._drivers.get((topic, len(raw)), ()):
            if driver.layout.matches(raw):
                break
        else:
            driver = self._new_driver(topic, raw)
        if not (columns := driver.layout.columns):
            return
        values = driver.layout.read(raw)
        order = driver.watch.admit(values[0] * SECOND_NS + values[1], now_ns)
        if order is Order.NEWER or order is Order.SAME:
            self.waiting.pop(driver, None)
            positions = values[2:]
            if not hypot(*positions) < _FARTHEST:
                positions = tuple(position if abs(position) < _FARTHEST else nan for position in positions)
            self.waiting[driver] = positions
            self.moves_obstacles |= driver.moves_obstacles
            if self._samples is not None:
                self._samples.append((now_ns, columns, positions))

    def flush(self) -> None:
        for driver, positions in self.waiting.items():
            self._provider.observe_joints(
                driver.layout.columns, positions, driver.watch.fresh_ns, driver.watch.delay_ns
            )
        self.waiting.clear()
        self.moves_obstacles = False

    def are_covered_by(self, snapshot: CellSnapshot) -> bool:
        """Whether each waiting position of an obstacle is within the snapshot's range, give or take its stray."""
        for driver, positions in self.waiting.items():
            if driver.moves_obstacles:
                for column, position in zip(driver.layout.columns, positions, strict=True):
                    (low, high), stray = snapshot.joint_ranges[column], snapshot.joint_stray[column]
                    if not low - stray <= position <= high + stray and column not in self._planned:
                        return False
        return True

    def keep_samples(self) -> None:
        """From now on every message is kept for ``take_samples``."""
        self._samples = [NEW_EPOCH]

    def take_samples(self) -> list[Sample]:
        samples, self._samples = self._samples or [], []
        return samples

    def forget(self) -> None:
        self._drivers, self._watches, self._layouts = {}, {}, 0
        self.waiting.clear()
        if self._samples is not None:
            self._samples.append(NEW_EPOCH)

    def _new_driver(self, topic: str, raw: bytes) -> _Driver:
        cell = self._cell
        column_of = {name: cell.kinematics.column[joint] for name, joint in cell.joint_names_on(topic).items()}
        layout = _Layout(raw, self._ros1, column_of)
        self.guessed_columns.update(layout.guessed)
        self._layouts += 1
        if self._layouts > _MAX_LAYOUTS:
            self._drivers, self._layouts = {}, 0
        if len(self.names_heard) < MAX_JOINTS:
            self.names_heard.update(map(shortened, layout.names))
        key = topic, frozenset(layout.columns)
        if key not in self._watches:
            if len(self._watches) >= MAX_JOINTS:
                del self._watches[next(iter(self._watches))]
            self._watches[key] = self._new_watch(topic, layout.columns)
        driver = _Driver(layout, self._watches[key], not self._planned.issuperset(layout.columns))
        self._drivers.setdefault((topic, len(raw)), []).append(driver)
        return driver

    def _new_watch(self, topic: str, columns: tuple[int, ...]) -> StampWatch:
        joints = [self._cell.kinematics.movable[column] for column in columns]
        max_age_s = min((self._cell.instance_of_link[joint.child].max_age_s for joint in joints), default=0.0)
        subject = f"{joints[0].name} on {topic}" if joints else topic
        return StampWatch(subject, self._timebase, to_ns(max_age_s), topic=topic)


def undriven_joints(cell: Cell) -> list[str]:
    """Those that no capability drives and that follow no other, so that only a measurement can place them."""
    verbs = [verb for instance in cell.instances.values() for verb in instance.capabilities.values()]
    driven = {joint for verb in verbs for joint in verb.targets}
    return [joint.name for joint in cell.kinematics.movable if joint.mimic is None and joint.name not in driven]


def _columns_of_the_only_planned_robot(cell: Cell) -> set[int]:
    robots = {planner.robot for planner in cell.planners}
    if len(robots) != 1 or (robot := robots.pop()) is None:
        return set()
    return set(cell.columns_of(robot)) & {cell.kinematics.column[joint] for joint in undriven_joints(cell)}


def message_names(cell: Cell) -> dict[str, str]:
    """For each joint, the shortest of its names in JointState messages."""
    return {cell.joint_names[name]: name for name in sorted(cell.joint_names, key=len, reverse=True)}


def encode_joint_state(stamp_ns: int, positions: Mapping[str, float]) -> bytes:
    writer = Writer()
    writer.header(stamp_ns)
    writer.strings(list(positions))
    for values in (list(positions.values()), [], []):
        writer.array(values)
    return writer.finish()
