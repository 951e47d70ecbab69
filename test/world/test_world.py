from dataclasses import replace

import numpy as np
import pytest
from support.volumes import holds, surface_points
from support.worlds import ARM_JOINTS, SLIDES, TURNS, Draft, Z, add_arm, add_gripper, add_nest, box, moved, workcell

from cell_scene.errors import CellSceneError
from cell_scene.geometry.convex.pieces import grown
from cell_scene.geometry.poses import invert, transform_points
from cell_scene.geometry.poses import pose_from_xyz_rpy as at
from cell_scene.scene.offline import OfflineScene
from cell_scene.scene.provider import CellProvider
from cell_scene.scene.snapshot import Attachment, Presence
from cell_scene.world.world import BodyKind, Change, world_of


def edited(snapshot, field, **values):
    """The snapshot with some rows or columns of one array replaced, by entity or joint."""
    array, cell = getattr(snapshot, field).copy(), snapshot.cell
    for name, value in values.items():
        array[(cell.kinematics.column if field.startswith("joint") else cell.entity_row)[name]] = value
    return replace(snapshot, **{field: array})


def test_bodies_are_the_robots_links_what_it_carries_and_obstacles():
    world = world_of(OfflineScene(workcell()).snapshot, "arm")
    assert list(world.links) == ["arm__base", *(f"arm__link{number}" for number in range(1, 7))]
    assert {name: body.carrier for name, body in world.mounted.items()} == dict.fromkeys(
        ["hand__palm", "hand__left", "hand__right"], "arm__link6"
    )
    assert list(world.obstacles) == ["nest__base", "nest__left", "nest__right", "post", "pallet", "part"]
    assert (world.joints, world.base) == (ARM_JOINTS, "arm__base")
    assert world["hand__left"].pose == pytest.approx(at((0, -0.018, 0.08)))


def test_with_no_robot_everything_is_an_obstacle_and_an_unknown_robot_is_refused():
    snapshot = OfflineScene(cell := workcell()).snapshot
    assert set(world_of(snapshot).obstacles) == set(cell.shapes)
    with pytest.raises(CellSceneError, match="Did you mean 'arm'"):
        world_of(snapshot, "armm")


def test_another_robot_is_a_dynamic_obstacle():
    draft = Draft()
    add_arm(draft)
    add_arm(draft, "other", xyz=(2, 0, 0))
    scene = OfflineScene(draft.cell())
    before = world_of(scene.snapshot, "arm")
    change = world_of(scene.move({"other__joint5": 0.2, "arm__joint1": 1.0}), "arm").changes_since(before)
    assert change == Change(moved=("other__link5", "other__link6"))
    assert before.obstacles["other__link6"].dynamic


def test_joints_of_the_robot_that_a_capability_drives_are_not_the_planners():
    draft = Draft()
    add_arm(draft)
    draft.link("arm__finger", "arm__link6", at(), box((0.01, 0.01, 0.01)), kind=SLIDES, limits=(0, 0.02))
    draft.verb("arm", "grip", {"arm__finger_joint": 0.02})
    world = world_of(OfflineScene(draft.cell()).begin("arm", "grip"), "arm")
    assert world.joints == ARM_JOINTS
    assert (world.mounted["arm__finger"].kind, world["arm__finger"].carrier) == (BodyKind.SWEEP, "arm__link6")


@pytest.mark.parametrize(
    ("presence", "kind"),
    [
        (Presence.KNOWN, BodyKind.EXACT),
        (Presence.STALE, BodyKind.STALE),
        (Presence.IN_REGION, BodyKind.REGION),
        (Presence.UNSEEN, None),
        (Presence.ABSENT, None),
    ],
)
def test_presence_decides_the_kind(presence, kind):
    cell = workcell()
    body = world_of(edited(OfflineScene(cell).snapshot, "presence", pallet=presence), "arm").get("pallet")
    assert (body and body.kind) == kind
    if kind is BodyKind.REGION:
        assert (body.shapes, body.pose.tolist()) == (cell.objects["pallet"].region, at().tolist())


def test_padding_is_the_objects_own_the_joints_stray_and_the_margin():
    snapshot = edited(OfflineScene(workcell(margin_m=0.01)).snapshot, "padding_m", pallet=0.003)
    world = world_of(
        edited(snapshot, "joint_stray", nest__left_joint=0.002, hand__left_joint=0.001, arm__joint1=0.5), "arm"
    )
    paddings = [world[name].padding_m for name in ("pallet", "nest__left", "nest__base", "hand__left", "arm__link6")]
    assert paddings == pytest.approx([0.013, 0.012, 0.01, 0.001, 0.0])


def test_an_encoders_noise_asks_for_no_new_shapes():
    start = OfflineScene(workcell()).snapshot

    def noisy(noise):
        snapshot = edited(start, "joint_ranges", arm__joint1=(noise, 0.5 + noise))
        return edited(snapshot, "joint_stray", arm__joint1=1e-4, hand__left_joint=1e-4 + noise)

    assert world_of(noisy(2e-5))["arm__link1"].key == world_of(noisy(5e-5))["arm__link1"].key
    assert {world_of(noisy(noise), "arm")["hand__left"].padding_m for noise in (2e-5, 5e-5)} == {2e-4}


def test_exempt_pairs_follow_grips():
    scene = OfflineScene(workcell())
    before = world_of(scene.snapshot, "arm")
    scene.attach("part", "hand__palm")
    world = world_of(replace(scene.snapshot, engaged=frozenset([frozenset(("part", "hand__left"))])), "arm")
    assert world.exempt - before.exempt == {frozenset(("part", "hand__palm")), frozenset(("part", "hand__left"))}
    assert world.changes_since(before) == Change(reshaped=("part",), pairs=True)


def test_a_change_names_only_what_differs():
    scene = OfflineScene(workcell())
    first = world_of(start := scene.snapshot, "arm")

    def change(snapshot):
        return world_of(snapshot, "arm").changes_since(first)

    assert first.changes_since(None) == Change(reshaped=tuple(first), pairs=True, whole=True)
    assert change(scene.move({"arm__joint2": 0.4})) == Change()
    assert change(scene.begin("nest", "clamp")) == Change(reshaped=("nest__left", "nest__right"))
    assert change(scene.complete("nest", "clamp")) == Change(moved=("nest__left", "nest__right"))
    assert change(moved(start, {"part": at()})) == Change(moved=("part",))
    assert change(edited(start, "padding_m", part=0.1)) == Change(repadded=("part",))
    assert change(edited(start, "presence", part=Presence.ABSENT)) == Change(removed=("part",))


def riding_cell():
    """The arm on a turntable on a rail, with a tray beside it on the carriage."""
    draft = Draft()
    draft.link("rail__bed", None, at((0, 0, -0.2), (0, 0, 0.3)), box((1, 0.2, 0.1)))
    draft.link("rail__carriage", "rail__bed", at((0, 0, 0.1)), box((0.2, 0.2, 0.05)), kind=SLIDES, limits=(0, 0.3))
    draft.link("rail__tray", "rail__carriage", at((0, 0.3, 0)), box((0.1, 0.1, 0.01)))
    draft.link("rail__table", "rail__carriage", at((0.2, 0, 0.05)), kind=TURNS, axis=Z, limits=(0, 0.06))
    draft.verb("rail", "advance", {"rail__carriage_joint": 0.3})
    add_arm(draft, parent="rail__table", xyz=(0.1, 0, 0))
    add_gripper(draft)
    add_nest(draft)
    draft.object("crate", at((1, 1, 0)), box((0.1, 0.1, 0.1)), region=(box((0.3, 0.3, 0.3), (1, 1, 0)),))
    draft.object("part", at((0, 1, 0)), box((0.02, 0.02, 0.02)))
    return draft.cell()


def test_a_rail_in_motion_sweeps_the_obstacles_but_not_what_rides_along():
    world = world_of(OfflineScene(riding_cell()).begin("rail", "advance"), "arm")
    swept = {name for name, body in world.items() if body.kind is BodyKind.SWEEP}
    assert swept == {"rail__bed", "nest__base", "nest__left", "nest__right", "crate", "part"}


def random_snapshot(start, rng):
    kinematics = start.cell.kinematics
    ranges = np.sort(rng.uniform(*kinematics.travel.T, size=(2, len(kinematics.movable))).round(2).T, axis=1)
    ranges = np.clip(ranges, kinematics.travel[:, :1], kinematics.travel[:, 1:])
    exact = rng.random(len(ranges)) < 0.5
    exact[[kinematics.column[joint] for joint in ARM_JOINTS]] = True
    ranges[exact, 1] = ranges[exact, 0]
    positions = kinematics.with_followers(rng.uniform(*ranges.T))
    stray = np.abs(kinematics.with_followers(rng.choice([0, 0, 0.004], len(ranges))))
    poses = start.poses.copy()
    poses[: len(kinematics.link_ids)] = kinematics.forward(positions)
    poses[start.cell.entity_row["crate"]] = at(rng.normal(size=3), rng.normal(size=3))
    link = rng.choice(["", "hand__left", "nest__right", "arm__link3"])
    grips = {"part": Attachment(str(link), at((0.03, 0, 0.1), (1, 0, 0)))} if link else {}
    for name, grip in grips.items():
        poses[start.cell.entity_row[name]] = poses[kinematics.link_row[grip.link]] @ grip.link_from_object
    joints = {"joint_ranges": kinematics.ranges_with_followers(ranges), "joint_positions": positions}
    snapshot = replace(start, poses=poses, joint_stray=stray, attachments=grips, riders=grips, **joints)
    return edited(snapshot, "presence", crate=rng.choice([Presence.KNOWN, Presence.STALE, Presence.IN_REGION]))


@pytest.mark.parametrize("seed", range(12))
def test_as_seen_from_the_robot_every_body_contains_the_truth(seed):
    rng, cell = np.random.default_rng(seed), riding_cell()
    kinematics, row = cell.kinematics, cell.entity_row
    world = world_of(snapshot := random_snapshot(OfflineScene(cell).snapshot, rng), "arm")
    low, high = (snapshot.joint_ranges + snapshot.joint_stray[:, None] * [-1, 1]).T
    truths = kinematics.forward(low + rng.choice([0, 0.37, 1], size=(30, len(low))) * (high - low))
    for name, body in {**world.obstacles, **world.mounted}.items():
        shapes, world_from_true = cell.shapes[name], snapshot.poses[row[name]]
        if grip := snapshot.attachments.get(name):
            world_from_true = truths[:, row[grip.link]] @ grip.link_from_object
        elif name in kinematics.link_row:
            world_from_true = truths[:, row[name]]
        elif body.kind is BodyKind.REGION:
            shapes, world_from_true = cell.objects[name].region, at()
        anchor_from_body = body.pose if body.carrier else invert(world.world_from_base) @ body.pose
        body_from_true = invert(truths[:, row[body.carrier or world.base]] @ anchor_from_body) @ world_from_true
        points = transform_points(body_from_true, surface_points(shapes, 8, rng)).reshape(-1, 3)
        assert holds(grown(body.shapes, body.padding_m), points).all(), name


def test_a_region_stays_where_it_is_while_the_rail_stands_still():
    snapshot = edited(OfflineScene(riding_cell()).snapshot, "presence", crate=Presence.IN_REGION)
    still = replace(snapshot, joint_ranges=snapshot.joint_positions[:, None].repeat(2, axis=1))
    assert not np.array_equal(world_of(still, "arm").world_from_base, at())
    assert np.array_equal(world_of(still, "arm")["crate"].pose, at())


def test_a_world_depends_on_its_snapshot_alone():
    rng, start = np.random.default_rng(0), OfflineScene(riding_cell()).snapshot
    snapshot = start
    for _ in range(30):
        other = random_snapshot(start, rng)
        fields = rng.choice(["presence", "joint_stray", "crate", "all"])
        if fields == "crate":
            snapshot = moved(snapshot, {"crate": other.poses[start.cell.entity_row["crate"]]})
        else:
            snapshot = other if fields == "all" else replace(snapshot, **{fields: getattr(other, fields)})
        carried_on, afresh = world_of(snapshot, "arm"), world_of(replace(snapshot, cell=replace(start.cell)), "arm")
        assert [(b.entity_id, b.key, b.kind, b.carrier, b.padding_m, b.pose.tolist()) for b in carried_on.values()] == [
            (b.entity_id, b.key, b.kind, b.carrier, b.padding_m, b.pose.tolist()) for b in afresh.values()
        ]


def test_the_robots_own_ranges_never_sweep_what_it_carries():
    world = world_of(CellProvider(workcell()).tick(0), "arm")
    assert {body.kind for body in world.links.values()} == {world["hand__palm"].kind} == {BodyKind.EXACT}
