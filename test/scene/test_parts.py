"""A part moves with what carries it, is pushed by jaws, falls, and stays put while it is hidden."""

import numpy as np
import pytest
from support.cells import CellFiles, binding, box, capability, joint, link, placed, pose, rigid_object
from support.gripper_cell import AT_NEST, AT_PALLET, CELL, HOME, ON_PALLET, Live, padding_m, why
from support.handling import gantry, hand, move, op, xyz_mm

from cell_scene.actuation.packml import State, Status
from cell_scene.geometry.poses import pose_from_xyz_rpy
from cell_scene.messages.snapshot import SnapshotCodec
from cell_scene.planners.checks import Checker
from cell_scene.programs import verify_plan
from cell_scene.scene.offline import OfflineScene
from cell_scene.scene.parts.pushing import jaws_of
from cell_scene.scene.provider import CellProvider
from cell_scene.timing import to_ns
from cell_scene.world.world import world_of


def at(x=0.0, y=0.0, z=0.0, yaw_deg=0.0):
    return pose_from_xyz_rpy((x, y, z), (0, 0, np.radians(yaw_deg)))


def shuttle(files):
    """Its slide is 40 mm high, and goes from y = 300 mm to y = 0."""
    urdf = link("bed", (0.1, 0.5, 0.02), (0, 0.15, 0.01)) + link("slide", (0.1, 0.1, 0.02))
    urdf += joint("s", "prismatic", "bed", "slide", (0, 0.3, 0.03), (0, -1, 0), (0, 0.3))
    verbs = [capability("advance", ("s", 300, "mm")), capability("retract", ("s", 0, "mm"))]
    return placed("shuttle1", files.module("shuttle", urdf, capabilities=verbs), (500, 0, 0), trust_silence=True)


@pytest.fixture
def files(tmp_path):
    return CellFiles(tmp_path)


def picking_cell(files, part, *modules, plan=(), **keys):
    modules = [gantry(files), hand(files, **keys), *modules]
    return files.load(base=files.table(), modules=modules, scene_binding=binding(part), plan=list(plan))


@pytest.mark.parametrize("keys", [{"rests_on": "shuttle1"}, {}])
def test_a_part_rides_on_a_shuttle_in_snapshots_and_in_sweeps(files, keys):
    part = rigid_object("part", pose=pose((500, 300, 60)), **keys)
    scene = OfflineScene(files.load(modules=[shuttle(files)], scene_binding=binding(part)))
    assert scene.snapshot.supports == {"part": "shuttle1__slide"}
    sweep = world_of(scene.begin("shuttle1", "advance"))["part"]
    corners = np.concatenate([shape.outline for shape in sweep.shapes]) @ sweep.pose[:3, :3].T + sweep.pose[:3, 3]
    assert (corners[:, 1].min(), corners[:, 1].max()) == pytest.approx((-0.02, 0.32), abs=1e-3)
    arrived = scene.complete("shuttle1", "advance")
    assert (xyz_mm(arrived), arrived.trusted, arrived.attachments) == ([500, 0, 60], True, {})
    decoded = (codec := SnapshotCodec(scene.cell)).decode(codec.encode(arrived))
    assert (decoded.supports, decoded.riders["part"].link) == (arrived.supports, "shuttle1__slide")


def test_a_permit_covers_the_part_that_rides_along(files):
    part = rigid_object("part", (40, 40, 80), pose=pose((500, 300, 80)), rests_on="shuttle1")
    bridge = rigid_object("bridge", (200, 20, 20), "static", pose=pose((500, 150, 110)))
    cell = files.load(modules=[shuttle(files)], scene_binding=binding(part, bridge))
    result = Checker(cell).check_stroke(OfflineScene(cell).snapshot, "shuttle1", "advance")
    assert [contact.pair for contact in result.contacts] == [{"part", "bridge"}]


def test_a_part_rides_on_a_tray_that_rides_on_a_shuttle(files):
    tray = rigid_object("tray", (80, 80, 10), pose=pose((500, 300, 45)), rests_on="shuttle1")
    part = rigid_object("part", pose=pose((510, 300, 70)), rests_on="tray")
    scene = OfflineScene(files.load(modules=[shuttle(files)], scene_binding=binding(part, tray)))
    arrived = scene.run("shuttle1", "advance")
    assert (xyz_mm(arrived), arrived.riders["part"].link) == ([510, 0, 70], "shuttle1__slide")


def test_a_seen_part_goes_with_its_shuttle_out_of_sight_and_late_sightings_do_not_hold_it_back(files):
    cell = files.load(modules=[shuttle(files)], scene_binding=binding(rigid_object("part", rests_on="shuttle1")))
    provider = CellProvider(cell)

    def step(seconds, state=None, verb="", y=None):
        now_ns = to_ns(seconds)
        if state:
            provider.observe_status(Status("shuttle1", state, verb), now_ns)
        if y is not None:
            provider.observe_poses([0], at(0.5, y, 0.06)[None], now_ns, now_ns=now_ns, lag_ns=to_ns(0.3))
        return provider.tick(now_ns)

    step(0.1, State.EXECUTE, "retract")
    step(0.2, State.COMPLETE, "retract")
    assert step(0.6, y=0.3).supports == {"part": "shuttle1__slide"}
    step(0.7, State.EXECUTE, "advance")
    assert step(1.1, y=0.25).trusted
    step(1.2, State.COMPLETE, "advance")
    late = step(1.3, y=0.1)
    assert (late.trusted, xyz_mm(late)) == (True, [500, 0, 60])
    assert step(60).trusted
    assert xyz_mm(step(61, y=0.2)) == [500, 200, 60]


def test_a_part_that_nothing_watches_follows_its_tracked_pallet_and_shares_its_padding(files):
    pallet = rigid_object("pallet", (200, 200, 40), frame="pallet")
    part = rigid_object("part", pose=pose((500, 300, 60)), rests_on="pallet")
    provider = CellProvider(files.load(scene_binding=binding(pallet, part)))
    for step in range(40):
        y = np.interp(step, [5, 25], [0.3, 0])
        provider.observe_poses([0], at(0.5, y, 0.02)[None], step * 10**8, now_ns=step * 10**8)
        snapshot = provider.tick(step * 10**8)
        assert snapshot.trusted
        assert xyz_mm(snapshot) == pytest.approx([500, 1000 * y, 60], abs=0.2)
        assert padding_m(snapshot) >= padding_m(snapshot, "pallet")
    provider.set_presence("pallet", False)
    assert why(provider.tick(4 * 10**9)) == ["SCENE_STALE"]


def test_a_part_is_lost_if_its_only_support_is_first_seen_elsewhere(files):
    pallet = rigid_object("pallet", (200, 200, 40), frame="pallet")
    part = rigid_object("part", pose=pose((500, 300, 60)), rests_on="pallet")
    provider = CellProvider(files.load(scene_binding=binding(pallet, part)))
    provider.observe_poses([0], at(0.5, -0.3, 0.02)[None], 0, now_ns=0)
    assert "which is not known to be under it" in provider.tick(0).reasons[0].message


@pytest.mark.parametrize("seed", range(8))
def test_fingers_centre_a_part_and_turn_it_flat(files, seed):
    off_mm, yaw_deg = np.random.default_rng(seed).uniform((-12, -10), (12, 10)).round(1).tolist()
    start = pose((200, off_mm, 30), (0, 0, yaw_deg))
    scene = OfflineScene(picking_cell(files, rigid_object("part", (40, 40, 60), pose=start, rests_on="__base__")))
    scene.move({"robot1__x": 0.2, "robot1__z": 0.08})
    assert 1000 * padding_m(scene.begin("hand1", "grip")) >= abs(off_mm) - 0.01
    gripped = scene.complete("hand1", "grip")
    np.testing.assert_allclose(gripped.pose_of("part"), at(0.2, 0, 0.03), atol=2e-4 if abs(yaw_deg) > 1 else 0.02)
    assert padding_m(gripped) == pytest.approx(0, abs=1e-9)


def test_a_part_between_jaws_whose_controller_is_lost_is_padded_for_the_push_that_may_have_come(files):
    nest = placed("nest1", files.nest(), capabilities={"clamp": {"touches": ["part"]}})
    scene = OfflineScene(files.load(modules=[nest], scene_binding=binding(rigid_object("part", pose=pose((4, 0, 40))))))
    scene.source_lost("nest1")
    assert padding_m(scene.snapshot) == pytest.approx(0.004, abs=1e-5)


def test_a_vice_pushes_a_part_against_its_fixed_jaw(files):
    structure = [box((100, 200, 20), (0, 0, -10)), box((100, 20, 20), (0, 40, 10))]
    structure.append(box((100, 20, 20), (0, -50, 10), link="jaw"))
    urdf = link("body") + link("jaw") + joint("jaw", "prismatic", "body", "jaw", axis=(0, 1, 0), limits=(0, 0.05))
    verbs = [capability("clamp", ("jaw", 50, "mm"))]
    vice = files.module("vice", urdf, capabilities=verbs, mechanical={"structure": structure})
    modules = [placed("vice1", vice, capabilities={"clamp": {"touches": ["part"]}})]
    cell = files.load(modules=modules, scene_binding=binding(rigid_object("part", pose=pose((5, -10, 20)))))
    assert xyz_mm(OfflineScene(cell).run("vice1", "clamp")) == pytest.approx([5, 10, 20], abs=0.05)


def test_jaws_centre_a_part_that_seems_sunk_into_their_plate_or_askew():
    jaws = jaws_of(CELL, "nest1", "clamp")
    rng = np.random.default_rng(0)
    for _ in range(40):
        place = np.add((0.45, -0.2, 0.07), rng.uniform(-1, 1, 3) * (0.004, 0.004, 0.002))
        seen = pose_from_xyz_rpy(place, rng.uniform(-0.012, 0.012, 3))
        assert jaws.push("part", seen, CELL.initial_positions).pose[0, 3] == pytest.approx(0.45, abs=4e-4)


@pytest.mark.parametrize("padding_mm", [3, 4.7, 4.8, 4.9, 6])
def test_a_hand_that_wobbles_on_its_way_in_arrives_whatever_the_padding(files, padding_mm):
    """A finger is 5 mm from the part at the start and the end of the way beside it, and 4.6 mm in between."""
    part = rigid_object("part", (70, 40, 60), pose=pose((200, 0, 30)), rests_on="__base__", pose_error_mm=1)
    robot = placed("robot1", files.gantry(), (0, 0, 0), joint_state={"x": 0.2, "z": 0.3})
    turned = hand(files) | {"mount": {"on": "robot1.probe", "pose": {"xyz_mm": [0, 0, 0], "rpy_deg": [0, 0, 90]}}}
    keys = {"scene_binding": binding(part), "margin_mm": padding_mm - 1}
    way = move((0.2, 0.115), (0.2004, 0.1), (0.2, 0.09))
    assert verify_plan(files.load(base=files.table(), modules=[robot, turned], plan=[way], **keys)).verdict == "clear"


@pytest.mark.parametrize(("post_y_mm", "is_in_the_way"), [(-12, True), (-18, True), (-23, False), (37, False)])
def test_fingers_may_not_push_a_part_into_something(files, post_y_mm, is_in_the_way):
    """They take it from y = 15 mm to 0, so its faces pass from -5 and 35 mm to -20 and 20 mm, beside a post of 2 mm."""
    part = rigid_object("part", (40, 40, 60), pose=pose((200, 15, 30)), rests_on="__base__")
    post = placed("post1", files.block("post", (2, 2, 10)), (215, post_y_mm, 0))
    plan = [move((0.2, 0.3), (0.2, 0.08)), op("hand1", "grip")]
    _, reach, grip = verify_plan(picking_cell(files, part, post, plan=plan)).steps
    assert reach.result.verdict == "clear"
    assert [str(each) for each in grip.result.contacts] == ["part is pushed into post1__origin"] * is_in_the_way


def test_jaws_that_cannot_reach_their_stated_stop_are_blocked(files):
    part = rigid_object("part", (40, 60, 60), pose=pose((200, 0, 30)), rests_on="__base__")
    result = verify_plan(picking_cell(files, part, plan=[move((0.2, 0.3), (0.2, 0.08)), op("hand1", "grip")]))
    assert [str(step.result.verdict) for step in result.steps] == ["clear", "clear", "blocked"]
    assert "stops 9.9 mm short of its settles_within, on part" in result.steps[2].result.text


@pytest.mark.parametrize(("height_mm", "verdict"), [(0, "clear"), (3, "clear"), (20, "unknown"), (200, "unknown")])
def test_a_part_that_is_let_go_settles_or_falls(files, height_mm, verdict):
    part = rigid_object("part", (40, 40, 60), pose=pose((200, 0, 30)), rests_on="__base__")
    plan = [move((0.2, 0.3), (0.2, 0.08)), op("hand1", "grip"), move((0.2, 0.3), (0.4, 0.3))]
    plan += [move((0.4, 0.08 + height_mm / 1000)), op("hand1", "release")]
    *before, release = verify_plan(picking_cell(files, part, plan=plan)).steps
    assert {step.result.verdict for step in before} == {"clear"}
    assert release.result.verdict == verdict
    if verdict == "clear":
        assert (xyz_mm(release.after), release.after.trusted) == ([400, 0, 30], True)
    else:
        assert f"let go {height_mm} mm above __base__" in release.result.text
        assert why(release.after) == ["SCENE_PART_DROPPED"]


@pytest.mark.parametrize(("x", "verdict", "kind"), [(0.6, "clear", "region"), (0.3, "unknown", "stale")])
def test_a_part_with_a_region_may_be_dropped_in_it(files, x, verdict, kind):
    part = rigid_object("part", (40, 40, 60), pose=pose((200, 0, 30)), rests_on="__base__")
    part["region"] = [box((200, 200, 400), (600, 0, 199))]
    plan = [move((0.2, 0.3), (0.2, 0.08)), op("hand1", "grip"), move((0.2, 0.3), (x, 0.3))]
    plan.append(op("hand1", "release"))
    result = verify_plan(picking_cell(files, part, plan=plan))
    assert result.verdict == verdict
    assert world_of(result.steps[-1].after)["part"].kind == kind


@pytest.mark.parametrize("key", ["touches", "attaches"])
@pytest.mark.parametrize(("to", "verdict"), [((0.2, 0.3), "blocked"), ((0.203, 0.12), "blocked"), (None, "clear")])
def test_a_part_that_two_modules_hold_cannot_be_moved(files, key, to, verdict):
    stops = [{"joint": side, "range": [mm, mm], "units": "mm"} for side, mm in (("jaw_left", 6), ("jaw_right", -6))]
    settings = {"clamp": {key: ["part"], "settles_within": stops}, "unclamp": {"releases": ["part"]}}
    settings = settings if key == "attaches" else {"clamp": settings["clamp"]}
    nest = placed("nest1", files.nest(), (200, 0, 0), capabilities=settings)
    part = rigid_object("part", (40, 40, 80), pose=pose((200, 0, 60)), rests_on="nest1")
    plan = [op("nest1", "clamp"), move((0.2, 0.3), (0.2, 0.12)), op("hand1", "grip")]
    plan += [move(to)] if to else [op("nest1", "unclamp"), move((0.2, 0.3))]
    *before, last = verify_plan(picking_cell(files, part, nest, plan=plan)).steps
    assert {step.result.verdict for step in before} == {"clear"}
    assert last.result.verdict == verdict
    assert all(name in last.result.text for name in ("nest1", "hand1") if to)


def test_a_part_stays_where_it_was_while_the_hand_hides_it_and_no_longer():
    live = Live()
    live.run("release")
    live.step(AT_PALLET, ON_PALLET)
    assert all(live.step().trusted for _ in range(50))
    live.step(AT_NEST)
    assert why([live.step() for _ in range(10)][-1]) == ["SCENE_STALE"]


def test_a_part_that_can_move_by_itself_goes_stale_even_if_it_is_hidden(files):
    provider = CellProvider(picking_cell(files, rigid_object("part", rests_on="__base__", max_speed_mm_s=100)))
    for step in range(10):
        provider.observe_joints(provider.cell.columns_of("robot1"), [0.2, 0.1], step * 10**8)
        if not step:
            provider.observe_poses([0], at(0.2, 0, 0.02)[None], 0, now_ns=0)
        snapshot = provider.tick(step * 10**8)
    assert "SCENE_STALE" in why(snapshot)


def test_a_part_that_slides_on_a_support_that_should_hold_it_still_ends_trust_until_it_rests():
    live = Live()
    live.run("release")
    assert live.step(HOME, ON_PALLET).trusted
    assert padding_m(live.step(HOME, ON_PALLET)) < 0.003
    slid = at(0.03) @ ON_PALLET
    assert why(live.step(part=slid)) == ["SCENE_TOO_FAST"]
    rested = [live.step(part=slid) for _ in range(6)][-1]
    assert (rested.trusted, xyz_mm(rested)) == (True, [480, 250, 60])


def test_a_lock_takes_the_speed_out_of_the_padding_from_the_first_sighting_under_it(files):
    stop = placed("stop1", files.block(signals=["locked"]), (900, 0, 0), trust_silence=True)
    pallet = rigid_object("pallet", frame="pallet", max_speed_mm_s=300, locked_when="stop1.locked == true")
    provider = CellProvider(files.load(modules=[stop], scene_binding=binding(pallet)))

    def step(seconds, locked):
        now_ns = to_ns(seconds)
        provider.observe_status(Status("stop1", State.IDLE, signals={"locked": locked}), now_ns)
        provider.observe_poses([0], at()[None], now_ns, now_ns=now_ns, lag_ns=to_ns(0.15))
        snapshot = provider.tick(now_ns)
        return round(1000 * padding_m(snapshot, "pallet")), "pallet" in snapshot.moving

    free = [step(k / 10, locked=False) for k in range(10, 20)][-1]
    assert free >= (300 * 0.65, True)
    assert [step(seconds, locked=True) for seconds in (2.0, 2.1, 2.2)] == [free, free, (2, False)]
    assert step(2.3, locked=False) == free


@pytest.mark.parametrize("seed", range(5))
def test_under_noise_a_cell_at_rest_seldom_changes_and_still_contains_the_part(seed):
    live, rng, revisions = Live(), np.random.default_rng(seed), []
    corners = CELL.shapes["part"][0].outline
    live.run("release")
    for _ in range(300):
        seen = ON_PALLET @ pose_from_xyz_rpy(rng.uniform(-8e-4, 8e-4, 3), np.radians(rng.uniform(-0.4, 0.4, 3)))
        live.say(State.IDLE)
        snapshot = live.step(HOME, seen)
        off = (snapshot.pose_of("part") - ON_PALLET)[:3]
        assert np.linalg.norm(corners @ off[:, :3].T + off[:, 3], axis=1).max() <= padding_m(snapshot)
        assert snapshot.trusted
        revisions.append(snapshot.revision)
    assert revisions[-1] - revisions[50] <= 5
    assert xyz_mm(snapshot) == pytest.approx([450, 250, 60], abs=0.4)
