"""A simulated cell with true joint values: after each event, the planner's geometry contains the truth.

The provider hears it through a poor line: reports are late, polls skip states and whole runs, the line dies, and
the provider restarts. What it publishes is judged against the truth as of the newest thing that it has heard.
"""

import random
from collections import deque

import numpy as np
import pytest
from support.cells import CellFiles, binding, capability, joint, link, placed, rigid_object
from support.volumes import holds

from cell_scene.actuation.packml import State, Status
from cell_scene.geometry.poses import invert, pose_from_xyz_rpy, transform_points
from cell_scene.geometry.shapes import outline_of
from cell_scene.scene.provider import CellProvider
from cell_scene.timing import to_ns
from cell_scene.world.world import world_of

STEP_NS = to_ns(0.05)


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    files = CellFiles(tmp_path_factory.mktemp("model"))
    urdf = link("foot") + link("lift", (0.05,) * 3) + link("flap", (0.2, 0.01, 0.1), (0.13, 0, 0))
    urdf += joint("lift", "prismatic", "foot", "lift", axis=(0, 0, 1), limits=(0, 0.2))
    urdf += joint("flap", "revolute", "lift", "flap", axis=(0, 0, 1), limits=(0, 1.6))
    verbs = [capability(f"lift_{to}", ("lift", to, "mm")) for to in (0, 80, 150)]
    verbs += [capability(f"flap_{to}", ("flap", to, "deg")) for to in (10, 70)]
    door = files.module("door", urdf, capabilities=verbs)
    modules = [
        placed("nest1", files.nest()),
        placed("door1", door, (500, 0, 0), holds_position=True, reset_runs="lift_0"),
        placed("door2", door, (0, 500, 0)),
    ]
    return files.load(
        modules=modules, scene_binding=binding(rigid_object("pallet", frame="pallet", max_speed_mm_s=100))
    )


class Machine:
    """Yields (status or None, whether a poll may miss it unnoticed) for ever, and moves ``truth`` meanwhile."""

    def __init__(self, cell, name, truth, rng):
        self.instance, self.truth, self.rng = cell.instances[name], truth, rng
        self.column, self.travel = cell.kinematics.column, cell.kinematics.travel
        self.cycle, self.counts_at_start = 1, rng.random() < 0.5

    def status(self, state, name=""):
        return Status(self.instance.name, state, name, cycle=self.cycle)

    def approach(self, verb, share):
        for name, target in verb.targets.items():
            self.truth[self.column[name]] += share * (target - self.truth[self.column[name]])

    def drift(self, joints):
        if not self.instance.holds_position:
            for name in joints:
                self.truth[self.column[name]] = self.rng.uniform(*self.travel[self.column[name]])

    def interruption(self, joints, *states):
        for state in states:
            yield self.status(state), False
            self.drift(joints)
            yield self.status(state), False

    def __iter__(self):
        while True:
            yield self.status(State.IDLE), True
            yield from self.run(self.rng.choice(list(self.instance.capabilities.values())))
            yield self.status(State.RESETTING), True
            if self.instance.reset_runs:
                self.approach(self.instance.capabilities[self.instance.reset_runs], 1.0)

    def run(self, verb):
        self.cycle += self.counts_at_start
        yield self.status(State.STARTING, verb.name), True
        for _ in range(self.rng.randint(1, 3)):
            self.approach(verb, self.rng.random())
            luck = self.rng.random()
            # No counter shows a run that is aborted, or held without its name, before any poll has seen it.
            yield self.status(State.EXECUTE, verb.name), luck >= 0.12
            if luck < 0.06:
                yield from self.interruption(
                    self.instance.joints.values(), State.ABORTING, State.ABORTED, State.CLEARING, State.STOPPED
                )
                return
            if luck < 0.12:
                yield from self.interruption(verb.targets, State.HOLDING, State.HELD)
                yield self.status(State.UNHOLDING, verb.name), False
        self.approach(verb, 1.0)
        self.cycle += not self.counts_at_start
        yield self.status(State.COMPLETE, verb.name), True


def history(cell, rng, steps):
    """Yields (inputs for the provider, true joints, true pallet pose, the instances that it has current news of)."""
    truth, pallet_x = np.zeros(len(cell.kinematics.movable)), 0.0
    machines = {name: iter(Machine(cell, name, truth, rng)) for name in cell.instances}
    skipping, dead = dict.fromkeys(machines, 0), dict.fromkeys(machines, 0)
    camera_out = 0
    for _ in range(steps):
        inputs, current = [], []
        for name, machine in machines.items():
            status, skippable = next(machine)
            if not dead[name] and rng.random() < 0.01:
                dead[name] = rng.randint(2, 20)
                inputs.append(("lost", name))
            if not skipping[name] and rng.random() < 0.08:
                skipping[name] = rng.randint(1, 12)
            skipped = skippable and skipping[name]
            if not dead[name] and not skipped:
                inputs.append(("status", status))
            if dead[name] or not skipped:
                current.append(name)
            dead[name], skipping[name] = max(dead[name] - 1, 0), max(skipping[name] - 1, 0)
        pallet_x += rng.uniform(-0.02, 0.1) * STEP_NS / 1e9
        pallet = pose_from_xyz_rpy((pallet_x, -1, 0))
        camera_out = camera_out - 1 if camera_out else rng.randint(1, 20) * (rng.random() < 0.03)
        if not camera_out:
            inputs.append(("pallet", pallet))
        yield inputs, truth.copy(), pallet, current


def arrivals(events, rng):
    """Each event with the time at which it arrives: in order, but up to four steps late."""
    line, now_ns = deque(), 0
    for event in events:
        line.append(event)
        now_ns += STEP_NS
        while line and (len(line) > 4 or rng.random() < 0.7):
            yield now_ns, line.popleft()


def assert_covered(world, entity_id, world_from_entity):
    body, corners = world[entity_id], outline_of(world.cell.shapes[entity_id])
    assert holds(body.grown_shapes(), transform_points(invert(body.pose) @ world_from_entity, corners)).all()


def play(cell, seed, steps, judge_geometry):
    """Returns the share of judged joints that were known exactly, and the share of trusted snapshots."""
    rng, provider = random.Random(seed), CellProvider(cell)
    exact, trusted = [], []
    for now_ns, (inputs, truth, pallet, current) in arrivals(history(cell, rng, steps), rng):
        if rng.random() < 0.005:
            provider = CellProvider(cell)
        for kind, value in inputs:
            if kind == "status":
                provider.observe_status(value, now_ns)
            elif kind == "lost":
                provider.source_lost(value)
            else:
                provider.observe_poses([0], value[None], now_ns, now_ns=now_ns)
        snapshot = provider.tick(now_ns)
        trusted.append(snapshot.trusted)
        for name in current:
            low, high = snapshot.joint_ranges[cell.columns_of(name)].T
            values = truth[cell.columns_of(name)]
            assert ((low - 1e-12 <= values) & (values <= high + 1e-12)).all(), (seed, now_ns, snapshot.modules[name])
            exact += (low == high).tolist()
        if judge_geometry and snapshot.trusted:
            world, true_poses = world_of(snapshot), cell.kinematics.forward(truth)
            assert_covered(world, "pallet", pallet)
            for link_id in (each for name in current for each in cell.instances[name].links if each in cell.shapes):
                assert_covered(world, link_id, true_poses[cell.kinematics.link_row[link_id]])
    return np.mean(exact), np.mean(trusted)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20))
def test_joint_ranges_contain_the_truth_and_are_often_exact(cell, seed):
    exact, trusted = play(cell, seed, 1000, judge_geometry=False)
    assert exact > 0.15
    assert trusted > 0.7


@pytest.mark.parametrize("seed", range(100, 102))
def test_the_planners_geometry_contains_the_truth_or_is_untrusted(cell, seed):
    _, trusted = play(cell, seed, 150, judge_geometry=True)
    assert trusted > 0.5
