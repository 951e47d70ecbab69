"""The live nodes. They need ROS, so the `live_*.py` programs run through scripts/with-ros."""

import json
import subprocess

from harness import HERE, Ratio


def measure():
    for script in ("live_nodes.py", "live_scale.py", "live_gate.py"):
        command = [HERE.parent / "scripts" / "with-ros", "python", HERE / script]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as live:
            for line in live.stdout:
                yield Ratio(**json.loads(line))
        if live.returncode:
            raise SystemExit(f"{script} failed.")
