"""Every other way to ask must answer as a new Checker's plain check does, which the oracle judges."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from cell_scene.planners.checks import Checker, CheckRefused, Start, Verdict
from cell_scene.scene.offline import NEVER_AGES
from oracle import arms, solids
from oracle.curves import Curve, random_curve
from oracle.judge import Judge
from oracle.layout import Robot, Thing
from oracle.model import se3
from oracle.scenes import Scene


class Cell:
    """An arm among things that can be moved."""

    def __init__(self, seed, folder):
        self.rng = rng = np.random.default_rng(seed)
        scene = Scene(rng, [Robot("arm", arms.six_axis_arm(rng, folder, meshes=True))])
        for number in range(16):
            scene.add(Thing(f"thing{number}", solids.random_solid(rng, folder, 0.3), self._place(), pose_error_m=0.002))
        judge = Judge(scene, folder)
        self.scene = judge.offline
        self.checker = judge.checker
        self.joints = scene.model.joints
        self.limits = scene.model.limits

    def _place(self):
        return self.rng.uniform((-1, -1, 0.6), (1, 1, 1.2))

    def curve(self):
        return random_curve(self.rng, self.rng.uniform(*self.limits) / 2, self.limits)

    def after_a_move(self):
        """The snapshot once one thing, or several, have been put elsewhere."""
        rows = self.rng.choice(16, self.rng.choice([1, 1, 8]), replace=False)
        poses = np.array([se3(self._place(), self.rng.normal(size=3)).homogeneous for _ in rows])
        for row in rows:  # A thing that is seen to jump would end trust.
            self.scene.set_presence(f"thing{row}", False)
        self.scene.observe_poses(rows, poses, NEVER_AGES, now_ns=0)
        return self.scene.snapshot

    def check(self, snapshot, curve, checker=None, **more):
        checker = checker or self.checker
        return checker.check_trajectory(snapshot, self.joints, curve.waypoints, **curve.timing, **more)

    def check_afresh(self, snapshot, curve):
        return self.check(snapshot, curve, Checker(snapshot.cell))


@pytest.fixture(params=range(3))
def cell(request, tmp_path):
    return Cell(request.param, tmp_path)


def gist(result):
    return result.verdict, {contact.pair for contact in result.contacts}


def test_a_checker_and_its_watches_take_snapshots_in_any_order(cell):
    snapshots = [cell.after_a_move() for _ in range(8)]
    curves = [cell.curve() for _ in range(6)]
    watches = [cell.checker.watch(cell.joints, curve.waypoints, **curve.timing) for curve in curves]
    verdicts = set()
    for snapshot in [*snapshots, *cell.rng.choice(snapshots, 8)]:
        fresh = Checker(snapshot.cell)
        for curve, watch in zip(curves, watches, strict=True):
            expected = gist(cell.check(snapshot, curve, fresh))
            verdicts.add(expected[0])
            assert gist(cell.check(snapshot, curve)) == expected
            if cell.rng.random() < 0.7:
                assert gist(watch.update(snapshot)) == expected
    assert verdicts == {Verdict.CLEAR, Verdict.BLOCKED}


def test_contacts_that_are_read_late_are_those_of_their_own_check(cell):
    asked = [(cell.after_a_move(), cell.curve()) for _ in range(20)]
    expected = [gist(cell.check_afresh(*each)) for each in asked]
    results = [cell.check(*each) for each in asked]
    for _, curve in asked:
        curve.waypoints[:] = 0  # A planner uses its array again.
    assert [gist(result) for result in results] == expected


def test_a_watch_keeps_its_path_when_the_array_is_used_again(cell):
    snapshot = cell.scene.snapshot
    for curve in [cell.curve() for _ in range(20)]:
        expected = gist(cell.check(snapshot, curve))
        watch = cell.checker.watch(cell.joints, curve.waypoints, **curve.timing)
        for array in (curve.waypoints, *curve.timing.values()):
            array[:] = 0
        assert gist(watch.update(snapshot)) == expected


def test_a_batch_of_edges_answers_as_each_edge_does(cell):
    for _ in range(3):
        snapshot = cell.after_a_move()
        edges = cell.rng.uniform(*cell.limits, (60, 2, len(cell.joints))) / 2
        edges[::10, 1] = edges[::10, 0]
        expected = [cell.check(snapshot, Curve(edge)).verdict is Verdict.CLEAR for edge in edges]
        assert cell.checker.check_edges(snapshot, cell.joints, edges[:, 0], edges[:, 1]).tolist() == expected
        assert set(expected) == {True, False}


def test_a_start_is_as_one_more_waypoint(cell):
    snapshot = cell.scene.snapshot
    for curve in [each for each in (cell.curve() for _ in range(40)) if len(each.waypoints) > 1]:
        derivatives = [each[0] for each in (curve.velocities, curve.accelerations) if each is not None]
        rest = Curve(curve.waypoints[1:], **{name: values[1:] for name, values in curve.timing.items()})
        whole = cell.check(snapshot, curve)
        started = cell.check(snapshot, rest, start=Start(curve.waypoints[0], *derivatives))
        assert gist(started) == gist(whole)
        assert [each.waypoint + 1 for each in started.contacts] == pytest.approx(
            [each.waypoint for each in whole.contacts], abs=0.01
        )


def test_joints_may_come_in_any_order(cell):
    snapshot = cell.scene.snapshot
    for curve in [Curve(cell.curve().waypoints) for _ in range(10)]:
        order = cell.rng.permutation(len(cell.joints))
        shuffled = cell.checker.check_trajectory(snapshot, [cell.joints[i] for i in order], curve.waypoints[:, order])
        assert gist(shuffled) == gist(cell.check(snapshot, curve))


def test_checkers_of_one_cell_work_side_by_side(cell):
    asked = [(cell.after_a_move(), cell.curve()) for _ in range(30)]

    def answers(checker):
        return [gist(cell.check(*each, checker)) for each in asked]

    with ThreadPoolExecutor(3) as pool:
        in_threads = list(pool.map(answers, [Checker(cell.checker.cell) for _ in range(3)]))
    assert in_threads == [answers(cell.checker)] * 3


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e300])
@pytest.mark.parametrize("field", ["waypoints", "velocities", "accelerations"])
def test_a_wild_number_is_refused(field, value, tmp_path):
    cell = Cell(0, tmp_path)
    still = np.zeros((3, len(cell.joints)))
    wild = still.copy()
    wild[1, 2] = value
    curve = replace(Curve(still, np.arange(3.0), still, still), **{field: wild})
    snapshot = cell.scene.snapshot
    with pytest.raises(CheckRefused):
        cell.check(snapshot, curve)
    with pytest.raises(CheckRefused):
        cell.checker.clearance(snapshot, cell.joints, curve.waypoints, **curve.timing)
    with pytest.raises(CheckRefused):
        cell.checker.check_edges(snapshot, cell.joints, still, wild)
