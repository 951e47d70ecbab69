"""Which of the cell's things a detection means."""

from enum import Enum, auto

from cell_scene.errors import did_you_mean
from cell_scene.messages.detections import Detection
from cell_scene.model.cell import Cell
from cell_scene.sources.reports import shortened

type Target = int | str
"""An object's row, or a pool's class."""


class Unnamed(Enum):
    IGNORED = auto()
    UNKNOWN = auto()


class DetectionNames:
    def __init__(self, cell: Cell) -> None:
        self._cell = cell
        self._row_of = {name: row for row, name in enumerate(cell.objects)}
        self._pools = {spec.pool for spec in cell.objects.values() if spec.pool is not None}

    def target_of(self, detection: Detection) -> Target | Unnamed:
        """An ID that names an object decides, else the class.

        Beside a class, an ID is no class itself, and a mere number is a tracker's serial and names nothing.
        """
        instance = detection.instance
        label = detection.label
        if not label or (instance in self._cell.registry and not instance.isdecimal()):
            return self._look_up(instance)
        return self._look_up(label)

    def describe(self, detection: Detection) -> str:
        """For a message about one that is unknown. It is slow."""
        names = [name for name in self._row_of if name not in self._cell.unknown_obstacle_ids]
        hint = did_you_mean(shortened(detection.label or detection.instance), [*names, *sorted(self._pools)])
        both = f"id {shortened(detection.instance)!r} and class {shortened(detection.label)!r}"
        return f"something with {both}, which the cell lacks.{hint}"

    def _look_up(self, name: str) -> Target | Unnamed:
        if name in self._pools:
            return name
        if name in self._cell.registry:
            entity = self._cell.registry.resolve(name).entity_id
            if entity in self._cell.unknown_obstacle_ids:
                return Unnamed.UNKNOWN
            return self._row_of.get(entity, Unnamed.IGNORED)  # A link is placed by its joints.
        return Unnamed.IGNORED if name in self._cell.ignored_detections else Unnamed.UNKNOWN
