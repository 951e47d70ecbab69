"""Takes over from an earlier provider's last snapshot what no source will say again."""

import numpy as np

from cell_scene.geometry.poses import invert
from cell_scene.model.cell import Cell, SceneObject
from cell_scene.scene.objects.tracker import ObjectTracker
from cell_scene.scene.parts.carriers import Carriers
from cell_scene.scene.snapshot import CellSnapshot, Presence


def take_over(cell: Cell, objects: ObjectTracker, carriers: Carriers, previous: CellSnapshot, now_ns: int) -> list[str]:
    """Returns the links that hold something."""
    holders = []
    dynamic = set(cell.registry.dynamic_collision_entity_ids)
    for row, spec in enumerate(objects.specs):
        name = spec.entity_id
        if name not in previous.cell.objects or name not in dynamic:
            continue
        if (grip := previous.attachments.get(name)) is not None and grip.link in cell.kinematics.link_row:
            carriers.attachments.attach(name, grip.link, grip.link_from_object)
            objects.set_slip(row, _slip_m(spec, previous))
            holders.append(grip.link)
        elif not objects.freshness.observed[row] and _take_over_free(objects, row, previous, now_ns):
            _take_over_support(cell, carriers, name, previous)
    objects.review()
    return holders


def _take_over_free(objects: ObjectTracker, row: int, previous: CellSnapshot, now_ns: int) -> bool:
    """A part that nothing watches stays where it was last put, unless the file has moved it. Any other must be seen.

    Returns whether it stays.
    """
    spec = objects.specs[row]
    name = spec.entity_id
    presence = previous.presence[previous.cell.entity_row[name]]
    pose = previous.pose_of(name)
    earlier_home = previous.cell.objects[name].pose
    if presence in (Presence.ABSENT, Presence.UNSEEN):
        objects.set_absent(row, presence == Presence.ABSENT)
    elif pose is None or name in previous.attachments:
        objects.lose(row)
    elif spec.pose is None:
        objects.put_down(row, pose, None)
    elif earlier_home is not None and np.array_equal(earlier_home, spec.pose):
        objects.put_down(row, pose, now_ns if presence == Presence.KNOWN else None)
        objects.set_slip(row, _slip_m(spec, previous))
        return bool(presence == Presence.KNOWN)
    return False


def _take_over_support(cell: Cell, carriers: Carriers, name: str, previous: CellSnapshot) -> None:
    """The support may have moved since, or stand at a place that is not yet known."""
    body = previous.supports.get(name)
    if body is not None and body in cell.entity_row and (anchor := previous.pose_of(body)) is not None:
        offset = invert(anchor) @ previous.poses[previous.cell.entity_row[name]]
        carriers.supports.rest(name, body, offset, anchor)


def _slip_m(spec: SceneObject, previous: CellSnapshot) -> float:
    return max(float(previous.error_m[previous.cell.entity_row[spec.entity_id]]) - spec.pose_error_m, 0.0)
