"""Swept volumes against forward kinematics: they contain the link at every value, and lie within 1 mm of it."""

import numpy as np
import pytest
from support.shared_data import shared_data
from support.volumes import Distances, channel, holds, surface_points
from support.worlds import SLIDES, TURNS, Draft, Z, add_arm, box, workcell

from cell_scene.cell.load import load_cell
from cell_scene.cell.urdf import read_urdf
from cell_scene.example import EXAMPLE_CELL
from cell_scene.geometry.kinematics import Joint, JointKind, Mimic
from cell_scene.geometry.poses import invert, pose_from_xyz_rpy, transform_points
from cell_scene.geometry.poses import pose_from_xyz_rpy as at
from cell_scene.geometry.shapes import Box, Cylinder, Sphere
from cell_scene.geometry.sweeps import MAX_PIECES
from cell_scene.scene.offline import OfflineScene
from cell_scene.scene.provider import CellProvider
from cell_scene.world.robot import Robot, strays_m
from cell_scene.world.world import BodyKind, world_of

TIGHT_M = 0.001


def at_whole_travel(cell, robot=None):
    return world_of(CellProvider(cell).tick(0), robot)


def body_from_link(world, link, positions):
    """Poses (N, 4, 4) of the true link in its body's frame."""
    kinematics, body = world.cell.kinematics, world[link]
    poses = kinematics.forward(positions)
    world_from_body = body.pose if body.carrier is None else poses[:, kinematics.link_row[body.carrier]] @ body.pose
    return invert(world_from_body) @ poses[:, kinematics.link_row[link]]


def assert_contains(world, link, rng):
    low, high = world.snapshot.joint_ranges.T
    shares = np.concatenate([rng.uniform(size=(40, len(low))), rng.integers(2, size=(8, len(low)))])
    points = rng.permutation(surface_points(world.cell.shapes[link], 100, rng))[:150]
    truth = transform_points(body_from_link(world, link, low + shares * (high - low)), points)
    assert holds(world[link].shapes, truth.reshape(-1, 3)).all(), link


def assert_tight(world, link, rng, positions=None, probes=1500):
    """By default all the joints go through their ranges together, which is all there is where only one is free."""
    if positions is None:
        positions = np.linspace(*world.snapshot.joint_ranges.T, 200)
    shapes = world[link].shapes
    cover = rng.permutation(surface_points(shapes, max(probes // len(shapes), 4), rng))[:probes]
    paths = transform_points(invert(body_from_link(world, link, positions)), cover).swapaxes(0, 1)
    assert Distances(world.cell.shapes[link], rng).near(paths, TIGHT_M).all(), link


def swept_links(world):
    return [name for name, body in world.items() if body.kind is BodyKind.SWEEP]


def one_joint(*shapes, **joint):
    draft = Draft()
    draft.link("m__base", None, at((0.3, 0.2, 0.1), (0.1, 0.2, 0.3)))
    draft.link("m__body", "m__base", at((0.1, 0, 0), (0.5, 0, 0)), *shapes, **joint)
    return at_whole_travel(draft.cell())


def test_the_example_is_covered_within_a_millimetre():
    world, rng = at_whole_travel(load_cell(EXAMPLE_CELL), "robot1"), np.random.default_rng(0)
    assert len(swept_links(world)) >= 4
    for link in swept_links(world):
        assert_contains(world, link, rng)
        assert_tight(world, link, rng)


@pytest.mark.parametrize(
    "urdf", ["robotiq_2f_85/robotiq_arg2f_85_model.urdf", "onrobot_2fg7/onrobot_2fg7_upload.urdf", "panda/panda.urdf"]
)
@pytest.mark.slow
def test_real_grippers_are_covered_within_a_millimetre(urdf):
    fragment, findings = read_urdf(shared_data(f"urdf/{urdf}"))
    assert {finding.code for finding in findings} <= {"SCENE_MIMIC_OUT_OF_LIMIT"}
    draft, rng = Draft(), np.random.default_rng(0)
    draft.link(f"g__{fragment.root}", None, at(), joint="g__mount")
    for joint in fragment.joints.values():
        mimic = joint.mimic and Mimic(f"g__{joint.mimic.leader}", joint.mimic.multiplier, joint.mimic.offset)
        kind = JointKind.FIXED if joint.name.startswith("panda_joint") else joint.kind
        names = f"g__{joint.name}", kind, f"g__{joint.parent}", f"g__{joint.child}"
        draft.joints.append(Joint(*names, joint.parent_from_joint, joint.axis, joint.lower, joint.upper, mimic))
        if shapes := fragment.links[joint.child].shapes:
            draft.shapes[f"g__{joint.child}"] = shapes
    world = at_whole_travel(draft.cell())
    assert len(swept_links(world)) >= 2
    for link in swept_links(world):
        assert_contains(world, link, rng)
        assert_tight(world, link, rng)


def test_the_gap_between_two_jaws_stays_free():
    world = world_of(OfflineScene(workcell()).begin("nest", "clamp"))
    gap = np.column_stack([np.full(50, 0.4), np.linspace(-0.01799, 0.01799, 50), np.full(50, 0.3)])
    for jaw in (world["nest__left"], world["nest__right"]):
        assert not holds(jaw.shapes, transform_points(invert(jaw.pose), gap)).any()
        assert [shape.size_m for shape in jaw.shapes] == [pytest.approx((0.06, 0.026, 0.04))]


def test_a_door_sweeps_its_arc_and_not_its_bounding_box():
    world, rng = (
        one_joint(box((1, 0.03, 2), (0.5, 0, 0)), kind=TURNS, axis=Z, limits=(0, np.pi / 2)),
        np.random.default_rng(0),
    )
    assert holds(world["m__body"].shapes, np.array([[0.7, 0.7, 0], [0.72, 0.72, 0]])).tolist() == [True, False]
    assert_contains(world, "m__body", rng)
    assert_tight(world, "m__body", rng, np.linspace([0], [np.pi / 2], 2000), probes=400)


def test_a_continuous_joint_sweeps_a_ring():
    world, rng = (
        one_joint(box((0.02, 0.02, 0.02), (0.1, 0, 0)), kind=JointKind.CONTINUOUS, axis=Z),
        np.random.default_rng(0),
    )
    assert_contains(world, "m__body", rng)
    assert_tight(world, "m__body", rng, np.linspace([-np.pi], [np.pi], 1500), probes=400)


def test_a_bar_that_spins_about_its_middle_leaves_its_sides_free():
    world = one_joint(box((0.2, 0.01, 0.01)), kind=TURNS, axis=Z, limits=(0, 0.3))
    assert_tight(world, "m__body", np.random.default_rng(0))


def test_a_pocket_stays_free_while_it_slides():
    world, rng = one_joint(channel(), kind=SLIDES, limits=(-0.01, 0.02)), np.random.default_rng(0)
    assert holds(world["m__body"].shapes, np.array([[0, 0, 0.075], [-0.035, 0, 0.075]])).tolist() == [False, True]
    assert_contains(world, "m__body", rng)


def test_two_free_joints_combine_and_stay_tight():
    draft, rng = Draft(), np.random.default_rng(0)
    draft.link("m__swing", None, at(), kind=TURNS, axis=Z, limits=(0, 0.6))
    draft.link(
        "m__body",
        "m__swing",
        at((0.05, 0, 0)),
        box((0.04, 0.01, 0.01), (0.02, 0, 0)),
        kind=TURNS,
        axis=Z,
        limits=(0, 0.8),
    )
    world = at_whole_travel(draft.cell())
    assert_contains(world, "m__body", rng)
    grid = np.stack(np.meshgrid(np.linspace(0, 0.6, 90), np.linspace(0, 0.8, 60)), axis=-1).reshape(-1, 2)
    assert_tight(world, "m__body", rng, grid, probes=200)


@pytest.mark.parametrize("seed", range(16))
def test_any_chain_contains_its_link(seed):
    rng, draft, parent = np.random.default_rng(seed), Draft(), None
    leaders = []
    for number in range(rng.integers(1, 5)):
        kind, axis = rng.choice([SLIDES, TURNS, TURNS]), rng.normal(size=3)
        scale = rng.choice([0.01, 0.3, 4.0]) if kind == TURNS else 0.05
        mimic = (
            Mimic(str(rng.choice(leaders)), rng.choice([-1.0, 0.5]), 0.1) if leaders and rng.random() < 0.4 else None
        )
        joint = {"kind": JointKind(kind), "axis": tuple(axis / np.linalg.norm(axis)), "mimic": mimic}
        pose = at(rng.normal(size=3) * 0.03, rng.normal(size=3))
        draft.link(f"m__{number}", parent, pose, limits=sorted(rng.uniform(-scale, scale, 2)), **joint)
        parent = f"m__{number}"
        leaders += [] if mimic else [f"{parent}_joint"]
    offset = {"body_from_shape": at(rng.normal(size=3) * 0.02, rng.normal(size=3))}
    shapes = [Box((0.03, 0.001, 0.02), **offset), Cylinder(0.01, 0.04, **offset), Sphere(0.005, **offset)]
    draft.shapes[parent] = (shapes[seed % 3],)
    world = at_whole_travel(draft.cell())
    assert len(world[parent].shapes) <= MAX_PIECES
    assert_contains(world, parent, rng)


def test_a_six_axis_arm_at_whole_travel_gets_a_coarse_cover_that_contains_it():
    world, rng = at_whole_travel(workcell()), np.random.default_rng(0)
    for link in ("arm__link2", "arm__link4", "arm__link6", "hand__left"):
        assert_contains(world, link, rng)
    hand = world["hand__left"]
    assert len(hand.shapes) <= 16
    assert not holds(hand.shapes, transform_points(invert(hand.pose), np.array([[0, 1.3, 0.2]])))[0]


def test_a_sweep_is_worked_out_once_for_equal_bodies():
    first, second = (at_whole_travel(workcell())["arm__link1"] for _ in range(2))
    assert first.shapes is second.shapes


@pytest.mark.parametrize("seed", range(20))
def test_the_stray_of_a_chain_bounds_how_far_any_point_moves(seed):
    """On a random chain, part of which lies under the robot's base and is walked upwards."""
    rng = np.random.default_rng(seed)
    draft = Draft()
    for branch in ("rail", "other"):
        parent = None
        for number in range(4):
            kind = rng.choice([JointKind.FIXED, JointKind.PRISMATIC, JointKind.REVOLUTE, JointKind.REVOLUTE])
            axis = rng.normal(size=3)
            pose = pose_from_xyz_rpy(rng.uniform(-0.5, 0.5, 3), rng.uniform(-3, 3, 3))
            name = f"{branch}__{number}"
            draft.link(
                name, parent, pose, kind=JointKind(kind), axis=tuple(axis / np.linalg.norm(axis)), limits=(-1, 1)
            )
            parent = name
    add_arm(draft, parent="rail__3")
    cell = draft.cell()
    kinematics = cell.kinematics
    stray = rng.uniform(0, 0.05, len(kinematics.movable))
    bound_m = strays_m(Robot(cell, "arm").chain_to("other__3"), stray, OfflineScene(cell).snapshot, 0.2).sum()
    before = rng.uniform(-1, 1, (500, len(stray)))
    after = before + stray * rng.choice([-1, 1], before.shape)
    points = rng.normal(size=(500, 3))
    points = np.column_stack([0.2 * points / np.linalg.norm(points, axis=1, keepdims=True), np.ones(500)])[..., None]

    def seen_from_the_base(positions):
        poses = kinematics.forward(positions)
        return (
            np.linalg.inv(poses[:, kinematics.link_row["arm__base"]])
            @ poses[:, kinematics.link_row["other__3"]]
            @ points
        )

    moved_m = np.linalg.norm(seen_from_the_base(after) - seen_from_the_base(before), axis=1).max()
    assert bound_m / 5 <= moved_m <= bound_m + 1e-12
