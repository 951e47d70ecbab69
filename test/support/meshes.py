"""Small meshes, and files of them, for tests."""

import struct

import numpy as np

from cell_scene.geometry.shapes import Mesh

_CORNERS = np.array([[x, y, z] for x in (0, 1) for y in (0, 1) for z in (0, 1)], dtype=float)
CUBE_QUADS = np.array([[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]])
CUBE_FACES = CUBE_QUADS[:, [[0, 1, 2], [0, 2, 3]]].reshape(-1, 3)


def block_corners(low, high):
    return np.add(low, _CORNERS * np.subtract(high, low))


def block(low, high):
    """The 12 outward triangles (12, 3, 3) of an upright box."""
    return block_corners(low, high)[CUBE_FACES]


def mesh_from(*triangles):
    """As a file would give it: the bodies one after another, over merged vertices."""
    vertices, faces = np.unique(np.concatenate(triangles).reshape(-1, 3), axis=0, return_inverse=True)
    return Mesh(vertices, faces.reshape(-1, 3), label="test.stl")


def binary_stl(triangles, header=b""):
    facets = b"".join(struct.pack("<12fH", 0, 0, 0, *each.ravel(), 0) for each in triangles)
    return header.ljust(80) + struct.pack("<I", len(triangles)) + facets


def ascii_stl(triangles, name="part"):
    loops = ("".join(f"  vertex {x} {y} {z}\n" for x, y, z in each) for each in triangles)
    facets = "".join(f"facet normal 0 0 0\n outer loop\n{loop} endloop\nendfacet\n" for loop in loops)
    return f"solid {name}\n{facets}endsolid {name}\n".encode()
