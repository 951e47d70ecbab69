"""`scene_registry`: the catalogue as a latched manifest and as services."""

from collections.abc import Iterable
from typing import Any

from cell_scene_ros import srv
from cell_scene_ros.msg import Entity, Failure, Manifest
from geometry_msgs.msg import PoseStamped
from std_msgs.msg import Header

from cell_scene.geometry.poses import Floats
from cell_scene.geometry.shapes import digest_of
from cell_scene.messages.geometry import geometry_fields, pose_message
from cell_scene.model.cell import Cell
from cell_scene.registry import (
    AmbiguousSceneAffordanceError,
    SceneCollisionRole,
    SceneEntityMetadata,
    SceneEntityRef,
    SceneGrounder,
    UnsupportedSceneAffordanceError,
    UntrustedSceneError,
)
from cell_scene.ros import topics
from cell_scene.ros.runtime.cell_node import CellNode, Diagnose
from cell_scene.ros.runtime.clock import stamp_of
from cell_scene.ros.runtime.follower import POLL_S, Follower
from cell_scene.ros.runtime.services import Fields, Refusal, Service, resolve, unknown
from cell_scene.ros.runtime.worker_loop import Entities, Wait

KINDS = ("object", "articulation", "link", "affordance")
_MAX_SEARCHES = 10  # Looking for near matches costs a pass over the catalogue for each name.


class RegistryNode(CellNode):
    role = "scene_registry"

    def serve(self, cell: Cell, entities: Entities) -> Diagnose:
        _Catalogue(cell, entities)
        return list


class _Catalogue:
    def __init__(self, cell: Cell, entities: Entities) -> None:
        self._cell = cell
        self._registry = cell.registry
        self._entities = {entry.ref.entity_id: _entity_message(entry) for entry in cell.registry.entity_metadata}
        self._grounder = SceneGrounder(cell.registry)
        self._follower = Follower(entities, cell)
        self._services = [
            Service(entities, "scene/resolve_name", srv.ResolveName, self._resolve_name),
            Service(entities, "scene/resolve_names", srv.ResolveNames, self._resolve_names),
            Service(entities, "scene/resolve_affordance", srv.ResolveAffordance, self._resolve_affordance),
            Service(entities, "scene/list_entities", srv.ListEntities, self._list_entities),
            Service(entities, "scene/describe_entity", srv.DescribeEntity, self._describe_entity),
            Service(entities, "scene/get_geometry", srv.GetGeometry, self._get_geometry),
        ]
        entities.publisher(topics.MANIFEST).publish(
            Manifest(
                cell_name=cell.name,
                cell_file=str(cell.path.resolve()),
                digest=cell.digest,
                world_frame=cell.world_frame,
                entities=list(self._entities.values()),
            )
        )
        entities.start_loop("registry", self._step)

    def _step(self) -> Wait:
        self._follower.poll()
        for service in self._services:
            service.answer_one()
        return 2 * POLL_S, self._services

    def _resolve(self, name: str, kind: str) -> SceneEntityRef:
        ref = resolve(self._cell, name)
        if kind not in ("", ref.kind):
            raise Refusal("SCENE_WRONG_KIND", f"{ref.entity_id!r} is of the kind {ref.kind}, not {kind}.")
        return ref

    def _resolve_name(self, request: Any) -> Fields:
        _require_choice("kind", request.expected_kind, KINDS)
        ref = self._resolve(request.name, request.expected_kind)
        return {"entity_id": ref.entity_id, "kind": ref.kind}

    def _resolve_names(self, request: Any) -> Fields:
        _require_choice("kind", request.expected_kind, KINDS)
        count = len(request.names)
        ids = [""] * count
        kinds = [""] * count
        failures = dict[int, Any]()
        for index, name in enumerate(request.names):
            try:
                if len(failures) >= _MAX_SEARCHES and name not in self._registry:
                    raise unknown("entity", name, ())
                ref = self._resolve(name, request.expected_kind)
                ids[index] = ref.entity_id
                kinds[index] = ref.kind
            except Refusal as refusal:
                failures[index] = refusal.failure
        fields: Fields = {"entity_ids": ids, "kinds": kinds}
        if failures:
            none = Failure()
            each = [failures.get(index, none) for index in range(count)]
            fields |= {"success": False, "failure": next(iter(failures.values())), "failures": each}
        return fields

    def _resolve_affordance(self, request: Any) -> Fields:
        parent = resolve(self._cell, request.entity)
        explicit = resolve(self._cell, request.affordance).entity_id if request.affordance else None
        children = (each for each in self._entities.values() if each.parent == parent.entity_id)
        offered = sorted({capability for child in children for capability in child.affordance_capabilities})
        if request.capability not in offered:
            text = f"{parent.entity_id!r} has no affordance with the capability {request.capability!r}."
            raise Refusal("SCENE_AFFORDANCE_UNSUPPORTED", text, offered)
        fitting = [ref.entity_id for ref in self._registry.affordances(parent, capability=request.capability)]
        try:
            ref = self._registry.resolve_affordance(parent, capability=request.capability, explicit=explicit)
            grounded = self._ground(parent, request.capability, ref.entity_id) if request.ground else {}
        except UnsupportedSceneAffordanceError as error:
            raise Refusal("SCENE_AFFORDANCE_UNSUPPORTED", str(error), fitting) from error
        except AmbiguousSceneAffordanceError as error:
            raise Refusal("SCENE_AFFORDANCE_AMBIGUOUS", str(error), fitting) from error
        except UntrustedSceneError as error:
            raise Refusal("SCENE_UNTRUSTED", str(error)) from error
        return {"affordance": self._entities[ref.entity_id]} | grounded

    def _ground(self, parent: SceneEntityRef, capability: str, affordance: str) -> Fields:
        view = self._follower.poll()
        snapshot = view.received
        doubt = view.doubt
        if snapshot is None or doubt is not None:
            raise UntrustedSceneError([doubt])
        target = self._grounder.ground(snapshot.as_scene_snapshot(), parent, capability=capability, explicit=affordance)
        header = Header(stamp=stamp_of(snapshot.stamp_ns), frame_id=self._cell.world_frame)

        def stamped(pose: Floats) -> Any:
            return PoseStamped(header=header, pose=pose_message(pose))

        return {
            "pose": stamped(snapshot.poses[self._cell.entity_row[affordance]]),
            "target_pose": stamped(target.pose[0]),
            "epoch": snapshot.epoch,
            "version": snapshot.version,
        }

    def _list_entities(self, request: Any) -> Fields:
        _require_choice("kind", request.kind, KINDS)
        _require_choice("collision_role", request.collision_role, SceneCollisionRole)
        parent = resolve(self._cell, request.parent).entity_id if request.parent else ""
        return {
            "entity_ids": [
                entity.entity_id
                for entity in self._entities.values()
                if request.kind in ("", entity.kind)
                and request.collision_role in ("", entity.collision_role)
                and parent in ("", entity.parent)
            ]
        }

    def _describe_entity(self, request: Any) -> Fields:
        return {"entity": self._entities[resolve(self._cell, request.name).entity_id]}

    def _get_geometry(self, request: Any) -> Fields:
        entity_id = resolve(self._cell, request.name).entity_id
        if entity_id not in self._cell.shapes:
            parts = [name for name in self._cell.shapes if self._entities[name].parent == entity_id]
            raise Refusal("SCENE_NO_GEOMETRY", f"{entity_id!r} has no collision geometry of its own.", parts)
        shapes = self._cell.shapes[entity_id]
        return {"entity_id": entity_id, "digest": digest_of(shapes)} | geometry_fields(shapes)


def _require_choice(what: str, value: str, choices: Iterable[str]) -> None:
    names = [str(choice) for choice in choices]
    if value and value not in names:
        raise Refusal("SCENE_REQUEST_REFUSED", f"{value!r} is no {what}. Use one of: {', '.join(names)}.", names)


def _entity_message(entry: SceneEntityMetadata) -> Any:
    return Entity(
        entity_id=entry.ref.entity_id,
        kind=entry.ref.kind,
        aliases=list(entry.aliases),
        parent=entry.parent.entity_id if entry.parent else "",
        native_name=entry.native_name or "",
        dynamics=entry.dynamics.value,
        collision_role=entry.collision_role.value,
        semantic_type=entry.semantic_type or "",
        affordance_capabilities=sorted(entry.affordance_capabilities),
        affordance_revision=entry.affordance_revision or "",
    )
