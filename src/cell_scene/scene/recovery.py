"""Takes over from an earlier provider's last snapshot what no source will say again."""

import numpy as np

from cell_scene.cell.model import Cell, SceneObject
from cell_scene.scene.attachments import Attachments
from cell_scene.scene.objects import ObjectTracker
from cell_scene.scene.snapshot import CellSnapshot, Presence


def take_over(
    cell: Cell, objects: ObjectTracker, attachments: Attachments, previous: CellSnapshot, now_ns: int
) -> list[str]:
    """Returns the links that hold something."""
    holders, dynamic = [], set(cell.registry.dynamic_collision_entity_ids)
    for row, spec in enumerate(objects.specs):
        name = spec.entity_id
        if name not in previous.cell.objects or name not in dynamic:
            continue
        if (grip := previous.attachments.get(name)) is not None and grip.link in cell.kinematics.link_row:
            attachments.attach(name, grip.link, grip.link_from_object)
            objects.set_slip(row, _slip_m(spec, previous))
            holders.append(grip.link)
        elif not objects.was_sighted(np.array([row]))[0]:
            _take_over_free(objects, row, previous, now_ns)
    objects.review()
    return holders


def _take_over_free(objects: ObjectTracker, row: int, previous: CellSnapshot, now_ns: int) -> None:
    """A part that nothing watches stays where it was last put, unless the file has moved it. Any other must be seen."""
    spec = objects.specs[row]
    name = spec.entity_id
    presence, pose = previous.presence[previous.cell.entity_row[name]], previous.pose_of(name)
    earlier_home = previous.cell.objects[name].pose
    if presence in (Presence.ABSENT, Presence.UNSEEN):
        objects.absent[row] = presence == Presence.ABSENT
    elif pose is None or name in previous.attachments:
        objects.lose(row)
    elif spec.pose is None:
        objects.put_down(row, pose, None)
    elif earlier_home is not None and np.array_equal(earlier_home, spec.pose):
        objects.put_down(row, pose, now_ns if presence == Presence.KNOWN else None)
        objects.set_slip(row, _slip_m(spec, previous))


def _slip_m(spec: SceneObject, previous: CellSnapshot) -> float:
    return max(float(previous.padding_m[previous.cell.entity_row[spec.entity_id]]) - spec.pose_error_m, 0.0)
