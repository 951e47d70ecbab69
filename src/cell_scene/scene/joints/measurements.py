"""Measured joint positions, while they are fresh."""

from collections.abc import Collection
from math import isfinite

import numpy as np
from numpy.typing import ArrayLike

from cell_scene.model.cell import Cell
from cell_scene.scene.joints.measured_joint import MeasuredJoint
from cell_scene.timing import NEVER, SECOND_NS


class Measurements:
    """``planned`` are the joints that start only when a planner moves them."""

    def __init__(self, cell: Cell, planned: Collection[str]) -> None:
        self.joints: list[MeasuredJoint] = []
        """By column."""
        for joint, (low, high) in zip(cell.kinematics.movable, cell.kinematics.travel.tolist(), strict=True):
            owner = cell.instance_of_link[joint.child]
            may_start_unasked = joint.name not in planned or owner.max_joint_speed is not None
            self.joints.append(MeasuredJoint(joint, owner, high - low, may_start_unasked=may_start_unasked))
        self._deadlines_ns: dict[int, int] = {}
        self.fresh: dict[str, float] = {}
        """Position by joint name."""
        self.deadline_ns = NEVER
        """No measurement turns stale, or needs more padding, before this."""

    def observe(self, columns: ArrayLike, positions: ArrayLike, now_ns: int, lag_ns: int) -> list[int]:
        """Returns the columns that changed. A position that is not finite makes its joint stale."""
        changed = []
        for column, position in zip(np.ravel(columns).tolist(), np.ravel(positions).tolist(), strict=True):
            joint = self.joints[column]
            if isfinite(position):
                if joint.observe(position, now_ns, lag_ns):
                    changed.append(column)
            elif joint.position is not None:
                joint.forget()
                changed.append(column)
            self._note(column)
        self.deadline_ns = min(self._deadlines_ns.values(), default=NEVER)
        return changed

    def expire(self, now_ns: int) -> list[int]:
        """Returns the columns that have turned stale, or whose padding has grown."""
        if now_ns <= self.deadline_ns:
            return []
        changed = []
        for column in [column for column, deadline_ns in self._deadlines_ns.items() if now_ns > deadline_ns]:
            if self.joints[column].wait(now_ns):
                changed.append(column)
            self._note(column)
        self.deadline_ns = min(self._deadlines_ns.values(), default=NEVER)
        return changed

    def ages_s(self, now_ns: int) -> dict[str, float]:
        joints = (self.joints[column] for column in self._deadlines_ns)
        return {joint.name: (now_ns - joint.seen_ns) / SECOND_NS for joint in joints}

    def _note(self, column: int) -> None:
        joint = self.joints[column]
        if joint.position is None:
            self.fresh.pop(joint.name, None)
            self._deadlines_ns.pop(column, None)
        else:
            self.fresh[joint.name] = joint.position
            self._deadlines_ns[column] = joint.deadline_ns
