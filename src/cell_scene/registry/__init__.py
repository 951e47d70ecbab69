"""The scene registry: canonical IDs, affordances, versioned snapshots and the collision contract."""

from cell_scene.registry.affordances import (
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
from cell_scene.registry.collision import CollisionWorldInfo
from cell_scene.registry.direct import RigidObjectSceneProvider, RigidObjectSceneProviderCfg
from cell_scene.registry.errors import (
    AmbiguousSceneAffordanceError,
    CollisionContractError,
    SemanticValidationError,
    UnsupportedSceneAffordanceError,
    UntrustedSceneError,
)
from cell_scene.registry.faults import FaultKind, SceneFault
from cell_scene.registry.grounding import GroundedTarget, RelationTargetGrounder, SceneGrounder
from cell_scene.registry.manifest import SceneManifest
from cell_scene.registry.metadata import SceneEntityMetadata
from cell_scene.registry.provider import RegistrySceneProvider
from cell_scene.registry.refs import (
    SceneAffordanceRef,
    SceneArticulationRef,
    SceneCollisionRole,
    SceneCollisionWorldMode,
    SceneDynamics,
    SceneEntityRef,
    SceneLinkRef,
    SceneObjectRef,
)
from cell_scene.registry.registration import SceneEntityRegistration
from cell_scene.registry.registry import SceneRegistry
from cell_scene.registry.snapshot import SceneProvider, SceneSnapshot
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
