"""A part that cannot move by itself stays where it was while a machine hides it from its camera."""

from collections.abc import Container, Mapping

import numpy as np

from cell_scene.geometry.poses import Floats, Indices, invert, transform_points
from cell_scene.model.cell import Cell
from cell_scene.scene.objects.freshness import LONG_AGO
from cell_scene.scene.objects.tracker import ObjectTracker
from cell_scene.scene.parts.attachments import Attachments
from cell_scene.scene.parts.ground import ground_of
from cell_scene.scene.snapshot import Presence
from cell_scene.timing import NEVER

HIDING_M = 0.15
"""A link this near to the line from a part to its camera may hide it, by covering it in part or by its shadow."""

_OVERHEAD = np.array([0.0, 0.0, 2.0])
"""Where a camera is taken to be, from the part, if its messages do not tell."""

_ALONG_THE_LINE = np.linspace(0.0, 1.0, 41)[:, None]


class Hiding:
    """``overdue_ns``: when the first sighting is overdue, as of the last `excuse_hidden`."""

    def __init__(self, cell: Cell, objects: ObjectTracker, attachments: Attachments) -> None:
        self._cell = cell
        self._objects = objects
        self._attachments = attachments
        self._ground = ground = ground_of(cell)
        self._links = np.flatnonzero((ground.can_move & ground.is_solid)[: len(cell.kinematics.link_ids)])
        self._viewpoints = np.full((len(cell.objects), 3), np.nan)
        self._patience_ns = objects.freshness.max_age_ns // 2
        self._excused_ns = np.zeros(len(cell.objects), dtype=np.int64)
        self.overdue_ns = NEVER

    def note_viewpoint(self, rows: Indices, viewpoint: Floats) -> None:
        self._viewpoints[rows] = viewpoint

    def excuse_hidden(self, now_ns: int, supports: Mapping[str, str], in_jaws: Container[str]) -> None:
        """Looks at each part whose sighting is overdue, before it turns stale."""
        objects = self._objects
        freshness = objects.freshness
        if not self._links.size:
            return
        is_awaited = ~(objects.held | freshness.absent) & (freshness.fresh_ns != LONG_AGO)
        overdue_ns = freshness.fresh_ns + self._patience_ns
        self.overdue_ns = min(overdue_ns[is_awaited].tolist(), default=NEVER)
        if now_ns <= self.overdue_ns:
            return
        is_overdue = is_awaited & (now_ns > overdue_ns) & (objects.presence == Presence.KNOWN)
        is_due = (np.abs(now_ns - self._excused_ns) >= self._patience_ns // 2) | (now_ns > objects.deadline_ns)
        for row in np.flatnonzero(is_overdue & is_due & (objects.own_speed_m_s() == 0)).tolist():
            name = objects.specs[row].entity_id
            if name in in_jaws or self.may_be_hidden(row, supports.get(name)):
                objects.excuse(row, now_ns)
                self._excused_ns[row] = now_ns

    def may_be_hidden(self, row: int, support: str | None = None) -> bool:
        """The fixture that a part stands in is always near it, so that does not count."""
        ground = self._ground
        kinematics = self._cell.kinematics
        poses, is_exact = self._attachments.link_poses()
        links = self._links[is_exact[self._links]]
        if support is not None and support in self._cell.instance_of_link:
            own = [kinematics.link_row[link] for link in self._cell.instance_of_link[support].links]
            links = links[~np.isin(links, own)]
        part = self._objects.poses[row, :3, 3]
        viewpoint = self._viewpoints[row]
        line = part + _ALONG_THE_LINE * (viewpoint - part if np.isfinite(viewpoint).all() else _OVERHEAD)
        in_links = transform_points(invert(poses[links]), line) - ground.centres_m[links, None]
        outside_m = np.maximum(np.abs(in_links) - ground.half_m[links, None], 0.0)
        return bool((np.linalg.norm(outside_m, axis=2) <= HIDING_M).any())
