"""A measured joint is padded for how far it can get unreported, and for no more."""

import numpy as np
import pytest
from support.cells import CellFiles, joint, link, placed

from cell_scene.scene.provider import CellProvider
from cell_scene.timing import to_ns

THRESHOLD = 1e-4


class Axes:
    """A planned `robot` and a `door` that nothing commands. Each is one slide whose URDF says 1 m/s."""

    def __init__(self, folder, period_s=0.01, delay_s=0.0, velocity=1, **door):
        files = CellFiles(folder)
        urdf = link("foot") + link("sled", (0.1,) * 3) + joint("x", "prismatic", "foot", "sled", limits=(-9, 9))
        urdf = urdf.replace('velocity="1"', f'velocity="{velocity}"')
        robot = placed("robot", files.module("arm", urdf, kind="robot"))
        cell = files.load(modules=[robot, placed("door", files.module("door", urdf), (0, 900, 0), **door)])
        self.provider = CellProvider(cell)
        self.robot = cell.kinematics.column["robot__x"]
        self.door = cell.kinematics.column["door__x"]
        self.now_ns = 0
        self._period_ns = to_ns(period_s)
        self._delay_ns = to_ns(delay_s)

    def report(self, positions):
        """Both stand at each position in turn. Returns the last snapshot."""
        for position in positions:
            self.now_ns += self._period_ns
            self.provider.observe_joints([self.robot, self.door], [position] * 2, self.now_ns, self._delay_ns)
            snapshot = self.provider.tick(self.now_ns)
        return snapshot

    def wait(self, seconds):
        self.now_ns += to_ns(seconds)
        return self.provider.tick(self.now_ns)


@pytest.mark.parametrize(("period_s", "delay_s"), [(0.002, 0), (0.02, 0), (0.1, 0), (0.02, 0.2)])
def test_a_joint_at_rest_is_padded_for_a_start_unless_it_is_the_planned_robots(tmp_path, period_s, delay_s):
    axes = Axes(tmp_path, period_s, delay_s)
    snapshot = axes.report([0.5] * 30)
    unreported_s = max(period_s + delay_s, 0.02)
    assert unreported_s <= snapshot.joint_stray[axes.door] <= 1.25 * unreported_s
    assert snapshot.joint_stray[axes.robot] == THRESHOLD
    assert snapshot.seen_joint_stray.tolist() == [THRESHOLD] * 2


@pytest.mark.parametrize(("keys", "speed"), [({"velocity": 0}, 2.0), ({"max_joint_speed": 0.25}, 0.25)])
def test_the_top_speed_is_the_cell_files_or_else_has_a_default(tmp_path, keys, speed):
    axes = Axes(tmp_path, **keys)
    assert axes.report([0.5] * 30).joint_stray[axes.door] == pytest.approx(speed * 0.02 + THRESHOLD)


@pytest.mark.parametrize("period_s", [0.002, 0.02, 0.05])
def test_padding_falls_within_50_ms_of_a_stop(tmp_path, period_s):
    axes = Axes(tmp_path, period_s)
    way = 0.8 * np.arange(0, 1, period_s)
    assert axes.report(way).joint_stray[axes.robot] >= 0.8 * period_s
    assert axes.report([way[-1]] * int(0.05 / period_s + 1e-9)).joint_stray[axes.robot] == THRESHOLD


def test_a_driver_that_repeats_its_last_measurement_has_not_stopped(tmp_path):
    axes = Axes(tmp_path)
    steps = np.repeat(0.05 * np.arange(10), 10)
    axes.report(steps[:30])
    assert all(axes.report([position]).joint_stray[axes.robot] > 0.01 for position in steps[30:])


@pytest.mark.parametrize("seed", range(5))
def test_every_snapshot_holds_a_joint_that_keeps_to_its_limit_until_the_next_is_due(tmp_path, seed):
    rng = np.random.default_rng(seed)
    axes = Axes(tmp_path)
    speeds = np.repeat(rng.choice([-1.0, 0.0, 0.0, 0.3, 1.0], 40), 100)
    silent = np.repeat(rng.random(40) < 0.3, 100)
    snapshot = axes.report([0.0] * 30)
    for step, position in enumerate(np.cumsum(speeds) / 1000, 1):
        axes.now_ns += to_ns(0.001)
        is_reported = step % 10 == 0 and not silent[step - 1]
        if is_reported:
            axes.provider.observe_joints([axes.door], [position], axes.now_ns)
        if is_reported or axes.now_ns >= axes.provider.next_deadline_ns:
            snapshot = axes.provider.tick(axes.now_ns)
        low, high = snapshot.joint_ranges[axes.door]
        stray = snapshot.joint_stray[axes.door] + 1e-9
        assert low - stray <= position <= high + stray


def test_in_a_gap_not_even_the_planned_robot_is_known_to_stand(tmp_path):
    axes = Axes(tmp_path)
    axes.report([0.5] * 30)
    assert axes.wait(0.1).seen_joint_stray[axes.robot] == THRESHOLD
    assert axes.wait(0.1).seen_joint_stray[axes.robot] >= 0.2
    snapshot = axes.report([0.5])
    assert snapshot.joint_stray[axes.robot] == THRESHOLD
    assert snapshot.joint_stray[axes.door] == pytest.approx(0.02 + THRESHOLD)


def test_a_joint_that_outruns_its_limit_is_padded_for_that_from_then_on(tmp_path):
    axes = Axes(tmp_path)
    axes.report(3.0 * np.arange(0, 0.5, 0.01))
    snapshot = axes.report([1.5] * 100)
    assert snapshot.joint_stray[axes.door] >= 3.0 * 0.02
    assert [notice.code for notice in snapshot.notices] == ["SCENE_JOINT_TOO_FAST"]


def test_a_single_jump_is_no_speed(tmp_path):
    axes = Axes(tmp_path)
    snapshot = axes.report([0.0] * 30 + [3.0] * 30)
    assert snapshot.joint_stray[axes.door] == pytest.approx(0.02 + THRESHOLD)
    assert not snapshot.notices


@pytest.mark.slow
@pytest.mark.parametrize("noise", [2e-5, 1e-4, 5e-4])
@pytest.mark.parametrize("period_s", [0.004, 0.02])
def test_encoder_noise_makes_few_revisions_and_little_padding(tmp_path, noise, period_s):
    rng = np.random.default_rng(0)
    axes = Axes(tmp_path, period_s)
    first = axes.report(rng.normal(0.5, noise, round(3 / period_s)))
    last = axes.report(rng.normal(0.5, noise, round(15 / period_s)))
    assert last.revision - first.revision <= 3
    assert last.seen_joint_stray[axes.door] <= 15 * noise
