"""Trays, blanks that become finished parts, jaws that stop on a part, and tool changers."""

import numpy as np
import pytest
from support.cells import CellFiles, binding, box, capability, codes, joint, link, placed, pose, rigid_object
from support.handling import gantry, hand, move, op, xyz_mm

from cell_scene import Contract, OfflineScene, create_backend, verify_plan, world_of
from cell_scene.actuation.packml import State, Status


@pytest.fixture
def files(tmp_path):
    return CellFiles(tmp_path)


def tray(**keys):
    slots = {"first": pose((200, 0, 30)), "rows": 2, "columns": 3, "pitch_mm": [100, 150]} | keys
    return rigid_object("blank", (40, 40, 60), slots=slots, rests_on="__base__")


def present(snapshot):
    return [name for name in snapshot.cell.objects if snapshot.pose_of(name) is not None]


def verdicts(result):
    return [str(step.result.verdict) for step in result.steps]


def test_a_pattern_gives_a_part_in_each_slot(files):
    cell = files.load(base=files.table(), scene_binding=binding(tray(layers=2, pitch_mm=[100, 150, 60])))
    snapshot = OfflineScene(cell).snapshot
    slots = cell.trays["blank"].slots
    assert [(slot.name, slot.layer, slot.row, slot.column) for slot in slots[2:4]] == [
        ("blank_3", 1, 1, 3),
        ("blank_4", 1, 2, 1),
    ]
    assert [xyz_mm(snapshot, name) for name in ("blank_1", "blank_6", "blank_8")] == [
        [200, 0, 30],
        [400, 150, 30],
        [300, 0, 90],
    ]
    assert (snapshot.supports["blank_8"], verify_plan(cell).verdict) == ("blank_2", "clear")


def test_a_stack_that_has_stood_still_is_in_doubt_once_its_foot_is_gone(files):
    scene = OfflineScene(files.load(base=files.table(), scene_binding=binding(tray(layers=2, pitch_mm=[100, 150, 60]))))
    assert all(scene.snapshot.trusted for _ in range(3))
    scene.set_presence("blank_2", False)
    assert [reason.subject for reason in scene.snapshot.reasons] == ["blank_8"]
    scene.set_presence("blank_2", True)
    assert scene.snapshot.trusted


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ({"pitch_mm": [100, 0]}, "SCENE_SLOTS_INVALID"),
        ({"layers": 2}, "SCENE_SLOTS_INVALID"),
        ({"frame": "nowhere"}, "SCENE_SLOTS_INVALID"),
        ({"rows": 1000}, "SCENE_INPUT_TOO_LARGE"),
        ({"filled": "plc1.mask"}, "OCM_CONDITION_UNKNOWN_SIGNAL"),
    ],
)
def test_a_wrong_pattern_is_refused(files, keys, code):
    assert codes(files.cell(base=files.table(), scene_binding=binding(tray(**keys)))) == [code]


@pytest.fixture
def signalled(files):
    modules = [gantry(files), hand(files, part="blank"), placed("plc1", files.block(signals=["mask"]), (-500, 0, 0))]
    scene = OfflineScene(
        files.load(base=files.table(), modules=modules, scene_binding=binding(tray(filled="plc1.mask")))
    )

    def say(mask):
        scene.observe_status(Status("plc1", State.IDLE, signals={"mask": mask}), 0)
        return scene.snapshot

    return scene, say


def test_a_signal_says_which_slots_are_filled_and_an_unknown_slot_counts_as_filled(signalled):
    scene, say = signalled
    assert len(present(scene.snapshot)) == 6
    assert present(say(0b000101)) == ["blank_1", "blank_3"]
    assert present(say(0b100100)) == ["blank_3", "blank_6"]
    scene.source_lost("plc1")
    assert len(present(scene.snapshot)) == 6


def test_a_slot_s_signal_does_not_take_away_the_part_that_the_robot_has_or_puts_back(signalled):
    scene, say = signalled
    say(0b1)
    scene.move({"robot1__x": 0.2, "robot1__z": 0.08})
    scene.run("hand1", "grip")
    scene.move({"robot1__z": 0.3})
    assert present(say(0)) == ["blank_1"]
    assert [reason.code for reason in say(0b1).reasons] == ["SCENE_SLOT_UNEXPLAINED"]
    assert say(0).trusted
    scene.move({"robot1__z": 0.08})
    assert present(scene.run("hand1", "release")) == ["blank_1"]
    assert (present(say(0)), say(0b1).trusted) == (["blank_1"], True)


@pytest.mark.parametrize("width_mm", [12, 40, 70])
def test_fingers_stop_where_they_meet_the_part(files, width_mm):
    part = rigid_object("part", (40, width_mm, 60), pose=pose((200, 2, 30)), rests_on="__base__")
    cell = files.load(base=files.table(), modules=[gantry(files), hand(files, None)], scene_binding=binding(part))
    scene = OfflineScene(cell)
    scene.move({"robot1__x": 0.2, "robot1__z": 0.08})
    travel_m = (80 - width_mm) / 2000
    assert scene.run("hand1", "grip").range_of("hand1", "left") == pytest.approx((travel_m - 1e-4, travel_m + 1e-4))


@pytest.mark.parametrize("radius_mm", [20, 25, 30])
def test_fingers_that_swing_stop_at_the_angle_of_the_tangent(files, radius_mm):
    """Each is a thin plate that hangs from a hinge 60 mm above the axis of a lying cylinder, and 40 mm beside it."""
    urdf = link("palm")
    for side, sign, inner in (("left", 1, ""), ("right", -1, '<mimic joint="left"/>')):
        urdf += link(side, (0.02, 0.0002, 0.09), (0, 0, -0.045))
        urdf += joint(side, "revolute", "palm", side, (0, -0.04 * sign, 0), (sign, 0, 0), (0, 0.55), inner)
    module = files.module("claw", urdf, kind="end_effector", capabilities=[capability("grip", ("left", 0.55, "rad"))])
    claw = placed("claw1", module, on="robot1.probe", capabilities={"grip": {"attaches": ["part"]}})
    rod = {"shape": "cylinder", "radius": radius_mm, "length": 60, "units": "mm", "pose": {"rpy": [0, 90, 0]}}
    part = rigid_object("part", pose=pose((0, 0, 240))) | {"geometry": [rod]}
    scene = OfflineScene(files.load(modules=[gantry(files), claw], scene_binding=binding(part)))
    gripped = scene.run("claw1", "grip")
    below_mm = 300 - xyz_mm(gripped)[2]
    tangent = np.arctan2(40, below_mm) - np.arcsin((radius_mm + 0.1) / np.hypot(40, below_mm))
    assert np.mean(gripped.range_of("claw1", "left")) == pytest.approx(tangent, abs=0.006)


def press(files):
    """A nest whose `form` makes a part 30 mm taller."""
    verbs = [
        capability("clamp", ("jaw_left", 6, "mm"), ("jaw_right", -6, "mm")),
        capability("unclamp", ("jaw_left", 0, "mm"), ("jaw_right", 0, "mm")),
        capability("form"),
    ]
    return files.nest(capabilities=verbs)


@pytest.mark.parametrize("key", ["touches", "attaches"])
def test_a_capability_turns_a_blank_into_a_part_of_another_shape(files, key):
    settings = {"clamp": {key: ["part"]}, "unclamp": {"releases": ["part"] * (key == "attaches")}}
    modules = [gantry(files), placed("nest1", press(files), (200, 0, 0), capabilities=settings)]
    becomes = {"entity_id": "tower", "geometry": [box((40, 40, 70), (0, 0, 15))], "by": "nest1.form"}
    part = rigid_object("part", pose=pose((200, 0, 40)), becomes=becomes)
    over = [move((0, 0.07), (0.4, 0.07)), move((0.4, 0.3), (0, 0.3))]
    plan = [*over, op("nest1", "clamp"), op("nest1", "form"), op("nest1", "unclamp"), over[0], op("nest1", "form")]
    result = verify_plan(files.load(modules=modules, scene_binding=binding(part), plan=plan))
    assert verdicts(result) == ["clear"] * 6 + ["blocked", "unknown"]
    form, _, passing, again = result.steps[4:]
    assert (present(form.during), present(form.after)) == (["part", "tower"], ["tower"])
    assert frozenset(("nest1__jaw_left", "tower")) in form.after.engaged
    assert [contact.b for contact in passing.result.contacts] == ["tower"]
    assert [reason.code for reason in again.result.reasons] == ["SCENE_PART_MISSING"]


@pytest.mark.parametrize("listed", ["part", "tower"])
def test_a_part_whose_making_was_not_seen_to_finish_is_carried_in_both_its_shapes(files, listed):
    becomes = {
        "entity_id": "tower",
        "geometry": [box((40, 40, 70), (0, 0, 5))],
        "by": "plc1.form",
        "held_in": "__base__",
    }
    part = rigid_object("part", (40, 40, 60), pose=pose((200, 0, 30)), rests_on="__base__", becomes=becomes)
    former = placed(
        "plc1", files.module("former", link("box", (0.1,) * 3), capabilities=[capability("form")]), (-500, 0, 0)
    )
    modules = [gantry(files), hand(files, part=listed), former]
    scene = OfflineScene(files.load(base=files.table(), modules=modules, scene_binding=binding(part)))
    scene.begin("plc1", "form")
    scene.observe_status(Status("plc1", State.IDLE), 0)
    scene.move({"robot1__x": 0.2, "robot1__z": 0.08})
    scene.run("hand1", "grip")
    carried = scene.move({"robot1__x": 0.5})
    assert carried.trusted
    assert xyz_mm(carried, "part") == xyz_mm(carried, "tower") == [500, 0, 30]
    assert scene.run("hand1", "release").attachments == {}


def changer_cell(files, *plan):
    """The hand stands on its finger tips at x = -300 mm, and a part at x = 200 mm."""
    verbs = [capability("couple"), capability("uncouple")]
    plate = files.module(
        "plate", link("plate", (0.04, 0.04, 0.01), (0, 0, -0.005)), kind="end_effector", capabilities=verbs
    )
    settings = {"couple": {"attaches": ["spare"]}, "uncouple": {"releases": ["spare"]}}
    changer = placed("changer1", plate, on="robot1.probe", capabilities=settings)
    tool = hand(files, None, palm=(0.04, 0.1, 0.01)) | {"mount": {"on": "changer1.plate", "pose": pose((0, 0, -15))}}
    docked = {"entity_id": "spare", "tool": "hand1", "pose": pose((-300, 0, 60)), "rests_on": "__base__"}
    part = rigid_object("part", (40, 40, 60), pose=pose((200, 0, 30)), rests_on="__base__")
    modules = [gantry(files), changer, tool]
    return files.load(base=files.table(), modules=modules, scene_binding=binding(docked, part), plan=list(plan))


TO_DOCK = move((-0.3, 0.3), (-0.3, 0.075))
TO_PART = move((-0.3, 0.3), (0.2, 0.3), (0.2, 0.095))
BACK_TO_DOCK = move((0.2, 0.3), (-0.3, 0.3), (-0.3, 0.075))
COUPLE = op("changer1", "couple")
UNCOUPLE = op("changer1", "uncouple")


def test_a_robot_takes_a_gripper_picks_with_it_and_puts_it_back(files):
    handling = [op("hand1", "grip"), move((0.2, 0.3), (0.4, 0.3), (0.4, 0.095)), op("hand1", "release")]
    leave = [move((0.4, 0.3)), BACK_TO_DOCK, UNCOUPLE, move((-0.3, 0.3))]
    cell = changer_cell(files, TO_DOCK, COUPLE, TO_PART, *handling, *leave)
    result = verify_plan(cell)
    assert [step.result.text for step in result.steps] == [""] * 11
    docked, coupled, last = (world_of(result.steps[i].after, "robot1") for i in (0, 3, -1))
    assert ("spare" in docked.obstacles, "hand1__left" in docked) == (True, False)
    assert ("spare" in coupled, "hand1__left" in coupled.mounted) == (False, True)
    assert (xyz_mm(last.snapshot, "spare"), xyz_mm(last.snapshot)) == ([-300, 0, 60], [400, 0, 30])

    backend = create_backend(cell, cell.planners[0])
    contract = Contract(backend)
    for step in result.steps:
        contract.sync(step.after)
        contract.verify()


@pytest.mark.parametrize(
    ("plan", "code"),
    [
        ([move((0.2, 0.3), (0.2, 0.095)), op("hand1", "grip")], "SCENE_TOOL_DOCKED"),
        ([move((-0.297, 0.3), (-0.297, 0.075)), COUPLE], "SCENE_TOOL_MISALIGNED"),
        ([TO_DOCK, COUPLE, move((-0.3, 0.3)), UNCOUPLE], "SCENE_PART_DROPPED"),
    ],
)
def test_a_changer_that_is_misused_is_not_clear(files, plan, code):
    *before, last = verify_plan(changer_cell(files, *plan)).steps
    assert {step.result.verdict for step in before} == {"clear"}
    assert [reason.code for reason in last.result.reasons] == [code]
