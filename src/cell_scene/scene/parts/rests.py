"""A part's place on its support, and what follows: which link it rides on, and whose padding it shares."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from cell_scene.geometry.poses import IDENTITY, Floats, frozen
from cell_scene.model.cell import Cell
from cell_scene.scene.objects.padding import Load
from cell_scene.scene.objects.tracker import ObjectTracker
from cell_scene.scene.parts.ground import ground_of
from cell_scene.scene.snapshot import Attachment


@dataclass
class Rest:
    """A part on ``body``, at ``offset`` in that one's frame.

    still_offset: The same when the part last stood still. It differs while the part is seen to slide.
    anchor: The body's pose when it last counted as having moved.
    is_carried: The part's pose is worked out from the body's, since no sighting is newer.
    """

    body: str
    offset: Floats
    still_offset: Floats
    anchor: Floats
    is_carried: bool = False


def on_movable_bodies(cell: Cell, rests: Mapping[str, Rest]) -> dict[str, Rest]:
    """The parts whose support can move. In a stack, the lower come first."""
    can_move = ground_of(cell).can_move
    names = [name for name, rest in rests.items() if can_move[cell.entity_row[rest.body]]]
    return {name: rests[name] for name in sorted(names, key=lambda name: _height(rests, name))}


def riders_of(
    cell: Cell, rests: Mapping[str, Rest], attached: Mapping[str, Attachment], before: Mapping[str, Attachment]
) -> dict[str, Attachment]:
    """All that moves with a link. One that rides as it did ``before`` keeps its Attachment, so that it is no news."""
    riders = dict(attached)
    for name, rest in rests.items():
        base = riders.get(rest.body) if rest.body in cell.objects else Attachment(rest.body, IDENTITY)
        if base is None:
            continue
        link_from_object = base.link_from_object @ rest.offset
        old = before.get(name)
        if old is not None and old.link == base.link and np.array_equal(old.link_from_object, link_from_object):
            riders[name] = old
        else:
            riders[name] = Attachment(base.link, frozen(link_from_object))
    return riders


def loads_of(objects: ObjectTracker, rests: Mapping[str, Rest]) -> dict[int, Load]:
    """The parts that rest on objects, by their rows."""
    loads = {}
    for name, rest in rests.items():
        if (support := objects.index.get(rest.body)) is not None:
            row = objects.index[name]
            reach_m = np.linalg.norm(rest.offset[:3, 3]) + objects.radius_m[row]
            lever = max(round(float(reach_m / objects.radius_m[support]) + 0.05, 1), 1.0)
            loads[row] = Load(support, lever, rest.is_carried)
    return loads


def _height(rests: Mapping[str, Rest], name: str) -> int:
    """How many parts lie between this one and the ground."""
    height = 0
    while (name := rests[name].body) in rests:
        height += 1
    return height
