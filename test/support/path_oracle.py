"""Random scenes and paths, and a judge that knows nothing of bounds or planes: it samples very densely."""

from collections import Counter
from itertools import pairwise

import numpy as np
from manifold3d import Manifold

from cell_scene.geometry.kinematics import JointKind, Mimic
from cell_scene.geometry.poses import invert
from cell_scene.geometry.poses import pose_from_xyz_rpy as at
from cell_scene.geometry.shapes import Box, Cylinder, Sphere, radius_of
from cell_scene.geometry.solids import mesh_of
from cell_scene.planners.checks import Checker, Verdict
from cell_scene.planners.tesseract.geometry import isometries, tesseract_shapes
from cell_scene.planners.tesseract.loading import new_discrete_manager
from cell_scene.planners.world import world_of
from cell_scene.scene.offline import OfflineScene
from support.worlds import SLIDES, TURNS, Draft, add_arm, add_gripper, box

# isort: split
from tesseract_robotics.tesseract_collision import ContactRequest, ContactResultMap, ContactTestType

SAMPLE_M = 4e-4
ROOMY_M = 2e-3
PATHS_PER_SCENE = 50
CHANNEL = mesh_of(Manifold.cube((0.3, 0.2, 0.2), True) - Manifold.cube((0.24, 0.3, 0.2), True).translate((0, 0, 0.03)))


class DenseOracle:
    """No point of the robot moves more than SAMPLE_M between two samples."""

    def __init__(self, snapshot, robot):
        self.world, self.manager = world_of(snapshot, robot), new_discrete_manager()
        self.kinematics = snapshot.cell.kinematics
        self.riders = [body for body in self.world.values() if body.carrier is not None]
        self.moved_by = {body.entity_id: self._joints_above(body) for body in self.world.values()}
        self.padding_m = {name: body.padding_m for name, body in self.world.items()}
        for name, body in self.world.items():
            self.manager.addCollisionObject(name, 0, *tesseract_shapes(body.shapes))
            self.manager.setCollisionObjectsTransform(name, isometries(body.pose[None])[0])
        self.manager.setActiveCollisionObjects([body.entity_id for body in self.riders])
        self.manager.setDefaultCollisionMargin(2 * max(self.padding_m.values()) + 2 * ROOMY_M)
        for a in self.world:
            for b in self.world:
                if frozenset((a, b)) in self.world.exempt or self.moved_by[a] == self.moved_by[b]:
                    self.manager.setCollisionMarginPair(a, b, -10.0)

    def clearance_m(self, waypoints):
        """The least distance between padded bodies, up to twice ROOMY_M; it stops at the first overlap."""
        least, request = 2 * ROOMY_M, ContactRequest(ContactTestType.CLOSEST)
        names = [body.entity_id for body in self.riders]
        for poses in self._dense_poses(np.asarray(waypoints)):
            self.manager.setCollisionObjectsTransform(dict(zip(names, isometries(poses), strict=True)))
            found = ContactResultMap()
            self.manager.contactTest(found, request)
            contacts = [] if found.empty() else found.flattenCopyResults()
            for contact in (contacts[i] for i in range(len(contacts))):
                least = min(least, contact.distance - sum(self.padding_m[name] for name in contact.link_names))
            if least < -1e-5:
                break
        return least

    def _joints_above(self, body):
        if body.carrier is None:
            return ()
        return tuple(np.flatnonzero(self.kinematics.moved_by[self.kinematics.link_row[body.carrier]]))

    def _poses(self, positions):
        postures = np.tile(self.world.snapshot.joint_positions, (len(positions), 1))
        postures[:, [self.kinematics.column[joint] for joint in self.world.joints]] = positions
        rows = [self.kinematics.link_row[body.carrier] for body in self.riders]
        return self.kinematics.forward(postures)[:, rows] @ np.array([body.pose for body in self.riders])

    def _dense_poses(self, waypoints):
        radii = np.array([radius_of(body.shapes) for body in self.riders])
        for start, end in pairwise(waypoints):
            steps = np.diff(self._poses(np.linspace(start, end, 9)), axis=0)
            turned = np.linalg.norm(steps[..., :3, :3], axis=(2, 3)) / 2**0.5
            step_m = (np.linalg.norm(steps[..., :3, 3], axis=2) + turned * radii).max()
            yield from self._poses(np.linspace(start, end, int(9 * step_m / SAMPLE_M) + 2))


def random_shape(rng):
    size = rng.uniform(0.01, 0.3, 3)
    return [
        Box((size[0] * 3, size[1] * 3, 1e-4)),
        Cylinder(2e-4, 4 * size[0]),
        Box(tuple(size)),
        Cylinder(size[0] / 3, size[1]),
        Sphere(size[0] / 3),
        mesh_of(Manifold.hull_points(rng.normal(size=(12, 3)) * size / 3)),
        CHANNEL,
    ][rng.integers(7)]


def add_random_robot(draft, rng):
    """A branching tree with skew axes, slides between its turns, and followers."""
    draft.kinds["arm"] = "robot"
    draft.link("arm__link0", None, at())
    for number in range(1, 7):
        kind = (TURNS, TURNS, SLIDES, JointKind.CONTINUOUS)[rng.integers(4)]
        limit = {TURNS: 3.0, SLIDES: 0.3}.get(kind, np.inf)
        axis, parent = rng.normal(size=3), f"arm__link{max(0, number - rng.choice([1, 1, 1, 3]))}"
        draft.link(
            f"arm__link{number}",
            parent,
            at(rng.normal(size=3) * 0.17, rng.normal(size=3)),
            (box((0.25, 0.004, 0.004), (0.1, 0, 0)), Sphere(0.02), Cylinder(0.01, 0.15))[rng.integers(3)],
            kind=kind,
            axis=tuple(axis / np.linalg.norm(axis)),
            limits=(-limit, limit),
            mimic=Mimic("arm__link1_joint", -0.1 if kind is SLIDES else 2.0, 0.05) if number == 4 else None,
        )


def thing_clear_of_the_base(rng):
    """A pose and a shape. The oracle looks only at what moves."""
    while True:
        direction, shape = rng.normal(size=3), random_shape(rng)
        pose = at(direction / np.linalg.norm(direction) * rng.uniform(0.45, 0.9), rng.uniform(-3, 3, 3))
        origin = invert(pose)[:3, 3]
        if np.linalg.norm(origin - np.clip(origin, shape.outline.min(axis=0), shape.outline.max(axis=0))) > 0.17:
            return pose, shape


def random_scene(rng):
    """The six-axis arm with its fingers in mid-stroke, or a random robot, among thin, round and hollow things."""
    draft, is_arm = Draft(), rng.random() < 0.5
    if is_arm:
        add_arm(draft)
        add_gripper(draft)
    else:
        add_random_robot(draft, rng)
    for index in range(14):
        options = {"pose_error_m": rng.uniform(0, 0.005)} if index % 2 else {"dynamic": False}
        draft.object(f"thing{index}", *thing_clear_of_the_base(rng), **options)
    scene = OfflineScene(draft.cell())
    return scene.begin("hand", "close") if is_arm else scene.snapshot


def random_path(rng, low, high):
    """Few waypoints far apart, one joint's large turn, or many waypoints on a wavy line."""
    start, style = rng.uniform(low, high), rng.integers(3)
    if style == 0:
        steps = rng.normal(size=(rng.integers(2, 5), len(low))) * (high - low) * 0.03
        return np.clip(start + np.cumsum(steps, axis=0), low, high)
    if style == 1:
        end, joint = start.copy(), rng.integers(len(low))
        end[joint] = rng.uniform(low[joint], high[joint])
        return np.array([start, end])
    time = np.linspace(0, 1, rng.integers(35, 90))[:, None]
    wave = np.sin(time * rng.uniform(1, 30, len(low))) * rng.uniform(0, 0.003)
    return np.clip(start + (time**2 * rng.normal(size=len(low)) * 0.04 + wave) * (high - low), low, high)


def paths_to_judge(rng, verdict_of, low, high):
    """Random paths seldom graze. So half are the two sides of where the verdict turns as a path is shifted."""
    while True:
        path = random_path(rng, low, high)
        other = np.clip(path + rng.normal(size=len(low)) * (high - low) * 0.03, low, high)
        if (verdict := verdict_of(path)) == verdict_of(other):
            yield from [path] if rng.random() < 0.4 else []
            continue
        for _ in range(rng.integers(4, 14)):
            middle = (path + other) / 2
            path, other = (middle, other) if verdict_of(middle) == verdict else (path, middle)
        yield from (path, other)


def judge_scene(seed):
    """Checks PATHS_PER_SCENE paths against the oracle, and counts them by verdict and by whether they graze."""
    rng, tally = np.random.default_rng(seed), Counter()
    snapshot = random_scene(rng)
    checker, oracle, kinematics = Checker(snapshot.cell), DenseOracle(snapshot, "arm"), snapshot.cell.kinematics
    joints = oracle.world.joints
    low, high = kinematics.travel[[kinematics.column[joint] for joint in joints]].T
    paths = paths_to_judge(rng, lambda path: checker.check_trajectory(snapshot, joints, path).verdict, low, high)
    for number, path in zip(range(PATHS_PER_SCENE), paths, strict=False):
        result, clearance_m = checker.check_trajectory(snapshot, joints, path), oracle.clearance_m(path)
        where = f"seed {seed}, path {number}: {result.verdict} at {1000 * clearance_m:.3f} mm. {result.text}"
        assert result.verdict is not Verdict.UNKNOWN, where
        assert clearance_m > -1e-6 if result.verdict is Verdict.CLEAR else clearance_m < ROOMY_M, where
        tally[result.verdict.value] += 1
        tally["clear within 2 mm"] += result.verdict is Verdict.CLEAR and clearance_m < ROOMY_M
    return tally
