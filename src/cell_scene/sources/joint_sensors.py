"""Tells a joint's measurement from a filler.

joint_state_publisher sends a fresh value for every joint of its URDF. For one that it has not heard of, that is zero
or the middle of its limits. For one that we publish to MoveIt, it may be our own guess.
"""

from math import isclose

from cell_scene.geometry.kinematics import Joint
from cell_scene.model.cell import Cell

_MAX_GUESSES = 64


class JointSensors:
    """Where the files list a module's `measured_joints`, those have a sensor and the rest have none.

    Elsewhere a robot's planned joints have one. Any other joint shows it by a value that is no filler.
    """

    def __init__(self, cell: Cell) -> None:
        kinematics = cell.kinematics
        self.sure: set[int] = set()
        """The columns that have a sensor."""
        self.lacking: set[int] = set()
        """The columns that have none."""
        self._fillers: list[float] = []
        self._guesses: dict[int, dict[float, None]] = {}
        for column, joint in enumerate(kinematics.movable):
            owner = cell.instance_of_link[joint.child]
            leader = kinematics.movable[kinematics.column[joint.mimic.leader]] if joint.mimic else joint
            filler = _filler_of(leader)
            self._fillers.append(joint.mimic.multiplier * filler + joint.mimic.offset if joint.mimic else filler)
            is_driven = any(leader.name in capability.targets for capability in owner.capabilities.values())
            if owner.measured_joints is not None:
                is_listed = joint.name in owner.measured_joints or leader.name in owner.measured_joints
                (self.sure if is_listed else self.lacking).add(column)
            elif owner.kind == "robot" and not is_driven:
                self.sure.add(column)

    def note_guess(self, column: int, position: float) -> None:
        """We have published this position ourselves."""
        guesses = self._guesses.setdefault(column, {})
        guesses.pop(position, None)
        guesses[position] = None
        if len(guesses) > _MAX_GUESSES:
            del guesses[next(iter(guesses))]

    def shows_a_sensor(self, column: int, position: float) -> bool:
        if column in self.lacking or position in self._guesses.get(column, ()):
            return False
        return not isclose(position, self._fillers[column], rel_tol=1e-12)


def _filler_of(joint: Joint) -> float:
    return 0.0 if joint.lower <= 0 <= joint.upper else (joint.lower + joint.upper) / 2
