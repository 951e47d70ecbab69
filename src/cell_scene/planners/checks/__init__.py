"""Is this trajectory, this stroke, this state clear? One implementation for the library, the CLI, nodes and replay."""

from cell_scene.planners.checks.audit import MotionAudit, RecordedContact
from cell_scene.planners.checks.checker import Checker
from cell_scene.planners.checks.results import CheckRefused, Clearance, Contact, Result, Verdict
from cell_scene.planners.checks.timing import Start
from cell_scene.planners.checks.watch import Watch

__all__ = [
    "CheckRefused",
    "Checker",
    "Clearance",
    "Contact",
    "MotionAudit",
    "RecordedContact",
    "Result",
    "Start",
    "Verdict",
    "Watch",
]
