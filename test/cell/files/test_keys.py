"""Every key of every schema is obeyed, is judged, or is metadata. A new key fails here until it is one of these."""

import ast
import inspect
from pathlib import Path

import pytest

import cell_scene
from cell_scene.cell.files.entry import Entry
from cell_scene.cell.files.schemas import MODELS, schema_of

OBEYED = {
    "CellFile": """extends kind id base modules carrier scene_binding part plan trust_fragments world_frame margin_mm
        margins allowed_contacts ignored_detections unknown_obstacles triggered_cameras own_clocks foreign_frames
        package_paths planners topics defaults packml_sources gates zones plc_outputs requires ocm_version frames
        postures""",
    "Placed": """module posture joint_state requires capabilities signals evidence holds_position turns reset_runs
        watchdog_s trust_silence joint_states measured_joints max_age_s max_joint_speed joint_names joint_prefix
        srdf""",
    "InstanceEntry": "instance mount",
    "MountEntry": "pose on section_of offset",
    "CapabilitySettings": "touches attaches releases attach_link settles_within",
    "Settling": "joint range units",
    "EvidenceEntry": "when joint proves units",
    "CarrierEntry": "instance type located_on entry_mm transit_mm joint_state",
    "Transit": "travel lift",
    "PlannerEntry": "name backend robot foreign_objects namespace",
    "TopicsEntry": "tf tf_static clock packml joint_states detections",
    "MarginEntry": "between mm",
    "Defaults": """max_age_s min_confidence pose_error_mm pose_error_deg max_speed_mm_s translation_threshold_mm
        rotation_threshold_deg""",
    "PoseEntry": "xyz_mm rpy_deg",
    "ShapePose": "xyz rpy xyz_mm rpy_deg",
    "ShapeEntry": "id shape size radius length path scale units pose",
    # The plan.
    "PartEntry": "features seated_in",
    "FeatureEntry": "xyz_mm normal",
    "StepEntry": "step module op at move ptp lin search sequence for_each item_name on_fail",
    "MoveEntry": "joints path units",
    "OffsetEntry": "xyz_mm rpy_deg",
    "NamedFrameEntry": "parent",
    "PostureEntry": "deg mm",
    "TargetEntry": "frame xyz_mm rpy_deg offset_mm by_mm tool near spin speed_mm_s",
    # The scene binding.
    "SceneBindingFile": "contract_id rigid_objects rigidized_articulations articulations links collision_world_mode",
    "CellBinding": "contract_id",
    "Requirements": "scene_contract",
    "NamedEntry": "entity_id aliases",
    "BodyEntry": """dynamics semantic_type collision_role geometry frame pose_topic pose nominal_pose pool present
        rests_on region max_age_s min_confidence pose_error_mm pose_error_deg max_speed_mm_s locked_when
        translation_threshold_mm rotation_threshold_deg""",
    "RootEntry": "simulation_uid",
    "RigidObjectEntry": "default_grasp_affordance affordances slots becomes tool",
    "SlotsEntry": "frame first rows columns layers pitch_mm filled",
    "SuccessorEntry": "entity_id geometry by held_in",
    "RigidizedArticulationEntry": """locked_qpos joint_position_tolerance link_transform_tolerance
        default_grasp_affordance affordances""",
    "ArticulationEntry": "affordances",
    "LinkEntry": "articulation_id native_link_name affordances",
    "GraspEntry": "kind native_name revision relative_pose mesh_env_id internal_axis",
    "LinkGraspEntry": "grasp_link",
    "PlacementEntry": "kind native_name object_target_pose object_target_frame minimum_confidence is_default",
    # PackML sources.
    "PackMLSource": """topic type opcua modbus codes state mode production_modes step sequence watchdog_s keep_alive
        modules""",
    "OpcUaEntry": "url unit credentials security poll_s",
    "ModuleFieldsEntry": "state mode cycle capability numbers always_runs strokes signals",
    "StrokeEntry": "steps valve done_steps done",
    "ReadingEntry": "field bit equals",
    "ModbusEntry": "host port device poll_s",
    # The interlock.
    "GateEntry": "robot controller name tracking_error_mm stopping_distance_mm wait_s",
    "ZoneEntry": "name geometry required_by",
    "PlcOutputEntry": "opcua modbus word echo bits",
    # Modules, carriers and components.
    "Manifest": "id revision",
    "ModuleFile": "kind mechanical components capabilities comms state_machine",
    "CarrierFile": "kind mechanical",
    "ComponentFile": "geometry",
    "ComponentGeometry": "envelope",
    "Envelope": "length width height units",
    "Mechanical": "geometry structure frames mount located measured_joints own_links",
    "GeometryEntry": """collision_source urdf_fragment collision srdf package_paths xacro_args joint_limits use_visuals
        markers section_of top_links""",
    "StructureEntry": "link",
    "FrameEntry": "xyz_mm parent",
    "MountingFace": "footprint_mm keepout_mm",
    "LocatedEntry": "frame constraints",
    "Constraint": "feature governs",
    "ComponentEntry": "refdes ref pose link",
    "CapabilityEntry": """name timeout_s on_timeout actuates nominal_duration_s preconditions postconditions parameters
        requires motion named_state""",
    "Actuation": "joint to units",
    "Parameter": "type unit min max values",
    "MotionEntry": "frame approach_vec approach_mm retract_vec retract_mm clearance_mm",
    "Comms": "esi signals",
    "SignalEntry": "name type",
    "StateMachine": "abort_safe",
}
JUDGED = {  # The user is told unless they are harmless as written. test/cell/build/test_unread.py has the cases.
    "BaseEntry": "datum",
    "InstanceEntry": "tool calibration",
    "MountEntry": "station",
    "StepEntry": "params binds",
    "MotionEntry": "path",
    "Constraint": "tolerance",
    "Tolerance": "value unit",
}
METADATA = {  # They say nothing of where a body is, or of where it goes.
    "CellFile": """name description license controller safety ports nets links identity carriers record_sink produces
        mode_selector integration_id program_id profile runtime_services""",
    "BaseEntry": "grid",
    "InstanceEntry": "address consumables",
    "ShapeEntry": "note material",
    "StepEntry": "action note",
    "SceneBindingFile": "registry_id",
    "CellBinding": "registry_id",
    "Manifest": "ocm_version name vendor license description datasheet",
    "ModuleFile": "electrical process safety maintenance ports nets links",
    "Envelope": "note",
    "Mechanical": "mass_kg com_mm inertia_kgm2",
    "GeometryEntry": "visual",
    "FrameEntry": "note",
    "MountingFace": "interface",
    "ComponentEntry": "note",
    "CapabilityEntry": "summary results consumes",
    "MotionEntry": "approach_speed_mm_s hold_still",
}
TAKE_OTHER_KEYS = {
    "WaryEntry": {"PartEntry", "FeatureEntry", "MountingFace", "LocatedEntry", "ComponentGeometry"},
    "OpenEntry": {
        *("ComponentFile", "Constraint", "Tolerance", "Parameter", "Comms", "SignalEntry", "StateMachine"),
        "Requirements",
    },
}


def keys_in(ledger):
    return {(model, key) for model, keys in ledger.items() for key in keys.split()}


def subclasses_of(model):
    return {model}.union(*map(subclasses_of, model.__subclasses__()))


@pytest.fixture(scope="module")
def models():
    """Those that the published schemas use."""
    titles = {title for word in MODELS for title in (MODELS[word].__name__, *schema_of(word)["$defs"])}
    return [model for model in subclasses_of(Entry) if model.__name__ in titles]


def declared_keys(models):
    """Each key under the class that declares it, with its field."""
    owners = {owner for model in models for owner in model.__mro__ if issubclass(owner, Entry)}
    return {
        (owner.__name__, key): owner.model_fields[key]
        for owner in owners
        for key in inspect.get_annotations(owner)
        if key in owner.model_fields
    }


def test_every_key_is_accounted_for_once(models):
    accounted = sorted([*keys_in(OBEYED), *keys_in(JUDGED), *keys_in(METADATA)])
    assert accounted == sorted(declared_keys(models))


def test_only_metadata_is_published_as_unread(models):
    unread = {key for key, field in declared_keys(models).items() if field.description == "Accepted, and not read."}
    assert unread <= keys_in(METADATA)


@pytest.mark.slow
def test_some_code_reads_each_key_that_is_not_metadata():
    trees = [ast.parse(path.read_text()) for path in Path(cell_scene.__file__).parent.rglob("*.py")]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    read = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    read |= {node.value for node in nodes if isinstance(node, ast.Constant)}
    assert {(model, key) for model, key in keys_in(OBEYED) | keys_in(JUDGED) if key not in read} == set()


def test_no_other_mapping_takes_unknown_keys(models):
    found = {kind: set() for kind in TAKE_OTHER_KEYS}
    for model in (model for model in models if model.model_config["extra"] != "forbid"):
        found[next(base.__name__ for base in model.__mro__ if base.__name__ in found)].add(model.__name__)
    assert found == TAKE_OTHER_KEYS
