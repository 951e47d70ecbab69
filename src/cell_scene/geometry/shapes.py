"""Collision shapes. A body is a tuple of them, each placed in the body's frame."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

import numpy as np
from numpy.typing import NDArray

from cell_scene.geometry.poses import IDENTITY, Floats, frozen, transform_points

_CUBE_CORNERS = frozen(list(product((-1.0, 1.0), repeat=3)))


@dataclass(frozen=True, eq=False, kw_only=True)
class Shape(ABC):
    """A solid. ``label`` says where it came from (a refdes, a structure ID, a file) and is no part of its digest."""

    body_from_shape: Floats = field(default_factory=lambda: IDENTITY)
    label: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "body_from_shape", frozen(self.body_from_shape))

    @abstractmethod
    def _numbers(self) -> tuple[Floats, ...]:
        """Everything that defines the shape in its own frame."""

    @abstractmethod
    def _own_outline(self) -> Floats:
        """Points in the shape's own frame whose convex hull contains it."""

    @cached_property
    def outline(self) -> Floats:
        """Points (N, 3) in the body's frame whose convex hull contains the shape: for bounds, not for tight covers."""
        return frozen(transform_points(self.body_from_shape, self._own_outline()))

    @cached_property
    def digest(self) -> str:
        """Identity by content, so that a new mesh under an old name is a new shape."""
        content = hashlib.sha256(type(self).__name__.encode())
        for numbers in (self.body_from_shape, *self._numbers()):
            # Rounded to nanometres so that hosts with different maths libraries agree; + 0.0 folds -0.0.
            content.update((np.round(numbers, 9) + 0.0).tobytes())
        return content.hexdigest()


@dataclass(frozen=True, eq=False)
class Box(Shape):
    """Centred on its origin; ``size_m`` holds the full extents."""

    size_m: tuple[float, float, float]

    def _numbers(self) -> tuple[Floats, ...]:
        return (frozen(self.size_m),)

    def _own_outline(self) -> Floats:
        return frozen(_CUBE_CORNERS * self.size_m / 2)


@dataclass(frozen=True, eq=False)
class Cylinder(Shape):
    """Centred on its origin, along Z."""

    radius_m: float
    length_m: float

    def _numbers(self) -> tuple[Floats, ...]:
        return (frozen([self.radius_m, self.length_m]),)

    def _own_outline(self) -> Floats:
        return frozen(_CUBE_CORNERS * (self.radius_m, self.radius_m, self.length_m / 2))


@dataclass(frozen=True, eq=False)
class Sphere(Shape):
    radius_m: float

    def _numbers(self) -> tuple[Floats, ...]:
        return (frozen([self.radius_m]),)

    def _own_outline(self) -> Floats:
        return _CUBE_CORNERS * self.radius_m


@dataclass(frozen=True, eq=False)
class Mesh(Shape):
    """Triangles over merged vertices, already scaled to metres. It may be non-convex and hold several bodies."""

    vertices_m: Floats
    faces: NDArray[np.int64]

    def __post_init__(self) -> None:
        super().__post_init__()
        faces = np.array(self.faces, dtype=np.int64)
        faces.flags.writeable = False
        object.__setattr__(self, "vertices_m", frozen(self.vertices_m))
        object.__setattr__(self, "faces", faces)

    def _numbers(self) -> tuple[Floats, ...]:
        return self.vertices_m, frozen(self.faces)

    def _own_outline(self) -> Floats:
        return self.vertices_m


def outline_of(shapes: Iterable[Shape]) -> Floats:
    """Points (N, 3) in the body's frame whose convex hull contains all the shapes."""
    return np.concatenate([np.empty((0, 3)), *(shape.outline for shape in shapes)])


def radius_of(shapes: Iterable[Shape]) -> float:
    """A distance from the body's origin that no point of the shapes exceeds."""
    return float(np.linalg.norm(outline_of(shapes), axis=1).max(initial=0.0))


def digest_of(shapes: Iterable[Shape]) -> str:
    return hashlib.sha256("".join(shape.digest for shape in shapes).encode()).hexdigest()
