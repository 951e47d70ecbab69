"""The contenders of bench_checks. Each is made from a job, and says of a path's waypoints whether it is clear.

`python check_peers.py NAME JOB.json` makes one and checks the job's path, so each imports only what it needs.
The samplers check every waypoint and the samples between, the coarse ones first, and stop at the first contact.
"""

import json
import sys
import xml.etree.ElementTree as ET
from functools import cache
from pathlib import Path

import numpy as np


class CellScene:
    def __init__(self, job):
        from cell_scene.cell.load import load_cell
        from cell_scene.planners.checks import Checker, Verdict
        from cell_scene.scene.offline import OfflineScene

        cell = load_cell(Path(job["cell"]))
        self.scene = OfflineScene(cell)
        self.checker = Checker(cell)
        self.snapshot = self.scene.snapshot
        self.joints = job["joints"]
        self._clear = Verdict.CLEAR

    def is_clear(self, path):
        return self.checker.check_trajectory(self.snapshot, self.joints, path).verdict is self._clear

    def are_clear(self, edges):
        return self.checker.check_edges(self.snapshot, self.joints, edges[:, 0], edges[:, 1])


class Peer:
    def are_clear(self, edges):
        return [self.is_clear(edge) for edge in edges]


class Sampler(Peer):
    """It samples at MoveIt's default resolution: the job's `step`, in summed joint travel."""

    def __init__(self, job):
        self._step = job["step"]

    def is_clear(self, path):
        samples = sampled(path, self._step)
        return self.are_free(samples[_coarse_first(len(samples))])


def sampled(path, step):
    moves = path[1:] - path[:-1]
    counts = np.ceil(np.abs(moves).sum(axis=1) / step).clip(1).astype(int)
    if counts.max() == 1:
        return path
    segment = np.repeat(np.arange(len(counts)), counts)
    share = (np.arange(len(segment)) - (counts.cumsum() - counts)[segment]) / counts[segment]
    return np.vstack([path[segment] + share[:, None] * moves[segment], path[-1:]])


@cache
def _coarse_first(count):
    numbers = np.arange(1, count + 1)
    return np.argsort(-(numbers & -numbers), kind="stable")


class Coal(Sampler):
    """One call of pinocchio for all samples, with a broad phase. Convex links are hulls, which coal is fastest with."""

    def __init__(self, job):
        import coal
        import pinocchio as pin

        super().__init__(job)
        model = pin.buildModelFromUrdf(job["urdf"])
        geometry = pin.buildGeomFromUrdf(model, job["urdf"], pin.GeometryType.COLLISION)
        links = [model.frames[each.parentFrame].name for each in geometry.geometryObjects]
        moving = [number for number, each in enumerate(geometry.geometryObjects) if each.parentJoint]
        for each, link in zip(geometry.geometryObjects, links, strict=True):
            if link in job["convex_meshes"]:
                each.geometry.buildConvexHull(True, "Qt")
                each.geometry = each.geometry.convex
        for a, b in job["pairs"]:
            geometry.addCollisionPair(pin.CollisionPair(links.index(a), links.index(b)))
        for number, thing in enumerate(job["things"]):
            if thing["shape"] == "mesh":
                shape = coal.MeshLoader().load(thing["path"])
            elif thing["shape"] == "box":
                shape = coal.Box(*thing["size"])
            else:
                shape = coal.Cylinder(thing["radius"], thing["length"])
            placement = pin.SE3(pin.rpy.rpyToMatrix(0, 0, thing["yaw"]), np.array(thing["xyz"]))
            added = geometry.addGeometryObject(pin.GeometryObject(f"thing{number}", 0, placement, shape))
            for link in moving:
                geometry.addCollisionPair(pin.CollisionPair(link, added))
        self._pool = pin.TreeBroadPhaseManagerPool_DynamicAABBTreeCollisionManager(model, geometry, 1)
        self._collide = pin.computeCollisionsInParallel

    def are_free(self, samples):
        return not np.any(self._collide(1, self._pool, samples.T, True, True))


class Mujoco(Sampler):
    """Only its kinematics and collision stages, with one contact for a pair. It fills a concave mesh."""

    def __init__(self, job):
        import mujoco

        super().__init__(job)
        urdf = ET.parse(job["urdf"]).getroot()
        ET.SubElement(ET.SubElement(urdf, "mujoco"), "compiler", strippath="false", fusestatic="false")
        spec = mujoco.MjSpec.from_string(ET.tostring(urdf, encoding="unicode"))
        bit = {body.name: 2 << number for number, body in enumerate(spec.bodies)}
        for geom in spec.geoms:
            geom.contype = bit[geom.parent.name]
            geom.conaffinity = 1 + sum(bit[b] for a, b in job["pairs"] if a == geom.parent.name)
        for thing in job["things"]:
            if thing["shape"] == "box":
                shape = {"type": mujoco.mjtGeom.mjGEOM_BOX, "size": np.divide(thing["size"], 2)}
            else:
                shape = {"type": mujoco.mjtGeom.mjGEOM_CYLINDER, "size": [thing["radius"], thing["length"] / 2, 0]}
            turn = [np.cos(thing["yaw"] / 2), 0, 0, np.sin(thing["yaw"] / 2)]
            spec.worldbody.add_geom(**shape, pos=thing["xyz"], quat=turn, contype=1, conaffinity=0)
        spec.option.disableflags |= int(getattr(mujoco.mjtDisableBit, "mjDSBL_MULTICCD", 0))
        self._model = spec.compile()
        self._data = mujoco.MjData(self._model)
        self._place = mujoco.mj_kinematics
        self._collide = mujoco.mj_collision

    def are_free(self, samples):
        positions = self._data.qpos
        for sample in samples:
            positions[:] = sample
            self._place(self._model, self._data)
            self._collide(self._model, self._data)
            if self._data.ncon:
                return False
        return True


class Vamp(Peer):
    """Its own Panda of 59 spheres, at its own 32 samples a radian. It takes a cylinder as a capsule."""

    def __init__(self, job):
        import vamp

        self._panda = vamp.panda
        self._world = vamp.Environment()
        for thing in job["things"]:
            turn = [0, 0, thing["yaw"]]
            if thing["shape"] == "box":
                self._world.add_cuboid(vamp.Cuboid(thing["xyz"], turn, [side / 2 for side in thing["size"]]))
            else:
                self._world.add_capsule(vamp.Cylinder(thing["xyz"], turn, thing["radius"], thing["length"]))

    def is_clear(self, path):
        theirs = self._panda.Path()
        for waypoint in path.astype(np.float32):
            theirs.append(waypoint)
        return theirs.validate(self._world)


CONTENDERS = {"cell_scene": CellScene, "coal": Coal, "MuJoCo": Mujoco, "VAMP": Vamp}

if __name__ == "__main__":
    job = json.loads(Path(sys.argv[2]).read_text())
    sys.exit(0 if CONTENDERS[sys.argv[1]](job).is_clear(np.array(job["path"])) else "The path should be clear.")
