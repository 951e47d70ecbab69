"""A cuRobo world made from a registry's geometry, for one environment or many."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cell_scene.errors import CellSceneError, did_you_mean
from cell_scene.geometry.convex.pieces import grown
from cell_scene.geometry.poses import IDENTITY, Floats, invert, rigid
from cell_scene.geometry.shapes import Mesh, Shape, digest_of, outline_of
from cell_scene.planners.curobo.scenes import REPRESENTATIONS, Representation, Scene, pose_list, represented, scene_of
from cell_scene.registry.catalog.collision import CollisionWorldInfo
from cell_scene.registry.catalog.refs import SceneCollisionWorldMode, check_identifier
from cell_scene.registry.polling.snapshot import SceneSnapshot

type Poses = SceneSnapshot | Mapping[str, ArrayLike] | None

_SAME_POSE = 1e-5


class CuroboWorldError(CellSceneError, ValueError):
    pass


class PoseUpdate(NamedTuple):
    """The arguments of cuRobo's ``update_obstacle_pose``. ``pose`` is x, y, z, qw, qx, qy, qz."""

    name: str
    pose: list[float]
    env_idx: int


@dataclass(frozen=True, eq=False)
class CuroboWorldCfg:
    """It is checked when it is made. It has ``collision_world_info``, so a registry can validate it as a planner.

    rigid_objects: By canonical ID, as from ``collision_geometry_by_id()``; or a list, named by each object's ``uid``
        or else ``obstacle_<index>``. Each is a shape, several, or an object with ``get_geometry`` or with
        ``get_vertices`` and ``get_triangles``.
    obstacle_representation: Each contains the body. A cuboid is the cheapest, but fills the body's hollows.
    multi_env: Each environment has its own poses. Otherwise they must agree, as seen from each robot's base.
    padding_m: Added around each dynamic obstacle, for what it can move between updates.
    """

    rigid_objects: Mapping[str, Any] | Sequence[Any] | None = None
    obstacle_representation: Representation = "cuboid"
    dynamic_obstacle_names: Sequence[str] = ()
    multi_env: bool = False
    padding_m: float = 0.0
    shapes: Mapping[str, tuple[Shape, ...]] = field(init=False, repr=False)
    """What stands for each source in cuRobo, in the source's frame."""
    _sources: Mapping[str, Any] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        sources = _by_name(self.rigid_objects or {})
        self._check(sources)
        object.__setattr__(self, "dynamic_obstacle_names", tuple(self.dynamic_obstacle_names))
        dynamic = frozenset(self.dynamic_obstacle_names)
        padded = {
            name: grown(_shapes_of(name, each), self.padding_m * (name in dynamic)) for name, each in sources.items()
        }
        shapes = {name: represented(each, self.obstacle_representation) for name, each in padded.items()}
        object.__setattr__(self, "shapes", MappingProxyType(shapes))
        object.__setattr__(self, "_sources", sources)

    @property
    def collision_world_info(self) -> CollisionWorldInfo:
        mode = SceneCollisionWorldMode.PER_ENV if self.multi_env else SceneCollisionWorldMode.SHARED
        return CollisionWorldInfo(tuple(self.shapes), tuple(self.dynamic_obstacle_names), mode, supports_updates=True)

    @property
    def cache_key(self) -> str:
        """By canonical ID and geometry, so that a new mesh under an old name is a new world."""
        content = sorted((name, digest_of(shapes)) for name, shapes in self.shapes.items())
        return hashlib.sha256(repr(content).encode()).hexdigest()

    def scenes(self, poses: Poses = None, world_from_base: ArrayLike = IDENTITY) -> list[Scene]:
        """The dictionaries for cuRobo's ``Scene.create``: one, or one for each environment with ``multi_env``.

        Poses are (4, 4) or (envs, 4, 4). An object that ``poses`` does not name is asked for its ``get_local_pose``.
        """
        names = list(self.shapes)
        rows = self._rebased(names, poses, world_from_base)
        return [scene_of(zip(names, self.shapes.values(), row, strict=True)) for row in rows]

    def pose_updates(self, poses: Poses = None, world_from_base: ArrayLike = IDENTITY) -> list[PoseUpdate]:
        """For each dynamic obstacle and environment. A cuboid's pose is that of its centre, not of its body."""
        names = list(self.dynamic_obstacle_names)
        return [
            PoseUpdate(name, pose_list(pose @ self.shapes[name][0].body_from_shape), env_idx)
            for env_idx, row in enumerate(self._rebased(names, poses, world_from_base))
            for name, pose in zip(names, row, strict=True)
        ]

    def _check(self, sources: Mapping[str, Any]) -> None:
        names = self.dynamic_obstacle_names
        if self.obstacle_representation not in REPRESENTATIONS:
            wrong = self.obstacle_representation
            raise CuroboWorldError(f"obstacle_representation must be one of {REPRESENTATIONS}, not {wrong!r}.")
        if not 0 <= self.padding_m < np.inf:
            raise CuroboWorldError(f"padding_m must be a finite number from zero up, not {self.padding_m}.")
        if isinstance(names, str) or len(set(names)) != len(names):
            raise CuroboWorldError(f"dynamic_obstacle_names must list each ID once, not {names!r}.")
        for name in (name for name in names if name not in sources):
            raise CuroboWorldError(
                f"The dynamic obstacle {name!r} is not in rigid_objects.{did_you_mean(name, sources)}"
            )
        if names and self.obstacle_representation == "sphere":
            raise CuroboWorldError(
                f"A sphere world cannot have dynamic obstacles ({', '.join(names)}): each becomes many spheres, which "
                "one pose update does not reach. Use 'cuboid' or 'mesh'."
            )

    def _rebased(self, names: list[str], poses: Poses, world_from_base: ArrayLike) -> Floats:
        """Poses (worlds, names, 4, 4) in each robot's base frame."""
        if isinstance(poses, SceneSnapshot) and not poses.trusted:
            raise CuroboWorldError(f"The snapshot is untrusted: {'; '.join(map(str, poses.faults))}")
        stacks = [_rigid("world_from_base", world_from_base), *(_rigid(n, self._pose_of(n, poses)) for n in names)]
        if len(sizes := {len(stack) for stack in stacks} - {1}) > 1:
            raise CuroboWorldError(f"The poses are for different numbers of environments: {sorted(sizes)}.")
        world_from_all = np.stack(np.broadcast_arrays(*stacks), axis=1)
        rebased: Floats = invert(world_from_all[:, :1]) @ world_from_all[:, 1:]
        if self.multi_env:
            return rebased
        apart = np.abs(rebased - rebased[0]).max(axis=(0, 2, 3)) > _SAME_POSE
        if differing := [name for name, differs in zip(names, apart, strict=True) if differs]:
            raise CuroboWorldError(
                f"The environments share one world, but seen from each robot's base {differing} stand in different "
                "places. Set multi_env=True, and the registry's mode to PER_ENV."
            )
        return rebased[:1]

    def _pose_of(self, name: str, poses: Poses) -> Any:
        if isinstance(poses, SceneSnapshot) and name in poses.entities:
            return poses.entities[name].pose
        if isinstance(poses, Mapping) and name in poses:
            return poses[name]
        if not hasattr(self._sources[name], "get_local_pose"):
            raise CuroboWorldError(f"{name!r} has no pose. Pass a snapshot, or poses by canonical ID.")
        return self._sources[name].get_local_pose(to_matrix=True)


def _by_name(objects: Mapping[str, Any] | Sequence[Any]) -> dict[str, Any]:
    if isinstance(objects, Mapping):
        named = list(objects.items())
    else:
        named = [(getattr(each, "uid", None) or f"obstacle_{index}", each) for index, each in enumerate(objects)]
    for name, count in Counter(name for name, _ in named).items():
        check_identifier(name, "an obstacle's name")
        if count > 1:
            raise CuroboWorldError(f"{count} rigid objects are named {name!r}. Pass a mapping by canonical ID.")
    return dict(named)


def _shapes_of(name: str, source: Any) -> tuple[Shape, ...]:
    if hasattr(source, "get_geometry"):
        source = source.get_geometry()
    elif hasattr(source, "get_vertices") and hasattr(source, "get_triangles"):
        vertices = np.reshape(source.get_vertices(env_ids=[0], scale=True), (-1, 3))
        faces = np.reshape(source.get_triangles(env_ids=[0]), (-1, 3))
        source = Mesh(vertices, faces, label=name)
    shapes = tuple(source) if isinstance(source, Sequence) else (source,)
    if not shapes or not all(map(_is_usable, shapes)) or not np.isfinite(outline_of(shapes)).all():
        raise CuroboWorldError(f"{name!r} has no usable geometry, and an obstacle is never left out. Give it a mesh.")
    return shapes


def _is_usable(shape: object) -> bool:
    if isinstance(shape, Mesh):
        return bool(shape.faces.size and shape.faces.min() >= 0 and shape.faces.max() < len(shape.vertices_m))
    return isinstance(shape, Shape)


def _rigid(name: str, pose: ArrayLike) -> Floats:
    array = np.asarray(pose, dtype=np.float64)
    if array.ndim not in (2, 3) or array.shape[-2:] != (4, 4) or not array.size:
        raise CuroboWorldError(f"The pose of {name} must be (4, 4) or (envs, 4, 4), not {array.shape}.")
    stack = array.reshape(-1, 4, 4)
    if not rigid(stack).all():
        raise CuroboWorldError(f"The pose of {name} is not a rigid transform of finite numbers, or is a mirror image.")
    return stack
