"""Affordance capabilities and payloads. Subclass `Affordance` for a payload of your own."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

GRASP_AFFORDANCE_CAPABILITY = "affordance.grasp"
PLACE_ON_AFFORDANCE_CAPABILITY = "affordance.place.on"
PLACE_IN_AFFORDANCE_CAPABILITY = "affordance.place.in"

DEFAULT_AFFORDANCE_REVISION = "1"

type RelativeFrame = Literal["parent", "world_axes"]


@dataclass(eq=False)
class Affordance:
    """What an action needs to know about an affordance. The registry keeps, and hands out, copies."""

    object_label: str = ""
    custom_config: dict[str, Any] = field(default_factory=dict)


@dataclass(eq=False)
class AntipodalAffordance(Affordance):
    """A two-finger grasp, with the surface to sample grasps from, if known, in its object's frame."""

    mesh_vertices: ArrayLike | None = None
    mesh_triangles: ArrayLike | None = None
    mesh_env_id: int = 0
    """The environment whose copy of the object supplies the surface."""
    grasp_link: str | None = None
    """On a rigidized articulation, the link that is grasped."""


@dataclass(eq=False)
class AxisAlignAffordance(AntipodalAffordance):
    """A grasp of an object that has an axis to be aligned, given in the object's frame."""

    internal_axis: ArrayLike = (0.0, 0.0, 1.0)

    def __post_init__(self) -> None:
        axis = np.array(self.internal_axis, dtype=float)
        if axis.shape != (3,) or not np.isfinite(axis).all() or not axis.any():
            raise ValueError(f"internal_axis must be three finite numbers, not all zero; got {self.internal_axis!r}")
        self.internal_axis = axis


@dataclass(eq=False)
class PlacementAffordance(Affordance):
    """A target pose for an object. It is not offered while its confidence is below `minimum_confidence`."""

    minimum_confidence: float = 0.0

    def __post_init__(self) -> None:
        if not 0.0 <= self.minimum_confidence <= 1.0:
            raise ValueError(f"minimum_confidence must lie in [0, 1], not {self.minimum_confidence!r}")


class SupportSurfaceAffordance(PlacementAffordance):
    """Where an object is placed on its parent."""


class ContainerAffordance(PlacementAffordance):
    """Where an object is placed in its parent."""


@dataclass(frozen=True, eq=False)
class ObjectSemantics:
    """An object and one of its affordances, for an action to keep: nothing in it is shared with the registry."""

    affordance: Affordance
    entity_id: str
    label: str = "none"
    geometry: dict[str, Any] = field(default_factory=dict)
    properties: dict[str, Any] = field(default_factory=dict)
