"""A resolved cell: immutable, in metres, radians and canonical IDs. Only the resolver builds one.

Links and joints go by their cell-wide names (``nest1__jaw_left``) unless a field says local.
"""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any

from cell_scene.geometry.kinematics import Kinematics
from cell_scene.geometry.poses import Floats, frozen
from cell_scene.geometry.shapes import Shape, outline_of
from cell_scene.model.findings import Finding
from cell_scene.model.interlock import GateSettings, Zone
from cell_scene.model.parts import Slot, Successor, Tray
from cell_scene.model.plan import Frame, Step, ToolMotion
from cell_scene.model.plc import PlcOutput, PlcSource
from cell_scene.registry import SceneRegistry

type Signal = bool | float | str
type Range = tuple[float, float]

DEFAULT_SIGHTING_ERROR_M = 0.002
"""How far a sighting may be off where the cell file does not say."""

COMPARISONS: Mapping[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
}


@dataclass(frozen=True)
class Condition:
    """``signal OPERATOR value``, as in ``clamped == true``. ``instance`` owns the signal, with `requires` resolved."""

    instance: str
    signal: str
    operator: str
    value: Signal

    def holds(self, signals: Mapping[str, Signal]) -> bool | None:
        """Judged on the owner's signals; None if the signal was not reported or is of another type."""
        seen = signals.get(self.signal)
        if seen is None or isinstance(seen, str) != isinstance(self.value, str):
            return None
        return bool(COMPARISONS[self.operator](seen, self.value))


@dataclass(frozen=True)
class Capability:
    """Something that a module can be told to do, and what it does to geometry.

    Attributes:
        targets: Where it drives each joint. Never a follower.
        settles_within: Where a joint ends instead, for a stroke that stops on a part.
        touches: Objects that it closes on. The links that it moves are exempt against them from its start until another
            capability of the module completes, and joints without ``settles_within`` keep their stroke covered.
        attaches: Objects, with pools expanded. On completion the one at hand is fixed to ``attach_link``. It touches
            them too.
        releases: Likewise. On completion those that the module holds are let go.
        motion: How a robot brings it to a step's `at`.
    """

    name: str
    timeout_s: float
    nominal_duration_s: float | None = None
    targets: Mapping[str, float] = field(default_factory=dict)
    settles_within: Mapping[str, Range] = field(default_factory=dict)
    preconditions: tuple[Condition, ...] = ()
    postconditions: tuple[Condition, ...] = ()
    touches: tuple[str, ...] = ()
    attaches: tuple[str, ...] = ()
    releases: tuple[str, ...] = ()
    attach_link: str | None = None
    motion: ToolMotion | None = None


@dataclass(frozen=True)
class Evidence:
    """While ``when`` holds and no stroke runs, ``joint`` lies within ``proves``: an end switch, for example."""

    when: Condition
    joint: str
    proves: Range


@dataclass(frozen=True)
class JointLimits:
    """What a planner may ask of a joint, in radians or metres and seconds. None leaves the URDF's limit, if any."""

    lower: float | None = None
    upper: float | None = None
    speed: float | None = None
    acceleration: float | None = None


@dataclass(frozen=True, eq=False)
class Instance:
    """One placed module.

    Attributes:
        joints: Local name to cell-wide name, for its movable joints (followers included).
        frames: The manifest's frames (`tcp`, `part_datum`), as a pose in ``root_link``.
        whole: The instance from whose description it is cut; None if it has a description of its own.
        postures: The SRDF's named states, by name. One may leave joints out.
        planning_limits: From MoveIt's joint_limits.yaml, by joint.
        holds_position: Its joints stay within their range when it is interrupted (a brake, a closed-centre valve).
        reset_runs: The capability that RESETTING runs, if a reset moves it.
        watchdog_s: A status on the `packml` topic older than this means a dead source. None: a default time, or the
            rhythm of its repeats.
        trust_silence: The cell file vouches that silence of its PLC means no change.
        joint_states_topic: The only topic that reports its joints. None: any that the file's `topics.joint_states`
            lists.
        measured_joints: Its joints that are said to have a sensor. None: neither the manifest nor the cell file says.
        turns: Which way a stroke turns a continuous joint: ``positive``, ``negative``, ``shortest`` or ``direct``.
        max_age_s: A measured joint position older than this is stale.
        max_joint_speed: Declared speed of its measured joints, in m/s or rad/s. None: the URDF's limits.
    """

    name: str
    module: str
    kind: str
    root_link: str
    links: tuple[str, ...]
    joints: Mapping[str, str]
    capabilities: Mapping[str, Capability] = field(default_factory=dict)
    frames: Mapping[str, Floats] = field(default_factory=dict)
    evidence: tuple[Evidence, ...] = ()
    holds_position: bool = False
    reset_runs: str | None = None
    watchdog_s: float | None = None
    max_age_s: float = 0.5
    max_joint_speed: float | None = None
    signals: tuple[str, ...] = ()
    trust_silence: bool = False
    joint_states_topic: str | None = None
    measured_joints: frozenset[str] | None = None
    turns: Mapping[str, str] = field(default_factory=dict)
    whole: str | None = None
    postures: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    planning_limits: Mapping[str, JointLimits] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class SceneObject:
    """An entity of the scene_binding whose pose the kinematics do not give.

    At most one of ``frame`` (TF), ``pose_topic`` (PoseStamped) and ``pose`` (fixed in the world) is set.
    Detections by ID or alias reach any object that has no frame or topic.

    Attributes:
        nominal_pose: Where `show`, `verify` and `export` assume an observed object to be. Never used live.
        pose_error_m: How far any point of it may be from where its pose puts it.
        sighting_error_m: The same for a sighting, if that is more. A fixed ``pose`` is exact by default, and no camera
            is.
        max_speed_m_s: How fast it can move by itself, on top of what carries it. None if the file does not say.
        rests_on: The bodies that the file names as its supports, with instances and pools expanded.
        locked_when: While this holds, it cannot move by itself.
        region: Shapes in the world that the object cannot leave; it fills them when its pose is not known.
        pool: The detection class of a set of identical parts. Members start absent.
        groups: More names that stand for it among others: its tray, or the blank that it is made of.
        slot: Its place in a tray.
        successor: What a capability makes of it.
        tool: The module instance that it stands for, while that is in its dock.
    """

    entity_id: str
    frame: str | None = None
    pose_topic: str | None = None
    pose: Floats | None = None
    nominal_pose: Floats | None = None
    max_age_s: float = 0.5
    min_confidence: float = 0.0
    pose_error_m: float = 0.0
    max_speed_m_s: float | None = None
    translation_threshold_m: float = 1e-4
    rotation_threshold_rad: float = 1e-3
    region: tuple[Shape, ...] = ()
    pool: str | None = None
    present: bool = True
    sighting_error_m: float = 0.0
    rests_on: tuple[str, ...] = ()
    locked_when: Condition | None = None
    groups: tuple[str, ...] = ()
    slot: Slot | None = None
    successor: Successor | None = None
    tool: str | None = None

    def is_in_region(self, pose: Floats) -> bool:
        """Whether its origin is within the box around its region, at this pose (4, 4) in the world."""
        corners = outline_of(self.region)
        xyz = pose[:3, 3]
        return bool(self.region) and bool((corners.min(axis=0) <= xyz).all() and (xyz <= corners.max(axis=0)).all())


@dataclass(frozen=True)
class Planner:
    """A planner that the bridge serves.

    Attributes:
        backend: ``tesseract``, ``moveit`` (move_group's services), ``moveit_py`` or ``curobo``.
        robot: The instance that it moves; None in a cell without a robot.
        foreign_objects: IDs in its world that the registry does not own, and that may stay.
        namespace: Where its ROS services are.
    """

    name: str
    backend: str = "tesseract"
    robot: str | None = None
    foreign_objects: tuple[str, ...] = ()
    namespace: str = ""


@dataclass(frozen=True)
class Topics:
    """Input topics. A name without a leading slash is relative to the namespace.

    ``joint_states`` also has the topics that instances name as their own.
    """

    tf: str = "/tf"
    tf_static: str = "/tf_static"
    clock: str = "/clock"
    packml: str = "packml"
    joint_states: tuple[str, ...] = ("joint_states",)
    detections: tuple[str, ...] = ("detections",)


@dataclass(frozen=True, eq=False)
class VisualSource:
    """A description, and how to read it. ``link_ids`` has the ID of each of its links that has a <visual>."""

    path: Path
    package_paths: tuple[Path, ...]
    xacro_args: Mapping[str, str]
    link_ids: Mapping[str, str]


@dataclass(frozen=True, eq=False)
class Cell:
    """Everything that the files say, checked and immutable, in metres and radians. ``load_cell`` makes one.

    Attributes:
        path: The cell file.
        name: Its `id`, else the file's name.
        digest: Of all that decides the planners' world, by content; not of paths, comments or the plan.
        registry: Every instance is an articulation, every link a link, then the scene_binding's entities.
        kinematics: The joints of the whole cell as one tree.
        instances: The placed modules, by name.
        objects: The entities whose pose no joint gives, by ID.
        shapes: The geometry of each STATIC or DYNAMIC entity, in its own frame. No tuple is empty.
        initial_positions: (J,) from `joint_state`; where offline work starts. Never assumed live.
        joint_names: The joint that a name in a JointState message means, for names that have one meaning in the cell.
        joint_names_by_topic: Empty unless an instance has a topic of its own. Use ``joint_names_on``.
        allowed_contacts: Pairs that planners do not check: links that a joint or mount joins, the SRDF's, and the
            file's.
        overlap_only_contacts: Those of them that are only presumed never to meet, so our checks look for an overlap.
        resting_contacts: Pairs that may touch but not penetrate, so they are checked without padding: an object and
            what it `rests_on`, and an object and each link of a module that `touches` it.
        planners: Never empty. By default one Tesseract planner for each robot, or one without a robot.
        plan: The steps that `verify` proves, with loops written out.
        world_frame: The TF frame of the origin.
        topics: Where the inputs come from.
        ignored_detections: Detected names that are no obstacle.
        packml_sources: The PLCs that report in a form of their own.
        advisories: The findings that refuse nothing.
        margin_m: Added around every obstacle.
        pair_margins_m: Replaces ``margin_m`` between these pairs of bodies.
        unknown_obstacle_ids: Spare objects, absent at the start, that cover detections which the cell has no name for.
        triggered_cameras: Topics of detections, poses or TF that are silent between triggers.
        own_clocks: Input topics whose publishers stamp by a clock of their own, and send without delay.
        foreign_frames: TF frames that have the name of one of the cell's links, and are something else.
        gates: Each checks trajectories in front of an arm's controller.
        zones: Spaces that the interlock says are free or not.
        plc_outputs: Where the interlock's answers are written.
        files: Every file that it was read from.
        frames: Those that the file names under `frames`.
        visual_sources: Where a viewer finds what the links look like.
    """

    path: Path
    name: str
    digest: str
    registry: SceneRegistry
    kinematics: Kinematics
    instances: Mapping[str, Instance]
    objects: Mapping[str, SceneObject]
    shapes: Mapping[str, tuple[Shape, ...]]
    initial_positions: Floats
    joint_names: Mapping[str, str]
    planners: tuple[Planner, ...]
    allowed_contacts: frozenset[frozenset[str]] = frozenset()
    overlap_only_contacts: frozenset[frozenset[str]] = frozenset()
    resting_contacts: frozenset[frozenset[str]] = frozenset()
    plan: tuple[Step, ...] = ()
    world_frame: str = "world"
    margin_m: float = 0.0
    topics: Topics = Topics()
    ignored_detections: frozenset[str] = frozenset()
    packml_sources: tuple[PlcSource, ...] = ()
    gates: tuple[GateSettings, ...] = ()
    zones: tuple[Zone, ...] = ()
    plc_outputs: tuple[PlcOutput, ...] = ()
    advisories: tuple[Finding, ...] = ()
    joint_names_by_topic: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    pair_margins_m: Mapping[frozenset[str], float] = field(default_factory=dict)
    unknown_obstacle_ids: tuple[str, ...] = ()
    triggered_cameras: frozenset[str] = frozenset()
    own_clocks: frozenset[str] = frozenset()
    foreign_frames: frozenset[str] = frozenset()
    files: frozenset[Path] = frozenset()
    frames: Mapping[str, Frame] = field(default_factory=dict)
    visual_sources: tuple[VisualSource, ...] = ()

    @cached_property
    def initial_poses(self) -> Floats:
        """(L, 4, 4): the world pose of each link of the kinematics in the initial state."""
        return frozen(self.kinematics.forward(self.initial_positions))

    @cached_property
    def entity_ids(self) -> tuple[str, ...]:
        """The order of a snapshot's rows: links as in the kinematics, then objects, then every other entity."""
        registered = (ref.entity_id for ref in self.registry.entity_refs)
        return tuple(dict.fromkeys([*self.kinematics.link_ids, *self.objects, *registered]))

    @cached_property
    def entity_row(self) -> Mapping[str, int]:
        """Each entity's row in a snapshot, by its ID."""
        return MappingProxyType({entity_id: row for row, entity_id in enumerate(self.entity_ids)})

    @cached_property
    def instance_of_link(self) -> Mapping[str, Instance]:
        """The instance that each link belongs to, by the link's ID."""
        return MappingProxyType({link: instance for instance in self.instances.values() for link in instance.links})

    def joint_names_on(self, topic: str) -> Mapping[str, str]:
        """Says what the names in one topic's JointState messages mean.

        Args:
            topic: As it is spelt in ``topics.joint_states``.

        Returns:
            The cell-wide joint for each name that counts on that topic.
        """
        return self.joint_names_by_topic.get(topic, self.joint_names)

    @cached_property
    def trays(self) -> Mapping[str, Tray]:
        """By the name that stands for all of a tray's parts."""
        slots: dict[str, list[Slot]] = {}
        for spec in self.objects.values():
            if spec.slot is not None:
                slots.setdefault(spec.slot.tray, []).append(spec.slot)
        return MappingProxyType({name: Tray(name, each[0].frame, tuple(each)) for name, each in slots.items()})

    @cached_property
    def other_shape(self) -> Mapping[str, str]:
        """Each blank's finished part, and each finished part's blank."""
        finished = {name: spec.successor.entity_id for name, spec in self.objects.items() if spec.successor}
        return finished | {after: before for before, after in finished.items()}

    def columns_of(self, instance: str) -> list[int]:
        """Finds an instance's joints in the arrays of the kinematics and of a snapshot.

        Args:
            instance: Its name.

        Returns:
            The columns of its movable joints, followers included.

        Raises:
            KeyError: The cell has no such instance.
        """
        return [self.kinematics.column[joint] for joint in self.instances[instance].joints.values()]
