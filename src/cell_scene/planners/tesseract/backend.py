"""Keeps a Tesseract scene equal to the snapshot."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from cell_scene.errors import CellSceneError
from cell_scene.geometry.poses import Floats
from cell_scene.geometry.shapes import Shape
from cell_scene.model.cell import Cell, Planner
from cell_scene.planners.backend import Backend, Holding
from cell_scene.planners.tesseract.environment import build_environment, read_environment, set_joints
from cell_scene.planners.tesseract.geometry import solid_of
from cell_scene.planners.tesseract.manager import LiveManager, Touch
from cell_scene.planners.tesseract.postures import posture_of
from cell_scene.world.world import Body, Change, World


class TesseractBackend(Backend):
    """Each revision goes into a contact manager at once. An Environment is made for a revision when it is asked for."""

    def __init__(self, cell: Cell, planner: Planner) -> None:
        super().__init__(cell, planner)
        self._live: LiveManager | None = None
        self._environment: Any = None

    def apply(self, world: World, change: Change) -> None:
        if change.whole or self._live is None:
            # With an Environment, so that the contract's first read-back shows that one can hold this cell.
            self._live = LiveManager(world)
            self._environment = build_environment(world)
            return
        before = self._live.world.snapshot
        self._live.apply(world, change)
        if self._environment is None:
            return
        if any(change) or not _only_the_robot_moved(world, before.joint_positions):
            self._environment = None
        else:
            set_joints(self._environment, world, world.snapshot.joint_positions)

    def read_back(self, entity_ids: Collection[str] | None = None) -> Holding:
        if self._live is None:
            return Holding({})
        if entity_ids is None and self._environment is not None:
            return read_environment(self._environment, self._live.world)
        return self._live.read_back(entity_ids)

    def read_poses(self, entity_ids: Sequence[str]) -> Floats:
        return self._applied().read_poses(entity_ids)

    def represent(self, body: Body) -> tuple[Shape, ...]:
        return solid_of(body).shapes

    def environment(self) -> Any:
        """Tesseract's Environment at the applied revision. Ask again after each sync; clone it to alter it."""
        if self._environment is None:
            self._environment = build_environment(self._applied().world)
        return self._environment

    def contacts(self, positions: Mapping[str, float] | None = None) -> list[Touch]:
        """What the robot touches, by Tesseract's own test, with these of its joints moved from where it stands."""
        live = self._applied()
        return live.touches(posture_of(live.world, positions or {}))

    def close(self) -> None:
        self._live = self._environment = None

    def _applied(self) -> LiveManager:
        if self._live is None:
            raise CellSceneError(f"Planner {self.planner.name!r} holds no world yet. Sync a snapshot first.")
        return self._live


def _only_the_robot_moved(world: World, positions_before: Floats) -> bool:
    """Another joint may move within its range, which leaves its sweep in place but not its link."""
    return not np.delete(world.snapshot.joint_positions != positions_before, world.moving_columns).any()
