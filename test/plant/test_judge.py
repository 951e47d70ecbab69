"""The judge itself: it passes a right program, and catches faults that are planted for it. No product takes part."""

import ast
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("mujoco", reason="The plant needs MuJoCo.")

import mujoco
from scipy.spatial import ConvexHull

from plant.conditions import FAULTLESS, HARSH, ROUGH
from plant.containment import Volume
from plant.layouts import ADVISED, LAYOUTS
from plant.physics import TICK_S
from plant.plc import POLL_S, WATCHDOG_S, State
from plant.program import mistaught, parked_in_the_way, without
from plant.shift import PATIENCE_S, End, Shift


class Yes:
    """Stands in for the product. It allows everything, and its world is the truth unless a test changes that."""

    def __init__(self):
        self.physics = None
        self.frozen = {}
        self.missing = set()
        self.doubt = []
        self.objection = ""
        self.heard = []

    def hear(self, topic, raw, now_ns):
        self.heard.append((topic, raw, now_ns))

    def tick(self, now_ns):
        pass

    def doubts(self):
        return self.doubt

    def watch(self, joints, waypoints):
        return lambda: self.objection

    def objection_to_stroke(self, module, capability):
        return self.objection

    def world(self):
        world = {}
        for name in set(self.physics.bodies[1:]) - self.missing:
            pose = self.frozen[name] if name in self.frozen else self.physics.pose(name)
            world[name] = SimpleNamespace(shapes=self._shapes[name], key=name, pose=pose, padding_m=0.0)
        if "first_block" in world:
            world |= {"block_1": world.pop("second_block"), "block_2": world.pop("first_block")}
        return world

    def look_at(self, physics):
        self.physics = physics
        model = physics.model
        self._shapes = {name: [] for name in physics.bodies}
        for geom in map(model.geom, range(model.ngeom)):
            pose = np.eye(4)
            turn = np.empty(9)
            mujoco.mju_quat2Mat(turn, geom.quat)
            pose[:3] = np.column_stack([turn.reshape(3, 3), geom.pos])
            sizes = {"size_m": 2 * geom.size}
            if geom.type[0] == mujoco.mjtGeom.mjGEOM_CYLINDER:
                sizes = {"radius_m": geom.size[0], "length_m": 2 * geom.size[1]}
            self._shapes[physics.bodies[geom.bodyid[0]]].append(SimpleNamespace(body_from_shape=pose, **sizes))

    def freeze(self, name):
        self.frozen[name] = self.physics.pose(name)


def new_shift(layout, conditions=FAULTLESS, seed=0):
    product = Yes()
    shift = Shift(LAYOUTS[layout], conditions, product, seed)
    product.look_at(shift.line.physics)
    return shift


def homed(layout, conditions=FAULTLESS, seed=0):
    shift = new_shift(layout, conditions, seed)
    shift.switch_on()
    return shift


def program(layout):
    return LAYOUTS[layout].program(0)


def place(shift, body):
    return shift.line.physics.pose(body)[:3, 3]


def test_only_the_adapter_imports_the_product():
    def imports_it(path):
        nodes = list(ast.walk(ast.parse(path.read_text())))
        names = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
        names += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        return any(name.split(".")[0] in ("cell_scene", "support") for name in names)

    assert [path.name for path in Path(__file__).parent.glob("*.py") if imports_it(path)] == ["product.py"]


@pytest.mark.slow
@pytest.mark.parametrize("layout", ADVISED)
def test_a_right_program_runs_without_a_finding(layout):
    report = new_shift(layout, HARSH, seed=len(layout)).run()
    assert [cycle.end for cycle in report.cycles] == [End.FINISHED] * HARSH.cycles
    assert set(report.findings.ticks) == {"all"}


@pytest.mark.parametrize(
    ("layout", "steps", "mishap"),
    [
        ("example", without(program("example"), 6), "part is forced out of the hold of nest1"),
        ("example", mistaught(program("example"), 0, (0, 0.007, 0)), "gripper1__finger_"),
        ("example", mistaught(program("example"), 2, (0.008, 0, 0)), "nest1__jaw_right"),
        ("example", mistaught(program("example"), 2, (0, 0, 0.02)), "part falls"),
        ("dial", mistaught(program("dial"), 3, (0, 0, -0.015)), "during 'robot1 puts the part back'"),
        ("dial", parked_in_the_way(program("dial")), "during 'dial1.to_b'"),
        ("shuttle", parked_in_the_way(program("shuttle")), "shuttle1.advance"),
        ("example", parked_in_the_way(program("example")), "during 'nest1.clamp'"),
    ],
    ids=[
        "torn from jaws",
        "finger on part",
        "part on jaw",
        "dropped",
        "pressed in",
        "turned into hand",
        "shunted",
        "hand in jaws",
    ],
)
def test_a_wrong_program_that_is_allowed_crashes(layout, steps, mishap):
    cycle = homed(layout).run_cycle(steps)
    assert cycle.end is End.CRASHED
    assert mishap in cycle.why


def test_two_arms_that_are_both_let_to_the_gauge_crash():
    product = Yes()
    shift = Shift(replace(LAYOUTS["pair"], permit_bits=()), FAULTLESS, product, seed=0)
    product.look_at(shift.line.physics)
    shift.switch_on()
    cycle = shift.run_cycle(program("pair"))
    assert cycle.end is End.CRASHED
    assert "during 'robot1 shows its part' and 'robot2 shows its part'" in cycle.why


def test_a_belt_that_runs_into_the_hand_is_not_blamed_on_the_product():
    assert homed("belt").run_cycle(without(program("belt"), 4)).end is End.JAMMED


def test_a_refused_step_moves_nothing_and_calls_the_operator():
    shift = homed("example")
    before = place(shift, "gripper1__body")
    shift.line.product.objection = "blocked"
    cycle = shift.run_cycle(program("example"))
    assert cycle.end is End.STUCK
    assert cycle.waited_s == pytest.approx(PATIENCE_S, abs=2 * TICK_S)
    assert place(shift, "gripper1__body") == pytest.approx(before, abs=1e-6)


def test_a_part_that_is_left_behind_by_its_shuttle_sticks_out():
    shift = homed("shuttle")
    shift.run_cycle(program("shuttle")[:6])
    shift.line.product.freeze("part")
    shift.run_cycle(program("shuttle")[6:7])
    assert {body: beyond_m for body, (beyond_m, _) in shift.report.findings.escapes.items()} == {
        "part": pytest.approx(0.3, abs=0.001)
    }
    assert shift.report.faults


@pytest.mark.parametrize(("doubt", "escapes"), [([], {"part"}), (["never seen"], set())])
def test_a_missing_body_is_a_fault_only_in_a_trusted_world(doubt, escapes):
    shift = homed("example")
    shift.line.product.missing = {"part"}
    shift.line.product.doubt = doubt
    shift.rest(0.1)
    assert set(shift.report.findings.escapes) == escapes


@pytest.mark.parametrize(("hung", "excused_s"), [(False, POLL_S), (True, WATCHDOG_S)])
def test_a_stroke_is_excused_only_until_it_can_have_been_heard(hung, excused_s):
    shift = homed("shuttle", replace(ROUGH, upsets=()))
    shift.line.product.freeze("shuttle1__carriage")
    shift.line.plc.hung = hung
    shift._outage_ends_s = np.inf
    advance = program("shuttle")[6]
    shift.run_cycle([advance])
    ticks = shift.report.findings.ticks
    assert excused_s - POLL_S - TICK_S < ticks["within latency"] * TICK_S <= excused_s
    assert ticks["within latency"] + ticks["escaped"] == round(advance.seconds / TICK_S)


def test_fingers_centre_a_part_and_stop_on_it():
    shift = homed("example")
    shift.run_cycle(mistaught(program("example"), 0, (0, 0.003, 0))[:2])
    assert place(shift, "part")[1] == pytest.approx(0.253, abs=1e-4)
    assert shift.line.physics.position("gripper1__finger_left") == pytest.approx(0.005, abs=1e-4)


@pytest.mark.parametrize(("layout", "part", "support"), [("dial", "blue", "dial1__top"), ("example", "part", "pallet")])
def test_a_part_does_not_creep_on_its_support(layout, part, support):
    shift = homed(layout)
    before = shift.line.physics.offset(support, part)
    shift.run_cycle(program(layout)[-1:])
    assert shift.line.physics.offset(support, part) == pytest.approx(before, abs=1e-4)


def test_the_hand_hides_the_part_that_it_reaches_for():
    shift = homed("example", ROUGH)
    assert shift.line.camera.sees("part")
    shift.run_cycle(program("example")[:1])
    assert not shift.line.camera.sees("part")
    assert shift.line.camera.sees("pallet")


def test_the_camera_is_as_wrong_as_the_cell_files_allow_and_no_more():
    shift = homed("example", ROUGH)
    truth = (place(shift, "part") - LAYOUTS["example"].camera_at) * [1, -1, -1]
    errors_m = [np.linalg.norm(shift.line.camera.sighting("part").position_m - truth) for _ in range(500)]
    assert 0.0015 < max(errors_m) <= 0.00175


def test_a_poll_can_miss_complete(monkeypatch):
    states = []
    monkeypatch.setattr("plant.messages.status", lambda _time, _module, state, *_: states.append(state) or b"")
    seen = []
    shift = homed("belt", replace(ROUGH, upsets=()))
    for _ in range(20):
        states.clear()
        shift.run_cycle([LAYOUTS["belt"].homing[0]])
        shift.rest(0.25)
        seen.append(State.COMPLETE in states)
    assert set(seen) == {True, False}


def test_distances_to_a_mesh_agree_with_those_to_the_same_box():
    corners = np.array([[x, y, z] for x in (-0.1, 0.1) for y in (-0.2, 0.2) for z in (-0.3, 0.3)])
    hull = ConvexHull(corners)
    is_outward = np.linalg.det(corners[hull.simplices]) > 0
    faces = np.where(is_outward[:, None], hull.simplices, hull.simplices[:, ::-1])
    mesh = Volume([SimpleNamespace(body_from_shape=np.eye(4), vertices_m=corners, faces=faces)])
    box = Volume([SimpleNamespace(body_from_shape=np.eye(4), size_m=(0.2, 0.4, 0.6))])
    assert box.farthest(np.array([[0.4, 0.6, 0.0]])) == pytest.approx(0.5)
    for point in np.random.default_rng(0).uniform(-0.5, 0.5, (200, 1, 3)):
        assert mesh.farthest(point) == pytest.approx(box.farthest(point), abs=1e-9)
