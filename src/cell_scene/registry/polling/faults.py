"""Why a snapshot cannot vouch for an entity."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

INVALID_POSE_MESSAGE = "its pose is not a finite, rigid transform"


class FaultKind(StrEnum):
    SOURCE_FAILED = "source_failed"
    INVALID_POSE = "invalid_pose"
    WRONG_FRAME = "wrong_frame"
    INVALID_JOINT = "invalid_joint"
    STALE = "stale"
    LOW_CONFIDENCE = "low_confidence"
    STATIC_MOVED = "static_moved"
    GEOMETRY_CHANGED = "geometry_changed"
    ROWS_DIFFER = "rows_differ"


@dataclass(frozen=True, slots=True)
class SceneFault:
    """One thing that is wrong with one entity."""

    entity_id: str
    kind: FaultKind
    message: str
    rows: tuple[int, ...] = ()
    """The rows (positions in `env_ids`) concerned. Empty means all."""

    def __str__(self) -> str:
        shown = ", ".join(map(str, self.rows[:8])) + (", ..." if len(self.rows) > 8 else "")
        return f"{self.entity_id}: {self.message}" + (f" (rows {shown})" if self.rows else "")


def faults_where(mask: NDArray[np.bool_], entity_ids: Sequence[str], kind: FaultKind, message: str) -> list[SceneFault]:
    """One fault for each entity that has a true row in the (entities, envs) mask."""
    faults = []
    for index in np.flatnonzero(mask.any(axis=1)).tolist():
        rows = () if mask[index].all() else tuple(np.flatnonzero(mask[index]).tolist())
        faults.append(SceneFault(entity_ids[index], kind, message, rows))
    return faults


def source_failure(entity_id: str, error: Exception, source: str = "pose") -> SceneFault:
    message = f"its {source} source failed with {type(error).__name__}: {error}"
    return SceneFault(entity_id, FaultKind.SOURCE_FAILED, message)
