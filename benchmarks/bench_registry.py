"""The registry's provider beside EmbodiChain 0.3.2's, and the cost of a large catalog.

The scene has N objects with an alias each; every second one is a dynamic obstacle. Poses are float32. At each tick
either a tenth of the objects jump 1 cm in half of the environments, or every pose turns by 0.01 rad, which is our
dearest case. Sources hand back states that exist already, over the same memory for both libraries, so only the
providers are timed. Versions, revisions and poses must agree before a cell is timed. Each figure is the best median CPU
time of several interleaved rounds, with torch on one thread.
"""

import itertools
import math
import statistics
import time

import numpy as np
from harness import Ratio, best_seconds, lacks
from support.embodichain import LACKS, load_peer, peer_is_installed

import cell_scene
from cell_scene.geometry.poses import rotation_about

ROUNDS = 5
ROUND_S = 0.05


def shift_a_tenth(world, step_m):
    world[::10, ::2, 0, 3] += step_m


def turn_all(world, step_rad):
    """Not by a matrix product: BLAS's threads would spin on, and count as CPU time."""
    x, y, cos, sin = world[..., 0], world[..., 1], math.cos(step_rad), math.sin(step_rad)
    x[:], y[:] = cos * x + sin * y, cos * y - sin * x


MOTIONS = {"a tenth shifts": shift_a_tenth, "all turn": turn_all}


class Source:
    def __init__(self, state):
        self.state = state

    def observe(self, *, timestamp, env_ids):
        return self.state

    def get_geometry(self):
        return "box"


class BatchSource:
    def __init__(self, world):
        self.batch = cell_scene.EntityStateBatch(world, np.ones(len(world)))

    def observe_batch(self, *, entity_ids, timestamp, env_ids):
        return self.batch

    def get_geometry(self):
        return "box"


def build_registry(library, sources):
    roles = (library.SceneCollisionRole.DYNAMIC, library.SceneCollisionRole.NONE)
    registrations = [
        library.SceneEntityRegistration(
            ref=library.SceneObjectRef(f"e{index}"),
            aliases=(f"sim{index}",),
            state_provider=source,
            geometry_provider=source,
            collision_role=roles[index % 2],
        )
        for index, source in enumerate(sources)
    ]
    return library.SceneRegistry(registrations, collision_world_mode=library.SceneCollisionWorldMode.PER_ENV)


def live_source(library, pose):
    """A state would copy its pose; this one follows the world's memory."""
    state = library.EntityState(pose)
    object.__setattr__(state, "pose", pose)
    return Source(state)


class Scene:
    def __init__(self, entities, envs, motion):
        rng = np.random.default_rng(0)
        self.world = rotation_about((0, 0, 1), rng.uniform(-np.pi, np.pi, (entities, envs))).astype(np.float32)
        self.world[..., :3, 3] = rng.uniform(-1, 1, (entities, envs, 3))
        self.tick, self._move = 0, MOTIONS[motion]

    def step(self):
        self.tick += 1
        self._move(self.world, 0.01 if self.tick % 2 else -0.01)

    def observer(self, library, sources, env_ids):
        provider = build_registry(library, sources).make_scene_provider(batch_size=len(env_ids))
        return lambda: provider.snapshot(timestamp=float(self.tick), env_ids=env_ids)

    def median_seconds(self, observe):
        samples = []
        while sum(samples) < ROUND_S or len(samples) % 2:  # An even count leaves the world as the others last saw it.
            self.step()
            start = time.process_time()
            observe()
            samples.append(time.process_time() - start)
        return statistics.median(samples)


def snapshot_ratios(peer, torch, motion, entities, envs):
    scene, rows = Scene(entities, envs, motion), np.arange(envs)
    theirs = scene.observer(peer, [live_source(peer, torch.from_numpy(p)) for p in scene.world], torch.arange(envs))
    ours = {
        "callbacks": scene.observer(cell_scene, [live_source(cell_scene, pose) for pose in scene.world], rows),
        "batched": scene.observer(cell_scene, [BatchSource(scene.world)] * entities, rows),
    }
    for version in range(3):
        scene.step()
        expected = theirs()
        expected_poses = np.array([state.pose.numpy() for state in expected.entities.values()])
        for observe in ours.values():
            snapshot = observe()
            assert snapshot.trusted
            assert snapshot.version == expected.version == version
            assert snapshot.collision_world_revision == expected.collision_world_revision
            assert np.array_equal(snapshot.poses, expected_poses)
    rounds = [[scene.median_seconds(observe) for observe in (theirs, *ours.values())] for _ in range(ROUNDS)]
    peer_s, *our_times = np.min(rounds, axis=0).tolist()
    target = 15 if envs == 1024 else 100 if envs == 1 and entities >= 100 else 20
    for kind, our_s in zip(ours, our_times, strict=True):
        name = f"registry snapshot, {entities} x {envs}, {motion}, {kind}, against EmbodiChain"
        yield Ratio(name, peer_s / our_s, target, f"{our_s * 1e3:.3f} ms against {peer_s * 1e3:.2f} ms")


def build_scaling():
    sources = [Source(cell_scene.EntityState(np.eye(4)))] * 10_000
    small_s = best_seconds(lambda: build_registry(cell_scene, sources[:1000]), calls=10)
    large_s = best_seconds(lambda: build_registry(cell_scene, sources))
    detail = f"{small_s * 1e3:.1f} ms and {large_s * 1e3:.1f} ms"
    return Ratio("registry build, 12 times 1,000 entities against 10,000", 12 * small_s / large_s, 1, detail)


def build_against_peer(peer, torch):
    theirs, ours = (
        [Source(lib.EntityState(eye))] * 1000 for lib, eye in ((peer, torch.eye(4)), (cell_scene, np.eye(4)))
    )
    assert build_registry(peer, theirs).aliases == build_registry(cell_scene, ours).aliases
    peer_s = best_seconds(lambda: build_registry(peer, theirs))
    our_s = best_seconds(lambda: build_registry(cell_scene, ours))
    detail = f"{our_s * 1e3:.1f} ms against {peer_s * 1e3:.1f} ms"
    return Ratio("registry build, 1,000 entities, against EmbodiChain", peer_s / our_s, 2, detail)


def measure():
    yield build_scaling()
    if not peer_is_installed():
        lacks(f"registry snapshots against the original, for want of {LACKS}")
        return
    import torch

    torch.set_num_threads(1)
    yield build_against_peer(load_peer(), torch)
    for case in itertools.product(MOTIONS, (10, 100, 1000), (1, 64, 1024)):
        yield from snapshot_ratios(load_peer(), torch, *case)
