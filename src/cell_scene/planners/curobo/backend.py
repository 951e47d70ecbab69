"""Keeps a cuRobo planner's world equal to the snapshot, in the process that holds the planner."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from cell_scene.errors import CellSceneError
from cell_scene.geometry.convex.pieces import grown
from cell_scene.geometry.poses import IDENTITY, Floats, invert, pose_from_xyz_rpy
from cell_scene.geometry.shapes import Box, Mesh, Shape, Sphere
from cell_scene.geometry.spheres import sphere_cover
from cell_scene.model.cell import Cell, Planner
from cell_scene.planners.backend import Ability, Backend, HeldBody, Holding
from cell_scene.planners.curobo.scenes import Scene, pose_list, pose_matrix, represented, scene_of
from cell_scene.world.world import Body, Change, World

_SINGLE_PRECISION_M = 2e-5
"""cuRobo computes in float32. Each body is larger by this much, to make up for the rounding."""
_OFF = (0.0, 0.0, 0.0, -100.0)
"""A negative radius switches one of the robot's spheres off."""


class Device(Protocol):
    """Where cuRobo keeps a planner's obstacles and its robot's spheres. ``device.CuroboDevice`` is the real one."""

    def load(self, scene: Scene) -> None:
        """Replaces all cuboids and meshes."""

    def move(self, name: str, pose: list[float]) -> None: ...

    def names(self) -> list[str]: ...

    def read(self, names: Collection[str]) -> Scene:
        """Those of these obstacles that are there and switched on."""

    def link_spheres(self, link: str) -> Floats:
        """Rows of x, y, z and radius."""

    def set_link_spheres(self, link: str, spheres: Floats) -> None: ...


class CuroboBackend(Backend):
    """Obstacles are cuboids where they are one box, else meshes, in the frame of the robot's root link.

    sphere_links: For each link that carries something, the link of cuRobo's robot that has the same frame and spare
        spheres. Without any, a cell with a tool or a carried part is refused.
    spheres_per_body: More fit a carried body more closely, and make planning slower.
    """

    pose_tolerance = _SINGLE_PRECISION_M / 2

    def __init__(
        self,
        cell: Cell,
        planner: Planner,
        device: Device,
        sphere_links: Mapping[str, str] | None = None,
        spheres_per_body: int = 32,
    ) -> None:
        super().__init__(cell, planner)
        self._device = device
        self._sphere_links = sphere_links or {}
        self._spheres_per_body = spheres_per_body
        self.abilities = frozenset(Ability) - (set() if sphere_links else {Ability.ATTACHMENTS})
        self._world_from_root = IDENTITY
        self._slots: dict[str, tuple[str, slice]] = {}
        self._represented: dict[str, tuple[tuple[object, ...], tuple[Shape, ...]]] = {}

    def apply(self, world: World, change: Change) -> None:
        before = self._world_from_root
        if world.robot is not None:
            self._world_from_root = world.snapshot.poses[
                self.cell.entity_row[self.cell.instances[world.robot].root_link]
            ]
        root_from_world = invert(self._world_from_root)
        reshaped = change.whole or change.reshaped or change.repadded or change.removed
        if reshaped or not np.array_equal(before, self._world_from_root):
            self._load(world, root_from_world)
        else:
            for body in (world[name] for name in change.moved if name not in self._slots):
                pose = root_from_world @ body.pose @ self.represent(body)[0].body_from_shape
                self._device.move(body.entity_id, pose_list(pose))
        if reshaped or not self._slots.keys().isdisjoint(change.moved):
            self._mount(world)

    def read_back(self, entity_ids: Collection[str] | None = None) -> Holding:
        scene = self._device.read(set(self._device.names() if entity_ids is None else entity_ids))
        bodies = {}
        for name, fields in (*scene.get("cuboid", {}).items(), *scene.get("mesh", {}).items()):
            is_box = "dims" in fields
            shape = (
                Box(tuple(fields["dims"])) if is_box else Mesh(fields["vertices"], np.reshape(fields["faces"], (-1, 3)))
            )
            bodies[name] = HeldBody((shape,), self._world_from_root @ pose_matrix(fields["pose"]))
        for name, (carrier, rows) in self._slots.items():
            held = self._device.link_spheres(self._sphere_links[carrier])[rows]
            spheres = tuple(
                Sphere(float(row[3]), body_from_shape=pose_from_xyz_rpy(row[:3])) for row in held if row[3] > 0
            )
            if spheres and (entity_ids is None or name in entity_ids):
                bodies[name] = HeldBody(spheres, IDENTITY, carrier)
        return Holding(bodies)

    def represent(self, body: Body) -> tuple[Shape, ...]:
        key = body.key, body.padding_m, body.carrier and body.pose[:3, :3].tobytes()
        if self._represented.get(body.entity_id, (None,))[0] != key:
            self._represented[body.entity_id] = key, self._fitted(body)
        return self._represented[body.entity_id][1]

    def _fitted(self, body: Body) -> tuple[Shape, ...]:
        shapes: Sequence[Shape] = grown(body.shapes, body.padding_m + _SINGLE_PRECISION_M)
        if body.carrier is None:
            is_box = len(shapes) == 1 and isinstance(shapes[0], Box)
            return tuple(map(_in_single_precision, represented(shapes, "cuboid" if is_box else "mesh")))
        # A sphere is read back unturned in its carrier's frame, so it is described that way.
        unturn = invert(body.pose)
        unturn[:3, 3] = 0.0
        spheres = sphere_cover(shapes, self._spheres_per_body)
        centred = (pose_from_xyz_rpy(sphere.body_from_shape[:3, 3]) @ unturn for sphere in spheres)
        return tuple(
            Sphere(_single(s.radius_m), body_from_shape=pose) for s, pose in zip(spheres, centred, strict=True)
        )

    def _load(self, world: World, root_from_world: Floats) -> None:
        """What is not the cell's stays, for the contract to judge."""
        held = self._device.read([name for name in self._device.names() if name not in self.cell.shapes])
        scene = scene_of(
            (name, self.represent(body), root_from_world @ body.pose) for name, body in world.obstacles.items()
        )
        self._device.load({kind: {**held.get(kind, {}), **scene.get(kind, {})} for kind in ("cuboid", "mesh")})

    def _mount(self, world: World) -> None:
        rows: dict[str, list[list[float]]] = {carrier: [] for carrier in self._sphere_links}
        self._slots = {}
        for name, body in world.mounted.items():
            if body.carrier is None or body.carrier not in rows:
                raise CellSceneError(
                    f"{name} rides on {body.carrier}. Name a link with spare spheres for it in sphere_links."
                )
            first = len(rows[body.carrier])
            for sphere in self.represent(body):
                assert isinstance(sphere, Sphere)
                rows[body.carrier].append([*(body.pose @ sphere.body_from_shape)[:3, 3], sphere.radius_m])
            self._slots[name] = body.carrier, slice(first, len(rows[body.carrier]))
        for carrier, link in self._sphere_links.items():
            spare = len(self._device.link_spheres(link)) - len(rows[carrier])
            if spare < 0:
                raise CellSceneError(
                    f"What rides on {carrier} needs {len(rows[carrier])} spheres, {-spare} more than cuRobo's link "
                    f"{link!r} has. Raise its extra_collision_spheres, or lower spheres_per_body."
                )
            self._device.set_link_spheres(link, np.array([*rows[carrier], *[_OFF] * spare]))


def _single(value: float) -> float:
    return float(np.float32(value))


def _in_single_precision(shape: Shape) -> Shape:
    """With the very numbers that cuRobo will hold, so that the hashes agree."""
    if isinstance(shape, Mesh):
        return replace(shape, vertices_m=shape.vertices_m.astype(np.float32).astype(np.float64))
    assert isinstance(shape, Box)
    x, y, z = map(_single, shape.size_m)
    return replace(shape, size_m=(x, y, z))
