"""What the joints of a description are taken for."""

import numpy as np
import pytest
from support.cells import link
from support.workcells import LINE, LINE_SEMANTICS, arm, chain, fingers, fixed, gripper, group, hinge, write_robot

from cell_scene.cell.load import load_cell
from cell_scene.cell.modules.mechanisms import mechanisms_of
from cell_scene.cell.modules.semantics import leaders_of, semantics_of
from cell_scene.cell.urdf import read_urdf
from cell_scene.cell.urdf.srdf import parse_srdf
from cell_scene.cli.main import main

WORLD = link("world")
A, B = "a1 a2 a3 a4 a5 a6", "b1 b2 b3 b4 b5 b6"
RAIL = hinge("rail", "world", kind="prismatic")
TILTING = hinge("tilt", "world", (1, 0, 0)) + hinge("spin", "tilt_link")
HAND = fixed("atool", "palm") + "".join(
    hinge(f"{name}{number}", f"{name}{number - 1}_link" if number else "palm") for name in "pq" for number in range(4)
)

CASES = {
    "a line, by its groups": (LINE, LINE_SEMANTICS, {A: "arm", "pinch": "gripper", "door": "fixture"}),
    "a line, by its tree": (LINE, "", {A: "arm", "pinch": "gripper", "door": "fixture"}),
    "a rail that no group has": (
        WORLD + RAIL + arm(parent="rail_link"),
        chain("g", "abase", "atool"),
        {f"rail {A}": "arm"},
    ),
    "groups within groups": (
        WORLD + RAIL + arm(parent="rail_link") + gripper("atool"),
        chain("g", "abase", "atool") + group("all", "rail", "pinch", groups=["g", "all"]),
        {f"rail {A}": "arm", "pinch": "gripper"},
    ),
    "two arms on a torso": (
        WORLD + RAIL + arm(parent="rail_link") + arm("b", "rail_link", (1, 0, 0)),
        chain("left", "world", "atool") + chain("right", "world", "btool") + group("both", groups=["left", "right"]),
        {A: "arm", B: "arm", "rail": "carriage"},
    ),
    "two arms on a torso, by the tree": (
        WORLD + RAIL + arm(parent="rail_link") + arm("b", "rail_link", (1, 0, 0)),
        "",
        {A: "arm", B: "arm", "rail": "carriage"},
    ),
    "a positioner": (WORLD + arm() + TILTING, "", {A: "arm", "tilt spin": "positioner"}),
    "a positioner in one chain with the arm": (
        WORLD + arm() + TILTING,
        chain("g", "abase", "atool") + chain("both", "spin_link", "atool"),
        {A: "arm", "tilt spin": "positioner"},
    ),
    "only a chain from positioner to tool": (
        WORLD + arm() + TILTING,
        chain("both", "spin_link", "atool"),
        {A: "arm", "tilt spin": "positioner"},
    ),
    "a second arm that no group has": (
        WORLD + arm() + arm("b", xyz_m=(1, 0, 0)) + gripper("btool"),
        chain("g", "abase", "atool"),
        {A: "arm", B: "arm", "pinch": "gripper"},
    ),
    "a hand's fingers are no arms": (WORLD + arm() + HAND, "", {A: "arm", "p0 q0 p1 q1 p2 q2 p3 q3": "gripper"}),
    "a follower below its leader is no finger": (
        WORLD + arm(joints=4) + hinge("level", "atool", inner='<mimic joint="a4"/>'),
        "",
        {"a1 a2 a3 a4": "arm"},
    ),
    "a follower on another machine keeps the two together": (
        WORLD + arm() + TILTING + hinge("slave", "spin_link", inner='<mimic joint="a1"/>'),
        "",
        {"tilt a1 spin a2 a3 a4 a5 a6": "arm"},
    ),
    "fingers on the wrist itself": (WORLD + arm() + fingers("a6_link"), "", {A: "arm", "pinch": "gripper"}),
}


@pytest.mark.parametrize(("urdf", "srdf", "expected"), CASES.values(), ids=CASES)
def test_roles(tmp_path, urdf, srdf, expected):
    fragment, _ = read_urdf(write_robot(tmp_path / "a.urdf", urdf))
    robot, _ = parse_srdf(write_robot(tmp_path / "a.srdf", srdf), fragment)
    found = mechanisms_of(fragment, semantics_of(robot, fragment))
    assert {frozenset(each.joints): each.role for each in found} == {
        frozenset(joints.split()): role for joints, role in expected.items()
    }


def random_description(rng):
    """A tree of fixed, bare, moving and following links, and groups of random joints."""
    urdf, links, leaders = WORLD, ["world"], []
    for number in range(rng.integers(3, 25)):
        parent = links[-1] if rng.random() < 0.7 else rng.choice(links)
        xyz_m = rng.uniform(-1, 1, 3).round(3)
        draw = rng.random()
        if draw < 0.35:
            urdf += fixed(parent, f"j{number}_link", (0.01,) * 3 if draw < 0.2 else None, xyz_m)
        elif draw < 0.45 and leaders:
            urdf += hinge(f"j{number}", parent, xyz_m, inner=f'<mimic joint="{rng.choice(leaders)}"/>')
        else:
            urdf += hinge(f"j{number}", parent, xyz_m, axis=np.eye(3)[rng.integers(3)])
            leaders.append(f"j{number}")
        links.append(f"j{number}_link")
    srdf = "".join(chain(f"g{number}", *rng.choice(links, 2)) for number in range(rng.integers(3)))
    return urdf + fixed("world", "floor", (1, 1, 0.01), (0, 0, -30)), srdf


@pytest.mark.parametrize("seed", range(60))
def test_however_it_is_cut_the_cell_is_the_description(tmp_path, seed):
    rng = np.random.default_rng(seed)
    urdf, srdf = (
        write_robot(tmp_path / f"a.{end}", text)
        for end, text in zip(("urdf", "srdf"), random_description(rng), strict=True)
    )
    assert main(["init", str(urdf), "--srdf", str(srdf), "--out", str(tmp_path)]) == 0
    cell = load_cell(tmp_path / "cell.yaml")
    fragment, _ = read_urdf(urdf)
    positions = {name: rng.uniform(-3, 3) for name in leaders_of(fragment)}

    def poses(kinematics, by_joint):
        values = kinematics.with_followers(np.array([by_joint.get(name, 0.0) for name in kinematics.column]))
        return dict(zip(kinematics.link_ids, kinematics.forward(values), strict=True))

    expected = poses(fragment.kinematics(), positions)
    found = poses(cell.kinematics, {cell.joint_names[name]: value for name, value in positions.items()})
    native_names = {name: cell.registry.lookup(name).native_name for name in found}
    assert sorted(native_names[name] for name in cell.shapes) == sorted(
        name for name, each in fragment.links.items() if each.shapes
    )
    for name, pose in found.items():
        assert pose == pytest.approx(expected[native_names[name]])
    assert sorted(link for each in cell.instances.values() for link in each.links) == sorted(found)
