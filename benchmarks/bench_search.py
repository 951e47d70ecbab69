"""The search of `verify`, beside Tesseract's OMPL, between postures whose straight line is blocked.

Both must return a path that the Checker proves. The scenes are those of bench_checks.
"""

import os
import tempfile
import time
from pathlib import Path

import numpy as np
from check_paths import Roadmap
from check_peers import CONTENDERS
from check_scenes import GENERATED_ARM, Arm, scenes
from harness import Ratio

from cell_scene.planners.checks import Checker
from cell_scene.planners.tesseract.planning import NoPlan, plan_to_joints
from cell_scene.programs.motions import Leg

SEED = int(os.environ.get("CELL_SCENE_BENCH_SEED", "1"))
PROBLEMS = 4


def ours(snapshot, joints, ends):
    group = Checker(snapshot.cell).group(joints, "arm")
    return Leg.checked(group, snapshot, ends).searched(group.named).result.verdict == "clear"


def ompl(snapshot, joints, ends):
    start, goal = (dict(zip(joints, posture.tolist(), strict=True)) for posture in ends)
    try:
        plan_to_joints(snapshot, "arm", goal, start)
    except NoPlan:
        return False
    return True


def problems(rng, folder):
    """Each ends where the hand is among the obstacles."""
    arm = Arm(GENERATED_ARM, rng, folder)
    for scene, things, goal_box in scenes(rng, arm.reach_m, folder):
        job = arm.job(things, folder / scene)
        checked = CONTENDERS["cell_scene"](job)
        goals = np.array([path[-1] for path in Roadmap(rng, arm, CONTENDERS["coal"](job), goal_box).paths(20, 30)])
        goals = goals[checked.are_clear(np.stack([goals, goals], axis=1))]
        pairs = goals[rng.integers(len(goals), size=(100, 2))]
        for ends in pairs[~checked.are_clear(pairs)][:PROBLEMS]:
            yield checked.snapshot, checked.checker.group(checked.joints).named, ends


def measure():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for problem in problems(np.random.default_rng(SEED), Path(folder)):
            row = []
            for solve in (ours, ompl):
                start = time.process_time()
                row += [solve(*problem), time.process_time() - start]
            rows.append(row)
    solved, ours_s, theirs_solved, theirs_s = np.transpose(rows)
    detail = f"{solved.sum():.0f} against {theirs_solved.sum():.0f} of {len(rows)}"
    yield Ratio("problems solved, against OMPL", solved.sum() / max(theirs_solved.sum(), 1), 1, detail)
    detail = f"{1e3 * np.median(ours_s):.0f} ms against {1e3 * np.median(theirs_s):.0f} ms"
    yield Ratio("time to a proven path, against OMPL", float(np.median(theirs_s / ours_s)), 10, detail)
