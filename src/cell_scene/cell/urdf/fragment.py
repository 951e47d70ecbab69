"""One URDF as read: a tree of links under their local names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from cell_scene.geometry.kinematics import Joint, JointKind, Kinematics
from cell_scene.geometry.shapes import Shape
from cell_scene.model.findings import Place


@dataclass(frozen=True, eq=False)
class Link:
    """``has_collision`` with no ``shapes``: its geometry was refused. ``shapes`` without it: they are its visuals."""

    name: str
    shapes: tuple[Shape, ...]
    has_visual: bool
    has_collision: bool
    place: Place


@dataclass(frozen=True, eq=False)
class Fragment:
    """
    joints: A follower's leader is never a follower, and its limits are what the leader gives it.
    limit_faults: For each prismatic or revolute leader whose travel is not stated, the rest of the sentence
        "The joint ...". Such a joint has infinite limits and no finding: the code depends on what uses it.
    files: Every file that was read: the description, what it includes, and the collision meshes.
    package_paths, xacro_args: What it was read with; its SRDF is read with the same.
    """

    path: Path
    root: str
    links: Mapping[str, Link]
    joints: Mapping[str, Joint]
    joint_places: Mapping[str, Place]
    limit_faults: Mapping[str, str]
    files: tuple[Path, ...]
    package_paths: Sequence[Path]
    xacro_args: Mapping[str, str]

    def kinematics(self) -> Kinematics:
        """The fragment alone, with its root at the world's origin."""
        return Kinematics([Joint("", JointKind.FIXED, None, self.root), *self.joints.values()])
