"""Asks Tesseract for the distance between two convex pieces."""

from collections import OrderedDict
from math import inf
from typing import Any, NamedTuple

import numpy as np

from cell_scene.geometry.poses import Floats
from cell_scene.geometry.shapes import Shape
from cell_scene.planners.checks.volumes import Pieces
from cell_scene.planners.tesseract.geometry import tesseract_shapes
from cell_scene.planners.tesseract.loading import new_discrete_manager, require_tesseract

require_tesseract()

from tesseract_robotics.tesseract_collision import ContactRequest, ContactResultMap, ContactTestType  # noqa: E402
from tesseract_robotics.tesseract_common import Isometry3d  # noqa: E402

_RANGE_M = 1e3
_MOST_KEPT = 1024

type _Geometry = tuple[list[Any], list[Any]]


class Reading(NamedTuple):
    """In the second body's box. ``normal`` is a unit vector from the second piece towards the first."""

    distance_m: float
    normal: Floats
    point_m: Floats


_NO_READING = Reading(inf, np.array([0.0, 0.0, 1.0]), np.zeros(3))


class Gauge:
    """Its manager holds two pieces at a time.

    Building a hull takes Bullet milliseconds, but managers share one that any of them holds. So a second manager,
    which is never asked anything, keeps those that were used last.
    """

    def __init__(self) -> None:
        self._manager = new_discrete_manager()
        self._manager.setDefaultCollisionMargin(_RANGE_M)
        self._request = ContactRequest(ContactTestType.CLOSEST)
        self._keeper = new_discrete_manager()
        self._kept: OrderedDict[Shape, _Geometry] = OrderedDict()
        self.readings = 0

    def measure(self, a: Pieces, piece_a: int, b: Pieces, piece_b: int, b_from_a: Floats) -> Reading:
        self.readings += 1
        manager, found = self._manager, ContactResultMap()
        manager.addCollisionObject("a", 0, *self._geometry(a.shapes[piece_a]))
        manager.addCollisionObject("b", 0, *self._geometry(b.shapes[piece_b]))
        manager.setCollisionObjectsTransform("a", Isometry3d(b_from_a @ a.box_from_body))
        manager.setCollisionObjectsTransform("b", Isometry3d(b.box_from_body))
        manager.contactTest(found, self._request)
        if found.empty():
            return _NO_READING
        contacts = found.flattenCopyResults()
        contact = contacts[0]
        normal = contact.normal
        length = (normal @ normal) ** 0.5
        if not length > 0.5:
            return _NO_READING._replace(distance_m=contact.distance)
        towards_a = normal / (-length if contact.link_names[0] == "a" else length)
        return Reading(contact.distance, towards_a, np.add(*contact.nearest_points) / 2)

    def _geometry(self, piece: Shape) -> _Geometry:
        if piece in self._kept:
            self._kept.move_to_end(piece)
            return self._kept[piece]
        if len(self._kept) >= _MOST_KEPT:
            self._keeper.removeCollisionObject(str(id(self._kept.popitem(last=False)[0])))
        geometry = self._kept[piece] = tesseract_shapes([piece])
        self._keeper.addCollisionObject(str(id(piece)), 0, *geometry, enabled=False)
        return geometry
