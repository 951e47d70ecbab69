"""A cell with no sources: it starts in its initial state, and each step carries forward."""

from collections.abc import Iterable, Mapping
from math import isfinite

from cell_scene.actuation.packml import State, Status
from cell_scene.errors import did_you_mean
from cell_scene.model.cell import Cell
from cell_scene.scene.provider import NEVER_AGES, CellProvider, CommandRefused
from cell_scene.scene.snapshot import CellSnapshot


class OfflineScene(CellProvider):
    """The live provider, told what a faultless controller would tell it. No time passes, so nothing turns stale.

    An observed object stands at its ``nominal_pose``; without one it is unseen, and the snapshot untrusted.
    """

    def __init__(self, cell: Cell) -> None:
        super().__init__(cell)
        for row, spec in enumerate(cell.objects.values()):
            if spec.nominal_pose is not None:
                self._objects.place(row, spec.nominal_pose, NEVER_AGES)
        for name in cell.instances:
            self.observe_status(Status(name, State.IDLE), 0)
            self._gripping.hands.settle(name)
        self.move(dict(zip(cell.kinematics.column, cell.initial_positions.tolist(), strict=True)))

    @classmethod
    def after(cls, cell: Cell, steps: Iterable[str]) -> "OfflineScene":
        """The scene once each of these ``INSTANCE.CAPABILITY`` steps has run."""
        scene = cls(cell)
        for step in steps:
            instance, dot, capability = step.rpartition(".")
            if not dot:
                raise CommandRefused(f"{step!r} is not of the form INSTANCE.CAPABILITY.")
            scene.run(instance, capability)
        return scene

    @property
    def snapshot(self) -> CellSnapshot:
        return self.tick(0)

    def begin(self, instance: str, capability: str) -> CellSnapshot:
        """The scene while the capability runs."""
        self.capability(instance, capability)
        self.observe_status(Status(instance, State.STARTING, capability), 0)
        return self.snapshot

    def complete(self, instance: str, capability: str) -> CellSnapshot:
        self.capability(instance, capability)
        self.observe_status(Status(instance, State.COMPLETE, capability), 0)
        return self.snapshot

    def run(self, instance: str, capability: str) -> CellSnapshot:
        self.begin(instance, capability)
        return self.complete(instance, capability)

    def move(self, positions: Mapping[str, float]) -> CellSnapshot:
        """Put joints, by their cell-wide names, at these values. Followers obey their leaders."""
        known = self.cell.kinematics.column
        for joint, position in positions.items():
            if joint not in known:
                raise CommandRefused(f"The cell has no movable joint {joint!r}.{did_you_mean(joint, known)}")
            if not isfinite(position):
                raise CommandRefused(f"{joint} cannot be at {position}.")
        self._joints.assume(positions)
        return self.snapshot
