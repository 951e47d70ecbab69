"""The bodies that a planner holds, each with its pose in the world and the look that says what it is."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache

import numpy as np

from cell_scene.geometry.convex.pieces import one_mesh
from cell_scene.geometry.poses import Floats, transform_points
from cell_scene.geometry.shapes import Mesh, outline_of
from cell_scene.scene.snapshot import CellSnapshot, Presence
from cell_scene.world.world import Body, BodyKind, world_of

type Colour = tuple[int, int, int]

AMPLE_M = 0.05
"""The clearance from which on the tool's path is fully green."""


class Look(Enum):
    BASE = "base", (186, 191, 198), 1.0
    STATIC = "static", (112, 119, 128), 1.0
    DYNAMIC = "moving link", (16, 140, 120), 1.0
    PART = "part", (150, 175, 20), 1.0
    ROBOT = "robot", (50, 110, 210), 1.0
    SWEEP = "sweep", (255, 150, 0), 0.6
    STALE = "stale", (140, 60, 210), 1.0  # Were it translucent, WebGL could hide it behind its own padding.
    REGION = "region", (190, 150, 240), 0.3
    PADDING = "padding", (120, 200, 235), 0.25
    ZONE = "zone", (250, 225, 20), 0.25
    RESERVED = "reserved path", (255, 60, 140), 0.4
    CONTACT = "contact", (225, 35, 35), 1.0
    OUTSIDE = "sticks out", (255, 0, 200), 1.0

    def __init__(self, label: str, colour: Colour, opacity: float) -> None:
        self.label = label
        self.colour = colour
        self.opacity = opacity


FIXED = Look.BASE, Look.STATIC


@dataclass(frozen=True, eq=False)
class Figure:
    body: Body
    world_from_body: Floats
    look: Look

    @property
    def outline(self) -> Floats:
        """Points (N, 3) in the world whose hull contains it."""
        return transform_points(self.world_from_body, outline_of(self.body.shapes))


def figures_of(snapshot: CellSnapshot, robot: str | None) -> dict[str, Figure]:
    """The world of the planner that moves ``robot``, by canonical ID."""
    return {figure.body.entity_id: figure for figure in _figures(snapshot, robot)}


def _figures(snapshot: CellSnapshot, robot: str | None) -> Iterator[Figure]:
    row = snapshot.cell.entity_row
    for body in world_of(snapshot, robot).values():
        pose = body.pose if body.carrier is None else snapshot.poses[row[body.carrier]] @ body.pose
        yield Figure(body, pose, _look_of(body, snapshot))


def _look_of(body: Body, snapshot: CellSnapshot) -> Look:
    is_stale = snapshot.presence[snapshot.cell.entity_row[body.entity_id]] == Presence.STALE
    if body.kind is BodyKind.SWEEP:
        return Look.SWEEP
    if body.kind is BodyKind.REGION:
        return Look.REGION
    if is_stale or _is_on_a_stale_robot(body.entity_id, snapshot):
        return Look.STALE
    if body.carrier == body.entity_id:
        return Look.ROBOT
    if body.dynamic:
        return Look.PART if body.entity_id in snapshot.cell.objects else Look.DYNAMIC
    instance = snapshot.cell.instance_of_link.get(body.entity_id)
    return Look.BASE if instance and instance.kind == "base" else Look.STATIC


def _is_on_a_stale_robot(name: str, snapshot: CellSnapshot) -> bool:
    cell = snapshot.cell
    row = cell.kinematics.link_row.get(snapshot.riders[name].link if name in snapshot.riders else name)
    columns = [column for robot in snapshot.stale_robots for column in cell.columns_of(robot)]
    return row is not None and bool(cell.kinematics.moved_by[row, columns].any())


def bounds_of(outlines: list[Floats]) -> tuple[Floats, float]:
    """The centre and the radius of a ball around the points; a metre around the origin if there are none."""
    if not outlines:
        return np.zeros(3), 1.0
    points = np.concatenate(outlines)
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    return centre, float(np.linalg.norm(points - centre, axis=1).max())


def css_colour(colour: Colour) -> str:
    return f"#{bytes(colour).hex()}"


_mesh_of_shapes = lru_cache(maxsize=4096)(one_mesh)


def mesh_of(body: Body, *, padded: bool = False) -> Mesh:
    return _mesh_of_shapes(body.grown_shapes() if padded else body.shapes)


def triangles_of(figures: Iterable[Figure]) -> Floats:
    """(T, 3, 3) in the world."""
    meshes = ((each.world_from_body, mesh_of(each.body)) for each in figures)
    placed = (transform_points(pose, mesh.vertices_m)[mesh.faces] for pose, mesh in meshes)
    return np.concatenate([np.empty((0, 3, 3)), *placed])
