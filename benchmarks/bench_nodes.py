"""The live nodes against bare rclpy. They need ROS, so `live_nodes.py` runs them through scripts/with-ros."""

import json
import subprocess
from pathlib import Path

from harness import Ratio

HERE = Path(__file__).parent


def measure():
    command = [HERE.parent / "scripts" / "with-ros", "python", HERE / "live_nodes.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as live:
        for line in live.stdout:
            yield Ratio(**json.loads(line))
    if live.returncode:
        raise SystemExit("The live benchmarks failed.")
