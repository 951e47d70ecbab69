"""What all the checks of one cell share."""

import threading

from cell_scene.model.cell import Cell
from cell_scene.planners.checks.designed_contacts import DesignedContacts
from cell_scene.planners.checks.linkage import Linkage
from cell_scene.planners.checks.obstacles import Obstacles
from cell_scene.planners.checks.results import CheckRefused
from cell_scene.planners.checks.volumes import ShapeStore
from cell_scene.scene.snapshot import CellSnapshot


class CheckContext:
    """``lock`` is held by each check, and by a result while it completes its contacts, in whatever thread that is."""

    def __init__(self, cell: Cell) -> None:
        self.cell = cell
        self.linkage = Linkage(cell)
        self.lock = threading.RLock()
        self._store = ShapeStore(cell)
        self.designed = DesignedContacts(self.linkage, lambda: self._store)
        self._obstacles: dict[str | None, Obstacles] = {}

    def obstacles(self, snapshot: CellSnapshot, robot: str | None) -> Obstacles:
        """Those of the planner that moves ``robot``. With None, everything is an obstacle."""
        older = self._obstacles.get(robot)
        if older is not None and older.world.snapshot is snapshot:
            return older
        if self._store.is_full:
            self._store = ShapeStore(self.cell)
            self._obstacles.clear()
        obstacles = Obstacles.of(snapshot, robot, self._store, self._obstacles.get(robot))
        self._obstacles[robot] = obstacles
        return obstacles

    def require_own(self, snapshot: CellSnapshot) -> None:
        if snapshot.cell is not self.cell:
            raise CheckRefused("This snapshot is of another Cell than the checker's. Make a Checker for its cell.")
