"""Reading robot descriptions and meshes, beside yourdfpy and trimesh.

Both sides read the same files into merged triangles, in a process that has already imported them; the bounds are
compared first. The figure is the best CPU time of several tries.
"""

import tempfile
from pathlib import Path

import numpy as np
from harness import Ratio, best_seconds, lacks
from support.shared_data import REPOSITORY

from cell_scene.cell.urdf import load_mesh, read_urdf
from cell_scene.geometry.shapes import Mesh

TARGET = 2.0


def _ratio(name, ours, theirs, repeats=5):
    ours_s, theirs_s = best_seconds(ours, repeats), best_seconds(theirs, repeats)
    return Ratio(name, theirs_s / ours_s, TARGET, f"{ours_s * 1000:.1f} ms against {theirs_s * 1000:.1f} ms")


def _robot(path, yourdfpy):
    def theirs():
        return yourdfpy.URDF.load(
            str(path),
            load_meshes=False,
            build_scene_graph=False,
            load_collision_meshes=True,
            build_collision_scene_graph=True,
            force_collision_mesh=False,
            filename_handler=lambda fname: str(path.parent / "meshes" / fname.partition("meshes/")[2]),
        )

    fragment, _ = read_urdf(path)
    faces = sum(
        len(each.faces) if isinstance(each, Mesh) else 12 for link in fragment.links.values() for each in link.shapes
    )
    assert abs(faces / sum(len(each.faces) for each in theirs().collision_scene.geometry.values()) - 1) < 0.01
    return _ratio(f"read {path.parent.name} with its meshes vs yourdfpy", lambda: read_urdf(path), theirs, 30)


def _mesh_file(path, trimesh):
    def theirs():
        return trimesh.load(path, force="mesh")

    np.testing.assert_allclose(load_mesh(path).vertices_m.max(axis=0), theirs().bounds[1], atol=1e-6)
    return _ratio(f"read {path.name} vs trimesh", lambda: load_mesh(path), theirs)


def measure():
    try:
        import trimesh
        import yourdfpy
    except ImportError:
        lacks("reading URDFs needs yourdfpy as its peer")
        return
    robots = REPOSITORY.parent / "shared/data/urdf"
    if not robots.is_dir():
        lacks("reading real URDFs needs ../shared/data/urdf")
    for name in ("panda", "robotiq_2f_85", "puzzle_piece_workcell"):
        yield from (_robot(path, yourdfpy) for path in robots.glob(f"{name}/*.urdf"))
    with tempfile.TemporaryDirectory() as folder:
        ball = trimesh.creation.icosphere(subdivisions=6)
        for name, kind in (("binary.stl", "stl"), ("ascii.stl", "stl_ascii"), ("mesh.obj", "obj"), ("mesh.dae", "dae")):
            ball.export(path := Path(folder) / f"{len(ball.faces)}-triangle-{name}", kind)
            yield _mesh_file(path, trimesh)
