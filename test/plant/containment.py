"""How far each true body sticks out of the world that a planner is given."""

from collections.abc import Mapping
from itertools import product

import mujoco
import numpy as np
from scipy.spatial import ConvexHull

from plant.physics import Physics

TOLERANCE_M = 2e-4
"""MuJoCo's contacts are soft: a part sinks into its support, and a finger into a part, by less than this."""

_BOX_POINTS = np.array([point for point in product((-1.0, 0.0, 1.0), repeat=3) if any(point)])
_RIM = np.linspace(0, 2 * np.pi, 12, endpoint=False)
_CYLINDER_POINTS = np.array([[np.cos(angle), np.sin(angle), z] for angle in _RIM for z in (-1.0, 0.0, 1.0)])


def _moved(pose: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ pose[:3, :3].T + pose[:3, 3]


def _surface_points(model: mujoco.MjModel, body: str) -> np.ndarray:
    """Corners, the middles of edges and faces, and points on rims, in the body's frame."""
    points = []
    for geom in np.flatnonzero(model.geom_bodyid == model.body(body).id):
        size = model.geom_size[geom]
        is_box = model.geom_type[geom] == mujoco.mjtGeom.mjGEOM_BOX
        own = _BOX_POINTS * size if is_box else _CYLINDER_POINTS * size[[0, 0, 1]]
        turn = np.empty(9)
        mujoco.mju_quat2Mat(turn, model.geom_quat[geom])
        points.append(own @ turn.reshape(3, 3).T + model.geom_pos[geom])
    return np.concatenate(points)


def _distance_to_triangles(points: np.ndarray, corners: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """From points (N, 3) to the nearest of triangles (T, 3, 3) with unit normals (T, 3)."""
    edges = np.roll(corners, -1, axis=1) - corners
    offsets = points[:, None, None] - corners
    along = np.clip((offsets * edges).sum(-1) / np.maximum((edges**2).sum(-1), 1e-30), 0, 1)
    to_edges = np.linalg.norm(offsets - along[..., None] * edges, axis=-1).min(-1)
    sides = (offsets * np.cross(normals[:, None], edges)).sum(-1)
    is_over_face = (sides > 0).all(-1) | (sides < 0).all(-1)
    heights = np.abs((offsets[:, :, 0] * normals).sum(-1))
    return np.where(is_over_face, heights, to_edges).min(-1)


class Solid:
    """One of the product's shapes, read by its fields."""

    def __init__(self, shape) -> None:
        self._shape = shape
        self._shape_from_body = np.linalg.inv(shape.body_from_shape)
        self._hull = None
        if hasattr(shape, "vertices_m"):
            own = shape.vertices_m
        elif hasattr(shape, "size_m"):
            own = _BOX_POINTS * shape.size_m / 2
        else:
            own = _BOX_POINTS * [shape.radius_m, shape.radius_m, getattr(shape, "length_m", 2 * shape.radius_m) / 2]
        outline = _moved(shape.body_from_shape, own)
        self.bounds = outline.min(axis=0), outline.max(axis=0)

    def distances(self, points: np.ndarray) -> np.ndarray:
        """From points in the body's frame; zero inside."""
        shape = self._shape
        points = _moved(self._shape_from_body, points)
        if hasattr(shape, "vertices_m"):
            return self._distances_to_mesh(points)
        if hasattr(shape, "size_m"):
            beyond = np.abs(points) - np.divide(shape.size_m, 2)
        elif hasattr(shape, "length_m"):
            radial = np.hypot(points[:, 0], points[:, 1]) - shape.radius_m
            beyond = np.column_stack([radial, np.abs(points[:, 2]) - shape.length_m / 2])
        else:
            beyond = np.linalg.norm(points, axis=1, keepdims=True) - shape.radius_m
        return np.linalg.norm(np.maximum(beyond, 0.0), axis=1)

    def _distances_to_mesh(self, points: np.ndarray) -> np.ndarray:
        if self._hull is None:
            vertices = self._shape.vertices_m
            self._hull = ConvexHull(vertices)
            volume = abs(np.linalg.det(vertices[self._shape.faces] - vertices[0]).sum()) / 6
            if volume < 0.999 * self._hull.volume:
                raise NotImplementedError("The judge measures convex meshes only.")
        planes = self._hull.equations
        outside = (points @ planes[:, :3].T + planes[:, 3]).max(axis=1) > 1e-6
        distances = np.zeros(len(points))
        if outside.any():
            corners = self._hull.points[self._hull.simplices]
            distances[outside] = _distance_to_triangles(points[outside], corners, planes[:, :3])
        return distances


class Volume:
    """The union of a body's shapes."""

    def __init__(self, shapes) -> None:
        self._solids = [Solid(shape) for shape in shapes]
        self._low, self._high = np.array([solid.bounds for solid in self._solids]).transpose(1, 0, 2)

    def farthest(self, points: np.ndarray, enough_m: float = 0.0) -> float:
        """The greatest distance of any point. Below ``enough_m``, it may be overstated up to that."""
        beyond = np.maximum(self._low[:, None] - points, points - self._high[:, None])
        at_least = np.linalg.norm(np.maximum(beyond, 0.0), axis=-1)
        distances = np.full(len(points), np.inf)
        for index in np.argsort(at_least.sum(axis=1)):
            unsettled = (distances > enough_m) & (at_least[index] < distances)
            if unsettled.any():
                found = self._solids[index].distances(points[unsettled])
                distances[unsettled] = np.minimum(distances[unsettled], found)
                if distances.max() <= enough_m:
                    break
        return float(distances.max())


class Containment:
    def __init__(self, physics: Physics) -> None:
        self._physics = physics
        self._points: dict[str, np.ndarray] = {}
        self._cuts = None
        self._volumes: dict[str, Volume] = {}
        self._proven_within: dict[tuple[str, str, bytes], float] = {}

    def escapes(self, world: Mapping) -> dict[str, float]:
        """Metres for each body that sticks out. Infinite if the world has nothing for it."""
        physics = self._physics
        if self._cuts != physics.cuts:
            self._cuts = physics.cuts
            self._points = {body: _surface_points(physics.model, body) for body in physics.bodies[1:]}
            self._proven_within.clear()
        found = {}
        for name in self._points:
            beyond_m = min((self._beyond(name, world[each]) for each in self._ids_for(name, world)), default=np.inf)
            if beyond_m > TOLERANCE_M:
                found[name] = beyond_m
        return found

    def _ids_for(self, name: str, world: Mapping) -> list[str]:
        part = self._physics.layout.parts.get(name)
        if part and part.is_foreign:
            return [each for each in world if each == name or each not in self._points]
        return [each for each in (part and part.ids) or (name,) if each in world]

    def _beyond(self, name: str, body) -> float:
        believed_from_true = np.linalg.solve(body.pose, self._physics.pose(name))
        # Most links are where they are believed to be, so the same question comes at every tick.
        question = name, body.key, np.rint(believed_from_true * 1e5).astype(np.int32).tobytes()
        enough_m = body.padding_m + TOLERANCE_M
        if self._proven_within.get(question, np.inf) > enough_m:
            if body.key not in self._volumes:
                self._volumes[body.key] = Volume(body.shapes)
            points = _moved(believed_from_true, self._points[name])
            self._proven_within[question] = self._volumes[body.key].farthest(points, enough_m)
        return self._proven_within[question] - body.padding_m
