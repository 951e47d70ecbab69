"""A robot without fresh joint states has no posture in a snapshot. It is drawn where it last had one."""

from dataclasses import replace

from cell_scene.model.cell import Cell
from cell_scene.scene.snapshot import CellSnapshot
from cell_scene.view.moments import posed


class LastSeen:
    """Before a robot is first heard of, it stands as the cell file has it."""

    def __init__(self, cell: Cell) -> None:
        self._positions = cell.initial_positions.copy()

    def filled_in(self, snapshot: CellSnapshot) -> CellSnapshot:
        """Call it with each snapshot in turn. The robots stay listed as stale."""
        cell = snapshot.cell
        is_known = snapshot.joint_ranges[:, 0] == snapshot.joint_ranges[:, 1]
        self._positions[is_known] = snapshot.joint_positions[is_known]
        if not snapshot.stale_robots:
            return snapshot
        positions = {}
        for robot in snapshot.stale_robots:
            driven = {joint for each in cell.instances[robot].capabilities.values() for joint in each.targets}
            for column in cell.columns_of(robot):
                joint = cell.kinematics.movable[column]
                if joint.mimic is None and joint.name not in driven:
                    positions[joint.name] = self._positions.item(column)
        return replace(posed(snapshot, positions), stale_robots=snapshot.stale_robots)
