"""One hash of all that decides the planners' world. Paths, comments, spelling and the plan are no part of it."""

import hashlib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass

import numpy as np

from cell_scene.geometry.shapes import Shape
from cell_scene.model.cell import Cell
from cell_scene.registry import SceneManifest

RULES = 2
"""Ends every digest. Raise it in a release whose rules or fields give the same files another world or another hash."""

_FOR_PLANS_ONLY = ("motion", "postures")


def digest_of_cell(cell: Cell) -> str:
    decisive = (
        SceneManifest.from_registry(cell.registry).digest,
        cell.entity_ids,
        cell.kinematics.joints,
        cell.instances,
        cell.objects,
        cell.shapes,
        cell.initial_positions,
        cell.joint_names,
        cell.planners,
        cell.allowed_contacts,
        cell.overlap_only_contacts,
        cell.resting_contacts,
        cell.world_frame,
        cell.margin_m,
        cell.pair_margins_m,
        cell.ignored_detections,
        cell.unknown_obstacle_ids,
        cell.triggered_cameras,
        cell.own_clocks,
        cell.foreign_frames,
        cell.packml_sources,
        cell.gates,
        cell.zones,
    )
    return f"{hashlib.sha256(_canonical(decisive).encode()).hexdigest()}.{RULES}"


def are_comparable(first: str, second: str) -> bool:
    """Whether two digests were made under the same rules, so that only other files could make them differ."""
    return first.partition(".")[2] == second.partition(".")[2]


def _canonical(value: object) -> str:
    """Numbers are rounded to nanometres, so that hosts with different maths libraries agree."""
    if value is None or isinstance(value, str | bool):
        return repr(value)
    if isinstance(value, int | float):
        return repr(round(float(value), 9) + 0.0)
    if isinstance(value, tuple | list):
        return f"({','.join(map(_canonical, value))})"
    if isinstance(value, np.ndarray):
        return (value.round(9) + 0.0).tobytes().hex()
    if isinstance(value, Shape):
        return value.digest
    if isinstance(value, set | frozenset | Mapping):
        items = value.items() if isinstance(value, Mapping) else value
        return f"{{{','.join(sorted(map(_canonical, items)))}}}"
    if is_dataclass(value):
        parts = [getattr(value, each.name) for each in fields(value) if each.name not in _FOR_PLANS_ONLY]
        return type(value).__name__ + _canonical(parts)
    return repr(value)
