import pytest
from support.curobo import StandInDevice, collides, needs_curobo, real_checker, real_kinematics
from support.worlds import Draft, add_arm, add_nest, workcell

from cell_scene.errors import CellSceneError
from cell_scene.planners.conformance import Conformance
from cell_scene.planners.conformance.occupancy import occupied
from cell_scene.planners.conformance.suite import BEHIND_THE_STROKE, BETWEEN_THE_JAWS, IN_THE_STROKE
from cell_scene.planners.contract import Contract, ContractBroken
from cell_scene.planners.curobo.backend import CuroboBackend
from cell_scene.planners.export.urdf import UrdfExport
from cell_scene.scene.offline import OfflineScene
from cell_scene.world.world import world_of

TIP = "arm__link6"


class DeviceRig:
    def __init__(self, cell, device):
        self._device = device
        self.backend = CuroboBackend(cell, cell.planners[0], device, {TIP: TIP})

    def lose(self, entity_id):
        self._edit(lambda cuboids: cuboids.pop(entity_id))

    def shift(self, entity_id):
        self._device.move(entity_id, [0.401, 0, 0.25, 1, 0, 0, 0])

    def shrink(self, entity_id):
        self._edit(lambda cuboids: cuboids[entity_id].update(dims=[0.19, 0.2, 0.04]))

    def intrude(self, entity_id):
        self._edit(lambda cuboids: cuboids.update({entity_id: {"dims": [1, 1, 1], "pose": [0, 0, -5, 1, 0, 0, 0]}}))

    def _edit(self, edit):
        scene = self._device.read(self._device.names())
        edit(scene["cuboid"])
        self._device.load(scene)


class TestStandIn(Conformance):
    carried_excess_m = 0.012

    @pytest.fixture
    def access_for(self):
        return lambda cell: DeviceRig(cell, StandInDevice())


@needs_curobo
class TestRealCurobo(Conformance):
    carried_excess_m = 0.012

    @pytest.fixture
    def checker(self):
        return real_checker()

    @pytest.fixture
    def access_for(self, checker, tmp_path):
        from cell_scene.planners.curobo.device import CuroboDevice

        urdf = tmp_path / "arm.urdf"
        urdf.write_text(UrdfExport(world_of(OfflineScene(workcell()).snapshot, "arm"), None).urdf)
        return lambda cell: DeviceRig(cell, CuroboDevice(checker, real_kinematics(urdf, "arm__base", TIP)))

    def test_its_own_kernel_sees_the_jaws_close(self, checker, contract, scene):
        points = [BEHIND_THE_STROKE, IN_THE_STROKE, BETWEEN_THE_JAWS]
        assert collides(checker, points) == [True, False, False]
        contract.sync(scene.begin("nest", "clamp"))
        assert collides(checker, points) == [True, True, False]
        contract.sync(scene.complete("nest", "clamp"))
        assert collides(checker, points) == [False, True, False]

    def test_a_new_mesh_under_an_old_name_replaces_the_cached_one(self, checker, contract, scene):
        near_the_start, near_the_end = (-0.4, 0.001, 0.3), (-0.42, 0.09, 0.3)
        contract.sync(scene.begin("guard", "open"))
        assert collides(checker, [near_the_start, near_the_end]) == [True, True]
        contract.sync(scene.complete("guard", "open"))
        assert collides(checker, [near_the_start]) == [False]


def test_obstacles_are_held_in_the_frame_of_the_robot():
    draft = Draft()
    add_arm(draft, xyz=(0.1, 0.2, 0.0))
    add_nest(draft)
    cell, device = draft.cell(), StandInDevice()
    Contract(backend := CuroboBackend(cell, cell.planners[0], device)).sync(OfflineScene(cell).snapshot)
    assert device.read(["nest__base"])["cuboid"]["nest__base"]["pose"] == pytest.approx([0.3, -0.2, 0.25, 1, 0, 0, 0])
    assert occupied(backend, BEHIND_THE_STROKE) == {"nest__left"}


def test_a_tool_is_refused_unless_there_are_spheres_for_it():
    cell = workcell()
    with pytest.raises(ContractBroken, match="cannot attach a body to its robot, which hand__"):
        Contract(CuroboBackend(cell, cell.planners[0], StandInDevice()))


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"sphere_links": {"arm__link5": "x"}}, "Name a link"),
        ({"sphere_links": {TIP: TIP}, "spheres_per_body": 200}, "Raise"),
    ],
)
def test_a_carried_body_is_never_left_out(options, text):
    cell = workcell()
    contract = Contract(CuroboBackend(cell, cell.planners[0], StandInDevice(), **options))
    with pytest.raises(CellSceneError, match=text):
        contract.sync(OfflineScene(cell).snapshot)
    assert contract.applied is None
