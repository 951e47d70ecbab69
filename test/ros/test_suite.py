"""`cell-scene run` in one process, driven and watched from another."""

import json
import signal

import pytest
from cell_scene_ros import srv
from cell_scene_ros.msg import JointRanges, Manifest, SceneSnapshot, Verdict
from geometry_msgs.msg import Point, Pose, Quaternion
from rcl_interfaces.srv import DescribeParameters, ListParameters
from std_msgs.msg import Bool
from support.live import DEADLINE_S, LATCHED, cell_scene, codes, jaw_range, trajectory, xyz_of
from support.live_cell import CLOSED, INTO_NEST, JOINTS, OPEN, PARKED, STROKE, ZIGZAG, write_cell
from vision_msgs.msg import Detection3D, Detection3DArray, ObjectHypothesisWithPose
from visualization_msgs.msg import MarkerArray

from cell_scene.cell.load import load_cell
from cell_scene.ros.client import SceneClient, SceneUnavailable
from cell_scene.ros.runtime.peers import ROLES

JAWS = {"nest1__left", "nest1__right"}
PLACE_ON = "affordance.place.on"


@pytest.fixture(scope="module")
def running(shared_rig):
    shared_rig.launch_suite(write_cell(shared_rig.folder))
    shared_rig.settled(STROKE)  # Nothing has shown where the jaws are, so they have their whole travel.
    return shared_rig


@pytest.fixture
def cell(running):
    running.move_tool(PARKED)
    running.bring_to("unclamp", OPEN)
    return running


def test_the_answer_turns_from_clear_to_blocked_when_the_stroke_starts(cell):
    before = cell.snapshot()
    assert xyz_of(before, "pallet") == (0.0, 0.6, 0.02)
    assert cell.check().verdict == "clear"

    cell.plant.begin("clamp")
    closing = cell.settled(STROKE)
    assert closing.collision_revisions[0] > before.collision_revisions[0]
    result = cell.check()
    assert (result.verdict, set(result.contact_a), set(result.contact_b)) == ("blocked", {"robot1__tool"}, JAWS)
    assert result.collision_revision >= closing.collision_revisions[0]

    cell.plant.enter("COMPLETE", "clamp")
    cell.settled(CLOSED)
    assert set(cell.check().contact_b) == JAWS


def test_a_late_subscriber_gets_the_whole_scene_and_the_manifest(cell):
    with (
        cell.recording(SceneSnapshot, "scene/snapshot", LATCHED) as snapshots,
        cell.recording(Manifest, "scene/manifest", LATCHED) as manifests,
        cell.recording(JointRanges, "scene/joint_ranges", LATCHED) as ranges,
    ):
        cell.until(lambda: snapshots and manifests and ranges)
        cell.until(lambda: ranges[-1].high[ranges[-1].names.index("nest1__jaw_left")] == 0.0)
    assert jaw_range(snapshots[0]) == OPEN
    assert set(snapshots[0].entity_ids) == {entity.entity_id for entity in manifests[0].entities}
    assert snapshots[0].digest == manifests[0].digest == load_cell(cell.folder / "cell.yaml").digest


def test_names_resolve_singly_and_in_bulk(running):
    one = running.call(srv.ResolveName, "scene/resolve_name", name="carrier_7", expected_kind="object")
    assert (one.success, one.entity_id, one.kind) == (True, "pallet", "object")
    many = running.call(
        srv.ResolveNames, "scene/resolve_names", names=["tag_12", "palet", "nest1"], expected_kind="object"
    )
    assert (many.success, many.entity_ids) == (False, ["part", "", ""])
    assert [each.code for each in many.failures] == ["", "SCENE_UNKNOWN_ENTITY", "SCENE_WRONG_KIND"]
    assert many.failure.near_matches[0] == "pallet"


def test_the_registry_lists_describes_and_gives_geometry(running):
    moving = running.call(srv.ListEntities, "scene/list_entities", parent="nest1", collision_role="dynamic")
    assert set(moving.entity_ids) == JAWS
    jaw = running.call(srv.DescribeEntity, "scene/describe_entity", name="nest1__left").entity
    assert (jaw.kind, jaw.parent, jaw.native_name) == ("link", "nest1", "left")
    geometry = running.call(srv.GetGeometry, "scene/get_geometry", name="robot1__tool")
    assert list(geometry.primitives[0].dimensions) == [0.04, 0.04, 0.1]
    assert geometry.primitive_poses[0].position.z == 0.05


def test_an_affordance_is_grounded_where_the_camera_sees_its_owner(cell):
    found = cell.call(
        srv.ResolveAffordance, "scene/resolve_affordance", entity="carrier_7", capability=PLACE_ON, ground=True
    )
    assert found.affordance.entity_id == "pallet_top", found.failure
    assert (found.pose.header.frame_id, found.pose.pose.position.y) == ("world", pytest.approx(0.6))


NO_TURN = Pose(orientation=Quaternion(w=0.0))


@pytest.mark.parametrize(
    ("service", "name", "fields", "code", "near"),
    [
        (srv.ResolveName, "resolve_name", {"name": ""}, "SCENE_UNKNOWN_ENTITY", None),
        (
            srv.ResolveName,
            "resolve_name",
            {"name": "pallet", "expected_kind": "obj"},
            "SCENE_REQUEST_REFUSED",
            "object",
        ),
        (srv.ResolveAffordance, "resolve_affordance", {"entity": "pallet"}, "SCENE_AFFORDANCE_UNSUPPORTED", PLACE_ON),
        (srv.GetGeometry, "get_geometry", {"name": "nest1"}, "SCENE_NO_GEOMETRY", "nest1__base"),
        (srv.Detach, "detach", {"object": "pallet"}, "SCENE_REQUEST_REFUSED", None),
        (srv.Attach, "attach", {"object": "part", "link": "robot1__tol"}, "SCENE_UNKNOWN_ENTITY", "robot1__tool"),
        (
            srv.Attach,
            "attach",
            {"object": "part", "link": "robot1__tool", "use_pose": True, "pose": NO_TURN},
            "SCENE_POSE_INVALID",
            None,
        ),
        (
            srv.ConfirmState,
            "confirm_state",
            {"instance": "nest", "capability": "clamp"},
            "SCENE_UNKNOWN_INSTANCE",
            "nest1",
        ),
        (
            srv.CheckStroke,
            "check_stroke",
            {"instance": "nest1", "capability": "clmp"},
            "SCENE_UNKNOWN_CAPABILITY",
            "clamp",
        ),
        (srv.CheckTrajectory, "check_trajectory", {}, "SCENE_REQUEST_REFUSED", None),
        (
            srv.CheckTrajectory,
            "check_trajectory",
            {"trajectory": trajectory([[0.0], [0.1, 0.2]])},
            "SCENE_REQUEST_REFUSED",
            None,
        ),
        (
            srv.CheckTrajectory,
            "check_trajectory",
            {"trajectory": trajectory([[0.0, float("nan")]])},
            "SCENE_REQUEST_REFUSED",
            None,
        ),
        (srv.CheckTrajectory, "check_trajectory", {"planner": "robot"}, "SCENE_UNKNOWN_PLANNER", "robot1"),
        (srv.WatchTrajectory, "watch_trajectory", {"watch_id": "nobody"}, "SCENE_UNKNOWN_WATCH", None),
    ],
)
def test_a_bad_request_fails_with_a_code_and_near_matches(running, service, name, fields, code, near):
    response = running.call(service, f"scene/{name}", **fields)
    assert (response.success, response.failure.code) == (False, code)
    assert response.failure.message
    assert near is None or near in response.failure.near_matches


def test_the_permit_is_withdrawn_while_the_tool_is_between_the_jaws(cell):
    with cell.recording(Bool, "scene/permit/nest1/clamp") as permits:
        cell.until(lambda: permits and permits[-1].data)
        cell.move_tool(INTO_NEST[-1])
        stroke = cell.call(srv.CheckStroke, "scene/check_stroke", instance="nest1", capability="clamp").result
        assert (stroke.verdict, set(stroke.contact_b)) == ("blocked", {"robot1__tool"})
        cell.until(lambda: not permits[-1].data)
        cell.move_tool(PARKED)
        cell.until(lambda: permits[-1].data)


def test_a_watched_plan_is_overtaken_by_the_clamp(cell):
    with cell.recording(Verdict, "scene/watched") as verdicts:
        first = cell.call(
            srv.WatchTrajectory, "scene/watch_trajectory", watch_id="dip", trajectory=trajectory(INTO_NEST)
        )
        assert first.result.verdict == "clear"
        cell.plant.begin("clamp")
        cell.until(lambda: verdicts and verdicts[-1].verdict == "blocked")
    assert (verdicts[-1].watch_id, set(verdicts[-1].contact_b)) == ("dip", JAWS)
    assert cell.call(srv.WatchTrajectory, "scene/watch_trajectory", watch_id="dip").success


def test_markers_set_sweeps_apart(cell):
    with cell.recording(MarkerArray, "scene/markers") as arrays:
        cell.plant.begin("clamp")
        cell.until(lambda: arrays and {each.text for each in arrays[-1].markers if each.ns == "sweep"} == JAWS)
    assert {each.text for each in arrays[-1].markers if each.ns == "exact"} == {"nest1__base", "pallet"}


def test_an_operator_confirms_where_interrupted_jaws_stand(cell):
    cell.plant.enter("ABORTED")
    cell.settled(STROKE)
    response = cell.call(srv.ConfirmState, "scene/confirm_state", instance="nest1", capability="clamp")
    assert response.success
    assert jaw_range(cell.snapshot(lambda each: each.version >= response.version)) == CLOSED


def test_a_detected_part_is_attached_carried_detached_and_removed(cell):
    camera = cell.node.create_publisher(Detection3DArray, "detections", 10)
    seen = Detection3D(id="tag_12", results=[ObjectHypothesisWithPose()])
    seen.results[0].hypothesis.score = 1.0
    seen.bbox.center.position = seen.results[0].pose.pose.position = Point(z=0.28)

    def sighted(snapshot):
        message = Detection3DArray(detections=[seen])
        message.header.frame_id, message.header.stamp = "world", cell.plant.stamp("camera")
        camera.publish(message)
        return xyz_of(snapshot, "part") == (0.0, 0.0, 0.28)

    cell.snapshot(sighted)
    assert cell.call(srv.Attach, "scene/attach", object="tag_12", link="robot1__tool").success
    cell.plant.positions = [0.1, 0.3]
    carried = cell.snapshot(lambda each: xyz_of(each, "part") == (0.1, 0.0, 0.28))
    assert (carried.attached_ids, carried.entity_ids.count("part")) == (["part"], 1)

    detached = cell.call(srv.Detach, "scene/detach", object="part")
    left = cell.snapshot(lambda each: each.version >= detached.version)
    assert (left.attached_ids, xyz_of(left, "part")) == ([], (0.1, 0.0, 0.28))

    removed = cell.call(srv.SetPresence, "scene/set_presence", object="part", present=False)
    gone = cell.snapshot(lambda each: each.version >= removed.version)
    assert gone.presence[gone.entity_ids.index("part")] == SceneSnapshot.ABSENT
    assert not codes(cell.settled(OPEN).reasons)


def test_a_stroke_gets_through_beside_a_long_check(cell):
    """How little the check delays it is measured by scripts/bench."""
    answer = cell.ask(srv.CheckTrajectory, "scene/check_trajectory", trajectory=trajectory(ZIGZAG))
    cell.plant.begin("clamp")
    cell.settled(STROKE)
    cell.until(answer.done)
    assert answer.result().success
    assert cell.check(ZIGZAG[:2]).verdict == "blocked"


def test_a_planner_is_served_by_the_client(cell):
    with SceneClient(namespace=cell.namespace, timeout_s=DEADLINE_S) as scene:
        before = scene.wait_until_trusted(DEADLINE_S)
        assert scene.check(JOINTS, INTO_NEST).verdict == "clear"
        dipped = dict(zip(["robot1__x", "robot1__z"], INTO_NEST[-1], strict=True))
        assert not scene.mirror(timeout_s=DEADLINE_S).contacts(dipped)
        cell.plant.begin("clamp")
        scene.wait_for_revision(before.revision + 1, before.epoch, DEADLINE_S)
        scene.wait_for(lambda snapshot: snapshot.range_of("nest1", "jaw_left") == STROKE, DEADLINE_S)
        assert scene.check(JOINTS, INTO_NEST).verdict == "blocked"
        touches = scene.mirror(timeout_s=DEADLINE_S).contacts(dipped)
        assert {name for touch in touches for name in (touch.a, touch.b)} == {"robot1__tool", *JAWS}
        with pytest.raises(SceneUnavailable, match="It is trusted, at revision"):
            scene.wait_for_revision(10**9, before.epoch, 0.01)


def test_status_shows_trust_sources_and_applied_revisions(cell):
    result = cell_scene("status", "--json", "--namespace", cell.namespace, "--timeout", 60)
    status = json.loads(result.stdout)
    assert (result.returncode, status["trusted"], set(status["nodes"])) == (0, True, set(ROLES))
    assert {"pallet", "nest1"} <= status["ages_s"].keys()
    assert status["planners"]["robot1"]["collision_revision"] > 0


@pytest.mark.parametrize("role", ROLES)
def test_every_parameter_is_described(running, role):
    names = running.call(ListParameters, f"{role}/list_parameters").result.names
    ours = [name for name in names if name not in ("use_sim_time", "start_type_description_service")]
    descriptors = running.call(DescribeParameters, f"{role}/describe_parameters", names=ours).descriptors
    assert "cell" in ours
    assert all(each.description for each in descriptors)


def test_a_second_run_in_the_same_namespace_is_refused(cell):
    second = cell.launch("second", cell.programs["run"].command)
    assert second.wait() == 1
    assert "SCENE_ALREADY_RUNNING" in second.output
    cell.settled(OPEN)


def test_an_interrupt_ends_the_suite_cleanly(rig):
    run = rig.launch_suite(write_cell(rig.folder))
    rig.settled(STROKE)
    assert run.stop(signal.SIGINT) == 0
    assert "Traceback" not in run.output
