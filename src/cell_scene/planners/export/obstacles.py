"""The formats that hold obstacles alone: cuRobo's world YAML and MoveIt's .scene file."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import starmap
from textwrap import indent
from typing import Any

import yaml

from cell_scene.errors import CellSceneError
from cell_scene.geometry.poses import Floats, xyz_xyzw_from_pose
from cell_scene.geometry.shapes import Box, Cylinder, Mesh, Shape, Sphere
from cell_scene.planners.curobo.scenes import Representation, represented, scene_of
from cell_scene.world.world import World

_BARE_EXPONENT = re.compile(r"([ \[]-?\d)e")  # YAML 1.1 takes 1e-05 for text.


def curobo_yaml(world: World, frame_from_world: Floats, representation: Representation) -> str:
    scene = scene_of(
        (name, represented(body.grown_shapes(), representation), frame_from_world @ body.pose)
        for name, body in world.obstacles.items()
    )
    kinds = (f"{kind}:\n{indent(''.join(starmap(_obstacle_yaml, each.items())), '  ')}" for kind, each in scene.items())
    return "".join(kinds) or "{}\n"


def _obstacle_yaml(name: str, fields: dict[str, Any]) -> str:
    """A mesh's lists are written as JSON, which is YAML too, since the YAML library takes twenty times as long."""
    lists = "".join(f"  {key}: {json.dumps(fields.pop(key))}\n" for key in ("vertices", "faces") if key in fields)
    rest = yaml.dump({name: fields}, Dumper=yaml.CSafeDumper, default_flow_style=None, sort_keys=False, width=118)
    return rest + _BARE_EXPONENT.sub(r"\1.0e", lists)


def moveit_scene(world: World, frame_from_world: Floats) -> str:
    lines = [" ".join(world.cell.name.split())]
    for name, body in world.obstacles.items():
        if "\n" in name:
            raise CellSceneError(f"A .scene file cannot hold the ID {name!r}, which has a line break. Rename it.")
        shapes = body.grown_shapes()
        lines += [f"* {name}", *_pose_lines(frame_from_world @ body.pose), str(len(shapes))]
        for shape in shapes:
            lines += [*_shape_lines(shape), *_pose_lines(shape.body_from_shape), "0 0 0 0"]  # The default colour.
        lines.append("0")  # No subframes.
    return "\n".join([*lines, ".", ""])


def numbers(values: Iterable[float]) -> str:
    """With every digit, so that nothing shrinks on the way."""
    return " ".join(repr(float(value) + 0.0) for value in values)


def _pose_lines(pose: Floats) -> list[str]:
    row = xyz_xyzw_from_pose(pose)
    return [numbers(row[:3]), numbers(row[3:])]


def _shape_lines(shape: Shape) -> Iterator[str]:
    match shape:
        case Box():
            yield from ("box", numbers(shape.size_m))
        case Cylinder():
            yield from ("cylinder", numbers([shape.radius_m, shape.length_m]))
        case Sphere():
            yield from ("sphere", numbers([shape.radius_m]))
        case Mesh():
            yield from ("mesh", f"{len(shape.vertices_m)} {len(shape.faces)}")
            yield from map(numbers, shape.vertices_m.tolist())
            yield from (f"{a} {b} {c}" for a, b, c in shape.faces.tolist())
