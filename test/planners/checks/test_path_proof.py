"""No false clear, and no blocked with 2 mm to spare, against very dense sampling.

CELL_SCENE_PATHS=10000 runs the full number.
"""

import os

import numpy as np
import pytest
from support.path_oracle import PATHS_PER_SCENE, add_random_robot, judge_scene
from support.worlds import Draft

from cell_scene.geometry.poses import invert, transform_points
from cell_scene.geometry.shapes import outline_of
from cell_scene.planners.checks import Checker
from cell_scene.planners.checks.trajectories import Group
from cell_scene.planners.world import world_of
from cell_scene.scene.offline import OfflineScene

PATHS = int(os.environ.get("CELL_SCENE_PATHS", "300"))


@pytest.mark.parametrize("seed", range(PATHS // PATHS_PER_SCENE))
def test_verdicts_agree_with_dense_sampling(seed, record_property):
    tally = judge_scene(seed)
    record_property("paths", dict(tally))
    assert tally["clear"] + tally["blocked"] == PATHS_PER_SCENE


@pytest.mark.parametrize("seed", range(8))
def test_no_point_leaves_its_chord_by_more_than_the_slack(seed):
    rng, draft = np.random.default_rng(seed), Draft()
    add_random_robot(draft, rng)
    cell = draft.cell()
    kinematics, world = cell.kinematics, world_of(OfflineScene(cell).snapshot, "arm")
    columns = [kinematics.column[joint] for joint in world.joints]
    wander = np.cumsum(rng.normal(size=(200 if seed % 2 else 5, len(columns))) * 0.05, axis=0)
    course = Group(Checker(cell).bench, world.joints, "arm").course(world, None, wander)
    share = np.linspace(0, 1, 40)[:, None, None]
    for samples in course.stretches:
        for k in range(0, len(samples.knots) - 1, 5):
            postures = np.zeros((len(share), len(kinematics.movable)))
            postures[:, columns] = course.path.at(np.linspace(*samples.knots[k : k + 2], len(share)))
            links = kinematics.forward(postures)
            for member in course.rig.table.members:
                for other in (None, *course.rig.table.members):
                    seen_from = np.eye(4) if other is None else invert(links[:, kinematics.link_row[other.name]])
                    poses = seen_from @ links[:, kinematics.link_row[member.name]]
                    points = transform_points(poses, outline_of(cell.shapes[member.name]))
                    astray_m = np.linalg.norm(points - points[0] - share * (points[-1] - points[0]), axis=2).max()
                    assert astray_m <= samples.slack_m[member.frame, other.frame if other else 0, k] + 1e-12
