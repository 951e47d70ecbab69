"""Finds the JointTrajectory messages within any message that is given as plain mappings and lists."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from cell_scene.errors import did_you_mean
from cell_scene.timing import SECOND_NS
from cell_scene.trajectories.commanded import Commanded, Point
from cell_scene.trajectories.found import Found, Unreadable, number_of

_HOLDERS = (
    *("trajectory", "joint_trajectory", "goal", "request", "response", "result"),
    *("planned_trajectory", "motion_plan_response"),
)
"""The fields under which goals, service events and MoveIt's messages hold a trajectory."""

_POINT_FIELDS = ("positions", "velocities", "accelerations", "effort", "time_from_start")
_SECONDS_IN = {"sec": 1.0, "secs": 1.0, "nanosec": 1e-9, "nsecs": 1e-9}
_NAMES_REMEDY = "Write it as a list, as in [joint1, joint2]."


class Fields(dict[str, Any]):
    """A mapping that knows where it was written."""

    def __init__(self, where: str) -> None:
        super().__init__()
        self.where = where


def trajectories_in(message: object) -> Iterator[Found]:
    """Those without points only tell a controller to stop, and are left out. Raises Unreadable."""
    if isinstance(message, list):
        for each in message:
            yield from trajectories_in(each)
    elif isinstance(message, Fields):
        if "points" in message or "joint_names" in message:
            yield from _joint_trajectory(message)
            return
        for name in ("multi_dof_joint_trajectory", "multi_dof_trajectory"):
            if _list(_mapping(message, name), "points"):
                cause = f"`{name}` moves a floating or planar joint, which a cell cannot have."
                raise Unreadable(message.where, cause, "Model that motion as joints with limits.")
        held = [found for name in _HOLDERS for found in trajectories_in(message.get(name))]
        yield from _from_state(_mapping(message, "trajectory_start"), held) if "trajectory_start" in message else held


def _from_state(robot_state: Fields, held: list[Found]) -> Iterator[Found]:
    """MoveIt gives the state before the first trajectory. Each further one starts where the last has ended."""
    joint_state = _mapping(robot_state, "joint_state")
    names = _names(joint_state, "name")
    positions = _numbers(joint_state, "position")
    if len(names) != len(positions):
        cause = f"The start state has {len(positions)} positions for {len(names)} names."
        raise Unreadable(joint_state.where, cause, "Give one for each name.")
    state = dict(zip(names, positions, strict=True))
    objects = (each for each in _list(robot_state, "attached_collision_objects") if isinstance(each, Fields))
    attached = tuple(str(_mapping(each, "object").get("id", "")) for each in objects)
    for found in held:
        yield replace(found, state=state, attached=attached)
        state = state | dict(zip(found.trajectory.joints, found.trajectory.points[-1].positions, strict=False))


def _joint_trajectory(message: Fields) -> Iterator[Found]:
    if "points" not in message:
        cause = f"The trajectory has no `points`.{did_you_mean('points', message)}"
        raise Unreadable(message.where, cause, "If the file is cut off, save it again.")
    points = _list(message, "points")
    if not all(isinstance(point, Fields) for point in points):
        raise Unreadable(message.where, "A point is no mapping.", "Write each as in {positions: [0.1, 0.2]}.")
    if not points:
        return
    if not (joints := _names(message, "joint_names")):
        raise Unreadable(message.where, "The trajectory has no `joint_names`.", _NAMES_REMEDY)
    if any("time_from_start" in point for point in points):
        for point in (point for point in points[1:] if "time_from_start" not in point):
            cause = "This point has no `time_from_start`, though others have."
            raise Unreadable(point.where, cause, "Add it. If the file is cut off, save it again.")
    stamp_ns = round(_seconds(_mapping(message, "header"), "stamp") * SECOND_NS)
    commanded = Commanded(tuple(joints), tuple(map(_point, points)), stamp_ns)
    yield Found(commanded, message.where, [point.where for point in points])


def _point(point: Fields) -> Point:
    for name in point.keys() - _POINT_FIELDS:
        remedy = did_you_mean(name, _POINT_FIELDS).strip() or f"Its fields are {', '.join(_POINT_FIELDS)}."
        raise Unreadable(point.where, f"A point has no field {name!r}.", remedy)
    positions, velocities, accelerations = (_numbers(point, name) for name in _POINT_FIELDS[:3])
    return Point(positions, velocities, accelerations, _seconds(point, "time_from_start"))


def _seconds(message: Fields, name: str) -> float:
    """From ROS 2's or ROS 1's two fields, or from a plain number."""
    time = message.get(name, 0)
    if not isinstance(time, Mapping):
        seconds = number_of(time, message.where)
    elif time and time.keys() <= _SECONDS_IN.keys():
        seconds = sum(number_of(value, message.where) * _SECONDS_IN[unit] for unit, value in time.items())
    else:
        raise Unreadable(message.where, f"`{name}` is no time.", "Write it as in {sec: 1, nanosec: 500000000}.")
    if not abs(seconds) < 2**32:
        raise Unreadable(message.where, f"`{name}` is {seconds:g} s.", "Give a time that ROS can hold.")
    return seconds


def _numbers(message: Fields, name: str) -> list[float]:
    return [number_of(value, message.where) for value in _list(message, name)]


def _names(message: Fields, name: str) -> list[str]:
    if not all(isinstance(each, str) for each in _list(message, name)):
        raise Unreadable(message.where, f"`{name}` holds something other than names.", _NAMES_REMEDY)
    return _list(message, name)


def _list(message: Fields, name: str) -> list[Any]:
    value = message.get(name, [])
    if not isinstance(value, list):
        remedy = "Write it in brackets. With `ros2 topic echo`, leave out --no-arr."
        raise Unreadable(message.where, f"`{name}` is no list.", remedy)
    return value


def _mapping(message: Fields, name: str) -> Fields:
    value = message.get(name, Fields(message.where))
    if not isinstance(value, Fields):
        raise Unreadable(message.where, f"`{name}` is no mapping.", "Give its fields, or leave it out.")
    return value
