"""Runs a cell's plan offline: works out each step's motion, and checks it."""

from cell_scene.programs.results import PlanResult, StepResult
from cell_scene.programs.verify import verify_plan

__all__ = ["PlanResult", "StepResult", "verify_plan"]
