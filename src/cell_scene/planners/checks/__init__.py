"""Is this trajectory, this stroke, this plan clear? One implementation for the library, the CLI, the nodes and replay."""

from cell_scene.planners.checks.checker import Checker
from cell_scene.planners.checks.results import CheckRefused, Contact, Result, Verdict
from cell_scene.planners.checks.watch import Watch

__all__ = ["CheckRefused", "Checker", "Contact", "Result", "Verdict", "Watch"]
