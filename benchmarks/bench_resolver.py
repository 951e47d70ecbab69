"""How `check` scales, and how it compares with only loading the same scene through yourdfpy and trimesh.

Scaling: CPU time of `check_file` on cells of 20 and 200 nests, each a module of its own with a fragment and
components. The ratio is 12 times the small cell's time over the large one's, so 1 meets the target.

Whole process: CPU time of `cell-scene check` on the example, against a script that reads the same files with PyYAML,
yourdfpy and trimesh, builds one scene and checks nothing. Both must find the same bounds.
"""

import json
import resource
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from harness import Ratio, best_seconds, lacks
from support.cells import CellFiles, copy_example, edit, placed

from cell_scene.cell.load import check_file, load_cell
from cell_scene.example import EXAMPLE_CELL
from cell_scene.geometry.poses import transform_points
from cell_scene.geometry.shapes import outline_of

PEER = """
import json, sys
from pathlib import Path
import numpy as np, trimesh, yaml, yourdfpy

def read(path):
    return yaml.load(path.read_text(), yaml.CSafeLoader)

def pose(xyz_mm=(0, 0, 0), rpy_deg=(0, 0, 0)):
    return trimesh.transformations.compose_matrix(translate=np.divide(xyz_mm, 1000), angles=np.radians(rpy_deg))

def solid(entry):
    at = pose(*(entry.get("pose", {}).get(key, (0, 0, 0)) for key in ("xyz", "rpy")))
    if entry["shape"] == "box":
        return trimesh.creation.box(np.divide(entry["size"], 1000), at)
    return trimesh.creation.cylinder(entry["radius"] / 1000, entry["length"] / 1000, transform=at)

path = Path(sys.argv[1])
cell, scene, world_from = read(path), trimesh.Scene(), {}
for placed in [cell["base"], *cell["modules"]]:
    folder = path.parent / "modules" / placed["module"].partition("@")[0]
    module, mount = read(folder / "module.yaml"), placed.get("mount", {})
    root = world_from[mount[True]] if True in mount else pose(**mount.get("pose", {}))  # YAML 1.1 reads `on` as True.
    links = {None: root}
    if fragment := module["mechanical"]["geometry"].get("urdf_fragment"):
        urdf = yourdfpy.URDF.load(str(folder / fragment), build_collision_scene_graph=True, load_collision_meshes=True)
        urdf.update_cfg(placed.get("joint_state", {}))
        links |= {name: root @ urdf.get_transform(name) for name in urdf.link_map}
        world_from |= {f"{placed['instance']}.{name}": each for name, each in links.items()}
        for mesh in urdf.collision_scene.dump():
            scene.add_geometry(mesh, transform=root)
    for entry in module["mechanical"].get("structure", []):
        scene.add_geometry(solid(entry), transform=links[entry.get("link")])
    for entry in module.get("components", []):
        component = read(path.parent / "components" / entry["ref"].partition("@")[0] / "component.yaml")
        box = component["geometry"]["envelope"]
        mesh = trimesh.creation.box([box[side] / 1000 for side in ("length", "width", "height")], pose(**entry["pose"]))
        scene.add_geometry(mesh, transform=links[entry.get("link")])
for entry in cell["scene_binding"]["rigid_objects"]:
    for shape in entry["geometry"]:
        scene.add_geometry(solid(shape), transform=pose(**entry["nominal_pose"]))
print(json.dumps({"shapes": len(scene.geometry), "bounds": scene.bounds.tolist()}))
"""


def _cell_of(count, folder):
    files = CellFiles(copy_example(folder).parent)
    nest, modules = files.path_of("org.example.nest"), []
    for number in range(count):
        name = f"org.example.nest{number}"
        edit(shutil.copytree(nest.parent, files.path_of(name).parent) / nest.name, "org.example.nest", name)
        modules.append(placed(f"nest{number}", f"{name}@1.0.0", (number % 20 * 250, number // 20 * 200, 0)))
    path = files.cell(modules=modules, plan=[{"module": each["instance"], "op": "clamp"} for each in modules])
    assert check_file(path) == ()
    return path


def _children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _python(*words):
    return subprocess.run([sys.executable, *words], capture_output=True, check=True).stdout


def _assert_same_scene(theirs):
    cell = load_cell(EXAMPLE_CELL)
    world_from = dict(zip(cell.kinematics.link_ids, cell.initial_poses, strict=True))
    world_from |= {name: each.nominal_pose for name, each in cell.objects.items()}
    points = np.concatenate(
        [transform_points(world_from[name], outline_of(body)) for name, body in cell.shapes.items()]
    )
    assert theirs["shapes"] == sum(map(len, cell.shapes.values()))
    assert np.allclose(theirs["bounds"], [points.min(axis=0), points.max(axis=0)])


def measure():
    with TemporaryDirectory() as folder:
        small, large = (_cell_of(count, Path(folder) / str(count)) for count in (20, 200))
        few = best_seconds(lambda: check_file(small), repeats=3, calls=10)
        many = best_seconds(lambda: check_file(large), repeats=3)
    yield Ratio("check: 12 x 20 modules / 200 modules", 12 * few / many, 1, f"{few * 1e3:.0f} ms, {many * 1e3:.0f} ms")

    if not find_spec("yourdfpy"):
        lacks("yourdfpy, the peer of `check`")
        return
    commands = ("-c", PEER, EXAMPLE_CELL), ("-m", "cell_scene", "check", EXAMPLE_CELL)
    _assert_same_scene(json.loads(_python(*commands[0])))
    theirs, ours = (best_seconds(lambda words=words: _python(*words), clock=_children_seconds) for words in commands)
    detail = f"{theirs * 1e3:.0f} ms, {ours * 1e3:.0f} ms"
    yield Ratio("check: whole process vs yourdfpy and trimesh", theirs / ours, 2, detail)
