"""The scene registry: canonical IDs, affordances, versioned snapshots and the collision contract."""

from cell_scene.registry.catalog.affordances import (
    GRASP_AFFORDANCE_CAPABILITY,
    PLACE_IN_AFFORDANCE_CAPABILITY,
    PLACE_ON_AFFORDANCE_CAPABILITY,
    Affordance,
    AntipodalAffordance,
    AxisAlignAffordance,
    ContainerAffordance,
    ObjectSemantics,
    SupportSurfaceAffordance,
)
from cell_scene.registry.catalog.collision import CollisionWorldInfo
from cell_scene.registry.catalog.manifest import SceneManifest
from cell_scene.registry.catalog.metadata import SceneEntityMetadata
from cell_scene.registry.catalog.refs import (
    SceneAffordanceRef,
    SceneArticulationRef,
    SceneCollisionRole,
    SceneCollisionWorldMode,
    SceneDynamics,
    SceneEntityRef,
    SceneLinkRef,
    SceneObjectRef,
)
from cell_scene.registry.catalog.registration import SceneEntityRegistration
from cell_scene.registry.direct import RigidObjectSceneProvider, RigidObjectSceneProviderCfg
from cell_scene.registry.errors import (
    AmbiguousSceneAffordanceError,
    CollisionContractError,
    SemanticValidationError,
    UnsupportedSceneAffordanceError,
    UntrustedSceneError,
)
from cell_scene.registry.grounding import GroundedTarget, RelationTargetGrounder, SceneGrounder
from cell_scene.registry.polling.faults import FaultKind, SceneFault
from cell_scene.registry.polling.provider import RegistrySceneProvider
from cell_scene.registry.polling.snapshot import SceneProvider, SceneSnapshot
from cell_scene.registry.registry import SceneRegistry
from cell_scene.registry.state import (
    EntityState,
    EntityStateBatch,
    FixedGeometry,
    FixedPose,
    ObservedArticulationJointState,
    SceneArticulationJointStateProvider,
    SceneBatchStateProvider,
    SceneEntityStateProvider,
    SceneGeometryProvider,
    Unobserved,
)

__all__ = [
    "GRASP_AFFORDANCE_CAPABILITY",
    "PLACE_IN_AFFORDANCE_CAPABILITY",
    "PLACE_ON_AFFORDANCE_CAPABILITY",
    "Affordance",
    "AmbiguousSceneAffordanceError",
    "AntipodalAffordance",
    "AxisAlignAffordance",
    "CollisionContractError",
    "CollisionWorldInfo",
    "ContainerAffordance",
    "EntityState",
    "EntityStateBatch",
    "FaultKind",
    "FixedGeometry",
    "FixedPose",
    "GroundedTarget",
    "ObjectSemantics",
    "ObservedArticulationJointState",
    "RegistrySceneProvider",
    "RelationTargetGrounder",
    "RigidObjectSceneProvider",
    "RigidObjectSceneProviderCfg",
    "SceneAffordanceRef",
    "SceneArticulationJointStateProvider",
    "SceneArticulationRef",
    "SceneBatchStateProvider",
    "SceneCollisionRole",
    "SceneCollisionWorldMode",
    "SceneDynamics",
    "SceneEntityMetadata",
    "SceneEntityRef",
    "SceneEntityRegistration",
    "SceneEntityStateProvider",
    "SceneFault",
    "SceneGeometryProvider",
    "SceneGrounder",
    "SceneLinkRef",
    "SceneManifest",
    "SceneObjectRef",
    "SceneProvider",
    "SceneRegistry",
    "SceneSnapshot",
    "SemanticValidationError",
    "SupportSurfaceAffordance",
    "Unobserved",
    "UnsupportedSceneAffordanceError",
    "UntrustedSceneError",
]
