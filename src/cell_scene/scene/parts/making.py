"""Turns a blank into the finished part that a capability makes of it."""

from collections import defaultdict

from cell_scene.actuation.runs import Event, Happened
from cell_scene.model.cell import Cell, Instance
from cell_scene.scene.objects.freshness import NEVER_AGES
from cell_scene.scene.objects.tracker import ObjectTracker
from cell_scene.scene.parts.attachments import Attachments
from cell_scene.scene.parts.holds import Holds
from cell_scene.scene.parts.supports import Supports


class Making:
    """Both parts are present from the start of the run, since the shape changes at some moment of it."""

    def __init__(
        self, cell: Cell, objects: ObjectTracker, attachments: Attachments, holds: Holds, supports: Supports
    ) -> None:
        self._cell = cell
        self._objects = objects
        self._attachments = attachments
        self._holds = holds
        self._supports = supports
        self._blanks: defaultdict[tuple[str, str], list[tuple[str, str, str]]] = defaultdict(list)
        for name, spec in cell.objects.items():
            if made := spec.successor:
                self._blanks[made.instance, made.capability].append((name, made.entity_id, made.fixture))

    def handle(self, instance: Instance, event: Event, now_ns: int) -> None:
        """A module that we have lost track of may run any of its capabilities."""
        if event.happened in (Happened.INTERRUPTED, Happened.FOUND_COMPLETE):
            return
        for capability in [event.capability.name] if event.capability else instance.capabilities:
            for blank, finished, fixture in self._blanks.get((instance.name, capability), ()):
                if self._is_in(blank, self._cell.instances[fixture]):
                    self._add(finished, blank, now_ns)
                    if event.happened is Happened.FINISHED:
                        self._remove(blank, finished, now_ns)

    def _is_in(self, name: str, fixture: Instance) -> bool:
        carriers = *self._attachments.holders_of(name), self._holds.clamps.get(name), self._supports.by_object.get(name)
        return any(link in fixture.links for link in carriers)

    def _add(self, finished: str, blank: str, now_ns: int) -> None:
        objects = self._objects
        row = objects.index[finished]
        pose, is_known = self._attachments.object_pose(blank, now_ns)
        errors_m = objects.errors_m()
        objects.place(row, pose, NEVER_AGES)
        objects.set_slip(row, max(errors_m[objects.index[blank]] - objects.specs[row].pose_error_m, 0.0))
        self._supports.share_carrier(finished, blank)
        if not is_known and not objects.held[objects.index[blank]]:
            objects.lose(row)

    def _remove(self, blank: str, finished: str, now_ns: int) -> None:
        self._holds.pass_on(blank, finished)
        self._attachments.pass_on(blank, finished, now_ns)
        self._supports.lift(blank)
        self._objects.set_absent(self._objects.index[blank], True)
