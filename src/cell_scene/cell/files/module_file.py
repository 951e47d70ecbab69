"""module.yaml, carrier.yaml and component.yaml: OCM's keys, and a few of ours."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from cell_scene.cell.files.entry import (
    Entry,
    Judged,
    Name,
    NonNegative,
    Number,
    OpenEntry,
    Positive,
    Unread,
    Vector,
    WaryEntry,
    fault,
)
from cell_scene.cell.files.geometry import PoseEntry, ShapeEntry
from cell_scene.model.plan import ToolMotion

FILL_IN = "FILL_IN"
"""Marks a place where `init` leaves a value that only the user knows."""

type Freedom = Literal["x", "y", "z", "rx", "ry", "rz"]
type ModuleKind = Literal[
    "end_effector", "process", "feeder", "fixture", "transport", "robot", "sensor", "safety", "base"
]


def _is_reference(text: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,200}@\d+\.\d+\.\d+", text):
        raise fault(f"{text!r} is not of the form id@x.y.z.", "Write the ID and revision, as in com.acme.nest@1.0.0.")
    return text


def _is_revision(text: str) -> str:
    if not re.fullmatch(r"\d+\.\d+\.\d+", text):
        raise fault(f"The revision {text!r} is not of the form x.y.z.", "Write three numbers, as in 1.0.0.")
    return text


Reference = Annotated[str, AfterValidator(_is_reference), Field(description="id@x.y.z")]
Revision = Annotated[str, AfterValidator(_is_revision), Field(description="x.y.z; 0.y.z is a draft.")]
Version = Annotated[Literal["1.0", "1.1"], BeforeValidator(str, json_schema_input_type=Literal["1.0", "1.1"] | float)]
Scalar = bool | int | float | str


class Manifest(Entry):
    """What a reference resolves to."""

    ocm_version: Version | None = None
    id: Name
    revision: Revision
    name: Unread = None
    vendor: Unread = None
    license: Unread = None
    description: Unread = None
    datasheet: Unread = None


class Envelope(Entry):
    """A box along X, Y and Z, centred on the component's pose."""

    length: Positive | None = None
    width: Positive | None = None
    height: Positive | None = None
    units: str | None = None
    note: Unread = None


class ComponentGeometry(WaryEntry):
    envelope: Envelope | None = None


class ComponentFile(OpenEntry, Manifest):
    """A bought part. Only its envelope is read."""

    model_config = OpenEntry.model_config

    geometry: ComponentGeometry | None = None


class FrameEntry(PoseEntry):
    """A pose in `parent`. `origin` is the fragment's root link."""

    xyz_mm: Vector = (0.0, 0.0, 0.0)
    parent: Name = "origin"
    note: Unread = None


class MountingFace(WaryEntry):
    interface: Unread = None
    footprint_mm: Annotated[tuple[NonNegative, ...], Field(min_length=2, max_length=2)] = (0.0, 0.0)
    keepout_mm: NonNegative = Field(default=0.0, description="Nothing else may stand this near to the module's sides.")


class GeometryEntry(Entry):
    """Paths start at this file's folder."""

    collision_source: Literal["derived", "authored"] | None = None
    urdf_fragment: Name | None = Field(default=None, description="URDF or xacro with the links and joints.")
    collision: Name | None = Field(
        default=None, description="For `authored`: the root link's mesh, or the fragment itself."
    )
    visual: Unread = None
    srdf: Name | None = Field(default=None, description="Its disabled pairs of links are never checked.")
    package_paths: tuple[Name, ...] = Field(default=(), description="Folders in which package:// is looked up.")
    xacro_args: dict[str, Scalar] = Field(default_factory=dict)
    joint_limits: Name | None = Field(default=None, description="The joint_limits.yaml of a MoveIt configuration.")
    use_visuals: bool = Field(default=False, description="A link that has only a <visual> is covered by it.")
    markers: tuple[Name, ...] = Field(default=(), description="Links whose <visual> is no real body.")
    section_of: Reference | None = Field(default=None, description="The module from whose URDF this one is cut.")
    top_links: tuple[Name, ...] = Field(default=(), description="With `section_of`: it is these links and all below.")

    @model_validator(mode="after")
    def _is_whole_or_a_section(self) -> Self:
        if (self.section_of is None) != (not self.top_links):
            raise fault("`section_of` and `top_links` go together.", "Give both, or neither.")
        if self.section_of and (own := sorted(self.model_fields_set - {"section_of", "top_links", "visual"})):
            raise fault(f"A section takes `{own[0]}` from the whole.", f"Put it into {self.section_of}.")
        return self

    @property
    def source(self) -> Literal["derived", "authored"] | None:
        """A section's own components add their envelopes, as in a derived module."""
        return "derived" if self.section_of else self.collision_source


class StructureEntry(ShapeEntry):
    link: Name | None = Field(default=None, description="By default the root link.")


class Tolerance(OpenEntry):
    value: NonNegative
    unit: str


class Constraint(OpenEntry):
    feature: Name
    governs: tuple[Freedom, ...]
    tolerance: dict[str, Tolerance] = Field(default_factory=dict)


class LocatedEntry(WaryEntry):
    """The datum at which a carrier is seated, and the features that hold it there."""

    frame: Name
    constraints: tuple[Constraint, ...] = ()


class Mechanical(Entry):
    geometry: GeometryEntry = Field(default_factory=GeometryEntry)
    structure: tuple[StructureEntry, ...] = ()
    frames: dict[str, FrameEntry] = Field(default_factory=dict)
    mount: MountingFace = Field(default_factory=MountingFace)
    located: LocatedEntry | None = None
    measured_joints: tuple[Name, ...] = Field(default=(), description="Joints that have a sensor, as in a robot.")
    own_links: tuple[Name, ...] = Field(
        default=(), description="Links of a robot that never move, and are no obstacle."
    )
    mass_kg: Unread = None
    com_mm: Unread = None
    inertia_kgm2: Unread = None


class ComponentEntry(Entry):
    refdes: Name
    ref: Reference
    pose: PoseEntry | None = Field(default=None, description="The envelope's centre, in the frame of `link`.")
    link: Name | None = Field(default=None, description="By default the root link.")
    note: Unread = None


class Actuation(Entry):
    """Where the joint stands once the capability has completed."""

    joint: Name
    to: Number
    units: str = Field(description="mm, cm, m, in or ft for a prismatic joint; deg or rad for one that turns.")


class Parameter(OpenEntry):
    type: str | None = None
    unit: Any = Field(default=None, description="A length or an angle changes no joint's target.")
    min: Number | None = None
    max: Number | None = None
    values: tuple[Scalar, ...] | None = None


class MotionEntry(Entry):
    """How a robot brings `frame` to a step's `at`. Vectors are in that frame."""

    frame: Name = "tcp"
    approach_vec: Vector | None = None
    approach_mm: NonNegative = 0.0
    approach_speed_mm_s: Positive | None = None
    retract_vec: Vector | None = None
    retract_mm: NonNegative = 0.0
    clearance_mm: NonNegative = 0.0
    hold_still: bool | None = None
    path: Judged = None

    def resolved(self) -> ToolMotion:
        approach = self.approach_vec or ToolMotion.approach
        return ToolMotion(
            frame=self.frame,
            approach=approach,
            approach_m=self.approach_mm / 1000,
            approach_speed_m_s=self.approach_speed_mm_s and self.approach_speed_mm_s / 1000,
            retreat=self.retract_vec or tuple(-each for each in approach),
            retreat_m=self.retract_mm / 1000,
            clearance_m=self.clearance_mm / 1000,
        )


class CapabilityEntry(Entry):
    name: Name
    timeout_s: Positive | Literal["FILL_IN"]
    named_state: Name | None = Field(default=None, description="The SRDF's state that gives its targets.")
    on_timeout: Literal["hold", "abort"] | None = None
    actuates: tuple[Actuation, ...] = Field(default=(), min_length=1)
    nominal_duration_s: NonNegative | None = None
    preconditions: tuple[str, ...] = ()
    postconditions: tuple[str, ...] = ()
    parameters: dict[str, Parameter] = Field(default_factory=dict)
    requires: dict[str, Any] = Field(default_factory=dict)
    motion: MotionEntry | None = None
    summary: Unread = None
    results: Unread = None
    consumes: Unread = None


class SignalEntry(OpenEntry):
    name: Name
    type: str | None = None


class Comms(OpenEntry):
    esi: Name | None = None
    signals: tuple[SignalEntry, ...] = ()


class StateMachine(OpenEntry):
    abort_safe: bool | None = None


class CarrierFile(Manifest):
    """A pallet that passes through the cell. It has geometry, and no controller."""

    kind: Literal["carrier"] = "carrier"
    mechanical: Mechanical


class ModuleFile(Manifest):
    """A machine that a cell places: its geometry, and the capabilities that move it."""

    kind: ModuleKind
    mechanical: Mechanical
    components: tuple[ComponentEntry, ...] = ()
    capabilities: tuple[CapabilityEntry, ...] = ()
    comms: Comms = Field(default_factory=Comms)
    state_machine: StateMachine = Field(default_factory=StateMachine)
    electrical: Unread = None
    process: Unread = None
    safety: Unread = None
    maintenance: Unread = None
    ports: Unread = None
    nets: Unread = None
    links: Unread = None
