"""One shape on one joint, and its distance from another: coal's, and a test for one wholly inside the other."""

import coal
import numpy as np
from scipy.spatial import ConvexHull

CONVEX_WITHIN_M = 2e-6
"""A mesh this near to its hull is searched as its hull. What the search finds is measured on the triangles."""

_ENCLOSED = 0.99
"""The share of all directions in which an open mesh must surround a point, for it to be inside beyond doubt."""

_REQUEST = coal.DistanceRequest()
_REQUEST.enable_signed_distance = False
_REQUEST.gjk_tolerance = 1e-9
_REQUEST.gjk_max_iterations = 1000
_RESULT = coal.DistanceResult()


def coal_shape(solid):
    """Of an entry of a cell file's `geometry`."""
    match solid["shape"]:
        case "box":
            return coal.Box(*solid["size"])
        case "cylinder":
            return coal.Cylinder(solid["radius"], solid["length"])
        case "sphere":
            return coal.Sphere(solid["radius"])
    return coal.MeshLoader().load(solid["path"])


class Piece:
    """`placement` is its pose in the frame of pinocchio's joint number `joint`. `centre` and `half` box it in."""

    def __init__(self, entity, shape, joint, placement):
        self.entity = entity
        self.shape = shape
        self.joint = joint
        self.placement = placement
        shape.computeLocalAABB()
        self.centre = (shape.aabb_local.max_ + shape.aabb_local.min_) / 2
        self.half = (shape.aabb_local.max_ - shape.aabb_local.min_) / 2
        self.hull = shape
        self.triangles = None
        self.own_point = np.zeros(3)
        self.is_convex = True
        if isinstance(shape, coal.BVHModelBase):
            self._read_mesh()

    def _read_mesh(self):
        vertices = self.shape.vertices()
        faces = map(self.shape.tri_indices, range(self.shape.num_tris))
        self.triangles = vertices[[(face[0], face[1], face[2]) for face in faces]]
        self.own_point = self.triangles[0, 0]
        if np.linalg.matrix_rank(vertices - vertices[0]) < 3:
            return  # It is flat, and stands for its own hull.
        self.shape.buildConvexHull(True, "Qt")
        self.hull = self.shape.convex
        hull = ConvexHull(vertices)
        depths = (-(hull.equations @ (*middle, 1)).max() for middle in self.triangles.mean(axis=1))
        is_closed = self.surrounds(vertices.mean(axis=0)) > 1 - 1e-6
        self.is_convex = is_closed and all(depth < CONVEX_WITHIN_M for depth in depths)

    def surrounds(self, point):
        """The triangles' solid angle about a point, in whole spheres: 1 inside a closed mesh and 0 outside."""
        a, b, c = np.moveaxis(self.triangles - point, 1, 0)
        to_a, to_b, to_c = np.linalg.norm([a, b, c], axis=2)
        across = to_a * to_b * to_c + _dot(a, b) * to_c + _dot(b, c) * to_a + _dot(c, a) * to_b
        return abs(np.arctan2(_dot(a, np.cross(b, c)), across).sum()) / (2 * np.pi)

    def encloses(self, point):
        """False for a primitive, which coal already takes as solid."""
        if self.triangles is None or (np.abs(point - self.centre) > self.half).any():
            return False
        return self.surrounds(point) > _ENCLOSED


def coal_distance_m(a, pose_a, b, pose_b):
    """Between two of coal's shapes; 0 where they meet. It takes a mesh as a surface."""
    _RESULT.clear()
    return max(0.0, coal.distance(a, pose_a, b, pose_b, _REQUEST, _RESULT))


def is_nested(a, pose_a, b, pose_b):
    """Whether either piece has a point inside the other's mesh."""
    a_from_b = pose_a.actInv(pose_b)
    return a.encloses(a_from_b.act(b.own_point)) or b.encloses(a_from_b.actInv(a.own_point))


def distance_m(a, pose_a, b, pose_b):
    """Between two pieces as solids, on the raw triangles; 0 where they overlap."""
    return 0.0 if is_nested(a, pose_a, b, pose_b) else coal_distance_m(a.shape, pose_a, b.shape, pose_b)


def _dot(a, b):
    return np.einsum("ij,ij->i", a, b)
