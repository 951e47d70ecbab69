"""Bringing a Tesseract scene up to date when a tenth of its obstacles have moved.

Ours is the step from a snapshot to a contact manager that holds it: the world, its difference and the update. The
peers start from the same array of poses: one origin command for each move in an Environment, with both of its
contact managers cached or only the discrete one, and one batched update of every obstacle in a manager. They read
nothing back, so the read-back has its own rows.
At 1000 obstacles ten of the hundred commands are timed, since each takes about as long as the others.

Memory is the growth of the resident set over a million revisions, each applied and read back, after a warm-up.
"""

from itertools import cycle
from pathlib import Path

import numpy as np
from harness import Ratio, best_seconds
from support.worlds import crowded_cell, moved

from cell_scene.geometry.poses import pose_from_xyz_rpy
from cell_scene.planners.builtin import create_backend
from cell_scene.planners.contract import Contract
from cell_scene.planners.tesseract.environment import build_environment
from cell_scene.scene.offline import OfflineScene
from cell_scene.world.world import world_of

# isort: split
from tesseract_robotics.tesseract_common import Isometry3d
from tesseract_robotics.tesseract_environment import ChangeJointOriginCommand

REVISIONS = 1_000_000
COMMANDS, LEAN_COMMANDS = "origin commands", "origin commands with no continuous manager"
BATCH = "a batched update of all"
_COMMANDS_TIMED = 10


def measure():
    yield from sync_ratios(100, {COMMANDS: 50, LEAN_COMMANDS: 2})
    yield from sync_ratios(1000, {COMMANDS: 50, LEAN_COMMANDS: 2, BATCH: 4})
    yield flat_memory()


def two_snapshots(count):
    start = OfflineScene(crowded_cell(count)).snapshot
    nudge = pose_from_xyz_rpy((0.01, 0, 0.02), (0, 0, 0.1))
    return start, moved(start, {name: start.pose_of(name) @ nudge for name in list(start.cell.objects)[::10]})


def sync_ratios(count, targets):
    snapshots = start, nudged = two_snapshots(count)
    cell, turns = start.cell, cycle(snapshots)
    backend = create_backend(cell, cell.planners[0])
    contract = Contract(backend)
    environment = build_environment(world_of(start, "arm"))
    manager = environment.getDiscreteContactManager()
    names, rows = list(cell.objects), [cell.entity_row[name] for name in cell.objects]

    def by_commands(snapshot, moving=nudged.changed[:_COMMANDS_TIMED]):
        for name in moving:
            assert environment.applyCommand(ChangeJointOriginCommand(f" {name}", Isometry3d(snapshot.pose_of(name))))

    def in_one_batch(snapshot):
        manager.setCollisionObjectsTransform(names, [Isometry3d(pose) for pose in snapshot.poses[rows]])

    def apply(snapshot):
        nonlocal world
        older, world = world, world_of(snapshot, "arm")
        backend.apply(world, world.changes_since(older))

    for snapshot in snapshots:
        contract.sync(snapshot)
    by_commands(nudged)
    for name in nudged.changed[:_COMMANDS_TIMED]:
        assert np.allclose(backend.read_poses([name])[0], environment.getLinkTransform(name).matrix)

    def seconds(work, calls):
        return best_seconds(lambda: [work(next(turns)) for _ in snapshots], calls=calls, repeats=7) / 2

    def commands_s():
        return seconds(by_commands, 1) * len(nudged.changed) / _COMMANDS_TIMED

    peers = {BATCH: seconds(in_one_batch, 5), LEAN_COMMANDS: commands_s()}
    environment.getContinuousContactManager()  # Caches it, as Tesseract does unless it is told not to.
    peers[COMMANDS] = commands_s()
    world, read_back_s = world_of(nudged, "arm"), seconds(contract.sync, 10)
    ours_s = seconds(apply, 50)
    for peer, target in targets.items():
        name = f"Tesseract sync, a tenth of {count} moving, against {peer}"
        yield Ratio(name, peers[peer] / ours_s, target, f"{ours_s * 1e3:.3f} ms against {peers[peer] * 1e3:.2f} ms")
    for peer in (COMMANDS, LEAN_COMMANDS):
        name = f"Tesseract sync and read-back, a tenth of {count} moving, against {peer}"
        detail = f"{read_back_s * 1e3:.3f} ms against {peers[peer] * 1e3:.2f} ms"
        yield Ratio(name, peers[peer] / read_back_s, 2, detail)


def flat_memory():
    snapshots = two_snapshots(10)
    cell = snapshots[0].cell
    contract, sizes = Contract(create_backend(cell, cell.planners[0])), []
    for revisions in (10_000, REVISIONS):
        for revision in range(revisions):
            contract.sync(snapshots[revision % 2])
        sizes.append(int(Path("/proc/self/statm").read_text().split()[1]))
    name = "Tesseract memory before a million revisions, against after"
    return Ratio(name, sizes[0] / sizes[1], 0.99, f"{sizes[0]} pages, then {sizes[1]}")
