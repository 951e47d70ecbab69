"""Snapshots of simulated rigid objects, for callers who assemble the core by hand."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cell_scene.registry.catalog.refs import SceneCollisionRole, SceneCollisionWorldMode, SceneObjectRef
from cell_scene.registry.catalog.registration import SceneEntityRegistration
from cell_scene.registry.motion import DEFAULT_ROTATION_THRESHOLD_RAD, DEFAULT_TRANSLATION_THRESHOLD_M
from cell_scene.registry.polling.provider import RegistrySceneProvider
from cell_scene.registry.registry import SceneRegistry
from cell_scene.registry.simulation import SimulatedBody, SimulatedPose
from cell_scene.registry.state import FixedGeometry


@dataclass(frozen=True)
class RigidObjectSceneProviderCfg:
    """The least move that a `RigidObjectSceneProvider` publishes.

    Attributes:
        translation_threshold: In metres.
        rotation_threshold: In radians.
    """

    translation_threshold: float = DEFAULT_TRANSLATION_THRESHOLD_M
    rotation_threshold: float = DEFAULT_ROTATION_THRESHOLD_RAD


class RigidObjectSceneProvider(RegistrySceneProvider):
    """Publishes objects under the keys given. It knows no aliases, and checks nothing against a planner.

    Args:
        entities: The simulator's bodies, by the ID to publish each under.
        collision_entity_ids: Those that are dynamic obstacles.
        cfg: The thresholds.

    Raises:
        ValueError: There is no entity, or an obstacle is not one of them.
    """

    def __init__(
        self,
        entities: Mapping[str, SimulatedBody],
        *,
        collision_entity_ids: Sequence[str] = (),
        cfg: RigidObjectSceneProviderCfg | None = None,
    ) -> None:
        obstacles = set(collision_entity_ids)
        if not entities:
            raise ValueError("entities must hold at least one rigid object")
        if len(obstacles) != len(collision_entity_ids) or not obstacles <= entities.keys():
            raise ValueError(f"collision_entity_ids must be unique keys of entities, not {collision_entity_ids!r}")
        self.entities = dict(entities)
        self.cfg = cfg or RigidObjectSceneProviderCfg()
        registrations = [
            SceneEntityRegistration(
                ref=SceneObjectRef(entity_id),
                state_provider=SimulatedPose(body),
                geometry_provider=FixedGeometry(body),
                collision_role=SceneCollisionRole.DYNAMIC if entity_id in obstacles else SceneCollisionRole.NONE,
            )
            for entity_id, body in entities.items()
        ]
        super().__init__(
            SceneRegistry(registrations, collision_world_mode=SceneCollisionWorldMode.PER_ENV),
            translation_threshold=self.cfg.translation_threshold,
            rotation_threshold=self.cfg.rotation_threshold,
        )
        self.collision_entity_ids = tuple(collision_entity_ids)
