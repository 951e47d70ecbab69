"""Proves each step of a cell's plan. Give it a cell file, or it takes the example."""

import sys

from cell_scene import load_cell, verify_plan
from cell_scene.example import EXAMPLE_CELL

cell = load_cell(sys.argv[1] if len(sys.argv) > 1 else EXAMPLE_CELL)
plan = verify_plan(cell)
for step in plan.steps:
    print(f"{step.number:2} {step.result.verdict:8} {step.label}")
    for problem in (*step.result.contacts, *step.result.reasons):
        print("     ", problem)
sys.exit(0 if plan.verdict == "clear" else 1)
