"""The Checker, beside MuJoCo, coal and VAMP, which sample. check_scenes, check_paths and check_peers have the details.

In a round, each contender checks all paths of a scene in a row, as a planner would. A path's time is the median CPU
time of three rounds. A row gives the median over the paths of all scenes, and counts only paths on which both sides
agree. VAMP is used for the Panda, if installed.

CELL_SCENE_BENCH_ARMS: the arms, such as "panda,generated". Those that need outside data are left out without it.
CELL_SCENE_BENCH_SEED: changes the scenes, the paths and the generated arm.
CELL_SCENE_BENCH_PATHS: how many paths of each length a scene has.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from functools import partial
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import numpy as np
from check_paths import Roadmap
from check_peers import CONTENDERS
from check_scenes import GENERATED_ARM, Arm, scenes
from harness import HERE, Ratio, lacks
from oracle.arms import REAL_ARMS, is_at_hand
from scipy.interpolate import CubicSpline

from cell_scene.geometry.poses import pose_from_xyz_rpy
from cell_scene.planners.checks import Verdict
from cell_scene.scene.offline import NEVER_AGES

ARMS = os.environ.get("CELL_SCENE_BENCH_ARMS", "panda,irb2400,ur5,generated").split(",")
SEED = int(os.environ.get("CELL_SCENE_BENCH_SEED", "1"))
PATHS = int(os.environ.get("CELL_SCENE_BENCH_PATHS", "18"))

OURS = "cell_scene"
CLEAR_TARGETS = {"MuJoCo": 7, "coal": 7, "VAMP": 2}
COLLIDING_TARGETS = {"MuJoCo": 3, "coal": 3, "VAMP": 1}
ROUNDS = 3


class Times:
    """Our time and the peer's for each piece of work, by the row that it belongs to."""

    def __init__(self):
        self._rows = defaultdict(list)

    def add(self, work, peer, target, ours_s, theirs_s):
        self._rows[work, peer, target].append((ours_s, theirs_s))

    def ratios(self, arm):
        for (work, peer, target), times in sorted(self._rows.items()):
            ours_s, theirs_s = np.transpose(times)
            detail = f"{1e3 * np.median(ours_s):.3f} ms against {1e3 * np.median(theirs_s):.3f} ms, {len(times)} times"
            yield Ratio(f"{arm}: {work}, against {peer}", float(np.median(theirs_s / ours_s)), target, detail)


def in_turns(calls, inputs):
    """For each input: it, and the calls' answers and times by their names."""
    answers = [{} for _ in inputs]
    seconds = np.empty((ROUNDS, len(inputs), len(calls)))
    for turn, (column, (name, call)) in product(range(ROUNDS), enumerate(calls.items())):
        for number, each in enumerate(inputs):
            start = time.process_time()
            answer = call(each)
            seconds[turn, number, column] = time.process_time() - start
            answers[number][name] = answer
    medians = [dict(zip(calls, row, strict=True)) for row in np.median(seconds, axis=0)]
    return zip(inputs, answers, medians, strict=True)


def time_paths(times, contenders, paths, *, concave):
    """Returns the paths that we and coal call clear."""
    clear_paths = []
    for path, said, seconds in in_turns({name: each.is_clear for name, each in contenders.items()}, paths):
        truth = "clear" if said[OURS] else "colliding"
        targets = CLEAR_TARGETS if said[OURS] else COLLIDING_TARGETS
        work = f"{truth}, {len(path):3} waypoints"
        if concave:
            work = f"concave mesh, {truth}"
            targets = {"coal": 2}
        for peer in targets.keys() & contenders.keys():
            if said[peer] == said[OURS]:
                times.add(work, peer, targets[peer], seconds[OURS], seconds[peer])
        if said[OURS] and said["coal"]:
            clear_paths.append(path)
    return clear_paths


def time_batch(times, contenders, edges):
    """Of edges that every contender calls clear."""
    edges = edges[np.all([each.are_clear(edges) for each in contenders.values()], axis=0)]
    for _, _, seconds in in_turns({name: each.are_clear for name, each in contenders.items()}, [edges]):
        for peer in CLEAR_TARGETS.keys() & contenders.keys():
            each_s = seconds[OURS] / len(edges), seconds[peer] / len(edges)
            times.add("clear edge in a batch", peer, CLEAR_TARGETS[peer], *each_s)


def time_clearance(times, ours, paths):
    calls = {"check": ours.is_clear, "clearance": partial(ours.checker.clearance, ours.snapshot, ours.joints)}
    for path, said, seconds in in_turns(calls, paths):
        assert said["clearance"].distance_m >= -1e-4
        times.add(f"clearance, {len(path):3} waypoints", "our check", 0.5, seconds["clearance"], seconds["check"])


def time_curves(times, ours, smooth_paths):
    """Quintics through the waypoints, 0.1 s apart as MoveIt gives them, against the lines between the same."""

    def timed(path):
        times_s = 0.1 * np.arange(len(path))
        spline = CubicSpline(times_s, path, bc_type="clamped")
        velocities = np.vstack([spline(times_s[:-1], 1), 0 * path[-1]])
        return path, {"times_s": times_s, "velocities": velocities, "accelerations": spline(times_s, 2)}

    def is_clear(curve):
        return ours.checker.check_trajectory(ours.snapshot, ours.joints, curve[0], **curve[1]).verdict is Verdict.CLEAR

    curves = [timed(path[::every]) for every in (10, 1) for path in smooth_paths]
    calls = {"lines": lambda curve: ours.is_clear(curve[0]), "curve": is_clear}
    for (path, _), said, seconds in in_turns(calls, curves):
        if all(said.values()):
            times.add(f"timed curve, {len(path):3} waypoints", "our check", 0.5, seconds["curve"], seconds["lines"])


def time_recheck(times, ours, mujoco, paths):
    """A watch's update after a thing out of reach has moved. A sampler can only check the path again."""
    row = list(ours.checker.cell.objects).index("far")
    for path in paths:
        watch = ours.checker.watch(ours.joints, path)
        watch.update(ours.snapshot)
        snapshots = []
        for step in range(1, 6):
            ours.scene.set_presence("far", False)  # A thing that is seen to jump would end trust.
            ours.scene.observe_poses([row], pose_from_xyz_rpy((4, 4, 0.5 + step / 1000))[None], NEVER_AGES, now_ns=0)
            snapshots.append(ours.scene.snapshot)
        calls = {
            OURS: lambda each, watch=watch: watch.update(each).verdict,
            "MuJoCo": lambda _, path=path: mujoco.is_clear(path),
        }
        for _, said, seconds in in_turns(calls, snapshots):
            assert said[OURS] is Verdict.CLEAR
            if said["MuJoCo"]:
                times.add("recheck by a watch", "MuJoCo", CLEAR_TARGETS["MuJoCo"], seconds[OURS], seconds["MuJoCo"])


def time_start(times, job, path):
    """Whole processes. The proof is compiled already, as it is after its first use on a machine."""
    job_file = Path(job["cell"]).with_name("job.json")
    job_file.write_text(json.dumps(job | {"path": path.tolist()}))

    def seconds(name):
        before = os.times()
        subprocess.run([sys.executable, HERE / "check_peers.py", name, job_file], check=True)
        after = os.times()
        return after.children_user + after.children_system - before.children_user - before.children_system

    for _ in range(ROUNDS):
        times.add("start to first verdict, concave mesh", "coal", 0.25, seconds(OURS), seconds("coal"))


def measure_arm(name, folder):
    rng = np.random.default_rng(SEED)
    arm = Arm(name, rng, folder)
    times = Times()
    peers = ["coal", "MuJoCo", *(["VAMP"] if name == "panda" and find_spec("vamp") else [])]
    for scene, things, goal_box in scenes(rng, arm.reach_m, folder):
        concave = scene == "bowl"
        job = arm.job(things, folder / scene)
        contenders = {each: CONTENDERS[each](job) for each in (OURS, *(["coal"] if concave else peers))}
        roadmap = Roadmap(rng, arm, contenders["coal"], goal_box)
        paths = [path for waypoints in (2, 20, 200) for path in roadmap.paths(waypoints, PATHS)]
        clear = time_paths(times, contenders, paths, concave=concave)
        assert len(clear) > len(paths) / 4, f"{name}, {scene}: too few paths are clear to both us and coal"
        long = [path for path in clear if len(path) == 200]
        if concave:
            time_start(times, job, clear[-1])
            continue
        time_batch(times, contenders, rng.permutation(roadmap.edges)[:200])
        time_clearance(times, contenders[OURS], clear)
        time_curves(times, contenders[OURS], long)
        time_recheck(times, contenders[OURS], contenders["MuJoCo"], long[:2])
    return times.ratios(name)


def measure():
    if not find_spec("vamp"):
        lacks("checks against VAMP, which is not installed")
    names = {name.split()[0]: name for name in (*REAL_ARMS, GENERATED_ARM)}
    for name in [names[word] for word in ARMS]:
        if name != GENERATED_ARM and not is_at_hand(name):
            lacks(f"checks of the {name}, which needs the outside data")
            continue
        with tempfile.TemporaryDirectory() as folder:
            yield from measure_arm(name, Path(folder))
