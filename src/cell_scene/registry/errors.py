"""The registry's own errors. Plain misuse raises KeyError, TypeError or ValueError."""

from collections.abc import Iterable

from cell_scene.errors import CellSceneError


class UnsupportedSceneAffordanceError(CellSceneError, ValueError):
    """The entity has no affordance with that capability, or the one named is not such a child of it."""


class AmbiguousSceneAffordanceError(CellSceneError, ValueError):
    """Several affordances fit, and neither the caller nor a default picks one."""


class _ListingError(CellSceneError, ValueError):
    """An error that names every problem found, one a line."""

    heading = ""

    def __init__(self, problems: Iterable[object]) -> None:
        self.problems = tuple(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n  ".join([self.heading, *map(str, self.problems)])


class CollisionContractError(_ListingError):
    """Registry, provider and planner do not describe the same collision world."""

    heading = "collision contract mismatch:"


class SemanticValidationError(_ListingError):
    """A registry differs from the manifest that an integration was bound to."""

    code = "scene_manifest_mismatch"
    heading = "the scene differs from its manifest; rebuild the manifest and bind again:"


class UntrustedSceneError(_ListingError):
    """The snapshot cannot vouch for the poses that were asked of it."""

    heading = "the snapshot cannot be trusted:"
