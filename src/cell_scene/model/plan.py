"""A cell's plan as a flat list of checked steps."""

from collections.abc import Mapping
from dataclasses import dataclass

from cell_scene.geometry.poses import Floats
from cell_scene.model.findings import Place


@dataclass(frozen=True, eq=False)
class Feature:
    """A place on the part. Its Z axis is the feature's normal, which points out of the part.

    link: The link that holds the `part_datum` frame. ``world_from_feature`` is for the initial state.
    """

    name: str
    link: str
    link_from_feature: Floats
    world_from_feature: Floats


@dataclass(frozen=True, eq=False)
class OpStep:
    """Runs a capability. ``number`` counts from 1 through the flattened plan."""

    number: int
    label: str
    place: Place
    instance: str
    capability: str
    params: Mapping[str, object]
    at: Feature | None = None


@dataclass(frozen=True, eq=False)
class MoveStep:
    """Straight lines in joint space, from where the joints stand through each row of ``path`` (N, len(joints))."""

    number: int
    label: str
    place: Place
    instance: str
    joints: tuple[str, ...]
    path: Floats


type Step = OpStep | MoveStep
