"""What a `scene_binding` may say."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, StrictBool, StrictInt, Tag, model_validator

from cell_scene.cell.files.entry import Entry, Name, NonNegative, Number, OpenEntry, Positive, Vector, fault
from cell_scene.cell.files.geometry import PoseEntry, ShapeEntry
from cell_scene.errors import did_you_mean
from cell_scene.geometry.poses import IDENTITY, Floats, frozen, rigid
from cell_scene.registry import SceneCollisionRole, SceneCollisionWorldMode, SceneDynamics

_MATRIX_TOLERANCE = 1e-6
_POSE_REMEDY = "Write 16 numbers in one flat list, row by row, or `{xyz_mm: [...], rpy_deg: [...]}`."
MAX_SLOTS = 2000

_PLACEMENT_KINDS = ("support_surface", "container")


def _flat(value: list[object]) -> object:
    if any(isinstance(item, list) for item in value):
        raise fault("This pose is a list of lists.", _POSE_REMEDY)
    return value


def _kind_among(*kinds: str) -> BeforeValidator:
    def check(value: object) -> object:
        if isinstance(value, dict) and (kind := value.get("kind")) not in kinds:
            cause = f"An affordance of this entity cannot be of the kind {kind!r}.{did_you_mean(str(kind), kinds)}"
            raise fault(cause if kind else "This affordance has no `kind`.", f"Use one of: {', '.join(kinds)}.")
        return value

    return BeforeValidator(check)


_OBJECT_KIND = _kind_among("antipodal_grasp", *_PLACEMENT_KINDS)
_BY_KIND = Field(discriminator="kind")


def _rigid_matrix(numbers: tuple[float, ...]) -> tuple[float, ...]:
    if len(numbers) != 16:
        cause = f"A pose written as a list has 16 numbers, and this has {len(numbers)}."
    elif not rigid(np.reshape(numbers, (4, 4)), _MATRIX_TOLERANCE):
        cause = f"These 16 numbers, read row by row, are no rigid transform to within {_MATRIX_TOLERANCE:g}."
    else:
        return numbers
    raise fault(cause, _POSE_REMEDY)


Pose = Annotated[
    Annotated[tuple[Number, ...], BeforeValidator(_flat), AfterValidator(_rigid_matrix), Tag("as a matrix")]
    | Annotated[PoseEntry, Tag("by parts")],
    Discriminator(lambda value: "as a matrix" if isinstance(value, list | tuple) else "by parts"),
    Field(description="`xyz_mm` and `rpy_deg`, or a 4x4 matrix in metres as 16 numbers, row by row."),
]
_Count = Annotated[StrictInt, Field(ge=1, le=MAX_SLOTS)]
_Names = Annotated[
    tuple[Name, ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value, json_schema_input_type=list[str] | str),
]
Confidence = Annotated[NonNegative, Field(le=1)]


def matrix_of(pose: Pose | None) -> Floats:
    """The identity, if none was written."""
    if pose is None:
        return IDENTITY
    return pose.matrix() if isinstance(pose, PoseEntry) else frozen(np.reshape(pose, (4, 4)))


class NamedEntry(Entry):
    entity_id: Name
    aliases: tuple[Name, ...] = ()


class GraspEntry(NamedEntry):
    """A two-finger grasp of a rigid object."""

    kind: Literal["antipodal_grasp"]
    native_name: Name | None = None
    revision: Name = "1"
    relative_pose: Pose | None = None
    mesh_env_id: Annotated[StrictInt, Field(ge=0)] = 0
    internal_axis: Vector | None = None


class LinkGraspEntry(GraspEntry):
    """A two-finger grasp of one link of a rigidized articulation."""

    grasp_link: Name


class PlacementEntry(NamedEntry):
    """The pose that an object takes on, or in, the entity that this stands under."""

    kind: Literal["support_surface", "container"]
    native_name: Name
    object_target_pose: Pose | None = None
    object_target_frame: Literal["parent", "world_axes"] = "parent"
    minimum_confidence: Confidence = 0.0
    is_default: StrictBool = False


class BodyEntry(NamedEntry):
    """An entity with a pose of its own: from `frame`, `pose_topic` or `pose`, or else from detections."""

    dynamics: SceneDynamics = SceneDynamics.UNKNOWN
    semantic_type: Name | None = None
    collision_role: SceneCollisionRole = SceneCollisionRole.NONE
    geometry: tuple[ShapeEntry, ...] = ()
    frame: Name | None = Field(None, description="The TF frame that gives its pose.")
    pose_topic: Name | None = Field(None, description="The PoseStamped topic that gives its pose.")
    pose: Pose | None = None
    nominal_pose: Pose | None = None
    pool: Name | None = Field(None, description="The detection class that it shares with identical parts.")
    present: StrictBool | None = None
    rests_on: tuple[Name, ...] | Name = Field((), description="Its supports: it moves with the one that is under it.")
    region: tuple[ShapeEntry, ...] = Field((), description="Shapes in the world that no part of it can leave.")
    max_age_s: Positive | None = None
    min_confidence: Confidence | None = None
    pose_error_mm: NonNegative | None = None
    pose_error_deg: NonNegative | None = Field(None, description="The error of orientation, on top of pose_error_mm.")
    max_speed_mm_s: NonNegative | None = Field(None, description="By default 0 on a support, and else 250.")
    locked_when: str | None = Field(None, description="INSTANCE.SIGNAL == VALUE; while it holds, this cannot move.")
    translation_threshold_mm: NonNegative | None = None
    rotation_threshold_deg: NonNegative | None = None


class RootEntry(BodyEntry):
    simulation_uid: Name | None = None

    @property
    def uid(self) -> str:
        return self.simulation_uid or self.entity_id


class SlotsEntry(Entry):
    """A tray: a part stands in each slot. Columns go along the frame's X, rows along its Y, and layers along its Z."""

    frame: Name | None = Field(None, description="One of the cell's `frames`; by default the world.")
    first: PoseEntry | None = Field(None, description="The first slot, in that frame; by default its origin.")
    rows: _Count = 1
    columns: _Count = 1
    layers: _Count = 1
    pitch_mm: Annotated[tuple[Number, ...], Field(min_length=2, max_length=3)]
    filled: _Names = Field((), description="INSTANCE.SIGNAL, whose lowest bit is slot 1. Each signal serves 32 slots.")

    @model_validator(mode="after")
    def _is_a_pattern(self) -> Self:
        if self.rows * self.columns * self.layers > MAX_SLOTS:
            raise fault(f"A tray has at most {MAX_SLOTS:,} slots.", "Split it.", "SCENE_INPUT_TOO_LARGE")
        for key, pitch_mm in zip(("columns", "rows", "layers"), (*self.pitch_mm, 0.0), strict=False):
            if getattr(self, key) > 1 and not pitch_mm:
                remedy = "Write `pitch_mm: [between columns, between rows, between layers]`."
                raise fault(f"The {key} have no pitch, so their slots coincide.", remedy, "SCENE_SLOTS_INVALID")
        return self


class SuccessorEntry(Entry):
    """The part that a capability makes of this one. It takes this one's pose."""

    entity_id: Name
    geometry: Annotated[tuple[ShapeEntry, ...], Field(min_length=1)]
    by: Name = Field(description="INSTANCE.CAPABILITY")
    held_in: Name | None = Field(None, description="The instance that holds or supports it then; by default that one.")


class RigidObjectEntry(RootEntry):
    slots: SlotsEntry | None = None
    becomes: SuccessorEntry | None = None
    tool: Name | None = Field(None, description="The module instance that this stands for while it is in its dock.")
    default_grasp_affordance: Name | None = None
    affordances: tuple[Annotated[GraspEntry | PlacementEntry, _BY_KIND, _OBJECT_KIND], ...] = ()

    def variant(self, **changes: object) -> Self:
        """A copy with other values, whose findings still point at this entry's lines."""
        copy = self.model_copy(update=changes)
        object.__setattr__(copy, "_written", self.written)
        return copy


class RigidizedArticulationEntry(RootEntry):
    """An articulation whose joints are locked, so that it is handled as one object."""

    locked_qpos: Annotated[dict[Name, Number], Field(min_length=1)]
    joint_position_tolerance: Annotated[Positive, Field(le=1e-3)] = 1e-3
    link_transform_tolerance: Annotated[Positive, Field(le=1e-5)] = 1e-5
    default_grasp_affordance: Name | None = None
    affordances: tuple[Annotated[LinkGraspEntry | PlacementEntry, _BY_KIND, _OBJECT_KIND], ...] = ()


class ArticulationEntry(RootEntry):
    affordances: tuple[Annotated[PlacementEntry, _kind_among(*_PLACEMENT_KINDS)], ...] = ()


class LinkEntry(BodyEntry):
    """A link of one of the binding's articulations, or of one of the cell's module instances."""

    articulation_id: Name
    native_link_name: Name
    affordances: tuple[Annotated[PlacementEntry, _kind_among(*_PLACEMENT_KINDS)], ...] = ()


type OwnerEntry = RigidObjectEntry | RigidizedArticulationEntry | ArticulationEntry | LinkEntry


class SceneBindingFile(Entry):
    """The entities of the scene. An affordance stands beneath the entity that owns it, and nowhere else."""

    contract_id: Name
    registry_id: Name
    rigid_objects: tuple[RigidObjectEntry, ...] = ()
    rigidized_articulations: tuple[RigidizedArticulationEntry, ...] = ()
    articulations: tuple[ArticulationEntry, ...] = ()
    links: tuple[LinkEntry, ...] = ()
    collision_world_mode: SceneCollisionWorldMode | None = None

    @property
    def owners(self) -> tuple[OwnerEntry, ...]:
        """In the order of their registration."""
        return (*self.rigid_objects, *self.rigidized_articulations, *self.articulations, *self.links)


class Requirements(OpenEntry):
    """An integration file's `requires`."""

    scene_contract: Name | None = None
