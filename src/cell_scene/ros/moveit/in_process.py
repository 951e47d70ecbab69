"""MoveIt in this process, through moveit_py's planning scene monitor.

moveit_py keeps the GIL while it waits for the scene's lock. So if one thread has that lock and runs Python code while
another asks for it, both wait for ever. We never run Python code with it, and stay away while the program does.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from operator import call
from typing import Any

from rclpy.node import Node

from cell_scene.model.cell import Cell, Planner
from cell_scene.planners.moveit.backend import MoveItBackend
from cell_scene.ros.moveit.fixture_joints import FixtureJoints

_TURN = threading.RLock()


class MoveItPyBackend(MoveItBackend):
    """``monitor`` is ``MoveItPy.get_planning_scene_monitor()``. ``node`` publishes joint states, and need not spin.

    From now on, the program's ``with monitor.read_only()`` and ``read_write()`` blocks take turns with this back end.
    """

    def __init__(self, cell: Cell, planner: Planner, monitor: Any, node: Node) -> None:
        super().__init__(cell, planner, FixtureJoints(node, planner.namespace))
        self._monitor = monitor
        lock_scene = _make_blocks_take_turns(monitor.__class__).__get__(monitor)
        with monitor.read_only() as scene:
            self._lock_then_copy = lock_scene, scene.__copy__

    def _send(self, diff: Any) -> None:
        with _TURN:
            self._monitor.new_planning_scene_message(diff)

    def _fetch(self) -> Any:
        with _TURN:
            # No bytecode runs between these calls, and the lock ends as the copy pushes it out of the deque.
            (copy,) = deque(map(call, self._lock_then_copy), maxlen=1)
        return copy.planning_scene_message


@cache
def _make_blocks_take_turns(monitor_class: Any) -> Any:
    """Returns the class's own ``read_only``, whose result holds the scene's lock for as long as it lives."""
    read_only = monitor_class.read_only
    monitor_class.read_only = _in_turn(read_only)
    monitor_class.read_write = _in_turn(monitor_class.read_write)
    return read_only


def _in_turn(open_block: Callable[[Any], Any]) -> Callable[[Any], Any]:
    @contextmanager
    def block(monitor: Any) -> Iterator[Any]:
        with _TURN, open_block(monitor) as scene:
            yield scene

    return block
