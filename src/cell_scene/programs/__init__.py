"""Runs a cell's plan offline: works out each step's motion, and checks it."""

from cell_scene.programs.verify import PlanResult, StepResult, verify_plan

__all__ = ["PlanResult", "StepResult", "verify_plan"]
