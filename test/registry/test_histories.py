"""Seeded random histories: the provider against a plain model of the rules, and against the real EmbodiChain."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
from support.embodichain import LACKS, load_peer, peer_is_installed
from support.registry import BatchSource, Source, counters

import cell_scene
from cell_scene.geometry.poses import pose_from_xyz_xyzw, rotation_about

STEPS = 40


@dataclass
class History:
    """Steps of (poses, confidences), with moves on both sides of the thresholds, and rests."""

    roles: list
    envs: int
    mode: str
    translation_m: float
    rotation_rad: float
    steps: list


def random_history(seed):
    rng = np.random.default_rng(seed)
    count, envs = int(rng.integers(1, 7)), int(rng.choice([1, 2, 5]))
    roles = rng.choice(["dynamic", "dynamic", "none", "static"], count).tolist()
    translation_m, rotation_rad = [(1e-4, 1e-3), (5e-3, 0.05), (0.2, 1.0)][seed % 3]
    poses, confidences = pose_from_xyz_xyzw(rng.normal(size=(count, envs, 7))), np.ones(count)
    mode = "shared" if envs == 1 else "per_env"
    steps = []
    for _ in range(STEPS):
        poses, confidences = poses.copy(), confidences.copy()
        for index, row in np.argwhere(rng.random((count, envs)) < 1.5 / (count * envs)):
            if roles[index] != "static":
                axis = rng.normal(size=3)
                turn = rotation_about(axis / np.linalg.norm(axis), rng.choice([0, 0.4, 0.7, 1.3]) * rotation_rad)
                poses[index, row] = poses[index, row] @ turn
                poses[index, row, :3, 3] += rng.choice([0, 0.3, 0.8]) * translation_m * rng.normal(size=3)
        if rng.random() < 0.15:
            confidences[rng.integers(count)] = rng.choice([0.0, 0.5, 1.0 - 1e-9, 1.0])
        steps.append((poses, confidences))
    return History(roles, envs, mode, translation_m, rotation_rad, steps)


def plain_model(history):
    """The publication rules, one pose at a time."""
    baseline, published = history.steps[0][0].copy(), history.steps[0][1]
    version, revisions, results = 0, [0] * history.envs, []
    for poses, confidences in history.steps:
        moved = []
        for index, row in np.ndindex(poses.shape[:2]):
            old, new = baseline[index, row], poses[index, row]
            cosine = (np.trace(old[:3, :3].T @ new[:3, :3]) - 1) / 2
            turned = math.acos(max(-1.0, min(1.0, cosine))) > history.rotation_rad
            if turned or math.dist(old[:3, 3], new[:3, 3]) > history.translation_m:
                baseline[index, row] = new
                moved.append((index, row))
        version += bool(moved) or list(confidences) != list(published)
        for row in {row for index, row in moved if history.roles[index] == "dynamic"}:
            revisions[row] += 1
        published = confidences
        results.append((version, tuple(revisions)))
    return results


class Geometry:
    def get_geometry(self):
        return "box"


def provider_for(library, history, sources):
    registrations = [
        library.SceneEntityRegistration(
            library.SceneObjectRef(f"e{index}"),
            source,
            geometry_provider=Geometry(),
            collision_role=library.SceneCollisionRole(role),
        )
        for index, (source, role) in enumerate(zip(sources, history.roles, strict=True))
    ]
    registry = library.SceneRegistry(registrations, collision_world_mode=library.SceneCollisionWorldMode(history.mode))
    return registry.make_scene_provider(
        translation_threshold=history.translation_m, rotation_threshold=history.rotation_rad
    )


def run_ours(history, batched_from):
    """Entities before `batched_from` have a source each; the others share one."""
    singles, batch = [Source() for _ in history.roles[:batched_from]], BatchSource(None)
    provider = provider_for(cell_scene, history, singles + [batch] * (len(history.roles) - len(singles)))
    results = []
    for step, (poses, confidences) in enumerate(history.steps):
        for source, pose, confidence in zip(singles, poses, confidences, strict=False):
            source.pose, source.confidence = pose, confidence
        batch.poses, batch.confidences = poses[batched_from:], confidences[batched_from:]
        snapshot = provider.snapshot(timestamp=step, env_ids=np.arange(history.envs))
        assert np.array_equal(snapshot.poses, poses)
        assert np.array_equal(snapshot.confidences, confidences)
        results.append(counters(snapshot))
    return results


@pytest.mark.parametrize("batched_from", [0, 2, 99], ids=["batched", "mixed", "callbacks"])
def test_counters_follow_the_plain_model(batched_from):
    final_versions = []
    for seed in range(30):
        history = random_history(seed)
        expected = plain_model(history)
        assert run_ours(history, batched_from) == expected, f"seed {seed}"
        final_versions.append(expected[-1][0])
    assert 0.2 * STEPS < np.mean(final_versions) < 0.8 * STEPS, "the histories must both publish and rest"


@pytest.mark.skipif(not peer_is_installed(), reason=f"needs {LACKS}")
def test_counters_match_embodichain():
    import torch

    peer = load_peer()

    class PeerSource:
        def observe(self, *, timestamp, env_ids):
            return self.state

    for seed in range(150):
        history = random_history(seed)
        if seed % 2:  # The original lets rows differ in SHARED mode, and counts them one by one.
            history.mode = "shared"
        sources = [PeerSource() for _ in history.roles]
        provider, expected = provider_for(peer, history, sources), []
        for step, (poses, confidences) in enumerate(history.steps):
            for source, pose, confidence in zip(sources, poses, confidences.tolist(), strict=True):
                source.state = peer.EntityState(torch.from_numpy(pose), confidence)
            expected.append(counters(provider.snapshot(timestamp=step, env_ids=torch.arange(history.envs))))
        assert run_ours(history, batched_from=seed % 5) == expected, f"seed {seed}"
