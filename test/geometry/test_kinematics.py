import numpy as np
import pytest

from cell_scene.geometry.kinematics import Joint, JointKind, Kinematics, Mimic
from cell_scene.geometry.poses import pose_from_xyz_rpy


def random_tree(rng, count):
    joints = []
    for i in range(count):
        kind = list(JointKind)[rng.integers(4)]
        leaders = [joint.name for joint in joints if joint.kind is not JointKind.FIXED and joint.mimic is None]
        follows = leaders and kind is not JointKind.FIXED and rng.random() < 0.2
        axis = rng.normal(size=3)
        joints.append(
            Joint(
                f"j{i}",
                kind,
                None if i == 0 or rng.random() < 0.1 else f"l{rng.integers(max(0, i - 3), i)}",
                f"l{i}",
                pose_from_xyz_rpy(rng.normal(size=3), rng.normal(size=3)),
                tuple(axis / np.linalg.norm(axis)),
                -3.0,
                3.0,
                Mimic(str(rng.choice(leaders)), -0.5, 0.1) if follows else None,
            )
        )
    return Kinematics(joints)


def pose_by_walking_up(kinematics, link, positions):
    if link is None:
        return np.eye(4)
    joint, local = kinematics.joints[kinematics.link_row[link]], np.eye(4)
    if joint.kind is not JointKind.FIXED:
        mimic = joint.mimic or Mimic(joint.name)
        value, axis = positions[kinematics.column[mimic.leader]] * mimic.multiplier + mimic.offset, np.array(joint.axis)
        if joint.kind is JointKind.PRISMATIC:
            local[:3, 3] = value * axis
        else:
            turned = [e * np.cos(value) + np.cross(axis, e) * np.sin(value) for e in np.eye(3)]
            local[:3, :3] = np.transpose(turned) + np.outer(axis, axis) * (1 - np.cos(value))
    return pose_by_walking_up(kinematics, joint.parent, positions) @ joint.parent_from_joint @ local


@pytest.mark.parametrize("seed", range(10))
def test_forward_agrees_with_a_walk_up_the_tree(seed):
    rng = np.random.default_rng(seed)
    kinematics = random_tree(rng, 20)
    positions = rng.uniform(-3, 3, (2, 3, len(kinematics.movable)))
    poses = kinematics.forward(positions)
    expected = [pose_by_walking_up(kinematics, link, positions[1, 2]) for link in kinematics.link_ids]
    assert poses.shape == (2, 3, 20, 4, 4)
    np.testing.assert_allclose(poses[1, 2], expected, atol=1e-12)
    np.testing.assert_allclose(kinematics.forward(positions[1, 2]), expected, atol=1e-12)


@pytest.mark.parametrize("seed", range(10))
def test_a_chain_places_links_as_the_whole_tree_does(seed):
    rng = np.random.default_rng(seed)
    kinematics = random_tree(rng, 20)
    leaders = [joint.name for joint in kinematics.movable if joint.mimic is None][::2]
    held = rng.uniform(-3, 3, len(kinematics.movable))
    moved = held.copy()
    moved[[kinematics.column[name] for name in leaders]] = rng.uniform(-3, 3, len(leaders))
    chain = kinematics.chain_of(leaders, held)
    columns = [kinematics.column[joint.name] for joint in chain.joints]
    frames = chain.frames(kinematics.with_followers(moved)[None, columns])[:, 0]
    for link, before, after in zip(kinematics.link_ids, *kinematics.forward(np.array([held, moved])), strict=True):
        frame, frame_from_link = chain.placed.get(link, (0, before))
        np.testing.assert_allclose(frames[frame] @ frame_from_link, after, atol=1e-12)


def test_moved_by_lists_the_joints_above_each_link():
    kinematics = random_tree(np.random.default_rng(3), 30)
    for row, joint in enumerate(kinematics.joints):
        above = {joint.name}
        while joint.parent is not None:
            joint = kinematics.joints[kinematics.link_row[joint.parent]]
            above.add(joint.name)
        assert kinematics.moved_by[row].tolist() == [name in above for name in kinematics.column]


def test_a_tree_may_have_no_movable_joint_or_no_link():
    pose = pose_from_xyz_rpy((1, 2, 3))
    assert (Kinematics([Joint("mount", JointKind.FIXED, None, "deck", pose)]).forward(np.empty(0)) == pose).all()
    assert Kinematics([]).forward(np.empty((5, 0))).shape == (5, 0, 4, 4)
