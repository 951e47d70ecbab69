"""What `support.forked` does once for all programs.

QEMU cannot fork a process that has threads, and importing rclpy starts two. So each program imports that by itself.
"""

from importlib import import_module

from cell_scene import Checker, OfflineScene, load_cell
from cell_scene.example import EXAMPLE_CELL, PROBE_JOINTS, PROBE_PATH

for name in ("interlock.arbiter", "interlock.gate", "planners.tesseract.backend", "plc.outputs", "replay.simulation"):
    import_module(f"cell_scene.{name}")
import_module("scipy.interpolate")
Checker(cell := load_cell(EXAMPLE_CELL)).check_trajectory(OfflineScene(cell).snapshot, PROBE_JOINTS, PROBE_PATH)
