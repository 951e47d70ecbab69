"""A world in MoveIt's terms: named objects, touch links and allowed pairs.

A body goes under its canonical ID, grown by its padding. Two names derive from an ID:

``ID/cover``: The body itself, where the robot model already has a link of that name. MoveIt's matrix goes by name.
``ID/core``: The body without its padding. MoveIt has no margin for a pair, so bodies that may rest on each other are
    exempt, and their cores are checked against each other instead.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np

from cell_scene.geometry.shapes import Box, Cylinder, Mesh, Shape, Sphere
from cell_scene.planners.moveit.items import Geometry, Item
from cell_scene.planners.moveit.robot_model import RobotModel
from cell_scene.world.world import Body, Pairs, World

COVER = "/cover"
CORE = "/core"
_CORE_INSET_M = 5e-5
"""MoveIt calls exact touching a collision, so a core lies this far inside its body."""

type Geometries = dict[tuple[str, float], Geometry]
"""By the body's key and padding. Making a mesh's message costs more than all the rest."""


@dataclass(frozen=True, eq=False)
class WantedScene:
    """``names`` has all that stands for each body in MoveIt, the link or object that is the body itself first.

    ``links`` are the model's names for the robot's own links.
    """

    items: dict[str, Item]
    names: dict[str, list[str]]
    links: frozenset[str]
    allowed: Pairs
    geometries: Geometries


def wanted_scene(world: World, model: RobotModel, earlier: WantedScene | None) -> WantedScene:
    """What is as it was ``earlier`` keeps its item, which has worked out its shapes' poses."""
    known = earlier.geometries if earlier else {}
    earlier_items = earlier.items if earlier else {}
    bodies = dict(world)
    planning_from_bodies = model.planning_from_world(world) @ world.poses
    resting = [pair for pair in world.resting - world.exempt if _can_meet(pair, bodies)]
    row_of = world.cell.entity_row
    items: dict[str, Item] = {}
    geometries: Geometries = {}
    names = {link: [model.link_name(link)] for link in world.links}
    cores = {link: model.link_name(link) for link in world.links if link not in model.covered_links}

    def add(name: str, body: Body, padding_m: float) -> None:
        key = body.key, padding_m
        geometry = geometries[key] = known.get(key) or geometries.get(key) or Geometry.of(_padded(body, padding_m))
        if body.carrier is None:
            pose = planning_from_bodies[row_of[body.entity_id]].copy()
            old = earlier_items.get(name)
            stays = old and old.geometry is geometry and old.link is None and old.pose.tobytes() == pose.tobytes()
            items[name] = earlier_items[name] if stays else Item(geometry, pose)
        else:
            items[name] = Item(geometry, body.pose, model.link_name(body.carrier))
        names.setdefault(body.entity_id, []).append(name)

    for entity_id, body in bodies.items():
        is_covered = entity_id in model.covered_links
        if entity_id not in world.links or body.padding_m or is_covered:
            is_taken = is_covered or entity_id in model.held.solid_links
            add(entity_id + COVER if is_taken else entity_id, body, body.padding_m)
    for entity_id in {entity_id for pair in resting for entity_id in pair} - cores.keys():
        cores[entity_id] = entity_id + CORE
        add(cores[entity_id], bodies[entity_id], -_CORE_INSET_M)
    for entity_id in model.twins.keys() & names.keys():
        names[entity_id].append(model.twins[entity_id])

    pairs = set(_exempt_names(world, model, names))
    for first, second in resting:
        pairs |= set(map(frozenset, product(names[first], names[second]))) - {frozenset((cores[first], cores[second]))}
    links = frozenset(map(model.link_name, world.links))
    return WantedScene(items, names, links, _place_pairs(pairs, items), geometries)


def _can_meet(pair: frozenset[str], bodies: dict[str, Body]) -> bool:
    return pair <= bodies.keys() and len({bodies[entity_id].carrier for entity_id in pair}) > 1


def _exempt_names(world: World, model: RobotModel, names: dict[str, list[str]]) -> Iterator[frozenset[str]]:
    for first, second in (pair for pair in world.exempt if pair <= names.keys()):
        yield from map(frozenset, product(names[first], names[second]))
    # A cover must not meet what the model's own SRDF lets its link meet.
    link_ids = {model.link_name(link): link for link in world.links}
    for pair in model.held.allowed if model.covered_links else ():
        if pair <= model.held.solid_links and not model.covered_links.isdisjoint(map(link_ids.get, pair)):
            yield from map(frozenset, product(*(names.get(link_ids.get(name, ""), [name]) for name in pair)))
    for same_body in names.values():
        yield from map(frozenset, combinations(same_body, 2))
    # MoveIt takes a fixture in the model for a part of the robot, which would collide with whatever stands on it.
    fixtures = [link for entity_id, link in model.twins.items() if world[entity_id].carrier is None]
    for link in fixtures:
        yield from (frozenset((link, name)) for other in world.obstacles for name in names[other] if name != link)


def _place_pairs(pairs: set[frozenset[str]], items: dict[str, Item]) -> Pairs:
    """Gives attached items their touch links, which end with the attachment, and returns what needs the matrix.

    Two world objects are never checked, and two links are the SRDF's business.
    """
    attached = {name: item.link for name, item in items.items() if item.link is not None}
    in_world = items.keys() - attached.keys()
    touches: defaultdict[str, set[str]] = defaultdict(set)
    for pair in (pair for pair in pairs if not pair & in_world):
        for name in pair & attached.keys():
            touches[name] |= pair - {name}
    for name, link in attached.items():
        items[name] = replace(items[name], touch_links=frozenset({link, *touches[name]}))
    return frozenset(pair for pair in pairs if len(pair & in_world) == 1)


def _padded(body: Body, padding_m: float) -> tuple[Shape, ...]:
    return body.grown_shapes() if padding_m >= 0 else tuple(_inset(shape, -padding_m) for shape in body.shapes)


def _inset(shape: Shape, inset_m: float) -> Shape:
    def less(length_m: float) -> float:
        return max(length_m - 2 * inset_m, length_m / 2)

    match shape:
        case Box():
            x, y, z = map(less, shape.size_m)
            return replace(shape, size_m=(x, y, z))
        case Cylinder():
            return replace(shape, radius_m=less(2 * shape.radius_m) / 2, length_m=less(shape.length_m))
        case Sphere():
            return replace(shape, radius_m=less(2 * shape.radius_m) / 2)
        case Mesh():
            low = shape.vertices_m.min(axis=0)
            high = shape.vertices_m.max(axis=0)
            middle = (low + high) / 2
            scale = [less(side) / side if side else 1.0 for side in high - low]
            return replace(shape, vertices_m=middle + (shape.vertices_m - middle) * np.array(scale))
    raise TypeError(f"cannot inset a {type(shape).__name__}")
