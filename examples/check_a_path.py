"""Asks whether the arm may reach into a nest, while the jaws are open and while they close."""

from cell_scene import Checker, OfflineScene, load_cell
from cell_scene.example import EXAMPLE_CELL, PROBE_JOINTS, PROBE_PATH

cell = load_cell(EXAMPLE_CELL)
scene = OfflineScene(cell)
checker = Checker(cell)

result = checker.check_trajectory(scene.snapshot, PROBE_JOINTS, PROBE_PATH)
print("jaws open:", result.verdict)

closing = scene.begin("nest1", "clamp")
result = checker.check_trajectory(closing, PROBE_JOINTS, PROBE_PATH)
print("jaws closing:", result.verdict)
for contact in result.contacts:
    print(" ", contact)
