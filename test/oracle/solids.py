"""Solids, each as an entry of a cell file's `geometry`, in metres. Meshes are written into the given folder."""

from hashlib import sha256

import numpy as np
import trimesh
from manifold3d import Manifold


def box(*size):
    return {"shape": "box", "size": [float(side) for side in size], "units": "m"}


def cylinder(radius, length):
    return {"shape": "cylinder", "radius": float(radius), "length": float(length), "units": "m"}


def sphere(radius):
    return {"shape": "sphere", "radius": float(radius), "units": "m"}


def mesh(folder, triangles):
    content = triangles.export(file_type="stl")
    path = folder / f"{sha256(content).hexdigest()[:16]}.stl"
    path.write_bytes(content)
    return {"shape": "mesh", "path": str(path)}


def pebble(rng, size):
    """Convex."""
    return trimesh.convex.convex_hull(rng.uniform(-0.5, 0.5, (16, 3)) * size)


def channel(size):
    """A U-section with thick walls, in which a small body fits whole."""
    groove = Manifold.cube(size * (0.4, 2, 1), True).translate(size * (0, 0, 0.4))
    solid = (Manifold.cube(size, True) - groove).to_mesh()
    return trimesh.Trimesh(solid.vert_properties, solid.tri_verts)


def ring(radius):
    return trimesh.creation.torus(radius, radius / 4, major_sections=16, minor_sections=8)


def bowl(radius, wall, sections=32):
    """Closed, curved and concave, with 48 triangles for each section. It opens upwards."""
    arc = np.linspace(0, np.pi / 2, 13)
    outer, inner = (np.c_[each * np.sin(arc), radius / 2 - each * np.cos(arc)] for each in (radius, radius - wall))
    return trimesh.creation.revolve(np.vstack([outer, inner[::-1]]), sections=sections)


def tunnel(size):
    """Three sheets with no thickness."""
    sheets = trimesh.creation.box(size)
    sheets.update_faces((np.abs(sheets.face_normals[:, 1]) < 0.5) & (sheets.face_normals[:, 2] > -0.5))
    return sheets


def cabinet(size):
    """Five sheets with no thickness, open towards -X."""
    sheets = trimesh.creation.box(size)
    sheets.update_faces(sheets.face_normals[:, 0] > -0.5)
    return sheets


def cracked(solid):
    """The same solid, less one small triangle."""
    fine = solid.subdivide().subdivide()
    fine.update_faces(np.arange(len(fine.faces)) != fine.area_faces.argmin())
    return fine


def random_solid(rng, folder, largest_m):
    """Thin, round, hollow and open things, with no side much over `largest_m`."""
    size = rng.uniform(0.1, 1, 3) * largest_m
    makers = [
        lambda: box(2 * size[0], 2 * size[1], 1e-4),
        lambda: cylinder(2e-4, 3 * size[0]),
        lambda: box(*size),
        lambda: cylinder(size[0] / 3, size[1]),
        lambda: sphere(size[0] / 3),
        lambda: mesh(folder, pebble(rng, size)),
        lambda: mesh(folder, channel(size)),
        lambda: mesh(folder, ring(size[0] / 2)),
        lambda: mesh(folder, bowl(size.max() * 0.7, size.max() / 30, sections=12)),
        lambda: mesh(folder, tunnel(1.5 * size)),
    ]
    return makers[rng.integers(len(makers))]()
