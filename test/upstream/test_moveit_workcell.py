"""A cell that `init` made, with a move_group that was given the user's own URDF and SRDF."""

import numpy as np
import pytest
from support.cells import binding, edit, pose, rigid_object, write_yaml
from support.moveit_peers import MOVE_GROUPS
from support.workcells import LINE, LINE_SEMANTICS, fixed, write_robot

from cell_scene.cell.load import load_cell
from cell_scene.cli.main import main
from cell_scene.planners.conformance.occupancy import occupied
from cell_scene.planners.contract import Contract, ContractBroken
from cell_scene.scene.offline import OfflineScene

pytestmark = [pytest.mark.parametrize("kind", MOVE_GROUPS), pytest.mark.slow]

NOZZLE = fixed("a3_link", "nozzle", (0.01, 0.01, 0.01), (0.1, 0, 0)).replace("collision", "visual")


@pytest.fixture
def synced(kind, node, tmp_path):
    """Fills a move_group whose URDF has this one change."""
    kind.require()
    urdf = write_robot(tmp_path / "line.urdf", LINE + NOZZLE)
    srdf = write_robot(tmp_path / "line.srdf", LINE_SEMANTICS)
    assert main(["init", str(urdf), "--srdf", str(srdf), "--out", str(tmp_path)]) == 0
    cell = load_cell(tmp_path / "cell.yaml")
    peers = []

    def sync(old="", new=""):
        peers.append(peer := kind(node, edit(urdf, old, new), srdf, None))
        contract = Contract(peer.connect(cell).backend)
        contract.sync(OfflineScene(cell).snapshot)
        contract.verify()
        return peer

    yield sync
    for peer in peers:
        peer.close()


def test_it_fits_with_no_mapping(synced):
    peer = synced()
    assert peer.objects().keys() == {"line__table", "hatch__mill", "hatch__door_link"}
    hand = {f"hand__{link}" for link in ("pinch_palm", "pinch_link", "pinch_twin_link")}
    assert peer.attached().keys() == {"line__nozzle/cover", *hand}
    assert peer.attached()["line__nozzle/cover"].link_name == "nozzle"


@pytest.mark.parametrize(
    ("new", "words"),
    [
        ('<origin xyz="0 0 0.103"/><axis xyz="0 0 1"/>', "line__a3_link is 3.0 mm from its place on line__a2_link"),
        ('<origin xyz="0 0 0.1" rpy="0.01 0 0"/><axis xyz="0 0 1"/>', "line__a3_link is turned"),
    ],
)
def test_an_arm_with_the_same_names_and_other_dimensions_is_refused(synced, new, words):
    child = '<child link="a3_link"/>'
    with pytest.raises(ContractBroken, match=words):
        synced(child + '<origin xyz="0 0 0.1"/><axis xyz="0 0 1"/>', child + new)


def test_a_link_with_other_geometry_is_covered_by_the_cell_s(synced):
    link = '<link name="a5_link"><collision><origin xyz="0 0 0"/><geometry><box size='
    cover = synced(link + '"0.04 ', link + '"0.02 ').attached()["line__a5_link/cover"]
    assert list(cover.object.primitives[0].dimensions) == [0.04, 0.04, 0.04]
    assert {"a4_link", "a6_link", "pinch_palm"} <= set(cover.touch_links)


def test_a_part_rides_on_the_fixture_that_it_rests_on(synced, tmp_path):
    peer = synced()
    part = rigid_object("cup", (10, 10, 10), pose=pose((700, 300, 505)), rests_on="hatch__door_link")
    cell = load_cell(write_yaml(tmp_path / "more.yaml", {"extends": "cell.yaml", "scene_binding": binding(part)}))
    scene = OfflineScene(cell)
    contract = Contract(peer.connect(cell).backend)

    def cup_is_at(*angles_rad):
        points = [(0.7 - 0.1 * np.sin(each), 0.2 + 0.1 * np.cos(each), 0.505) for each in angles_rad]
        return ["cup" in occupied(contract.backend, point) for point in points]

    contract.sync(scene.begin("hatch", "ajar"))
    assert cup_is_at(0, 0.25, 0.5) == [True, True, True]
    contract.sync(scene.complete("hatch", "ajar"))
    assert cup_is_at(0, 0.25, 0.5) == [False, False, True]
    assert "cup" not in peer.attached()
