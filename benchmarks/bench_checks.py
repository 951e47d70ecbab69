"""Checking a trajectory, beside a loop over Tesseract's continuous manager on the same scene.

The peer casts each link from waypoint to waypoint and tests for contacts. The scene is Tesseract's ABB IRB 2400 with
a 40 mm tool, a two-jaw nest, and boxes scattered through the arm's reach. The roomy path swings the arm about, 50 mm
from everything. The tight one lowers the tool between the jaws, 4 mm from each, with boxes up to 4 mm from the arm.
Both sides must call each path clear, and the tight one blocked once the jaws close. Each of our checks starts from
the waypoints alone. The recheck is of the 1000-waypoint path, after one box out of reach has moved.
"""

import tempfile
from itertools import cycle, pairwise
from pathlib import Path

import numpy as np
from harness import Ratio, best_seconds
from support.cells import CellFiles, binding, capability, joint, link, placed, pose, rigid_object

from cell_scene.geometry.poses import pose_from_xyz_rpy
from cell_scene.planners.checks import Checker, Verdict
from cell_scene.planners.tesseract.loading import require_tesseract
from cell_scene.scene.offline import NEVER_AGES, OfflineScene

require_tesseract()

import tesseract_robotics  # noqa: E402
from tesseract_robotics.tesseract_collision import ContactRequest, ContactResultMap, ContactTestType  # noqa: E402
from tesseract_robotics.tesseract_common import GeneralResourceLocator  # noqa: E402
from tesseract_robotics.tesseract_environment import Environment  # noqa: E402

SUPPORT = tesseract_robotics.get_tesseract_support_path()
ARM = [f"joint_{number}" for number in range(1, 7)]
UP, DOWN = np.array([0, 0.23881, 0.23585, 0, 1.09613, 0]), np.array([0, 0.32073, 0.34339, 0, 0.90668, 0])
BOX_MM = 60
FAR_M = np.array([4.0, 4.0, 0.5])
TOOL = link("tool", (0.04, 0.04, 0.2)) + joint("tool_mount", "fixed", "tool0", "tool", (0, 0, 0.1))
NEST = link("nest", (0.2, 0.2, 0.04)) + "".join(
    link(f"{side}_jaw", (0.06, 0.02, 0.04))
    + joint(side, "prismatic", "nest", f"{side}_jaw", (0, -0.034 * sign, 0.05), (0, 1, 0), sorted((0, 0.006 * sign)))
    for side, sign in (("left", 1), ("right", -1))
)


def tight(count):
    return np.linspace(UP, DOWN, count)


def roomy(count):
    time = np.linspace(0, 1, count)[:, None]
    start, end = np.array([-1.0, 0.1, 0.1, -0.5, 0.8, 0.0]), np.array([1.0, 0.2, 0.0, 0.5, 0.6, 1.0])
    return start + time * (end - start) + np.sin(np.pi * time) * [0, -0.3, -0.3, 0, 0.2, 0]


def _with(name, extra):
    return (SUPPORT / "urdf" / name).read_text().replace("</robot>", f"{extra}</robot>")


def _srdf(*also_exempt):
    pairs = (f'<disable_collisions link1="tool" link2="{name}" reason="User"/>' for name in ("link_6", *also_exempt))
    return _with("abb_irb2400.srdf", "".join(pairs))


def our_cell(folder, places_m, margin_mm=0):
    files = CellFiles(folder)
    (folder / "arm.urdf").write_text(
        _with("abb_irb2400.urdf", TOOL).replace("package://tesseract/support", str(SUPPORT))
    )
    (folder / "arm.srdf").write_text(_srdf())
    arm = files.module("arm", kind="robot", geometry={"urdf_fragment": str(folder / "arm.urdf")})
    nest = files.module("nest", NEST, capabilities=[capability("clamp", ("left", 6, "mm"), ("right", -6, "mm"))])
    size = (BOX_MM + 2 * margin_mm,) * 3
    boxes = [rigid_object(f"box{i}", size, "static", pose=pose((1000 * at).tolist())) for i, at in enumerate(places_m)]
    far = rigid_object("far", size, nominal_pose=pose((1000 * FAR_M).tolist()))
    modules = [placed("arm", arm, srdf=str(folder / "arm.srdf")), placed("nest", nest, (1000, 0, 600))]
    return files.load(modules=modules, scene_binding=binding(far, *boxes))


def their_environment(places_m, *also_exempt):
    boxes = "".join(
        link(f"box{i}", (BOX_MM / 1000,) * 3) + joint(f"at{i}", "fixed", "base_link", f"box{i}", at)
        for i, at in enumerate([*places_m, FAR_M])
    )
    extra = TOOL + NEST + joint("nest_mount", "fixed", "base_link", "nest", (1, 0, 0.6)) + boxes
    environment = Environment()
    assert environment.initFromUrdfSrdf(_with("abb_irb2400.urdf", extra), _srdf(*also_exempt), GeneralResourceLocator())
    return environment


def their_check(environment, waypoints):
    manager = environment.getContinuousContactManager()
    active = manager.getActiveCollisionObjects()
    poses = (environment.getStateByNamesAndValues(ARM, each).link_transforms for each in waypoints)
    for before, after in pairwise(poses):
        for name in active:
            manager.setCollisionObjectsTransformCast(name, before[name], after[name])
        found = ContactResultMap()
        manager.contactTest(found, ContactRequest(ContactTestType.ALL))
        if not found.empty():
            return Verdict.BLOCKED
    return Verdict.CLEAR


def free_places(folder, path, room_mm):
    """Over 1000 random places in the arm's reach, at which a box leaves the path this much room."""
    places_m = np.random.default_rng(5).uniform((-1.2, -1.6, 0.0), (1.8, 1.6, 2.0), (1400, 3))
    places_m = places_m[np.linalg.norm(places_m - (1, 0, 0.62), axis=1) > 0.2]
    cell = our_cell(folder, places_m, room_mm)
    result = Checker(cell).check_trajectory(OfflineScene(cell).snapshot, ARM, path(200), "arm")
    hit = {contact.b for contact in result.contacts}
    return [at for i, at in enumerate(places_m) if f"box{i}" not in hit]


def _scene_ratios(folder, path, places_m):
    # Casts ignore timing, so on long steps the wrist runs into where the tool was. The peer is spared those pairs.
    spared = ("link_4", "link_5") if path is roomy else ()
    cell, environment = our_cell(folder, places_m), their_environment(places_m, *spared)
    scene, checker, name = OfflineScene(cell), Checker(cell), f"{path.__name__}, {len(places_m) + 1} obstacles"
    snapshot = scene.snapshot
    for count, target in ((20, 2), (1000, 10)):
        waypoints = path(count)

        def ours(waypoints=waypoints):
            return checker.check_trajectory(snapshot, ARM, waypoints, "arm").verdict

        def theirs(waypoints=waypoints):
            return their_check(environment, waypoints)

        assert ours() == theirs() == Verdict.CLEAR
        ours_s, theirs_s = best_seconds(ours, 9, 10), best_seconds(theirs, 9 if count == 20 else 3)
        yield _ratio(f"check {count} waypoints, {name}", ours_s, theirs_s, target)

    watch, moved = checker.watch(ARM, waypoints, "arm"), []
    for step in range(1, 41):
        scene.observe_poses(
            [list(cell.objects).index("far")], pose_from_xyz_rpy(FAR_M + step / 1e3)[None], NEVER_AGES, now_ns=0
        )
        moved.append(scene.snapshot)
    assert len({each.revision for each in moved}) == len(moved)
    snapshots = cycle(moved)
    assert watch.update(next(snapshots)).verdict is Verdict.CLEAR
    yield _ratio(f"recheck, {name}", best_seconds(lambda: watch.update(next(snapshots)), 9, 40), theirs_s, 100)

    if path is tight:
        environment.setState({"left": 0.006, "right": -0.006})
        assert watch.update(scene.run("nest", "clamp")).verdict == theirs() == Verdict.BLOCKED


def _ratio(name, ours_s, theirs_s, target):
    return Ratio(name, theirs_s / ours_s, target, f"{1e3 * ours_s:.3f} ms against {1e3 * theirs_s:.2f} ms")


def measure():
    with tempfile.TemporaryDirectory() as folder:
        for path, room_mm in ((roomy, 50), (tight, 4)):
            places_m = free_places(Path(folder), path, room_mm)
            for count in (10, 100, 1000):
                yield from _scene_ratios(Path(folder), path, places_m[: count - 1])
