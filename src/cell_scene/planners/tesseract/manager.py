"""One long-lived contact manager that follows every revision, at a cost that follows what changed.

An Environment cannot do that: each command costs time in proportion to all its links, and stays in its history.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from cell_scene.geometry.poses import IDENTITY, Floats, pose_from_xyz_rpy
from cell_scene.geometry.shapes import Sphere
from cell_scene.planners.backend import HeldBody, Holding
from cell_scene.planners.tesseract.geometry import isometries, shapes_of, solid_of, tesseract_shapes
from cell_scene.planners.tesseract.loading import new_discrete_manager
from cell_scene.planners.tesseract.pairs import allowed_matrix, resting_margins
from cell_scene.world.world import Change, Pairs, World

# isort: split
from tesseract_robotics.tesseract_collision import ContactRequest, ContactResultMap, ContactTestType
from tesseract_robotics.tesseract_common import ACMContactAllowedValidator

_PROBE = " probe"  # No ID begins with a space.
_PROBE_RADIUS_M = 1e-4
_PARKING_M = 1000.0
(_PROBE_PARKED,) = isometries(pose_from_xyz_rpy((0, 0, _PARKING_M))[None])


class Touch(NamedTuple):
    """Two bodies that overlap, padding included. ``a`` rides on the robot; ``distance_m`` is negative."""

    a: str
    b: str
    distance_m: float


class LiveManager:
    """What rides on the robot waits far away, each body in its own place, except while a posture is tested.

    Switching it off would not do: Bullet stays blind to an overlap that began while a body was off.
    """

    def __init__(self, world: World) -> None:
        self._manager = new_discrete_manager()
        self._manager.addCollisionObject(_PROBE, 0, *tesseract_shapes([Sphere(_PROBE_RADIUS_M)]))
        self._park_probe()
        self._request = ContactRequest(ContactTestType.ALL)
        self._carriers: dict[str, str] = {}
        self._inner_points = np.zeros((len(world.poses), 4, 1))
        self._resting = frozenset().union(*world.resting)
        self._exempt: Pairs | None = None
        self.world = world
        self.apply(world, world.changes_since(None))

    def apply(self, world: World, change: Change) -> None:
        self.world = world
        if change.reshaped or change.repadded or change.removed:
            self._replace((*change.reshaped, *change.repadded), change.removed)
        if change.moved:
            self._place(change.moved, self._waiting_poses(change.moved))
        if change.pairs:
            self._manager.setContactAllowedValidator(ACMContactAllowedValidator(allowed_matrix(world)))
            self._exempt = None

    def read_back(self, entity_ids: Collection[str] | None) -> Holding:
        manager = self._manager
        asked = manager.getCollisionObjects() if entity_ids is None else entity_ids
        names = [name for name in asked if name != _PROBE and manager.hasCollisionObject(name)]
        bodies = {}
        for name, pose in zip(names, self.read_poses(names), strict=True):
            poses = manager.getCollisionObjectGeometriesTransforms(name)
            shapes = shapes_of(manager.getCollisionObjectGeometries(name), poses)
            bodies[name] = HeldBody(shapes, pose, self._carriers.get(name))
        if self._exempt is None or entity_ids is None:  # Otherwise nothing has touched them since they were read.
            allowed = manager.getContactAllowedValidator()
            self._exempt = frozenset(pair for pair in self.world.exempt if allowed(min(pair), max(pair)))
        return Holding(bodies, self._exempt)

    def read_poses(self, names: Sequence[str]) -> Floats:
        """A manager tells a pose only in a contact, so each body is touched with a probe where it ought to be.

        That also proves that the broad phase finds it there. The pose of a body that is not found is NaN.
        """
        manager = self._manager
        rows = self._rows(names)
        parking = self._parking(names)
        probes = IDENTITY[None].repeat(len(names), axis=0)
        probes[:, :, 3:] = (self.world.poses.take(rows, axis=0) + parking) @ self._inner_points.take(rows, axis=0)
        found = probes * np.nan
        for index, (name, probe) in enumerate(zip(names, isometries(probes), strict=True)):
            manager.setCollisionObjectsTransform(_PROBE, probe)
            for contact in self._contacts():
                if name in (pair := contact.link_names):
                    found[index] = contact.transform[pair[1] == name].matrix
                    break
        self._park_probe()
        found -= parking
        return found

    def touches(self, positions: Floats) -> list[Touch]:
        """The contacts of what the planned joints move, with the cell's joints at these positions (J,)."""
        kinematics = self.world.cell.kinematics
        names = list(self._carriers)
        rows = [kinematics.link_row[carrier] for carrier in self._carriers.values()]
        self._place(names, kinematics.forward(positions)[rows] @ self.world.poses[self._rows(names)])
        contacts = self._contacts()
        self._place(names, self._waiting_poses(names))
        moves = kinematics.moved_by[rows][:, self.world.moving_columns].any(axis=1)
        return _deepest(contacts, {name for name, moved in zip(names, moves, strict=True) if moved})

    def _replace(self, sent: Sequence[str], removed: Sequence[str]) -> None:
        manager = self._manager
        bodies = [self.world[name] for name in sent]
        for name in (*sent, *removed):
            manager.removeCollisionObject(name)
            self._carriers.pop(name, None)
        self._carriers.update((body.entity_id, body.carrier) for body in bodies if body.carrier is not None)
        for body, row, pose in zip(bodies, self._rows(sent), isometries(self._waiting_poses(sent)), strict=True):
            solid = solid_of(body)
            manager.addCollisionObject(body.entity_id, 0, solid.geometries, solid.poses)
            # At once, for bodies that wait at the origin all overlap, and Bullet keeps a record of each such pair.
            manager.setCollisionObjectsTransform(body.entity_id, pose)
            self._inner_points[row] = solid.inner_point
        manager.setActiveCollisionObjects([_PROBE, *self._carriers])
        if not self._resting.isdisjoint(sent):
            manager.setCollisionMarginPairData(resting_margins(self.world))

    def _rows(self, names: Sequence[str]) -> list[int]:
        return list(map(self.world.cell.entity_row.__getitem__, names))

    def _waiting_poses(self, names: Sequence[str]) -> Floats:
        poses = self.world.poses.take(self._rows(names), axis=0)
        poses += self._parking(names)
        return poses

    def _parking(self, names: Sequence[str]) -> Floats | float:
        """What to add to these bodies' poses: nothing for an obstacle."""
        if self._carriers.keys().isdisjoint(names):
            return 0.0
        shifts = np.zeros((len(names), 4, 4))
        row = self.world.cell.entity_row
        shifts[:, 2, 3] = [-_PARKING_M * (1 + row[name]) * (name in self._carriers) for name in names]
        return shifts

    def _place(self, names: Sequence[str], poses: Floats) -> None:
        self._manager.setCollisionObjectsTransform(names, isometries(poses))

    def _park_probe(self) -> None:
        self._manager.setCollisionObjectsTransform(_PROBE, _PROBE_PARKED)

    def _contacts(self) -> list[Any]:
        results = ContactResultMap()  # A new one each time, because a test adds to what is there.
        self._manager.contactTest(results, self._request)
        flat = results.flattenCopyResults()
        return [flat[index] for index in range(len(flat))]


def _deepest(contacts: list[Any], moving: set[str]) -> list[Touch]:
    by_pair: dict[tuple[str, str], float] = {}
    for contact in contacts:
        a, b = sorted(contact.link_names, key=lambda name: (name not in moving, name))
        if a in moving:
            by_pair[a, b] = min(contact.distance, by_pair.get((a, b), np.inf))
    return [Touch(a, b, distance_m) for (a, b), distance_m in sorted(by_pair.items())]
