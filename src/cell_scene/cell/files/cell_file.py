"""cell.yaml: OCM's keys, a scene binding, and the settings of the running cell."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, StrictInt, model_validator

from cell_scene.cell.files.binding_file import Requirements, SceneBindingFile
from cell_scene.cell.files.entry import Entry, Judged, Name, NonNegative, Number, Positive, Unread, fault
from cell_scene.cell.files.geometry import PoseEntry
from cell_scene.cell.files.interlock_entries import GateEntry, PlcOutputEntry, ZoneEntry
from cell_scene.cell.files.module_file import Reference, Version
from cell_scene.cell.files.packml_sources import PackMLSource
from cell_scene.cell.files.plan_file import PartEntry, StepEntry
from cell_scene.cell.files.target_file import NamedFrameEntry, OffsetEntry, PostureEntry
from cell_scene.model.cell import Instance, SceneObject, Topics

MAX_UNKNOWN_OBSTACLES = 256

Names = Annotated[
    tuple[Name, ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value, json_schema_input_type=list[str] | str),
]
Interval = Annotated[tuple[Number, ...], Field(min_length=2, max_length=2)]


class MountEntry(Entry):
    """Where the root link is fixed: in the world, on a link, or where the URDF of the whole has it."""

    pose: PoseEntry | None = Field(default=None, description="In the world; beside `on`, in that link.")
    on: str | None = Field(default=None, description="INSTANCE.LINK; the root link is fixed to it.")
    section_of: Name | None = Field(default=None, description="The instance in whose URDF it has its place.")
    offset: OffsetEntry | None = Field(
        default=None, description="A measured correction, in the mounted module's frame."
    )
    station: Judged = None

    @model_validator(mode="after")
    def _has_one_place(self) -> Self:
        if self.section_of is not None and (self.pose or self.on is not None):
            raise fault("The URDF says where a section is.", "Remove `pose` and `on`, and move it in the URDF.")
        return self


class Settling(Entry):
    joint: Name
    range: Interval
    units: str


class EvidenceEntry(Entry):
    """While `when` holds and no stroke runs, the joint lies within `proves`."""

    when: str = Field(description="SIGNAL == VALUE, or INSTANCE.SIGNAL == VALUE")
    joint: Name
    proves: Interval
    units: str


class CapabilitySettings(Entry):
    """What a capability does to this cell's objects, named by ID, alias or pool."""

    touches: Names = ()
    attaches: Names = ()
    releases: Names = ()
    attach_link: Name | None = Field(default=None, description="The link that carries them; by default the hand.")
    settles_within: tuple[Settling, ...] = Field(default=(), description="Where joints end when they stop on a part.")


class Placed(Entry):
    """What the base and the other instances have in common."""

    module: Reference
    posture: Name | None = Field(default=None, description="The SRDF's named state in which it starts.")
    joint_state: dict[str, Number] = Field(
        default_factory=dict, description="Initial positions in radians or metres; 0 by default."
    )
    requires: dict[str, str] = Field(default_factory=dict, description="Requirement name to INSTANCE.SIGNAL.")
    capabilities: dict[str, CapabilitySettings] = Field(default_factory=dict)
    signals: Names = Field(default=(), description="Signals that the controller reports beyond the manifest's.")
    evidence: tuple[EvidenceEntry, ...] = ()
    holds_position: bool = Field(default=False, description="Its joints stay where they are when it is interrupted.")
    turns: dict[str, Literal["positive", "negative", "shortest", "direct"]] = Field(
        default_factory=dict, description="Which way a stroke turns a continuous joint; else its whole turn is covered."
    )
    reset_runs: Name | None = Field(default=None, description="The capability that RESETTING runs.")
    watchdog_s: Positive | None = Field(
        default=None, description="An older PackML status means a dead source. By default 10, or five of its repeats."
    )
    trust_silence: bool = Field(default=False, description="You vouch that its PLC's silence means no change.")
    joint_states: Name | None = Field(
        default=None, description="The one topic that reports its joints; by default any of `topics.joint_states`."
    )
    measured_joints: Names | None = Field(default=None, description="Joints with a sensor, beyond the manifest's.")
    max_age_s: Positive | None = Field(default=None, description="An older measured joint position is stale.")
    max_joint_speed: Positive | None = Field(
        default=None, description="Of its measured joints, in rad/s or m/s; by default the URDF's."
    )
    joint_names: dict[str, Name] = Field(
        default_factory=dict, description="Joint of the fragment to its name in JointState messages."
    )
    joint_prefix: str | None = Field(
        default=None, description="JointState messages put this before the fragment's names."
    )
    srdf: Name | None = Field(default=None, description="Its disabled pairs of links are never checked.")


class BaseEntry(Placed):
    """The module at the world's origin, under the instance name `__base__`."""

    datum: Judged = None
    grid: Unread = None


class InstanceEntry(Placed):
    instance: Name
    mount: MountEntry | None = None
    address: Unread = None
    tool: Judged = None
    consumables: Unread = None
    calibration: Judged = None


class Transit(Entry):
    """Millimetres before the located datum, along its X and Z."""

    travel: Annotated[Number, Field(le=0)]
    lift: Annotated[Number, Field(le=0)]


class CarrierEntry(Entry):
    instance: Name
    type: Reference
    located_on: Name
    entry_mm: Transit | None = Field(default=None, description="Without it the carrier is fixed at the datum.")
    transit_mm: Transit | None = Field(default=None, description="Its initial position.")
    joint_state: dict[str, Number] = Field(default_factory=dict)


class PlannerEntry(Entry):
    name: Name | None = Field(default=None, description="By default its robot's, else its back end's.")
    backend: Name = Field(default="tesseract", description="tesseract, moveit, moveit_py or curobo.")
    robot: Name | None = Field(
        default=None, description="The instance that it moves; by default the cell's only robot."
    )
    foreign_objects: Names = Field(default=(), description="IDs in its world that are not ours, and may stay.")
    namespace: str = Field(default="", description="Where its ROS services are.")


class TopicsEntry(Entry):
    """A name without a leading slash is relative to the namespace."""

    tf: Name = Topics.tf
    tf_static: Name = Topics.tf_static
    clock: Name = Topics.clock
    packml: Name = Topics.packml
    joint_states: Names = Topics.joint_states
    detections: Names = Topics.detections


class MarginEntry(Entry):
    """Replaces `margin_mm` between each body of one side and each body of the other."""

    between: Annotated[tuple[Annotated[Names, Field(min_length=1)], ...], Field(min_length=2, max_length=2)] = Field(
        description="Two sides, each a link, an instance, an object, a pool, or a list of them."
    )
    mm: NonNegative


class Defaults(Entry):
    """For every object that does not say otherwise; `max_age_s` is for measured joints too."""

    max_age_s: Positive = Instance.max_age_s
    min_confidence: Annotated[NonNegative, Field(le=1)] = SceneObject.min_confidence
    pose_error_mm: NonNegative | None = Field(default=None, description="By default 2 for a sighting, 0 for a `pose`.")
    pose_error_deg: NonNegative = Field(default=0.0, description="The error of orientation, on top of pose_error_mm.")
    max_speed_mm_s: NonNegative | None = None
    translation_threshold_mm: NonNegative = SceneObject.translation_threshold_m * 1000
    rotation_threshold_deg: NonNegative | None = None


class CellBinding(SceneBindingFile):
    """The cell's objects. Its two IDs matter only to a program that requires a contract, so they may be left out."""

    contract_id: Name = "cell"
    registry_id: Name = "cell"


class CellFile(Entry):
    """A robot cell. It needs only the keys that it uses."""

    extends: Name | None = Field(default=None, description="A cell file to add to, which stays untouched.")
    ocm_version: Version | None = None
    kind: Literal["cell"] = "cell"
    id: Name | None = None
    base: BaseEntry | None = None
    modules: tuple[InstanceEntry, ...] = ()
    carrier: CarrierEntry | None = None
    scene_binding: CellBinding | None = None
    part: PartEntry = Field(default_factory=PartEntry)
    frames: dict[Name, NamedFrameEntry] = Field(default_factory=dict, description="Named poses, for targets and trays.")
    postures: dict[Name, PostureEntry] = Field(default_factory=dict, description="Named joint positions, for `ptp`.")
    plan: tuple[StepEntry, ...] = ()
    trust_fragments: Names = Field(
        default=(), description="IDs of modules whose fragments you vouch for as their geometry."
    )
    world_frame: Name = "world"
    margin_mm: NonNegative = Field(default=0.0, description="Added around every obstacle.")
    margins: tuple[MarginEntry, ...] = Field(default=(), description="Of two entries for one pair, the later holds.")
    allowed_contacts: tuple[Annotated[tuple[Name, ...], Field(min_length=2, max_length=2)], ...] = Field(
        default=(), description="Pairs that are never checked: links, whole instances, objects or pools."
    )
    ignored_detections: Names = Field(default=(), description="Detected names that are no obstacle.")
    unknown_obstacles: Annotated[StrictInt, Field(ge=0, le=MAX_UNKNOWN_OBSTACLES)] = Field(
        default=0, description="How many detections that the cell has no name for can be covered at one time."
    )
    triggered_cameras: Names = Field(default=(), description="Topics of poses that are silent until triggered.")
    own_clocks: Names = Field(
        default=(), description="Topics that are stamped by a clock of their own, and sent at once."
    )
    foreign_frames: Names = Field(
        default=(), description="TF frames that only share the name of one of the cell's links."
    )
    package_paths: tuple[Name, ...] = Field(default=(), description="Folders in which package:// is looked up.")
    planners: tuple[PlannerEntry, ...] = ()
    topics: TopicsEntry = Field(default_factory=TopicsEntry)
    defaults: Defaults = Field(default_factory=Defaults)
    packml_sources: tuple[PackMLSource, ...] = ()
    gates: tuple[GateEntry, ...] = ()
    zones: tuple[ZoneEntry, ...] = ()
    plc_outputs: tuple[PlcOutputEntry, ...] = ()

    name: Unread = None
    description: Unread = None
    license: Unread = None
    controller: Unread = None
    safety: Unread = None
    ports: Unread = None
    nets: Unread = None
    links: Unread = None
    identity: Unread = None
    carriers: Unread = None
    record_sink: Unread = None
    produces: Unread = None
    mode_selector: Unread = None

    # These stand beside `scene_binding` in EmbodiChain's integration files.
    integration_id: Unread = None
    program_id: Unread = None
    requires: Requirements | None = None
    profile: Unread = None
    runtime_services: Unread = None
