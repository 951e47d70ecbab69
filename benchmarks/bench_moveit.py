"""The CPU that one revision costs in MoveIt's process and ours, with a tenth of the obstacles moving.

The peer is what MoveIt's Python clients do to keep a scene: send every object again as an ADD, then fetch the scene.
It compares nothing, where ours compares all. Both go through moveit_py, so one clock covers MoveIt's share too.
The floor is moveit_py alone: taking a ready-made diff of the moves, and returning the scene.
It needs a sourced ROS 2 with moveit_py.
"""

import json
import os
import subprocess
from dataclasses import replace
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import HERE, Ratio, best_seconds, lacks


def seconds_for(node, obstacles, folder):
    from moveit_msgs.msg import CollisionObject
    from std_msgs.msg import Header
    from support.moveit_model import write_model
    from support.moveit_peers import RealMoveItPy, collision_object
    from support.worlds import crowded_cell

    from cell_scene.planners.contract import Contract
    from cell_scene.planners.moveit.diff import scene_diff
    from cell_scene.scene.offline import OfflineScene
    from cell_scene.world.world import world_of

    cell = crowded_cell(obstacles)
    first, steps = OfflineScene(cell).snapshot, count(1)
    rows = [cell.entity_row[name] for name in cell.objects][::10]

    def next_snapshot():
        poses = first.poses.copy()
        poses[rows, 2, 3] += next(steps) * 0.001
        return replace(first, poses=poses)

    def send_all(snapshot):
        bodies = world_of(snapshot, "arm").obstacles.items()
        theirs.apply(scene_diff([collision_object(name, "arm__base", *b.shapes, pose=b.pose) for name, b in bodies]))
        return theirs.objects()

    def move_and_fetch(moves):
        theirs.apply(moves)
        return theirs.objects()

    files = write_model(folder, cell, ("arm",))
    with RealMoveItPy(node, *files) as theirs, RealMoveItPy(node, *files).connect(cell) as ours:
        contract = Contract(ours.backend)
        for snapshot in (first, next_snapshot()):
            contract.sync(snapshot)
            assert send_all(snapshot) == ours.objects()
        moves = scene_diff(
            [
                CollisionObject(
                    id=cell.entity_ids[row], header=Header(frame_id="arm__base"), operation=CollisionObject.MOVE
                )
                for row in rows
            ]
        )
        steps_s = [
            best_seconds(lambda step=step: step(next_snapshot()), repeats=12) for step in (contract.sync, send_all)
        ]
        return [*steps_s, best_seconds(lambda: move_and_fetch(moves), repeats=12)]


def measure():
    if "ROS_DISTRO" not in os.environ or find_spec("moveit") is None:
        lacks("MoveIt's cost needs a sourced ROS 2 with moveit_py")
        return
    done = subprocess.run([HERE.parent / "scripts/with-ros", "python", __file__], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for obstacles, (ours_s, theirs_s, floor_s) in json.loads(done.stdout.splitlines()[-1]).items():
        detail = f"{ours_s * 1e3:.1f} ms; resending all {theirs_s * 1e3:.1f} ms; floor {floor_s * 1e3:.1f} ms"
        yield Ratio(f"moveit: a revision, read back, of {obstacles} obstacles", theirs_s / ours_s, 2, detail)


if __name__ == "__main__":
    from cell_scene.ros.runtime.process import private_node

    with private_node() as node, TemporaryDirectory() as folder:
        print(json.dumps({obstacles: seconds_for(node, obstacles, Path(folder)) for obstacles in (100, 1000)}))
