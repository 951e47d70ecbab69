"""OCM's own files, unchanged. The expected poses are those that OCM's software wrote for this cell."""

import numpy as np
import pytest
from support.cells import codes, write_yaml
from support.shared_data import shared_data

from cell_scene.cell.load import check_file, load_cell
from cell_scene.geometry.poses import xyz_xyzw_from_pose
from cell_scene.scene.offline import OfflineScene
from cell_scene.scene.summary import entities_json

HALF = 0.5**0.5
LINKS = {
    "base_link_inertia": (0.4, 0.3, 0, 0, 0, 1, 0),
    "shoulder_link": (0.4, 0.3, 0.1625, 0, 0, 1, 0),
    "upper_arm_link": (0.4, 0.3, 0.1625, 0.5, -0.5, -0.5, -0.5),
    "forearm_link": (0.4, 0.3, 0.5875, 0, HALF, HALF, 0),
    "wrist_1_link": (0.7922, 0.4333, 0.5875, 0, HALF, HALF, 0),
    "wrist_2_link": (0.7922, 0.4333, 0.4878, 0, 1, 0, 0),
    "wrist_3_link": (0.7922, 0.5329, 0.4878, 0, HALF, HALF, 0),
}
BOXES = {
    "sd1": (0.7922, 0.5329, 0.58105, 0, 0, HALF, HALF),
    "feed1": (0.18, 0.64, 0.09, 0, 0, 0, 1),
    "nest1": (0.64, 0.3, 0.03, 0, 0, HALF, HALF),
    "cam1": (0.625, 0.25, 0.565, 1, 0, 0, 0),
}


def vouched(tmp_path, name="bracket-asm-01", **keys):
    trusted = [path.name for path in shared_data("ocm/modules").iterdir()]
    extended = str(shared_data(f"ocm/cells/{name}/cell.yaml"))
    return write_yaml(tmp_path / "cell.yaml", {"extends": extended, "trust_fragments": trusted, **keys})


def assert_same_pose(found, expected):
    assert found[:3] == pytest.approx(expected[:3], abs=1e-4)
    assert abs(np.dot(found[3:], expected[3:])) == pytest.approx(1)


def test_the_real_cell_is_refused_with_a_remedy():
    found = check_file(shared_data("ocm/cells/bracket-asm-01/cell.yaml"))
    assert {each.code for each in found if each.refuses} == {"OCM_COLLISION_SOURCE_MISSING", "OCM_NOT_FOUND"}
    assert sum("trust_fragments: [com." in each.remedy for each in found) == 6


def test_vouched_for_it_has_the_original_s_poses(tmp_path):
    cell = load_cell(vouched(tmp_path))
    entities = entities_json(OfflineScene(cell).snapshot)
    for name, expected in LINKS.items():
        assert_same_pose(entities[f"robot1__{name}"]["xyz"] + entities[f"robot1__{name}"]["xyzw"], expected)
    world_from = {name: cell.initial_poses[cell.kinematics.link_row[f"{name}__origin"]] for name in BOXES}
    for name, expected in BOXES.items():
        assert_same_pose(
            xyz_xyzw_from_pose(world_from[name] @ cell.shapes[f"{name}__origin"][0].body_from_shape), expected
        )
    tcp = world_from["sd1"] @ cell.instances["sd1"].frames["tcp"]
    assert tcp[:3, 3] == pytest.approx((0.7922, 0.5329, 0.6743), abs=1e-4)
    assert sum(
        cell.instances[step.instance].capabilities[step.capability].nominal_duration_s for step in cell.plan
    ) == pytest.approx(9.1)
    assert cell.plan[2].at.world_from_feature[:3, 3] == pytest.approx((0.628, 0.312, 0.06))


def test_with_the_arm_stretched_out_the_screwdriver_overhangs(tmp_path):
    straight = {"instance": "robot1", "joint_state": {"shoulder_lift_joint": 0, "elbow_joint": 0}}
    [finding] = [each for each in check_file(vouched(tmp_path, modules=[straight])) if each.refuses]
    assert (finding.code, finding.cause) == ("OCM_WORKSPACE_OVERHANG", "'sd1' overhangs the base by 2.2 mm in +X.")


def test_the_older_cell_leaves_a_requirement_unbound(tmp_path):
    assert codes(vouched(tmp_path, "demo-low-camera")) == ["OCM_REQUIREMENT_UNBOUND"]


@pytest.mark.parametrize(
    ("name", "missing_files", "advisories"),
    [
        ("frame1200", 1, 0),
        ("nest", 1, 0),
        ("sf20", 1, 0),
        ("2350", 1, 0),
        ("sd50", 2, 0),
        ("dh200", 2, 0),
        ("ur5e", 0, 6),
        ("vg25", 0, 0),
    ],
)
def test_each_real_module_alone(name, missing_files, advisories):
    [path] = shared_data("ocm/modules").glob(f"*{name}/module.yaml")
    assert codes(path) == ["OCM_COLLISION_SOURCE_MISSING"] + ["OCM_NOT_FOUND"] * missing_files
    assert codes(path, "advise") == ["OCM_JOINT_UNACTUATED"] * advisories
