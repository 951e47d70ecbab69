"""Every code that a finding, a reason or a failure can carry. The manual's table is made from this file.

Codes that OCM defines begin with ``OCM_``, and ours with ``SCENE_``. Programs match on them, so none is ever renamed.
"""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

__all__ = ["ADVISORY_CODES", "CODES", "CODES_BY_TOPIC", "Code", "Effect"]


class Effect(StrEnum):
    """What a code does as a rule. Its meaning names the exceptions."""

    REFUSAL = "refusal"
    ADVICE = "advice"
    NOT_CLEAR = "not clear"
    ENDS_TRUST = "ends trust"
    NOTICE = "notice"
    FAILED_REQUEST = "failed request"


class Code(NamedTuple):
    """One code, such as ``SCENE_STALE``, with its effect and its meaning in Markdown."""

    name: str
    effect: Effect
    meaning: str


CODES_BY_TOPIC: Mapping[str, tuple[Code, ...]] = {
    "Files": (
        Code(
            "SCENE_YAML_INVALID",
            Effect.REFUSAL,
            "The file is not UTF-8 or not valid YAML, or has a repeated key, a tab or a decimal comma.",
        ),
        Code(
            "OCM_SCHEMA_INVALID",
            Effect.REFUSAL,
            "A key is unknown, missing, empty or under one that is not read, or a value is of the wrong kind. Frames "
            "have an unknown parent, or loop.",
        ),
        Code(
            "OCM_NOT_FOUND",
            Effect.REFUSAL,
            "A named file is missing, or a released module names neither a source nor a mesh. Under "
            "`trust_fragments`, advice for files that the fragment does not use.",
        ),
        Code(
            "OCM_UNIT_UNRECOGNISED",
            Effect.REFUSAL,
            "The unit is none of `mm cm m in ft deg rad`, or a size is given as an angle.",
        ),
        Code(
            "SCENE_INPUT_TOO_LARGE",
            Effect.REFUSAL,
            "A file is past one of the limits on size, nesting or number of entries.",
        ),
        Code(
            "SCENE_NAME_CONFLICT",
            Effect.REFUSAL,
            "Two instances, capabilities, planners, link IDs or JointState names are the same.",
        ),
        Code(
            "SCENE_KEY_IGNORED",
            Effect.REFUSAL,
            "A key has no effect where it stands. It is only advice if ignoring it can hide no geometry and no motion.",
        ),
        Code("SCENE_FILL_IN", Effect.ADVICE, "A value that `init` left for you to fill in is still `FILL_IN`."),
        Code(
            "SCENE_STATE_UNKNOWN",
            Effect.REFUSAL,
            "`posture` or `named_state` names no state that the SRDF has for these joints.",
        ),
        Code(
            "SCENE_SECTION_INVALID",
            Effect.REFUSAL,
            "A section of a URDF is not mounted in its whole, is placed twice, or parts a joint from its leader.",
        ),
        Code(
            "SCENE_ROBOT_BRANCHES",
            Effect.ADVICE,
            "One robot module holds separate mechanisms, such as two arms or an arm and a door.",
        ),
    ),
    "Geometry": (
        Code(
            "OCM_COLLISION_SOURCE_MISSING",
            Effect.REFUSAL,
            "A module has no `collision_source`. Advice under `trust_fragments`.",
        ),
        Code("OCM_DERIVED_POSE_MISSING", Effect.REFUSAL, "A component of a derived module has no pose."),
        Code(
            "OCM_DERIVED_ENVELOPE_MISSING",
            Effect.REFUSAL,
            "The envelope of a component of a derived module lacks its length, width, height or units.",
        ),
        Code(
            "OCM_ENVELOPE_OVERLAP",
            Effect.ADVICE,
            "The upright bounds of two derived components overlap, with every joint at zero.",
        ),
        Code(
            "OCM_AUTHORED_COLLISION_MISSING",
            Effect.REFUSAL,
            "An authored module's `collision` is absent or not a file. Advice under `trust_fragments`.",
        ),
        Code(
            "OCM_COMPONENT_OUTSIDE_COLLISION",
            Effect.REFUSAL,
            "An envelope sticks over 0.1 mm out of the authored geometry.",
        ),
        Code(
            "SCENE_COMPONENT_UNCHECKED",
            Effect.REFUSAL,
            "A component of an authored module has no pose or no envelope. Advice in a module without a source.",
        ),
        Code("SCENE_MESH_NOT_SOLID", Effect.REFUSAL, "Authored geometry is open, flat or inside out."),
        Code("OCM_UNKNOWN_COMPONENT", Effect.REFUSAL, "No component has this ID and revision."),
        Code("OCM_DUPLICATE_REFDES", Effect.REFUSAL, "Two components share a refdes."),
        Code(
            "OCM_LINK_UNKNOWN",
            Effect.REFUSAL,
            "The fragment lacks the link of a component or structure entry, or an `attach_link`.",
        ),
        Code(
            "SCENE_COLLISION_MISSING",
            Effect.REFUSAL,
            "A link has only a `<visual>`, or a module has no geometry at all.",
        ),
        Code(
            "SCENE_SIZE_IMPLAUSIBLE",
            Effect.REFUSAL,
            "A primitive or an envelope is under 1 mm or over 100 m at its longest, or a mesh without `units` is "
            "placed 10 m or more away.",
        ),
        Code(
            "SCENE_MESH_ADDED",
            Effect.ADVICE,
            "A module that is not authored has a `collision` mesh, which is added to its root link.",
        ),
        Code("SCENE_ORIGIN_IGNORED", Effect.ADVICE, "The frame `origin` has an offset, which moves nothing."),
    ),
    "URDF, SRDF and meshes": (
        Code("OCM_FRAGMENT_MALFORMED", Effect.REFUSAL, "The fragment is not well-formed XML."),
        Code(
            "SCENE_URDF_INVALID",
            Effect.REFUSAL,
            "An element or attribute is missing, repeated, misspelt or not a number.",
        ),
        Code(
            "SCENE_XACRO_FAILED",
            Effect.REFUSAL,
            "The xacro file cannot be expanded, or a plain URDF holds a macro call that may have added links.",
        ),
        Code(
            "SCENE_URDF_MACRO_IGNORED",
            Effect.ADVICE,
            "A plain URDF holds a macro call for a simulator, a controller or a material.",
        ),
        Code(
            "SCENE_JOINT_UNSUPPORTED",
            Effect.REFUSAL,
            "A joint is floating or planar, or follows a continuous joint without repeating each turn.",
        ),
        Code("SCENE_MIMIC_OUT_OF_LIMIT", Effect.ADVICE, "A leader drives its follower past the follower's own limits."),
        Code("SCENE_MESH_MISSING", Effect.REFUSAL, "A collision mesh or its package is not found."),
        Code(
            "SCENE_MESH_INVALID",
            Effect.REFUSAL,
            "A mesh is empty, damaged or of an unknown format. Advice for a `collision` mesh that the module does not "
            "need.",
        ),
        Code(
            "SCENE_MESH_IMPLAUSIBLE",
            Effect.REFUSAL,
            "A mesh's size suggests a wrong unit. Advice if its scale is stated, or in a URDF if under 100 m.",
        ),
        Code("SCENE_URDF_SLIP", Effect.ADVICE, "A URDF has a slip that changes nothing, and that ROS passes over."),
        Code("SCENE_SRDF_INVALID", Effect.REFUSAL, "The SRDF cannot be read."),
        Code("SCENE_SRDF_UNKNOWN_LINK", Effect.ADVICE, "The SRDF names a link that the fragment lacks."),
    ),
    "Joints and capabilities": (
        Code(
            "OCM_ACTUATION_JOINT_UNKNOWN",
            Effect.REFUSAL,
            "`actuates`, `settles_within` or `evidence` names a joint that the module's URDF lacks.",
        ),
        Code("OCM_ACTUATION_JOINT_FIXED", Effect.REFUSAL, "One of those keys names a fixed joint."),
        Code(
            "OCM_ACTUATION_UNIT_MISMATCH",
            Effect.REFUSAL,
            "An angle is given for a prismatic joint, or a length for one that turns.",
        ),
        Code(
            "OCM_ACTUATION_OUT_OF_LIMIT",
            Effect.REFUSAL,
            "A joint's target or range is outside its limits, or a limit is missing.",
        ),
        Code("OCM_ACTUATION_CONFLICT", Effect.REFUSAL, "One capability lists a joint twice."),
        Code(
            "OCM_JOINT_STATE_OUT_OF_LIMIT",
            Effect.REFUSAL,
            "An initial position, stated or the default 0, is outside the limits; or one is stated and a limit is "
            "missing.",
        ),
        Code(
            "OCM_JOINT_UNACTUATED",
            Effect.ADVICE,
            "No capability actuates a movable joint, and it is not in `measured_joints`.",
        ),
        Code("SCENE_JOINT_FOLLOWS", Effect.REFUSAL, "A mimic joint is given a position of its own."),
        Code("SCENE_JOINT_MOVES_NOTHING", Effect.REFUSAL, "An actuated joint moves no collision geometry."),
        Code(
            "SCENE_JOINT_UNBOUNDED",
            Effect.REFUSAL,
            "A prismatic joint, or a revolute one with followers, lacks a limit.",
        ),
        Code("OCM_CONDITION_UNKNOWN_SIGNAL", Effect.REFUSAL, "A condition names neither a signal nor a requirement."),
        Code(
            "SCENE_CONDITION_UNREAD",
            Effect.REFUSAL,
            "A condition compares a bool with text, has text after `<` or `>`, or is more than one comparison. "
            "Advice; the last is a refusal in `evidence`.",
        ),
        Code(
            "OCM_TIMEOUT_DISPOSITION_CONFLICT",
            Effect.REFUSAL,
            "A capability holds on a timeout, but the module is not `abort_safe`.",
        ),
    ),
    "Instances and layout": (
        Code(
            "OCM_UNKNOWN_MODULE",
            Effect.REFUSAL,
            "No such module or carrier type is found, or a step or planner names no instance.",
        ),
        Code("OCM_REVISION_MISMATCH", Effect.REFUSAL, "The manifest has another ID or revision than the reference."),
        Code("OCM_DRAFT_MODULE_REFERENCED", Effect.REFUSAL, "A placed module is at revision 0.x."),
        Code(
            "OCM_DANGLING_MOUNT",
            Effect.REFUSAL,
            "`mount.on` or `located_on` is malformed, names no instance, or loops.",
        ),
        Code(
            "OCM_CELL_INVALID",
            Effect.REFUSAL,
            "An instance has no mount, or its host lacks the link. `joint_state` names an unknown or fixed joint. A "
            "fragment is not one tree. `extends` loops. A planner does not say which robot it moves. The cell is "
            "empty.",
        ),
        Code("OCM_REQUIREMENT_UNBOUND", Effect.REFUSAL, "The cell does not bind a requirement of a capability."),
        Code(
            "OCM_REQUIREMENT_UNKNOWN_TARGET",
            Effect.REFUSAL,
            "A requirement is bound to a signal that does not exist.",
        ),
        Code(
            "OCM_WORKSPACE_OVERHANG",
            Effect.REFUSAL,
            "In the initial state, an instance that is no robot passes the base's bounds in X or Y.",
        ),
        Code("SCENE_KEEPOUT_VIOLATED", Effect.REFUSAL, "A module stands within another's `keepout_mm`."),
        Code(
            "SCENE_ENTITY_UNKNOWN",
            Effect.REFUSAL,
            "A name in `touches`, `attaches`, `releases`, `rests_on` or `allowed_contacts` resolves to nothing that "
            "fits.",
        ),
        Code(
            "SCENE_PACKML_SOURCE_INVALID",
            Effect.REFUSAL,
            "A PackML source is incomplete, or names an unknown instance, capability or signal.",
        ),
        Code(
            "SCENE_INTERLOCK_INVALID",
            Effect.REFUSAL,
            "A gate, zone or PLC output names something that the cell lacks, or what another has taken.",
        ),
        Code("SCENE_TRUST_UNUSED", Effect.ADVICE, "`trust_fragments` names a module that the cell does not place."),
        Code("SCENE_BACKEND_UNKNOWN", Effect.ADVICE, "A planner's back end is not built in."),
    ),
    "Carriers": (
        Code(
            "OCM_CARRIER_TYPE_HAS_CONTROL",
            Effect.REFUSAL,
            "A carrier type has `state_machine`, `comms` or `capabilities`.",
        ),
        Code("OCM_CARRIER_UNPLACED", Effect.REFUSAL, "A carrier's host declares no `located` datum."),
        Code("OCM_LOCATED_FRAME_UNKNOWN", Effect.REFUSAL, "A `located` datum names no frame of the module."),
        Code(
            "OCM_LOCATED_DOF_UNGOVERNED",
            Effect.REFUSAL,
            "No feature of a `located` datum governs one of the six degrees of freedom.",
        ),
        Code(
            "OCM_LOCATED_DOF_OVERCONSTRAINED",
            Effect.REFUSAL,
            "Two features of a datum govern the same degree of freedom.",
        ),
        Code(
            "OCM_LOCATED_TOLERANCE_MISSING",
            Effect.REFUSAL,
            "A feature gives no tolerance for a degree of freedom that it governs.",
        ),
        Code(
            "OCM_LOCATED_UNIT_MISMATCH",
            Effect.REFUSAL,
            "A tolerance is a length where an angle is needed, or the reverse.",
        ),
    ),
    "The plan": (
        Code("OCM_UNKNOWN_OP", Effect.REFUSAL, "The module has no such capability."),
        Code("OCM_UNKNOWN_PARAM", Effect.REFUSAL, "The capability has no such parameter."),
        Code(
            "OCM_PARAM_OUT_OF_BOUNDS",
            Effect.REFUSAL,
            "A value is beyond its bounds, not a number, or not among the allowed ones.",
        ),
        Code(
            "OCM_PART_DATUM_UNDECLARED",
            Effect.REFUSAL,
            "A step works at the part, and no instance has a `part_datum`, or several do.",
        ),
        Code(
            "SCENE_RECOVERY_UNCHECKED",
            Effect.ADVICE,
            "`on_fail` belongs to a step that moves nothing, so it has no known start and `verify` does not check it.",
        ),
        Code(
            "SCENE_PLAN_INVALID",
            Effect.REFUSAL,
            "A step names no usable feature, posture or tray, has a wrong joint, or has values that do not fit.",
        ),
        Code("SCENE_FRAME_INVALID", Effect.REFUSAL, "A frame is unknown, has a name twice, or is its own parent."),
        Code(
            "SCENE_MOVE_OUT_OF_LIMIT",
            Effect.REFUSAL,
            "A waypoint is outside a joint's limits, or a limit is missing.",
        ),
    ),
    "The scene binding": (
        Code("SCENE_ID_DUPLICATE", Effect.REFUSAL, "Two entities share an ID, or a module's link is listed twice."),
        Code("SCENE_ALIAS_CONFLICT", Effect.REFUSAL, "An alias or UID names two entities."),
        Code("SCENE_NATIVE_NAME_DUPLICATE", Effect.REFUSAL, "One parent has two entities with the same native name."),
        Code("SCENE_PARENT_UNKNOWN", Effect.REFUSAL, "A link names no articulation."),
        Code("SCENE_LINK_UNKNOWN", Effect.REFUSAL, "The instance has no link of that native name."),
        Code(
            "SCENE_DEFAULT_AFFORDANCE_INVALID",
            Effect.REFUSAL,
            "The default grasp is not one of the entity's own, or it has two defaults of one kind.",
        ),
        Code("SCENE_COLLISION_ROLE_MISSING", Effect.REFUSAL, "An entity has geometry and no `collision_role`."),
        Code(
            "SCENE_COLLISION_ROLE_CONFLICT",
            Effect.REFUSAL,
            "The role contradicts the entity's other keys, as with a static obstacle that moves.",
        ),
        Code("SCENE_GEOMETRY_MISSING", Effect.REFUSAL, "A collision entity has no geometry."),
        Code("SCENE_POSE_SOURCE_CONFLICT", Effect.REFUSAL, "An entity takes its pose from two places."),
        Code(
            "SCENE_SLOTS_INVALID",
            Effect.REFUSAL,
            "A tray's `slots` lack a pitch or a signal, name no frame, or stand beside a key of a single object.",
        ),
        Code("SCENE_TOOL_INVALID", Effect.REFUSAL, "An object's `tool` is no module on a moving link."),
        Code(
            "SCENE_REGION_INVALID",
            Effect.REFUSAL,
            "A region is no solid, or does not hold the object at its given pose.",
        ),
        Code("SCENE_POOL_INVALID", Effect.REFUSAL, "A pool has an entity's name, or its members differ in geometry."),
        Code("SCENE_CONTRACT_MISMATCH", Effect.REFUSAL, "`contract_id` differs from `requires.scene_contract`."),
        Code("SCENE_SIMULATION_UID_UNKNOWN", Effect.REFUSAL, "The file given to `--environment` lacks a UID."),
    ),
    "Checks": (
        Code("OCM_COLLISION_DETECTED", Effect.NOT_CLEAR, "In `verify --json`, a contact in the initial state."),
        Code("OCM_PATH_COLLISION", Effect.NOT_CLEAR, "In `verify --json`, a contact during a move or a stroke."),
        Code(
            "OCM_ACTUATION_DURATION_MISSING",
            Effect.NOT_CLEAR,
            "The plan calls a capability that has `actuates` and no `nominal_duration_s`.",
        ),
        Code(
            "OCM_PLAN_STEP_UNPLANNABLE",
            Effect.NOT_CLEAR,
            "A step has no `at`, `actuates` or duration, or no robot or frame can serve its `at`.",
        ),
        Code(
            "OCM_POSE_UNREACHABLE",
            Effect.NOT_CLEAR,
            "No posture within the limits reaches a feature, its standoff and its way out.",
        ),
        Code("SCENE_PRECONDITION_FALSE", Effect.NOT_CLEAR, "An earlier step made this step's precondition false."),
        Code("SCENE_SINGULARITY", Effect.NOT_CLEAR, "A `lin` passes a singularity, where the arm cannot follow it."),
        Code("SCENE_LIMIT_ON_THE_WAY", Effect.NOT_CLEAR, "A `lin` would take a joint past its limit."),
        Code("SCENE_SEARCH_FAILED", Effect.NOT_CLEAR, "The search found no way within its rounds. There may be one."),
        Code("SCENE_START_UNKNOWN", Effect.NOT_CLEAR, "A move begins from a joint that is known only as a range."),
        Code(
            "SCENE_HOLD_CHANGING",
            Effect.NOT_CLEAR,
            "The motion would move a part while jaws open or close on it. Wait until that stroke is reported complete.",
        ),
        Code("SCENE_PART_MISSING", Effect.NOT_CLEAR, "A capability that makes a part finds no blank in its fixture."),
        Code("SCENE_TOOL_DOCKED", Effect.NOT_CLEAR, "A capability of a tool is called while that tool is in its dock."),
        Code("SCENE_ROBOT_STALE", Effect.NOT_CLEAR, "A robot that the check needs has no fresh joint states."),
        Code(
            "SCENE_CHECK_UNDECIDED",
            Effect.NOT_CLEAR,
            "A pair was neither proven apart nor found to meet within the budget.",
        ),
        Code(
            "SCENE_MOTION_UNCHECKED",
            Effect.NOT_CLEAR,
            "Some recorded motion could not be judged, as when positions jump farther than a path may be long.",
        ),
        Code(
            "SCENE_SPEED_LIMIT",
            Effect.NOT_CLEAR,
            "A timed trajectory would take a joint past its speed limit, so the real motion would differ.",
        ),
    ),
    "Trust": (
        Code("SCENE_NEVER_SEEN", Effect.ENDS_TRUST, "An obstacle has no pose yet."),
        Code(
            "SCENE_PART_DROPPED",
            Effect.ENDS_TRUST,
            "A part was let go above its support. A release that would do so is not clear either.",
        ),
        Code(
            "SCENE_SLOT_UNEXPLAINED",
            Effect.ENDS_TRUST,
            "A tray's slot may be filled again while its own part is still elsewhere in the cell.",
        ),
        Code(
            "SCENE_TOOL_MISALIGNED",
            Effect.ENDS_TRUST,
            "A changer is not where it couples a tool. The stroke that would couple it is not clear either.",
        ),
        Code("SCENE_TOO_FAST", Effect.ENDS_TRUST, "An object is seen to move faster than its speed bound."),
        Code(
            "SCENE_STALE",
            Effect.ENDS_TRUST,
            "An obstacle's pose is older than its `max_age_s`, or it is not known where the obstacle was left.",
        ),
        Code("SCENE_CONFIDENCE_LOW", Effect.ENDS_TRUST, "An obstacle's last sighting was below its `min_confidence`."),
        Code(
            "SCENE_POSE_INVALID",
            Effect.ENDS_TRUST,
            "An obstacle's last pose, or a pose in a request, is not finite or not rigid.",
        ),
        Code("SCENE_STATIC_MOVED", Effect.ENDS_TRUST, "A static obstacle is seen away from its place."),
        Code("SCENE_POOL_EXHAUSTED", Effect.ENDS_TRUST, "More parts of a class are seen than its pool has IDs."),
        Code("SCENE_ATTACHMENT_UNKNOWN", Effect.ENDS_TRUST, "It is not known what a gripper holds."),
        Code("SCENE_ATTACHED_ELSEWHERE", Effect.ENDS_TRUST, "A held part is seen away from its holder."),
    ),
    "Actuation": (
        Code("SCENE_PACKML_STATE_UNKNOWN", Effect.NOTICE, "The state is not in the source's code table."),
        Code("SCENE_PACKML_CAPABILITY_UNKNOWN", Effect.NOTICE, "A run has no name, or one that the module lacks."),
        Code("SCENE_PACKML_RUN_MISSED", Effect.NOTICE, "The cycle counter shows a run that was not seen."),
        Code("SCENE_PACKML_SOURCE_LOST", Effect.NOTICE, "The source is dead, or messages were lost."),
        Code("SCENE_STROKE_TIMEOUT", Effect.NOTICE, "A run is past its `timeout_s`."),
        Code("SCENE_POSTCONDITION_FALSE", Effect.NOTICE, "A run completed with a false postcondition."),
        Code(
            "SCENE_JOINT_CONTRADICTED",
            Effect.NOTICE,
            "A joint is measured away from where its last capability left it. Both places are covered.",
        ),
        Code(
            "SCENE_JOINT_OUT_OF_LIMIT",
            Effect.NOTICE,
            "A joint is measured over 5% of its travel beyond a limit, probably in other units. Its travel is covered "
            "too.",
        ),
        Code(
            "SCENE_JOINT_TOO_FAST",
            Effect.NOTICE,
            "A joint that nothing commands has kept up more than its speed limit. It is padded for that speed now.",
        ),
        Code(
            "SCENE_JOINT_NOT_MEASURED",
            Effect.NOTICE,
            "A joint's states may be the fillers of `joint_state_publisher`, so it has its whole travel. If it has a "
            "sensor, list it in `measured_joints`.",
        ),
        Code("SCENE_JOINT_CONFLICT", Effect.ENDS_TRUST, "Two publishers report one joint at different positions."),
    ),
    "Inputs": (
        Code(
            "SCENE_MESSAGE_MALFORMED",
            Effect.NOTICE,
            "A message does not fit its topic's type, or passes a limit. On a detections topic this ends trust for 5 "
            "s. On a PackML topic, every module heard or confirmed there gets its whole travel.",
        ),
        Code("SCENE_LAG_GROWING", Effect.ENDS_TRUST, "A source is falling behind."),
        Code(
            "SCENE_SOURCE_LATE",
            Effect.NOTICE,
            "A source is always later than its `max_age_s`. Motion is padded for that, but a stroke is heard of that "
            "late.",
        ),
        Code("SCENE_STAMP_FROZEN", Effect.NOTICE, "A source's stamp has not advanced for 1 s."),
        Code("SCENE_STAMP_IN_FUTURE", Effect.NOTICE, "A message was dropped because its stamp is in the future."),
        Code("SCENE_TIME_JUMPED", Effect.NOTICE, "Time went back, and a new epoch began."),
        Code("SCENE_TF_INVALID", Effect.NOTICE, "A transform has an empty frame, or a frame as its own parent."),
        Code("SCENE_TF_NO_COMMON_TIME", Effect.NOTICE, "The edges of a chain have no moment in common."),
        Code(
            "SCENE_DETECTION_UNKNOWN",
            Effect.ENDS_TRUST,
            "A camera shows something that the cell lacks, and it cannot be covered.",
        ),
        Code("SCENE_DETECTION_CONFLICT", Effect.ENDS_TRUST, "Two sightings of one object do not fit together."),
        Code("SCENE_DETECTION_UNPLACED", Effect.ENDS_TRUST, "TF does not give the camera's pose at the stamp."),
        Code("SCENE_PACKML_UNKNOWN_INSTANCE", Effect.NOTICE, "A report names a module that the cell lacks."),
        Code(
            "SCENE_SOURCE_SILENT",
            Effect.ENDS_TRUST,
            "A camera, or the source of an absent object, gives no recent sign of life.",
        ),
        Code(
            "SCENE_CLOCK_UNKNOWN",
            Effect.ENDS_TRUST,
            "A source's stamps are over 10 s old, and `own_clocks` does not say that its clock is off.",
        ),
        Code("SCENE_TF_DISAGREES", Effect.ENDS_TRUST, "TF has a link elsewhere than the cell file does."),
        Code(
            "SCENE_TF_GUESSED",
            Effect.ENDS_TRUST,
            "An object's frame hangs under a joint value that cell_scene made up for MoveIt.",
        ),
        Code(
            "SCENE_DETECTION_COVERED",
            Effect.NOTICE,
            "Something that the cell lacks is covered by one of its `unknown_obstacles`.",
        ),
    ),
    "Replay": (
        Code("SCENE_BAG_CUT_OFF", Effect.NOTICE, "A file of the bag ends early."),
        Code("SCENE_BAG_DAMAGED", Effect.NOTICE, "Part of a file cannot be read."),
        Code("SCENE_BAG_FILE_MISSING", Effect.NOTICE, "One file of a split bag is gone."),
        Code("SCENE_BAG_TIME_ZERO", Effect.NOTICE, "Messages logged at time 0 count as logged with the next."),
        Code("SCENE_START_STATE", Effect.NOTICE, "The starting state is a recorded one, or `--assume` does not fit."),
        Code("SCENE_TOPIC_MISSING", Effect.NOTICE, "The bag lacks a topic that the cell needs."),
        Code("SCENE_FRAME_MISSING", Effect.NOTICE, "The bag lacks a TF frame that the cell needs."),
        Code("SCENE_JOINT_MISSING", Effect.NOTICE, "The bag lacks a measured joint."),
        Code("SCENE_INSTANCE_MISSING", Effect.NOTICE, "The bag has no PackML report of a module."),
        Code(
            "SCENE_TOPIC_UNREADABLE",
            Effect.NOTICE,
            "A topic has another type or encoding, or a definition that cannot be used, and was left out.",
        ),
        Code("SCENE_FIELDS_UNREAD", Effect.NOTICE, "A `PackMLStatus` has fields that ours lacks."),
        Code("SCENE_JOURNAL_GAP", Effect.NOTICE, "The journal lacks entries, so the replay is not exact."),
    ),
    "Nodes": (
        Code("SCENE_DIGEST_MISMATCH", Effect.REFUSAL, "A node in the namespace runs other cell files."),
        Code("SCENE_ALREADY_RUNNING", Effect.REFUSAL, "Another node already does this job for the cell."),
        Code("SCENE_PERMIT_AMBIGUOUS", Effect.REFUSAL, "Two capabilities would share one permit topic."),
        Code("SCENE_CLOCK_SILENT", Effect.ENDS_TRUST, "`use_sim_time` is set, and `/clock` is silent."),
        Code("SCENE_NO_SNAPSHOT", Effect.ENDS_TRUST, "No snapshot has arrived."),
        Code("SCENE_PROVIDER_QUIET", Effect.ENDS_TRUST, "The provider's heartbeat has stopped."),
        Code("SCENE_SNAPSHOT_UNREADABLE", Effect.ENDS_TRUST, "A snapshot is damaged, or of another cell."),
        Code("SCENE_UNKNOWN_ENTITY", Effect.FAILED_REQUEST, "No entity has this ID or alias."),
        Code("SCENE_UNKNOWN_INSTANCE", Effect.FAILED_REQUEST, "The cell has no such instance."),
        Code("SCENE_UNKNOWN_CAPABILITY", Effect.FAILED_REQUEST, "The instance has no such capability."),
        Code("SCENE_UNKNOWN_PLANNER", Effect.FAILED_REQUEST, "The cell has no such planner."),
        Code("SCENE_UNKNOWN_WATCH", Effect.FAILED_REQUEST, "No such trajectory is being watched."),
        Code("SCENE_WRONG_KIND", Effect.FAILED_REQUEST, "The entity is of another kind than the one asked for."),
        Code("SCENE_NO_GEOMETRY", Effect.FAILED_REQUEST, "The entity has no geometry of its own."),
        Code("SCENE_AFFORDANCE_UNSUPPORTED", Effect.FAILED_REQUEST, "No affordance fits the request."),
        Code("SCENE_AFFORDANCE_AMBIGUOUS", Effect.FAILED_REQUEST, "Several affordances fit, and none is the default."),
        Code(
            "SCENE_UNTRUSTED",
            Effect.FAILED_REQUEST,
            "An affordance's world pose was asked for, and its owner's pose is not known now.",
        ),
        Code("SCENE_TOO_MANY_WATCHES", Effect.FAILED_REQUEST, "Too many trajectories are watched already."),
        Code(
            "SCENE_REQUEST_REFUSED",
            Effect.FAILED_REQUEST,
            "Something else is wrong with the request. The message says what.",
        ),
    ),
}

CODES: Mapping[str, Code] = {code.name: code for codes in CODES_BY_TOPIC.values() for code in codes}
"""By name."""

ADVISORY_CODES = frozenset(name for name, code in CODES.items() if code.effect is Effect.ADVICE)
"""The findings that stop nothing."""
