"""A snapshot as plain data, in the form that `--json` prints."""

from collections.abc import Mapping

import numpy as np

from cell_scene.geometry.poses import Floats, xyz_xyzw_from_pose
from cell_scene.scene.snapshot import CellSnapshot, Presence


def entities_json(
    snapshot: CellSnapshot, last_seen: Mapping[str, Floats] | None = None
) -> dict[str, dict[str, object]]:
    """Every entity in registration order. ``last_seen`` replaces published poses with newer ones."""
    cell = snapshot.cell
    poses = snapshot.poses.copy()
    for entity_id, pose in (last_seen or {}).items():
        poses[cell.entity_row[entity_id]] = pose
    rows = (np.round(xyz_xyzw_from_pose(poses), 12) + 0.0).tolist()
    entities: dict[str, dict[str, object]] = {}
    for entry in cell.registry.entity_metadata:
        row = cell.entity_row[entry.ref.entity_id]
        presence = Presence(snapshot.presence[row])
        entities[entry.ref.entity_id] = {
            "kind": entry.ref.kind,
            "parent": entry.parent.entity_id if entry.parent else None,
            "native_name": entry.native_name,
            "xyz": rows[row][:3] if presence <= Presence.STALE else None,
            "xyzw": rows[row][3:] if presence <= Presence.STALE else None,
            "presence": presence.name.lower(),
            "aliases": list(entry.aliases),
            "collision_role": entry.collision_role.value,
        }
    return entities


def joints_json(snapshot: CellSnapshot) -> dict[str, dict[str, list[float]]]:
    """Each instance's movable joints, by local name, as [low, high]."""
    return {
        name: {local: [end + 0.0 for end in snapshot.range_of(name, local)] for local in instance.joints}
        for name, instance in snapshot.cell.instances.items()
    }
