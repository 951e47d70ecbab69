"""A usual cell, or one some times as large.

The usual cell has a gantry, 20 nests, 100 objects (half of them tracked by TF) and a ring of 10,000 triangles. Its plan
clamps 20 nests and then moves the gantry.
"""

import numpy as np
from manifold3d import CrossSection

from support.cells import CellFiles, binding, placed, pose, rigid_object
from support.meshes import binary_stl


def ring(triangles):
    """Concave, and curved everywhere, so that it is no easy case for convex pieces."""
    steps = round((triangles / 2) ** 0.5)
    mesh = CrossSection.circle(0.02, steps).translate((0.1, 0)).revolve(steps).to_mesh64()
    return np.array(mesh.vert_properties)[np.array(mesh.tri_verts, dtype=int)]


def write_cell(folder, times):
    """Write `cell.yaml` and its modules into `folder`, and return the path of the cell file."""
    files = CellFiles(folder)
    nest, guard = files.nest(), files.module("guard", source="authored", geometry={"collision": "ring.stl"})
    files.path_of(guard).with_name("ring.stl").write_bytes(binary_stl(ring(10_000 * times)))
    nests = [placed(f"nest{i}", nest, (i % 20 * 250, i // 20 * 150, 0)) for i in range(20 * times)]
    places = [pose((i % 40 * 100, -200 - i // 40 * 100, 20)) for i in range(100 * times)]
    objects = [
        rigid_object(f"part{i}", **({"frame": f"part{i}", "nominal_pose": place} if i % 2 else {"pose": place}))
        for i, place in enumerate(places)
    ]
    # The number of steps stays the same, so that the large job is ten times the work and not a hundred.
    plan = [{"module": f"nest{i * times}", "op": "clamp"} for i in range(20)]
    plan.append({"module": "robot1", "move": {"path": [[-0.5, 0.3], [-0.5, 0.05], [-0.5, 0.3], [0.9, 0.3]]}})
    robot = placed("robot1", files.gantry(), joint_state={"z": 0.3})
    return files.cell(
        modules=[robot, placed("guard", guard, (-500, 0, 20)), *nests], scene_binding=binding(*objects), plan=plan
    )
