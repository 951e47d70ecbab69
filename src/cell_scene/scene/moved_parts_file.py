"""What must outlast a restart of all nodes: which objects are somewhere that neither the file nor a source would say.

Only their names are kept. Nobody knows what was done to the cell meanwhile, so their places could not be trusted.
"""

from pathlib import Path

import numpy as np

from cell_scene.model.cell import Cell
from cell_scene.scene.snapshot import CellSnapshot, Presence
from cell_scene.writing import write_files

_AT_HOME = 1e-4  # In any element of the pose.


class MovedPartsFile:
    """A file of one ID a line, which exists only while there is one. Its methods raise OSError."""

    def __init__(self, cell: Cell, path: Path) -> None:
        self._cell, self._path = cell, path
        dynamic = set(cell.registry.dynamic_collision_entity_ids)
        placed = [spec for name, spec in cell.objects.items() if spec.pose is not None and name in dynamic]
        self._placed = np.array([spec.entity_id for spec in placed], dtype=object)
        self._rows = np.array([cell.entity_row[spec.entity_id] for spec in placed], dtype=np.intp)
        self._homes = np.reshape([spec.pose for spec in placed if spec.pose is not None], (-1, 4, 4))
        self._start_present = np.array([spec.present for spec in placed], dtype=bool)
        self._dynamic = dynamic
        self._kept: set[str] | None = None
        self._failed: set[str] | None = None
        self._still_lost: set[str] = set()

    def read(self) -> list[str]:
        names = self._path.read_text("utf-8", "replace").splitlines() if self._path.exists() else []
        self._still_lost = set(names) & self._dynamic & self._cell.objects.keys()
        return names

    def follow(self, snapshot: CellSnapshot) -> None:
        """Call before a snapshot is published. A write that fails raises once, and is tried again at each call."""
        settled = Presence.KNOWN, Presence.ABSENT
        self._still_lost = {
            name for name in self._still_lost if snapshot.presence[self._cell.entity_row[name]] not in settled
        }
        names = self._still_lost | self._away_from_home(snapshot) | self._attached_by_command(snapshot)
        if names == self._kept:
            return
        try:
            self._write(names)
        except OSError:
            if names != self._failed:
                self._failed = names
                raise
        else:
            self._kept = names
            self._failed = None

    def _write(self, names: set[str]) -> None:
        if names:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            write_files({self._path: "".join(f"{name}\n" for name in sorted(names))})
        else:
            self._path.unlink(missing_ok=True)

    def _away_from_home(self, snapshot: CellSnapshot) -> set[str]:
        if not self._rows.size:
            return set()
        presence = snapshot.presence[self._rows]
        unmoved = np.abs(snapshot.poses[self._rows] - self._homes).max(axis=(1, 2)) <= _AT_HOME
        as_at_a_start = (presence == Presence.KNOWN) & unmoved & self._start_present
        return set(self._placed[(presence != Presence.ABSENT) & ~as_at_a_start].tolist())

    def _attached_by_command(self, snapshot: CellSnapshot) -> set[str]:
        """A module that declares `attaches` starts in doubt anyway."""
        return {
            name
            for name, grip in snapshot.attachments.items()
            if not any(name in each.attaches for each in self._cell.instance_of_link[grip.link].capabilities.values())
        }
