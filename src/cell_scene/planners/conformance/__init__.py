"""The tests that every back end must pass, and the cell that they run in. Importing this needs pytest."""

from cell_scene.planners.conformance.suite import Conformance, PlannerAccess

__all__ = ["Conformance", "PlannerAccess"]
