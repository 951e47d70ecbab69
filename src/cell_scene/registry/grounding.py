"""Turns an affordance into a world target pose, from one snapshot."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from cell_scene.geometry.poses import rigid
from cell_scene.registry.catalog.affordances import (
    DEFAULT_AFFORDANCE_REVISION,
    GRASP_AFFORDANCE_CAPABILITY,
    PLACE_IN_AFFORDANCE_CAPABILITY,
    PLACE_ON_AFFORDANCE_CAPABILITY,
    Affordance,
    AntipodalAffordance,
    AxisAlignAffordance,
    ContainerAffordance,
    PlacementAffordance,
    SupportSurfaceAffordance,
)
from cell_scene.registry.catalog.refs import SceneAffordanceRef, SceneEntityRef
from cell_scene.registry.errors import UnsupportedSceneAffordanceError, UntrustedSceneError
from cell_scene.registry.polling.snapshot import SceneSnapshot
from cell_scene.registry.registry import SceneRegistry
from cell_scene.registry.state import EntityState, FloatArray


@dataclass(frozen=True)
class RelationTargetGrounder:
    """Grounds the affordances of exactly this capability, payload type and revision. Override `ground` to differ."""

    capability: str
    affordance_type: type[Affordance]
    affordance_revision: str

    def ground(self, affordance: Affordance, state: EntityState) -> FloatArray:
        """Works out where an action should go.

        Args:
            affordance: The payload.
            state: The affordance's state in the snapshot.

        Returns:
            (4, 4) or (envs, 4, 4): the target in the world, in metres.
        """
        return state.pose


BUILT_IN_GROUNDERS = (
    RelationTargetGrounder(GRASP_AFFORDANCE_CAPABILITY, AntipodalAffordance, DEFAULT_AFFORDANCE_REVISION),
    RelationTargetGrounder(GRASP_AFFORDANCE_CAPABILITY, AxisAlignAffordance, DEFAULT_AFFORDANCE_REVISION),
    RelationTargetGrounder(PLACE_ON_AFFORDANCE_CAPABILITY, SupportSurfaceAffordance, DEFAULT_AFFORDANCE_REVISION),
    RelationTargetGrounder(PLACE_IN_AFFORDANCE_CAPABILITY, ContainerAffordance, DEFAULT_AFFORDANCE_REVISION),
)


@dataclass(frozen=True, eq=False)
class GroundedTarget:
    """For a grasp, the pose of the grasp frame; for a placement, the pose that the placed object should take."""

    affordance: SceneAffordanceRef
    pose: FloatArray
    """(envs, 4, 4), in the world."""
    version: int
    """Of the snapshot that it came from."""


class SceneGrounder:
    """Selects an affordance, and hands it to the one grounder for its capability, payload type and revision."""

    def __init__(self, registry: SceneRegistry, grounders: Iterable[RelationTargetGrounder] = ()) -> None:
        """Starts with the built-in grounders.

        Args:
            registry: Where affordances are looked up.
            grounders: Are added, or take the place of one with the same capability, payload type and revision.

        Raises:
            ValueError: Two of those given have all three alike.
        """
        self._registry = registry
        given = tuple(grounders)
        if len({_key(grounder) for grounder in given}) != len(given):
            raise ValueError("two grounders have the same capability, payload type and revision")
        self._grounders = {_key(grounder): grounder for grounder in (*BUILT_IN_GROUNDERS, *given)}

    def ground(
        self,
        snapshot: SceneSnapshot,
        parent: str | SceneEntityRef,
        *,
        capability: str,
        explicit: str | SceneAffordanceRef | None = None,
    ) -> GroundedTarget:
        """Turns an affordance of an entity into a target pose.

        Args:
            snapshot: The state of the scene.
            parent: The object, articulation or link, by ID, alias or reference.
            capability: Such as `GRASP_AFFORDANCE_CAPABILITY`.
            explicit: The affordance to use. By default as `SceneRegistry.resolve_affordance` chooses.

        Returns:
            The affordance, its pose in the world, and the version of the snapshot.

        Raises:
            UntrustedSceneError: The affordance or its parent has a fault, or too little confidence.
            UnsupportedSceneAffordanceError: No affordance fits, or no grounder takes it.
            AmbiguousSceneAffordanceError: Several fit, and none is the default.
        """
        ref = self._registry.resolve_affordance(parent, capability=capability, explicit=explicit)
        item = self._registry.lookup(ref)
        grounder = self._grounders.get((capability, type(item.affordance), item.affordance_revision))
        if grounder is None or item.affordance is None:
            raise UnsupportedSceneAffordanceError(
                f"no grounder takes {ref.entity_id!r}: add one for ({capability!r}, "
                f"{type(item.affordance).__name__}, {item.affordance_revision!r})"
            )
        concerned = (ref.entity_id, self._registry.resolve(parent).entity_id)
        if faults := [fault for fault in snapshot.faults if fault.entity_id in concerned]:
            raise UntrustedSceneError(faults)
        state = snapshot.entities[ref.entity_id]
        least = item.affordance.minimum_confidence if isinstance(item.affordance, PlacementAffordance) else 0.0
        if not rigid(state.pose).all():
            raise UntrustedSceneError([f"{ref.entity_id}: its pose is not known"])
        if (confidence := np.min(state.confidence)) < least:
            raise UntrustedSceneError([f"{ref.entity_id}: its confidence is {confidence:g}, but it needs {least:g}"])
        return GroundedTarget(ref, grounder.ground(item.affordance, state).reshape(-1, 4, 4), snapshot.version)


def _key(grounder: RelationTargetGrounder) -> tuple[str, type, str | None]:
    return grounder.capability, grounder.affordance_type, grounder.affordance_revision
