"""Is this trajectory, this stroke, this plan clear? One implementation for the library, the CLI, nodes and replay."""

from cell_scene.planners.checks.audit import Entry, MotionAudit
from cell_scene.planners.checks.checker import Checker
from cell_scene.planners.checks.results import CheckRefused, Clearance, Contact, Result, Verdict
from cell_scene.planners.checks.timing import Start
from cell_scene.planners.checks.watch import Watch
from cell_scene.programs.verify import PlanResult, StepResult, verify_plan

__all__ = [
    "CheckRefused",
    "Checker",
    "Clearance",
    "Contact",
    "Entry",
    "MotionAudit",
    "PlanResult",
    "Result",
    "Start",
    "StepResult",
    "Verdict",
    "Watch",
    "verify_plan",
]
