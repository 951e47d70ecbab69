"""The contract against a planner that goes wrong in one way at a time."""

from dataclasses import replace

import pytest
from support.worlds import Draft, add_arm, box, moved, workcell

from cell_scene.errors import CellSceneError
from cell_scene.geometry.poses import pose_from_xyz_rpy as at
from cell_scene.model.cell import Planner
from cell_scene.planners.backend import Ability, Backend, HeldBody, Holding, register_backend
from cell_scene.planners.builtin import create_backend
from cell_scene.planners.contract import Contract, ContractBroken, abilities_needed
from cell_scene.scene.offline import OfflineScene


class Notebook(Backend):
    """Holds what it is sent, until ``fault`` has had its way with that."""

    def __init__(self, cell, planner):
        super().__init__(cell, planner)
        self.bodies, self.exempt, self.fault, self.changes = {}, frozenset(), lambda notebook: None, []

    def apply(self, world, change):
        self.changes.append(change)
        self.bodies = {name: body for name, body in self.bodies.items() if name not in change.removed}
        for body in (world[name] for name in (*change.reshaped, *change.repadded, *change.moved)):
            self.bodies[body.entity_id] = HeldBody(self.represent(body), body.pose, body.carrier)
        self.exempt = world.exempt
        self.fault(self)

    def read_back(self, entity_ids=None):
        asked = self.bodies if entity_ids is None else entity_ids
        return Holding({name: self.bodies[name] for name in asked if name in self.bodies}, self.exempt)


def altering(name, **fields):
    return lambda notebook: notebook.bodies.update({name: replace(notebook.bodies["pallet"], **fields)})


@pytest.fixture
def scene():
    return OfflineScene(workcell())


@pytest.fixture
def contract(scene):
    return Contract(Notebook(scene.cell, scene.cell.planners[0]))


@pytest.mark.parametrize(
    ("fault", "text"),
    [
        (lambda notebook: notebook.bodies.pop("post"), r"\['post'\] missing from the planner"),
        (lambda notebook: notebook.bodies.pop("hand__palm"), r"\['hand__palm'\] missing"),
        (altering("shelf"), r"holds \['shelf'\], which the registry does not list"),
        (altering("pallet", shapes=(box((0.3, 0.2, 0.039)),)), "pallet has other geometry"),
        (altering("pallet", shapes=()), "pallet has other geometry"),
        (altering("pallet", pose=at((0, 0.45, 0.2001))), r"pallet has another pose in the planner \(0.100 mm"),
        (altering("pallet", pose=at((0, 0.45, 0.2), (0, 0, 0.001))), "pallet has another pose"),
        (altering("pallet", pose=at() * float("nan")), "pallet has another pose"),
        (altering("pallet", carrier="arm__link6"), "pallet is held on arm__link6, not on the world"),
        (lambda notebook: setattr(notebook, "exempt", frozenset()), "does not exempt"),
    ],
)
def test_a_planner_that_holds_anything_else_is_refused(contract, scene, fault, text):
    contract.backend.fault = fault
    with pytest.raises(ContractBroken, match=text):
        contract.sync(scene.snapshot)
    assert contract.applied is None


def test_a_revision_is_applied_only_once_it_is_read_back(contract, scene):
    contract.sync(scene.snapshot)
    open_jaw = contract.backend.bodies["nest__left"]
    contract.backend.fault = lambda notebook: notebook.bodies.update(nest__left=open_jaw)
    with pytest.raises(ContractBroken, match="nest__left"):
        contract.sync(scene.begin("nest", "clamp"))
    assert contract.applied is None
    contract.backend.fault = lambda notebook: None
    contract.sync(scene.snapshot)
    assert contract.applied is scene.snapshot
    assert contract.backend.changes[-1].whole


def test_a_pair_must_be_withdrawn_but_other_peoples_pairs_may_stay(contract, scene):
    theirs, ours = frozenset(("post", "arm__link1")), frozenset(("part", "hand__left"))
    contract.backend.fault = lambda notebook: setattr(notebook, "exempt", notebook.exempt | {theirs, ours})
    contract.sync(replace(scene.snapshot, engaged=frozenset([ours])))
    for _ in range(2):
        with pytest.raises(ContractBroken, match=r"still exempts \['hand__left', 'part'\]"):
            contract.sync(scene.snapshot)
    contract.backend.fault = lambda notebook: setattr(notebook, "exempt", notebook.exempt | {theirs})
    contract.sync(scene.snapshot)


def test_a_restarted_planner_is_refilled(contract, scene):
    contract.sync(scene.snapshot)
    held = set(contract.backend.bodies)
    contract.backend.bodies.clear()
    contract.verify()
    assert set(contract.backend.bodies) == held


def test_only_what_changed_is_sent(contract, scene):
    contract.sync(scene.snapshot)
    contract.sync(moved(scene.snapshot, {"part": at()}))
    assert contract.backend.changes[-1] == ((), (), ("part",), (), False, False)


def test_a_snapshot_of_another_cell_is_refused(contract):
    with pytest.raises(ContractBroken, match="another cell"):
        contract.sync(OfflineScene(workcell(digest="1" * 64)).snapshot)


@pytest.mark.parametrize("ability", list(Ability))
def test_a_back_end_that_lacks_an_ability_is_refused_at_once(contract, ability):
    contract.backend.abilities = frozenset(Ability) - {ability}
    with pytest.raises(ContractBroken, match=f"cannot {ability}"):
        Contract(contract.backend)


def test_a_bare_arm_among_static_obstacles_needs_no_ability():
    add_arm(draft := Draft())
    draft.object("wall", at((1, 0, 0)), box((0.1, 1, 1)), dynamic=False)
    assert abilities_needed(draft.cell(), "arm") == {}


def test_back_ends_are_made_by_name(scene):
    register_backend("notebook", Notebook)
    assert isinstance(create_backend(scene.cell, Planner("p", "notebook")), Notebook)
    with pytest.raises(CellSceneError, match="Did you mean 'tesseract'"):
        create_backend(scene.cell, Planner("p", "teseract"))
