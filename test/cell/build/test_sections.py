"""Modules that are cut from one URDF, and a robot's surroundings."""

import pytest
from support.cells import CellFiles, codes, edit, link, placed, write_yaml
from support.workcells import BAR, LINE, LINE_SEMANTICS, arm, fixed, hinge, write_robot

from cell_scene.cell.load import check_file, load_cell
from cell_scene.planners.checks import Checker, Verdict
from cell_scene.scene.offline import OfflineScene
from cell_scene.world.world import world_of

ARM_JOINTS = [f"a{number}" for number in range(1, 7)]


@pytest.fixture
def files(tmp_path):
    return CellFiles(tmp_path)


def whole(files, urdf=LINE, geometry=(), **mechanical):
    write_robot(files.folder / "line.srdf", LINE_SEMANTICS)
    geometry = {"srdf": "../../line.srdf", **dict(geometry)}
    return files.module(
        "line", urdf, kind="robot", geometry=geometry, mechanical={"measured_joints": ARM_JOINTS, **mechanical}
    )


def section(files, name, *top_links, of="test.line@1.0.0", mount=None, **keys):
    geometry = {"section_of": of, "top_links": list(top_links)}
    module = files.module(name, source=None, geometry=geometry, **keys)
    return {"instance": name, "module": module, "mount": mount or {"section_of": "line"}}


def test_sections_have_the_pairs_that_the_whole_has(files):
    def native(cell, pairs):
        return {frozenset(cell.registry.lookup(name).native_name for name in pair) for pair in pairs}

    uncut = files.load(modules=[placed("line", whole(files))])
    cut = files.load(
        modules=[
            section(files, "hand", "pinch_palm"),
            placed("line", whole(files)),
            section(files, "door", "door_link"),
        ]
    )
    assert native(cut, cut.allowed_contacts) == native(uncut, uncut.allowed_contacts)
    assert native(cut, cut.overlap_only_contacts) == native(uncut, uncut.overlap_only_contacts)
    assert {"hand__pinch_palm", "line__a5_link"} in cut.allowed_contacts - cut.overlap_only_contacts
    assert {"door__door_link", "line__a1_link"} in cut.overlap_only_contacts
    assert cut.instances["hand"].whole == "line"


def test_named_states_are_postures_and_targets(files):
    capabilities = [{"name": "release", "named_state": "open", "timeout_s": 2}]
    hand = section(files, "hand", "pinch_palm", capabilities=capabilities)
    cell = files.load(modules=[placed("line", whole(files), posture="home", joint_state={"a2": 1}), hand])
    assert cell.instances["line"].postures["home"] == {"line__a1": 0.5, "line__a2": 0.25}
    assert cell.instances["hand"].capabilities["release"].targets == {"hand__pinch": 0.01}, "held within the limit"
    initial = dict(zip(cell.kinematics.column, cell.initial_positions, strict=True))
    assert (initial["line__a1"], initial["line__a2"], initial["line__a3"]) == (0.5, 1, 0)


def test_a_section_alone_can_be_checked_and_shown(files):
    whole(files)
    cell = load_cell(files.path_of(section(files, "hand", "pinch_palm")["module"]))
    assert set(cell.shapes) == {"hand__pinch_palm", "hand__pinch_link", "hand__pinch_twin_link"}


@pytest.mark.parametrize(
    ("top_links", "keys", "code"),
    [
        (["pinch_plam"], {}, "OCM_LINK_UNKNOWN"),
        (["world"], {}, "OCM_LINK_UNKNOWN"),
        (["pinch_palm", "door_link"], {}, "SCENE_SECTION_INVALID"),
        (["pinch_twin_link"], {}, "SCENE_SECTION_INVALID"),
        (["pinch_link"], {}, "SCENE_SECTION_INVALID"),
        (["pinch_palm"], {"mount": {"on": "line.atool"}}, "SCENE_SECTION_INVALID"),
        (["pinch_palm"], {"mount": {"section_of": "lime"}}, "OCM_DANGLING_MOUNT"),
        (["pinch_palm"], {"mount": {"section_of": "hand"}}, "SCENE_SECTION_INVALID"),
        (["pinch_palm"], {"mount": {"section_of": "line", "on": "line.atool"}}, "OCM_SCHEMA_INVALID"),
        (["pinch_palm"], {"of": "test.hand@1.0.0"}, "SCENE_SECTION_INVALID"),
        (
            ["pinch_palm"],
            {"capabilities": [{"name": "x", "named_state": "home", "timeout_s": 1}]},
            "SCENE_STATE_UNKNOWN",
        ),
        ([], {}, "OCM_SCHEMA_INVALID"),
    ],
)
def test_a_section_that_does_not_fit_is_refused(files, top_links, keys, code):
    path = files.cell(modules=[placed("line", whole(files)), section(files, "hand", *top_links, **keys)])
    assert set(codes(path)) == {code}


def test_a_section_is_placed_once_and_a_posture_must_exist(files):
    hand = section(files, "hand", "pinch_palm")
    assert codes(files.cell(modules=[placed("line", whole(files)), hand, hand | {"instance": "again"}])) == [
        "SCENE_SECTION_INVALID"
    ]
    assert codes(files.cell(modules=[placed("line", whole(files), posture="hone")])) == ["SCENE_STATE_UNKNOWN"]


def test_what_stands_around_a_robot_in_its_urdf_is_an_obstacle_under_its_old_id(files):
    cell = files.load(modules=[placed("line", whole(files))], margin_mm=50)
    world = world_of(OfflineScene(cell).snapshot, "line")
    padding_m = {name: body.padding_m for name, body in world.obstacles.items()}
    assert padding_m == dict.fromkeys(("line__table", "line__mill", "line__door_link"), 0.05)
    assert "line__abase" in world.links
    assert "line__door" not in world.joints
    assert cell.instances["line_surroundings"].joints == {"door": cell.joint_names["door"]}
    cut = files.load(modules=[placed("line", whole(files)), section(files, "door", "door_link")])
    assert world_of(OfflineScene(cut).snapshot, "line").obstacles.keys() == {
        "line__table",
        "line__mill",
        "door__door_link",
    }


def test_own_links_stay_the_robot_s(files):
    urdf = (
        link("world")
        + arm()
        + fixed("abase", "cover", (0.1, 0.1, 0.01))
        + fixed("abase", "screen", (0.1, 0.1, 0.1), (1, 0, 0))
    )
    module = files.module("line", urdf, kind="robot", mechanical={"own_links": ["cover"]})
    assert files.load(modules=[placed("r", module)]).instances["r_surroundings"].links == ("r__screen",)
    assert codes(edit(files.path_of(module), "- cover", "- covre")) == ["OCM_LINK_UNKNOWN"]


def test_a_door_that_the_plan_moves_stays_in_the_robot_keeps_the_margin_and_is_told(files):
    urdf = link("world") + arm(joints=2) + hinge("door", "world", (1, 0, 0))
    module = files.module("line", urdf, kind="robot", mechanical={"measured_joints": ["a1", "a2", "door"]})
    cell = files.load(
        modules=[placed("r", module)], margin_mm=50, plan=[{"module": "r", "move": {"path": [[0, 0, 0]]}}]
    )
    assert cell.pair_margins_m == {frozenset(("r__door_link", f"r__a{number}_link")): 0.05 for number in (1, 2)}
    assert [each.code for each in cell.advisories] == ["SCENE_ROBOT_BRANCHES"]


def test_a_path_that_moves_a_door_of_the_robots_urdf_keeps_the_margin(files):
    urdf = (
        link("world")
        + arm(joints=3)
        + hinge("door", "frame", (0, 0, 0.1))
        + fixed("world", "post", BAR, (2.1, 0, 0.1))
        + fixed("world", "frame", BAR, (2, 0, 0))
    )
    module = files.module("line", urdf, kind="robot", mechanical={"measured_joints": ["a1", "a2", "a3", "door"]})

    def ask(margin_mm):
        cell = files.load(modules=[placed("r", module)], margin_mm=margin_mm)
        assert "r__door_link" in cell.instances["r_surroundings"].links
        question = OfflineScene(cell).snapshot, ["r__door"], [[0.0], [0.01]]
        return Checker(cell).check_trajectory(*question), Checker(cell).clearance(*question)

    result, least = ask(0)
    assert (result.verdict, least.a, least.b) == (Verdict.CLEAR, "r__door_link", "r__post")
    assert ask(1000 * least.distance_m + 1)[0].verdict is Verdict.BLOCKED


@pytest.mark.parametrize("kind", ["prismatic", "revolute"])
@pytest.mark.parametrize(("own_links", "verdict"), [([], Verdict.BLOCKED), (["machine"], Verdict.CLEAR)])
def test_a_machine_keeps_the_margin_from_a_joint_on_the_same_bare_link(files, kind, own_links, verdict):
    urdf = link("world") + hinge("x", "world", (0, 0, 0), kind=kind) + fixed("world", "machine", BAR, (0.07, 0, 0))
    module = files.module("line", urdf, kind="robot", mechanical={"measured_joints": ["x"], "own_links": own_links})
    cell = files.load(modules=[placed("r", module)], margin_mm=50)
    assert Checker(cell).check_trajectory(OfflineScene(cell).snapshot, ["r__x"], [[0.0]]).verdict is verdict


def test_a_link_with_only_a_visual_is_covered_or_waived_by_a_key(files):
    seen = "".join(fixed("world", name, (0.1, 0.2, 0.3)).replace("collision", "visual") for name in ("lamp", "tcp"))

    def module(**geometry):
        return files.path_of(files.module("post", link("world", (1, 1, 1)) + seen, geometry=geometry))

    [finding] = check_file(module())
    assert (finding.code, "1 more: tcp" in finding.cause) == ("SCENE_COLLISION_MISSING", True)
    assert load_cell(module(markers=["lamp", "tcp"])).shapes.keys() == {"post__world"}
    shapes = load_cell(module(use_visuals=True, markers=["tcp"])).shapes
    assert (shapes.keys(), shapes["post__lamp"][0].size_m) == ({"post__world", "post__lamp"}, (0.1, 0.2, 0.3))
    assert codes(module(use_visuals=True, markers=["tpc"])) == ["OCM_LINK_UNKNOWN"]
    assert codes(module(use_visuals=True, markers=["world"]), "advise") == ["SCENE_KEY_IGNORED"]


def test_joint_limits_are_for_planning_and_never_shrink_what_is_covered(files):
    limits = {
        "a1": {"has_velocity_limits": True, "max_velocity": 2, "has_acceleration_limits": False, "max_acceleration": 9},
        "a2": {"max_velocity": 0.5, "min_position": -1, "max_position": 1, "max_acceleration": 4},
        "elsewhere": {"max_velocity": 1},
    }
    path = write_yaml(files.folder / "joint_limits.yaml", {"joint_limits": limits})
    cell = files.load(modules=[placed("r", whole(files, geometry={"joint_limits": "../../joint_limits.yaml"}))])
    found = {name: tuple(vars(each).values()) for name, each in cell.instances["r"].planning_limits.items()}
    assert found == {"r__a1": (None, None, 2, None), "r__a2": (-1, 1, 0.5, 4)}
    joints = {each.name: (each.lower, each.upper, each.speed_limit) for each in cell.kinematics.movable}
    assert (joints["r__a1"], joints["r__a2"]) == ((-3, 3, 2), (-3, 3, 1))
    path.write_text("joint_limits: [")
    assert codes(cell.path) == ["OCM_SCHEMA_INVALID"]
