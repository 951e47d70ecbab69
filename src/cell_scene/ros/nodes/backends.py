"""The back ends that the bridge holds: the library's, and move_group, which is reached through ROS."""

from rclpy.node import Node

from cell_scene.model.cell import Cell, Planner
from cell_scene.planners.backend import Backend
from cell_scene.planners.builtin import create_backend

MOVE_GROUP = "moveit"


def served_planners(cell: Cell) -> list[Planner]:
    """moveit_py and cuRobo live in their user's process, which serves them with a PlannerServer of its own."""
    return [planner for planner in cell.planners if planner.backend not in ("moveit_py", "curobo")]


def backend_for(cell: Cell, planner: Planner, node: Node) -> Backend:
    if planner.backend != MOVE_GROUP:
        return create_backend(cell, planner)
    from cell_scene.ros.moveit.move_group import MoveGroupBackend

    return MoveGroupBackend(cell, planner, node)
