"""What every back end must do. Subclass `Conformance` as `TestX`, and give it a `rig_for` fixture: cell -> Rig.

The cells are variations of `support.worlds.workcell`, all with the same arm.
"""

from dataclasses import replace
from itertools import product
from typing import Protocol

import numpy as np
import pytest

from cell_scene.geometry.poses import invert, transform_points
from cell_scene.geometry.poses import pose_from_xyz_rpy as at
from cell_scene.geometry.shapes import Sphere, outline_of
from cell_scene.model.cell import Planner
from cell_scene.planners.backend import Backend
from cell_scene.planners.contract import Contract, ContractBroken
from cell_scene.scene.offline import OfflineScene
from cell_scene.scene.provider import CellProvider
from cell_scene.world.world import world_of
from support.volumes import channel, holds
from support.worlds import TURNS, Z, box, moved, workcell_draft

IN_THE_STROKE = (0.4, -0.021, 0.3)
"""Free while the nest is open, and inside the left jaw once it is clamped."""
BEHIND_THE_STROKE = (0.4, -0.042, 0.3)
BETWEEN_THE_JAWS = (0.4, 0.0, 0.3)


class Rig(Protocol):
    """A back end on an empty planner, and ways to reach the planner behind the back end's back."""

    backend: Backend

    def lose(self, entity_id):
        """Removes an obstacle."""

    def shift(self, entity_id):
        """Moves an obstacle by a millimetre or more."""

    def shrink(self, entity_id):
        """Makes a box smaller, under the same ID and at the same pose."""

    def intrude(self, entity_id):
        """Adds an object."""


def furnished_cell(**planner):
    draft = workcell_draft()
    draft.link("guard__frame", None, at((-0.6, 0, 0.3)), box((0.02, 0.02, 0.6)))
    door = box((0.2, 0.01, 0.4), (0.12, 0, 0))
    draft.link("guard__door", "guard__frame", at(), door, kind=TURNS, axis=Z, limits=(0, 0.5))
    draft.verb("guard", "open", {"guard__door_joint": 0.5})
    draft.object("tray", at((0.8, 0.5, 0.1), (0, 0, 0.3)), channel(), dynamic=False)
    draft.object("ball", at((0.8, -0.5, 0.1)), Sphere(0.02, body_from_shape=at((0.1, 0, 0))), box((0.01, 0.02, 0.03)))
    return draft.cell(planners=(Planner("arm", robot="arm", **planner),))


def occupied(backend, point):
    """The obstacles that the planner says are at a point of the world."""
    obstacles = ((name, body) for name, body in backend.read_back().bodies.items() if body.carrier is None)
    return {
        name
        for name, body in obstacles
        if holds(body.shapes, transform_points(invert(body.pose), np.array([point])))[0]
    }


def sight(scene, entity_id, pose, now_ns=0):
    index = list(scene.cell.objects).index(entity_id)
    scene.observe_poses(np.array([index]), pose[None], np.array([now_ns]), now_ns=now_ns)
    return scene.tick(now_ns)


class Conformance:
    carried_excess_m = 1e-6
    """How far beyond a carried body the planner's shapes for it may reach."""

    @pytest.fixture
    def cell(self):
        return furnished_cell(foreign_objects=("octomap_floor",))

    @pytest.fixture
    def scene(self, cell):
        return OfflineScene(cell)

    @pytest.fixture
    def rig(self, rig_for, cell):
        return rig_for(cell)

    @pytest.fixture
    def contract(self, rig, scene):
        contract = Contract(rig.backend)
        contract.sync(scene.snapshot)
        return contract

    def assert_spans(self, held, low, high):
        """The carried body contains this box of its carrier's frame, and little more."""
        inside = np.array(list(product(*np.linspace(np.add(low, 1e-6), np.add(high, -1e-6), 4).T)))
        assert holds(held.shapes, transform_points(invert(held.pose), inside)).all()
        outline = transform_points(held.pose, outline_of(held.shapes))
        assert np.ravel([outline.min(axis=0), outline.max(axis=0)]) == pytest.approx(
            [*low, *high], abs=self.carried_excess_m
        )

    def test_holds_every_body_under_its_canonical_id(self, contract, scene):
        world, info = world_of(scene.snapshot, "arm"), contract.backend.collision_world_info
        assert contract.applied is scene.snapshot
        assert set(info.entity_ids) - set(world.links) == {*world.obstacles, *world.mounted}
        assert {"nest__left", "pallet", "part"} <= set(info.dynamic_entity_ids)
        assert not {"nest__base", "post"} & set(info.dynamic_entity_ids)
        assert info.supports_updates

    def test_jaws_cover_their_stroke_until_it_completes(self, contract, scene):
        def jaw_is_at():
            points = (BEHIND_THE_STROKE, IN_THE_STROKE, BETWEEN_THE_JAWS)
            return ["nest__left" in occupied(contract.backend, point) for point in points]

        assert jaw_is_at() == [True, False, False]
        contract.sync(scene.begin("nest", "clamp"))
        assert jaw_is_at() == [True, True, False]
        contract.sync(scene.complete("nest", "clamp"))
        assert jaw_is_at() == [False, True, False]

    def test_a_door_covers_its_arc(self, contract, scene):
        halfway = (-0.6 + 0.2 * np.cos(0.25), 0.2 * np.sin(0.25), 0.3)
        assert not occupied(contract.backend, halfway)
        contract.sync(scene.begin("guard", "open"))
        assert occupied(contract.backend, halfway) == {"guard__door"}

    def test_each_pose_is_applied_once(self, contract, scene):
        assert occupied(contract.backend, (0.9, -0.5, 0.1)) == {"ball"}
        contract.sync(sight(scene, "ball", at((0.5, -0.5, 0.5), (0, 0, np.pi / 2))))
        assert occupied(contract.backend, (0.5, -0.4, 0.5)) == {"ball"}
        assert not occupied(contract.backend, (0.9, -0.5, 0.1))

    def test_a_body_that_only_moves_is_moved(self, contract, scene):
        """With no new padding, so that the back end gets poses alone."""
        for name in ("ball", "part"):
            snapshot = moved(contract.applied, {name: at((1, 1, 1), (0, 0, np.pi / 2))})
            assert world_of(snapshot, "arm").changes_since(world_of(contract.applied, "arm")).moved == (name,)
            contract.sync(snapshot)
        assert occupied(contract.backend, (1, 1.1, 1)) == {"ball"}
        assert occupied(contract.backend, (1, 1, 1)) == {"ball", "part"}

    def test_padding_and_margin_are_built_in(self, rig_for, cell):
        cell = replace(cell, margin_m=0.01)
        contract = Contract(rig_for(cell).backend)
        contract.sync(OfflineScene(cell).snapshot)
        assert occupied(contract.backend, (0, -0.6, 0.509)) == {"post"}
        assert not occupied(contract.backend, (0, -0.6, 0.512))

    def test_attach_detach_and_remove_each_mean_one_thing(self, contract, scene):
        scene.attach("part", "hand__palm", at((0, 0, 0.11)))
        contract.sync(scene.snapshot)
        held = contract.backend.read_back().bodies["part"]
        assert held.carrier == "arm__link6"
        self.assert_spans(held, (-0.006, -0.006, 0.115), (0.006, 0.006, 0.145))
        contract.sync(scene.move({"arm__joint1": np.pi / 2}))
        scene.detach("part")
        contract.sync(scene.snapshot)
        assert occupied(contract.backend, (0, 0.4, 0.41)) == {"part"}
        scene.attach("part", "hand__palm")
        contract.sync(scene.snapshot)
        scene.detach("part")
        scene.set_presence("part", False)
        contract.sync(scene.snapshot)
        assert "part" not in contract.backend.read_back().bodies

    def test_fingers_cover_their_stroke_on_the_robot(self, contract, scene):
        contract.sync(scene.begin("hand", "close"))
        held = contract.backend.read_back().bodies["hand__left"]
        assert held.carrier == "arm__link6"
        self.assert_spans(held, (-0.01, -0.02, 0.08), (0.01, -0.006, 0.14))

    def test_starts_from_a_snapshot_in_which_nothing_is_known(self, rig, cell):
        contract = Contract(rig.backend)
        contract.sync(CellProvider(cell).tick(0))
        contract.verify()
        assert occupied(rig.backend, IN_THE_STROKE) == occupied(rig.backend, BEHIND_THE_STROKE) == {"nest__left"}
        assert occupied(rig.backend, (0.35, 0.45, 0.2)) == {"pallet"}
        assert "part" not in rig.backend.read_back().bodies

    def test_snapshots_may_be_repeated_skipped_or_taken_out_of_order(self, contract, scene):
        snapshots = [scene.snapshot, scene.begin("nest", "clamp"), scene.complete("nest", "clamp")]
        scene.attach("part", "hand__palm", at((0, 0, 0.11)))
        snapshots += [scene.snapshot, sight(scene, "pallet", at((0.1, 0.45, 0.2)))]
        for index in (4, 4, 0, 3, 1, 2, 4):
            contract.sync(snapshots[index])
            held = contract.backend.read_back().bodies
            assert (held["part"].carrier is not None) == (index >= 3)
            assert bool(occupied(contract.backend, IN_THE_STROKE)) == (index >= 1)

    def test_a_new_contract_takes_over_a_filled_planner(self, contract, scene):
        scene.set_presence("part", False)
        Contract(contract.backend).sync(scene.run("nest", "clamp"))
        assert "part" not in contract.backend.read_back().bodies
        assert not occupied(contract.backend, BEHIND_THE_STROKE)

    @pytest.mark.parametrize("meddling", ["lose", "shift", "shrink"])
    def test_meddling_is_noticed_and_repaired(self, rig, contract, meddling):
        corners = [(0.4 + sign * 0.0999, sign * 0.0999, 0.25 + sign * 0.0199) for sign in (-1, 1)]
        getattr(rig, meddling)("nest__base")
        assert not all(occupied(rig.backend, corner) for corner in corners)
        contract.verify()
        assert all(occupied(rig.backend, corner) == {"nest__base"} for corner in corners)

    def test_a_listed_foreign_object_stays(self, rig, contract):
        rig.intrude("octomap_floor")
        contract.verify()
        assert "octomap_floor" in rig.backend.read_back().bodies
        assert "octomap_floor" not in rig.backend.collision_world_info.entity_ids

    def test_an_unlisted_foreign_object_never_passes(self, rig, contract):
        """A planner that is ours alone is rebuilt without it; in a shared one it stays, and breaks the contract."""
        rig.intrude("stray")
        assert "stray" in rig.backend.collision_world_info.entity_ids
        try:
            contract.verify()
            told = ""
        except ContractBroken as error:
            told = str(error)
        stays = "stray" in rig.backend.read_back().bodies
        assert ("stray" in told) == stays == (contract.applied is None)
