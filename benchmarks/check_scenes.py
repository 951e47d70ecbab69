"""The arms and scenes of bench_checks: a cage, a table, a shelf, a crowd of 200 things, and a bowl.

Sizes are for an arm with a reach of 1 m, and are scaled to each arm's. Every thing stands upright.
"""

from dataclasses import replace
from itertools import combinations

import numpy as np
import trimesh
from oracle import arms, solids
from oracle.layout import Layout, Robot, Thing, write_cell
from oracle.model import one_urdf
from oracle.scenes import Scene

GENERATED_ARM = "generated"
_MOVEIT_FRACTION = 0.005
"""MoveIt's longest_valid_segment_fraction: of the sum of the joints' ranges."""

_HAND = ["hand", "leftfinger", "rightfinger"]
_PANDA_PAIRS = {
    "link0": ["link5", "link6", "link7", *_HAND],
    "link1": ["link5", "link6", "link7", *_HAND],
    "link2": ["link5", "link7", *_HAND],
    "link5": ["link7", *_HAND],
}
"""Those that VAMP checks."""


class Arm:
    """With its fingers fixed wide open. `tips` has where its last body is in each of its random `postures`."""

    def __init__(self, name, rng, folder):
        self.name = name
        urdf = arms.six_axis_arm(rng, folder, meshes=True) if name == GENERATED_ARM else arms.real_arm(name)
        _open_fingers(urdf)
        self.robot = Robot("arm", urdf)
        scene = Scene(rng, [self.robot])
        self.model = scene.model
        self.links = sorted({piece.entity for piece in self.model.pieces})
        self.pairs = set(combinations(self.links, 2)) - scene.layout.exempt
        if name == "panda":
            pairs = [(f"arm__panda_{a}", f"arm__panda_{b}") for a, others in _PANDA_PAIRS.items() for b in others]
            self.pairs = {tuple(sorted(pair)) for pair in pairs}
        self.limits = 0.97 * (self.model.limits - self.model.limits.mean(axis=0)) + self.model.limits.mean(axis=0)
        self.limits = self.limits.clip(-np.pi, 4)
        self.postures = rng.uniform(*self.limits, (30_000, len(self.model.joints)))
        self.tips = np.array([self._tip(posture) for posture in self.postures])
        self.reach_m = np.linalg.norm(self.tips[:, :2], axis=1).max() + 0.05

    def _tip(self, posture):
        last = max(self.model.pieces, key=lambda piece: piece.joint)
        self.model.move_to(posture)
        return self.model.pose_of(last).act(last.centre)

    def job(self, things, folder):
        """What every contender is made from. Our cell has one thing more, out of reach, which can be moved."""
        folder.mkdir()
        (folder / "arm.urdf").write_text(one_urdf([self.robot]))
        things = [replace(thing, name=f"thing{number}") for number, thing in enumerate(things)]
        far = Thing("far", solids.box(0.1, 0.1, 0.1), (4, 4, 0.5), pose_error_m=0.0)
        layout = Layout([self.robot], [far, *things], set(combinations(self.links, 2)) - self.pairs)
        return {
            "cell": str(write_cell(layout, folder)),
            "urdf": str(folder / "arm.urdf"),
            "joints": self.model.joints,
            "pairs": sorted(self.pairs),
            "convex_meshes": [piece.entity for piece in self.model.pieces if _is_a_convex_mesh(piece)],
            "things": [each.solid | {"xyz": list(map(float, each.xyz)), "yaw": float(each.rpy[2])} for each in things],
            "step": _MOVEIT_FRACTION * float((self.model.limits[1] - self.model.limits[0]).sum()),
        }


def _is_a_convex_mesh(piece):
    if piece.triangles is None:
        return False
    mesh = trimesh.Trimesh(**trimesh.triangles.to_kwargs(piece.triangles))
    return mesh.volume > 0.99 * mesh.convex_hull.volume


def _open_fingers(urdf):
    for joint in urdf.findall("joint[@type='prismatic']"):
        slid = arms.numbers(joint.find("axis").get("xyz")) * float(joint.find("limit").get("upper"))
        joint.find("origin").set("xyz", arms.words(arms.numbers(joint.find("origin").get("xyz")) + slid))
        joint.set("type", "fixed")
        for child in joint.findall("mimic") + joint.findall("limit"):
            joint.remove(child)


def scenes(rng, reach_m, folder):
    """Each scene's name, its things, and the corners of the box in which the hand has its goals."""
    crowd = _table(rng, 50) + _turned(_shelf(rng, 22), 2.1) + _turned(_shelf(rng, 22), -2.1)
    bowl = Thing("", solids.mesh(folder, solids.bowl(0.28 * reach_m, 0.01)), (0.55, 0, 0.15))
    dish = [bowl, _box((0.7, 1.2, 0.04), (0.65, 0, -0.02)), *_items(rng, 7, (0.35, 0.35), (0.9, 0.55), 0, 0.3)]
    for name, things, goals in (
        ("cage", _cage(), ((0.45, -0.3, 0.25), (0.8, 0.3, 0.8))),
        ("table", _table(rng, 14), ((0.4, -0.5, 0.25), (0.8, 0.5, 0.5))),
        ("shelf", _shelf(rng, 11), ((0.5, -0.45, 0.05), (0.8, 0.45, 0.9))),
        ("crowd", crowd, ((-0.6, -0.7, 0.1), (0.7, 0.7, 0.7))),
        ("bowl", dish, ((0.35, -0.2, 0.1), (0.75, 0.2, 0.35))),
    ):
        floor = _box((4, 4, 0.04), (0, 0, -0.62))
        yield name, [_scaled(thing, reach_m) for thing in (floor, *things)], np.multiply(goals, reach_m)


def _box(size, xyz, yaw=0.0):
    return Thing("", solids.box(*size), xyz, (0, 0, yaw))


def _items(rng, count, low, high, z, tallest):
    for _ in range(count):
        height = rng.uniform(0.06, tallest)
        xyz = (*rng.uniform(low, high), z + height / 2)
        if rng.random() < 0.5:
            yield Thing("", solids.cylinder(rng.uniform(0.015, 0.035), height), xyz)
        else:
            yield _box((*rng.uniform(0.02, 0.08, 2), height), xyz, rng.uniform(0, np.pi))


def _cage():
    return [
        _box((0.7, 0.7, 0.04), (0.74, 0, 0.18)),
        _box((0.65, 0.65, 0.04), (0.79, 0, 0.89)),
        _box((0.04, 0.7, 0.7), (1.09, 0, 0.54)),
        _box((0.07, 0.07, 0.07), (0.74, 0, 0.235)),
        *(_box((0.7, 0.04, 0.7), (0.74, y, 0.54)) for y in (-0.35, 0.35)),
        *(_box((0.04, 0.7, 0.04), (0.39, 0, z)) for z in (0.34, 0.64)),
        Thing("", solids.cylinder(0.005, 0.66), (0.39, 0.2, 0.53)),
    ]


def _table(rng, count):
    legs = [_box((0.05, 0.05, 0.76), (x, y, -0.22)) for x in (0.4, 1.0) for y in (-0.55, 0.55)]
    return [_box((0.7, 1.2, 0.04), (0.7, 0, 0.18)), *legs, *_items(rng, count, (0.4, -0.55), (0.9, 0.55), 0.2, 0.3)]


def _shelf(rng, each):
    things = [_box((0.02, 1.0, 1.3), (0.91, 0, 0.45))]
    things += [_box((0.4, 0.02, 1.3), (0.7, y, 0.45)) for y in (-0.51, 0.51)]
    for z in (0.0, 0.35, 0.7):
        things += [_box((0.4, 1.0, 0.02), (0.7, 0, z - 0.01)), *_items(rng, each, (0.55, -0.45), (0.86, 0.45), z, 0.2)]
    return things


def _turned(things, yaw):
    turn = trimesh.transformations.euler_matrix(0, 0, yaw)[:3, :3]
    return [replace(thing, xyz=turn @ thing.xyz, rpy=(0, 0, thing.rpy[2] + yaw)) for thing in things]


def _scaled(thing, scale):
    sizes = thing.solid.keys() & {"size", "radius", "length"}
    solid = thing.solid | {key: np.multiply(thing.solid[key], scale).tolist() for key in sizes}
    return replace(thing, solid=solid, xyz=np.multiply(thing.xyz, scale))
