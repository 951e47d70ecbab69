"""Small scenes for the registry's tests."""

import numpy as np

from cell_scene import (
    GRASP_AFFORDANCE_CAPABILITY,
    AntipodalAffordance,
    EntityState,
    EntityStateBatch,
    FixedGeometry,
    SceneAffordanceRef,
    SceneCollisionRole,
    SceneCollisionWorldMode,
    SceneEntityRegistration,
    SceneObjectRef,
    SceneRegistry,
)
from cell_scene.geometry.poses import pose_from_xyz_rpy


def at(x=0.0, y=0.0, z=0.0, yaw=0.0):
    return pose_from_xyz_rpy((x, y, z), (0, 0, yaw))


class Source:
    """Reports whatever the test last put in its attributes."""

    def __init__(self, pose=None, **state):
        self.pose = np.eye(4) if pose is None else pose
        self.confidence, self.observed_at, self.frame, self.error = 1.0, None, None, None
        vars(self).update(state)

    def observe(self, *, timestamp, env_ids):
        if self.error:
            raise self.error
        return EntityState(self.pose, self.confidence, self.observed_at, self.frame)


class BatchSource:
    def __init__(self, poses, **state):
        self.poses, self.confidences, self.observed_at, self.frame, self.error = poses, None, None, None, None
        self.asked = []
        vars(self).update(state)

    def observe_batch(self, *, entity_ids, timestamp, env_ids):
        self.asked.append(entity_ids)
        if self.error:
            raise self.error
        return EntityStateBatch(self.poses, self.confidences, self.observed_at, self.frame)


def entity(entity_id, source=None, role="none", ref_type=SceneObjectRef, **fields):
    if role != "none":
        fields.setdefault("geometry_provider", FixedGeometry(f"{entity_id} shape"))
    return SceneEntityRegistration(
        ref_type(entity_id), source or Source(), collision_role=SceneCollisionRole(role), **fields
    )


def affordance(entity_id, parent="cube", capability=GRASP_AFFORDANCE_CAPABILITY, **fields):
    defaults = {
        "parent": SceneObjectRef(parent) if isinstance(parent, str) else parent,
        "native_name": entity_id,
        "affordance": AntipodalAffordance(),
        "affordance_capabilities": {capability},
        "affordance_revision": "1",
        "relative_pose": np.eye(4),
    }
    return SceneEntityRegistration(SceneAffordanceRef(entity_id), **(defaults | fields))


class Observer:
    """Calling it takes the next snapshot, one second after the last unless told."""

    def __init__(self, *registrations, envs=1, mode="per_env", **options):
        self.registry = SceneRegistry(registrations, collision_world_mode=SceneCollisionWorldMode(mode))
        self.provider = self.registry.make_scene_provider(**options)
        self.env_ids, self.now = np.arange(envs), -1.0

    def __call__(self, timestamp=None):
        self.now = self.now + 1.0 if timestamp is None else timestamp
        return self.provider.snapshot(timestamp=self.now, env_ids=self.env_ids)


def counters(snapshot):
    return snapshot.version, snapshot.collision_world_revision


def faults(snapshot):
    return [(fault.entity_id, fault.kind.value, *fault.rows) for fault in snapshot.faults]
