"""What every back end must do, as tests for pytest."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Protocol

import numpy as np
import pytest

from cell_scene.cell.load import load_cell
from cell_scene.geometry.poses import Floats, invert, transform_points
from cell_scene.geometry.poses import pose_from_xyz_rpy as at
from cell_scene.geometry.shapes import outline_of
from cell_scene.model.cell import Cell
from cell_scene.planners.backend import Backend, HeldBody
from cell_scene.planners.conformance.occupancy import holds, occupied
from cell_scene.planners.contract import Contract, ContractBroken
from cell_scene.scene.offline import OfflineScene
from cell_scene.scene.provider import CellProvider
from cell_scene.scene.snapshot import CellSnapshot
from cell_scene.world.world import world_of

CELL_FILE = Path(__file__).with_name("cell.yaml")
IN_THE_STROKE = (0.4, -0.021, 0.3)
"""Free while the nest is open, and inside the left jaw once it is clamped."""
BEHIND_THE_STROKE = (0.4, -0.042, 0.3)
BETWEEN_THE_JAWS = (0.4, 0.0, 0.3)


class PlannerAccess(Protocol):
    """A back end on an empty planner, and ways to change the planner behind the back end's back."""

    backend: Backend

    def lose(self, entity_id: str) -> None:
        """Removes an obstacle."""

    def shift(self, entity_id: str) -> None:
        """Moves an obstacle by a millimetre or more."""

    def shrink(self, entity_id: str) -> None:
        """Makes a box smaller, under the same ID and at the same pose."""

    def intrude(self, entity_id: str) -> None:
        """Adds an object."""


type Connect = Callable[[Cell], PlannerAccess]
type Point = tuple[float, float, float]


def _sighted(scene: OfflineScene, entity_id: str, pose: Floats) -> CellSnapshot:
    row = list(scene.cell.objects).index(entity_id)
    scene.observe_poses([row], pose[None], [0], now_ns=0)
    return scene.tick(0)


def _moved(snapshot: CellSnapshot, entity_id: str, pose: Floats) -> CellSnapshot:
    """The next snapshot, with one object elsewhere and nothing else changed."""
    poses = snapshot.poses.copy()
    poses[snapshot.cell.entity_row[entity_id]] = pose
    return replace(
        snapshot, poses=poses, changed=(entity_id,), version=snapshot.version + 1, revision=snapshot.revision + 1
    )


class Conformance:
    """Subclass it as `TestX` in a file that pytest collects, and add a fixture `access_for`.

    That fixture gives a function which takes a ``Cell`` and returns a ``PlannerAccess`` to a new, empty planner.
    """

    carried_excess_m = 1e-6
    """How far beyond a carried body the planner's shapes for it may reach."""

    @pytest.fixture
    def cell(self) -> Cell:
        return load_cell(CELL_FILE)

    @pytest.fixture
    def scene(self, cell: Cell) -> OfflineScene:
        return OfflineScene(cell)

    @pytest.fixture
    def access(self, access_for: Connect, cell: Cell) -> PlannerAccess:
        return access_for(cell)

    @pytest.fixture
    def contract(self, access: PlannerAccess, scene: OfflineScene) -> Contract:
        contract = Contract(access.backend)
        contract.sync(scene.snapshot)
        return contract

    def _assert_spans(self, held: HeldBody, low: Point, high: Point) -> None:
        """The carried body contains this box of its carrier's frame, and little more."""
        inside = np.array(list(product(*np.linspace(np.add(low, 1e-6), np.add(high, -1e-6), 4).T)))
        assert holds(held.shapes, transform_points(invert(held.pose), inside)).all()
        outline = transform_points(held.pose, outline_of(held.shapes))
        assert np.ravel([outline.min(axis=0), outline.max(axis=0)]) == pytest.approx(
            [*low, *high], abs=self.carried_excess_m
        )

    def test_holds_every_body_under_its_canonical_id(self, contract: Contract, scene: OfflineScene) -> None:
        world = world_of(scene.snapshot, "arm")
        info = contract.backend.collision_world_info
        assert contract.applied is scene.snapshot
        assert set(info.entity_ids) - set(world.links) == {*world.obstacles, *world.mounted}
        assert {"nest__left", "pallet", "part"} <= set(info.dynamic_entity_ids)
        assert not {"nest__base", "post"} & set(info.dynamic_entity_ids)
        assert info.supports_updates

    def test_jaws_cover_their_stroke_until_it_completes(self, contract: Contract, scene: OfflineScene) -> None:
        def jaw_is_at() -> list[bool]:
            points = (BEHIND_THE_STROKE, IN_THE_STROKE, BETWEEN_THE_JAWS)
            return ["nest__left" in occupied(contract.backend, point) for point in points]

        assert jaw_is_at() == [True, False, False]
        contract.sync(scene.begin("nest", "clamp"))
        assert jaw_is_at() == [True, True, False]
        contract.sync(scene.complete("nest", "clamp"))
        assert jaw_is_at() == [False, True, False]

    def test_a_door_covers_its_arc(self, contract: Contract, scene: OfflineScene) -> None:
        halfway = (-0.6 + 0.2 * np.cos(0.25), 0.2 * np.sin(0.25), 0.3)
        assert not occupied(contract.backend, halfway)
        contract.sync(scene.begin("guard", "open"))
        assert occupied(contract.backend, halfway) == {"guard__door"}

    def test_each_pose_is_applied_once(self, contract: Contract, scene: OfflineScene) -> None:
        assert occupied(contract.backend, (0.9, -0.5, 0.1)) == {"ball"}
        contract.sync(_sighted(scene, "ball", at((0.5, -0.5, 0.5), (0, 0, np.pi / 2))))
        assert occupied(contract.backend, (0.5, -0.4, 0.5)) == {"ball"}
        assert not occupied(contract.backend, (0.9, -0.5, 0.1))

    def test_a_body_that_only_moves_is_moved(self, contract: Contract, scene: OfflineScene) -> None:
        """With no new padding, so that the back end gets poses alone."""
        for name in ("ball", "part"):
            assert contract.applied is not None
            snapshot = _moved(contract.applied, name, at((1, 1, 1), (0, 0, np.pi / 2)))
            assert world_of(snapshot, "arm").changes_since(world_of(contract.applied, "arm")).moved == (name,)
            contract.sync(snapshot)
        assert occupied(contract.backend, (1, 1.1, 1)) == {"ball"}
        assert occupied(contract.backend, (1, 1, 1)) == {"ball", "part"}

    def test_padding_and_margin_are_built_in(self, access_for: Connect, cell: Cell) -> None:
        cell = replace(cell, margin_m=0.01)
        contract = Contract(access_for(cell).backend)
        contract.sync(OfflineScene(cell).snapshot)
        assert occupied(contract.backend, (0, -0.6, 0.509)) == {"post"}
        assert not occupied(contract.backend, (0, -0.6, 0.512))

    def test_attach_detach_and_remove_each_mean_one_thing(self, contract: Contract, scene: OfflineScene) -> None:
        scene.attach("part", "hand__palm", at((0, 0, 0.11)))
        contract.sync(scene.snapshot)
        held = contract.backend.read_back().bodies["part"]
        assert held.carrier == "arm__link6"
        self._assert_spans(held, (-0.006, -0.006, 0.115), (0.006, 0.006, 0.145))
        contract.sync(scene.move({"arm__joint1": np.pi / 2}))
        scene.detach("part")
        contract.sync(scene.snapshot)
        assert occupied(contract.backend, (0, 0.4, 0.41)) == {"part"}
        scene.attach("part", "hand__palm", at((0, 0, 0.11)))
        contract.sync(scene.snapshot)
        scene.detach("part")
        scene.set_presence("part", False)
        contract.sync(scene.snapshot)
        assert "part" not in contract.backend.read_back().bodies

    def test_fingers_cover_their_stroke_on_the_robot(self, contract: Contract, scene: OfflineScene) -> None:
        contract.sync(scene.begin("hand", "close"))
        held = contract.backend.read_back().bodies["hand__left"]
        assert held.carrier == "arm__link6"
        self._assert_spans(held, (-0.01, -0.02, 0.08), (0.01, -0.006, 0.14))

    def test_starts_from_a_snapshot_in_which_nothing_is_known(self, access: PlannerAccess, cell: Cell) -> None:
        contract = Contract(access.backend)
        contract.sync(CellProvider(cell).tick(0))
        contract.verify()
        assert occupied(access.backend, IN_THE_STROKE) == occupied(access.backend, BEHIND_THE_STROKE) == {"nest__left"}
        assert occupied(access.backend, (0.35, 0.45, 0.2)) == {"pallet"}
        assert "part" not in access.backend.read_back().bodies

    def test_snapshots_may_be_repeated_skipped_or_taken_out_of_order(
        self, contract: Contract, scene: OfflineScene
    ) -> None:
        snapshots = [scene.snapshot, scene.begin("nest", "clamp"), scene.complete("nest", "clamp")]
        scene.attach("part", "hand__palm", at((0, 0, 0.11)))
        snapshots += [scene.snapshot, _sighted(scene, "pallet", at((0.1, 0.45, 0.2)))]
        for index in (4, 4, 0, 3, 1, 2, 4):
            contract.sync(snapshots[index])
            held = contract.backend.read_back().bodies
            assert (held["part"].carrier is not None) == (index >= 3)
            assert bool(occupied(contract.backend, IN_THE_STROKE)) == (index >= 1)

    def test_a_new_contract_takes_over_a_filled_planner(self, contract: Contract, scene: OfflineScene) -> None:
        scene.set_presence("part", False)
        Contract(contract.backend).sync(scene.run("nest", "clamp"))
        assert "part" not in contract.backend.read_back().bodies
        assert not occupied(contract.backend, BEHIND_THE_STROKE)

    @pytest.mark.parametrize("meddling", ["lose", "shift", "shrink"])
    def test_meddling_is_noticed_and_repaired(self, access: PlannerAccess, contract: Contract, meddling: str) -> None:
        corners = [(0.4 + sign * 0.0999, sign * 0.0999, 0.25 + sign * 0.0199) for sign in (-1, 1)]
        getattr(access, meddling)("nest__base")
        assert not all(occupied(access.backend, corner) for corner in corners)
        contract.verify()
        assert all(occupied(access.backend, corner) == {"nest__base"} for corner in corners)

    def test_a_listed_foreign_object_stays(self, access: PlannerAccess, contract: Contract) -> None:
        access.intrude("octomap_floor")
        contract.verify()
        assert "octomap_floor" in access.backend.read_back().bodies
        assert "octomap_floor" not in access.backend.collision_world_info.entity_ids

    def test_an_unlisted_foreign_object_never_passes(self, access: PlannerAccess, contract: Contract) -> None:
        """A planner that is ours alone is rebuilt without it; in a shared one it stays, and breaks the contract."""
        access.intrude("stray")
        assert "stray" in access.backend.collision_world_info.entity_ids
        try:
            contract.verify()
            told = ""
        except ContractBroken as error:
            told = str(error)
        stays = "stray" in access.backend.read_back().bodies
        assert ("stray" in told) == stays == (contract.applied is None)
