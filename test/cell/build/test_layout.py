"""Carriers, overhang, keepout and the contacts that are allowed."""

import pytest
from support.cells import CellFiles, binding, codes, joint, link, located, placed, pose, rigid_object

from cell_scene.cell.load import check_file, load_cell

SIZE = (0.1, 0.1, 0.1)


@pytest.fixture
def files(tmp_path):
    return CellFiles(tmp_path)


def line(files, mechanical=None, carrier_keys=(), **keys):
    frames = {"frames": {"part_datum": pose((0, 0, 20))}}
    pallet = files.carrier("pallet", link("deck", (0.2, 0.2, 0.02)), mechanical=frames, **dict(carrier_keys))
    belt = files.block("belt", mechanical=located((0, 0, 110), (0, 0, 90)) if mechanical is None else mechanical)
    return files.cell(
        modules=[placed("belt", belt, (500, 0, 0)), placed("nest1", files.nest())],
        carrier={"instance": "pallet", "type": pallet, "located_on": "belt", **keys},
        part={"features": {"hole": {"xyz_mm": [10, 0, 0]}}},
        plan=[{"module": "nest1", "op": "clamp", "at": "part.features.hole"}],
    )


ENTRY = {"travel": -400, "lift": -12}


@pytest.mark.parametrize(
    ("keys", "xyz", "travel"),
    [
        ({}, (0.5, 0, 0.11), []),
        ({"entry_mm": ENTRY}, (0.5, 0, 0.11), [[-0.4, 0], [-0.012, 0]]),
        (
            {"entry_mm": ENTRY, "transit_mm": {"travel": -100, "lift": -12}},
            (0.5, -0.1, 0.098),
            [[-0.4, 0], [-0.012, 0]],
        ),
    ],
)
def test_a_carrier_hangs_off_the_located_datum_and_holds_the_part(files, keys, xyz, travel):
    cell = load_cell(line(files, **keys))
    assert cell.initial_poses[cell.kinematics.link_row["pallet__deck"], :3, 3] == pytest.approx(xyz)
    assert cell.kinematics.travel[cell.columns_of("pallet")].tolist() == travel
    assert ("pallet__deck" in cell.registry.dynamic_collision_entity_ids) == bool(travel)
    assert frozenset(("pallet__deck", "belt__origin")) in cell.allowed_contacts
    assert cell.plan[0].at.world_from_feature[:3, 3] - xyz == pytest.approx((0, 0.01, 0.02))


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ({"located_on": "conveyor"}, "OCM_DANGLING_MOUNT"),
        ({"mechanical": {}}, "OCM_CARRIER_UNPLACED"),
        ({"type": "test.tray@1.0.0"}, "OCM_UNKNOWN_MODULE"),
        ({"transit_mm": ENTRY}, "OCM_CELL_INVALID"),
        ({"entry_mm": {"travel": 400, "lift": 0}}, "OCM_SCHEMA_INVALID"),
        ({"entry_mm": ENTRY, "transit_mm": {"travel": -401, "lift": 0}}, "OCM_JOINT_STATE_OUT_OF_LIMIT"),
        ({"carrier_keys": {"state_machine": {}}}, "OCM_CARRIER_TYPE_HAS_CONTROL"),
        ({"carrier_keys": {"geometry": {"collision": "absent.stl"}}}, "OCM_NOT_FOUND"),
    ],
)
def test_a_wrong_carrier_is_refused(files, keys, code):
    assert codes(line(files, **keys)) == [code]


@pytest.mark.parametrize(
    ("x_mm", "kind", "words"), [(950, "fixture", None), (-950.002, "fixture", "0.002 mm in -X"), (2000, "robot", None)]
)
def test_only_a_robot_may_overhang_the_base(files, x_mm, kind, words):
    found = check_file(files.cell(base=files.table(), modules=[placed("a", files.block(kind=kind), (x_mm, 0, 0))]))
    assert [(each.code, words in each.cause) for each in found] == ([("OCM_WORKSPACE_OVERHANG", True)] if words else [])


def test_a_turned_cylinder_overhangs_by_its_radius_only(files):
    drum = {"shape": "cylinder", "radius": 50, "length": 10, "units": "mm", "pose": {"rpy": [0, 0, 45]}}
    module = files.module("drum", mechanical={"structure": [drum]})
    assert codes(files.cell(base=files.table(), modules=[placed("a", module, (950, 0, 0))])) == []


@pytest.mark.parametrize(
    ("xyz_mm", "violates"), [((130, 0, 0), False), ((129, 0, 0), True), ((0, 179, 0), True), ((0, 0, 100), False)]
)
def test_nothing_else_stands_in_a_keepout(files, xyz_mm, violates):
    guarded = files.block("guarded", mechanical={"mount": {"footprint_mm": [80, 200], "keepout_mm": 30}})
    visitors = [placed("rider", files.block(), on="a.origin"), placed("robot1", files.gantry(), (70, 0, 0))]
    path = files.cell(base=files.table(), modules=[placed("a", guarded), placed("b", files.block(), xyz_mm), *visitors])
    assert codes(path) == (["SCENE_KEEPOUT_VIOLATED"] if violates else [])


def pairs(cell):
    return {" ".join(sorted(pair)) for pair in cell.allowed_contacts}


def turn(parent, child):
    return joint(child, "continuous", parent, child)


def weld(parent, child):
    return joint(child, "fixed", parent, child)


def test_only_what_one_joint_or_mount_joins_may_touch(files):
    links = "".join(link(name, SIZE) for name in ("foot", "arm", "cable", "hand"))
    links += "".join(map(link, ("root", "gimbal", "flange")))
    joints = weld("root", "foot") + turn("root", "arm") + weld("arm", "cable")
    joints += turn("arm", "gimbal") + turn("gimbal", "hand") + weld("hand", "flange")
    robot = placed("r", files.module("arm", links + joints, kind="robot"), on="__base__.origin")
    cell = files.load(base=files.table(), modules=[robot, placed("t", files.nest(), on="r.flange")])
    assert pairs(cell) == {
        *("__base____origin r__foot", "r__arm r__foot", "r__arm r__cable", "r__arm r__hand"),
        *("r__hand t__plate", "t__jaw_left t__plate", "t__jaw_right t__plate"),
    }


def test_a_moving_link_is_not_exempt_against_its_host_through_a_bare_root(files):
    assert pairs(files.load(base=files.table(), modules=[placed("r", files.gantry(), on="__base__.origin")])) == set()


def test_the_srdf_and_the_file_add_pairs(files):
    (files.folder / "n.srdf").write_text('<robot><disable_collisions link1="jaw_left" link2="jaw_right"/></robot>')
    keys = {
        "modules": [placed("n", files.nest(), srdf="n.srdf"), placed("b", files.block())],
        "scene_binding": binding(rigid_object("lid", aliases=["cap"])),
    }
    added = pairs(files.load(**keys, allowed_contacts=[["cap", "b"]])) - {
        "n__jaw_left n__plate",
        "n__jaw_right n__plate",
    }
    assert added == {"n__jaw_left n__jaw_right", "b__origin lid"}
    assert codes(files.cell(**keys, allowed_contacts=[["lid", "n__jaw"]])) == ["SCENE_ENTITY_UNKNOWN"]
