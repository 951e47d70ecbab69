"""Follows a running cell, and says whether the way into the nest is clear each time that changes. Needs ROS 2.

Start `cell-scene run --example` first. Give it that cell's namespace if it is not `example`.
"""

import sys

from cell_scene.example import PROBE_JOINTS, PROBE_PATH
from cell_scene.ros.client import SceneClient

CHANGES_TO_SHOW = 3

with SceneClient(namespace=sys.argv[1] if len(sys.argv) > 1 else "example") as scene:
    snapshot = scene.wait_until_trusted(timeout_s=60)
    verdicts = []
    while len(verdicts) < CHANGES_TO_SHOW:
        result = scene.check(PROBE_JOINTS, PROBE_PATH)
        if result.verdict != "unknown" and [result.verdict] != verdicts[-1:]:
            verdicts.append(result.verdict)
            print(f"revision {result.revision}: {result.verdict}", flush=True)
        snapshot = scene.wait_for_revision(snapshot.revision + 1, snapshot.epoch, timeout_s=60)
