"""Tesseract's own URDF parser is the judge of what the export holds."""

import numpy as np
import pytest
import trimesh
from support.cells import CellFiles, placed
from support.urdf_text import joint, link, mesh
from support.volumes import holds, surface_points
from support.worlds import furnished_cell, sight

from cell_scene.geometry.poses import invert, transform_points
from cell_scene.geometry.poses import pose_from_xyz_rpy as at
from cell_scene.planners.export.urdf import UrdfExport, _widened
from cell_scene.planners.tesseract.geometry import shapes_of
from cell_scene.scene.offline import OfflineScene
from cell_scene.world.world import world_of

# isort: split
from tesseract_robotics import tesseract_geometry
from tesseract_robotics.tesseract_common import GeneralResourceLocator
from tesseract_robotics.tesseract_environment import Environment

from cell_scene.geometry.convex.hulls import Hull


def shapes_in(link):
    return [
        Hull.of(np.array(each.geometry.getVertices())).as_shape(each.origin.matrix)
        if isinstance(each.geometry, tesseract_geometry.ConvexMesh)
        else shapes_of([each.geometry], [each.origin])[0]
        for each in link.collision
    ]


@pytest.mark.parametrize("with_meshes", [True, False])
def test_every_body_is_contained(tmp_path, with_meshes):
    scene, rng = OfflineScene(cell := furnished_cell()), np.random.default_rng(0)
    scene.attach("part", "hand__palm", at((0, 0, 0.11)))
    scene.begin("guard", "open")
    scene.begin("hand", "close")
    world = world_of(sight(scene, "ball", at((1, 1, 1), (0.3, np.pi / 2, 0.7))), "arm")
    export = UrdfExport(world, tmp_path / "my meshes" if with_meshes else None)
    assert export.boxed == (set() if with_meshes else {"guard__door", "tray"})
    for path, content in export.meshes.items():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)

    environment = Environment()
    assert environment.initFromUrdfSrdf(export.urdf, export.srdf, GeneralResourceLocator())
    assert environment.getGroupJointNames("manipulator") == list(world.joints)
    assert environment.getAllowedCollisionMatrix().isCollisionAllowed("part", "hand__palm")
    assert environment.getAllowedCollisionMatrix().isCollisionAllowed("nest__left", "nest__right")
    assert not environment.getAllowedCollisionMatrix().isCollisionAllowed("arm__link2", "arm__link5")
    columns = [cell.kinematics.column[name] for name in world.joints]
    environment.setState(list(world.joints), world.snapshot.joint_positions[columns])
    for name, body in world.items():
        world_from_body = world.snapshot.pose_of(body.carrier) @ body.pose if body.carrier else body.pose
        link_from_body = invert(environment.getLinkTransform(name).matrix) @ world_from_body
        points = transform_points(link_from_body, surface_points(body.shapes, 20, rng))
        assert holds(shapes_in(environment.getLink(name)), points).all(), name
    assert not holds(shapes_in(environment.getLink("tray")), np.array([[0, 0, 0.075]]))[0]


def test_a_small_thin_piece_far_from_its_origin_is_contained():
    rng = np.random.default_rng(0)
    for _ in range(50):
        sizes_m = 10 ** rng.uniform(-3, 0) * np.array([1, 10 ** rng.uniform(-3, 0), 10 ** rng.uniform(-4, 0)])
        piece = Hull.of(rng.normal(size=(40, 3)) * sizes_m + rng.uniform(-5, 5, 3)).as_shape()
        assert Hull.of(_widened(piece).vertices_m).holds(piece.vertices_m, -2e-4 * sizes_m[0]).all()


def test_the_robot_keeps_its_own_concave_mesh_and_its_speed_limit(tmp_path):
    ring = trimesh.creation.torus(0.1, 0.03, major_sections=32, minor_sections=12)
    ring.export(tmp_path / "ring.stl")
    limit = '<limit lower="-1" upper="1" effort="1" velocity="2.5"/>'
    urdf = link("base") + link("ring", mesh(tmp_path / "ring.stl")) + joint("turn", "base", "ring", "revolute", limit)
    files = CellFiles(tmp_path)
    cell = files.load(modules=[placed("arm", files.module("arm", urdf, kind="robot"))])

    export = UrdfExport(world_of(OfflineScene(cell).snapshot, "arm"), tmp_path)

    ((path, content),) = export.meshes.items()
    path.write_bytes(content)
    assert trimesh.load(path).volume == pytest.approx(ring.volume)
    environment = Environment()
    assert environment.initFromUrdfSrdf(export.urdf, export.srdf, GeneralResourceLocator())
    (collision,) = environment.getLink("arm__ring").collision
    assert not isinstance(collision.geometry, tesseract_geometry.ConvexMesh)
    assert environment.getJoint("arm__turn").limits.velocity == 2.5
