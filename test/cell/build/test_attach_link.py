"""A hand that is part of its robot's own URDF, as the Panda's is."""

import pytest
import yaml
from support.cells import codes

from cell_scene.cell.load import load_cell
from cell_scene.scene.offline import OfflineScene

BOX = '<collision><geometry><box size="0.01 0.01 0.01"/></geometry></collision>'


def slide(name, parent, child, xyz):
    return (
        f'<link name="{child}">{BOX}</link><joint name="{name}" type="prismatic"><parent link="{parent}"/>'
        f'<child link="{child}"/><origin xyz="{xyz}"/><limit lower="-1" upper="1"/></joint>'
    )


def write_cell(folder, fingers, **grasp):
    slides = [
        ("x", "base", "hand", "0 0 0.5"),
        ("a", "hand", "left", "0 0.02 -0.1"),
        ("b", "hand", "right", "0 -0.02 -0.1"),
    ]
    module = folder / "modules/local.arm"
    module.mkdir(parents=True)
    (module / "arm.urdf").write_text(
        f'<robot name="arm"><link name="base"/>{"".join(slide(*each) for each in slides)}</robot>'
    )
    actuates = [{"joint": finger, "to": 1, "units": "mm"} for finger in fingers]
    manifest = {
        "id": "local.arm",
        "revision": "1.0.0",
        "kind": "robot",
        "mechanical": {
            "geometry": {"collision_source": "derived", "urdf_fragment": "arm.urdf"},
            "measured_joints": [name for name in "xab" if name not in fingers],
        },
        "capabilities": [{"name": "grasp", "timeout_s": 1} | ({"actuates": actuates} if actuates else {})],
    }
    (module / "module.yaml").write_text(yaml.safe_dump(manifest))
    cube = {
        "entity_id": "cube",
        "collision_role": "dynamic",
        "geometry": [{"shape": "box", "size": [30, 30, 30], "units": "mm"}],
        "nominal_pose": {"xyz_mm": [0, 0, 400]},
    }
    arm = {"instance": "arm", "module": "local.arm@1.0.0", "mount": {"pose": {"xyz_mm": [0, 0, 0]}}}
    cell = {
        "kind": "cell",
        "id": "local.cell",
        "modules": [arm | {"capabilities": {"grasp": {"attaches": ["cube"], **grasp}}}],
        "scene_binding": {"contract_id": "c", "registry_id": "r", "rigid_objects": [cube]},
    }
    (folder / "cell.yaml").write_text(yaml.safe_dump(cell))
    return folder / "cell.yaml"


@pytest.mark.parametrize(("fingers", "grasp"), [("a", {}), ("ab", {}), ("", {"attach_link": "hand"})])
def test_a_grasped_part_goes_with_the_hand(tmp_path, fingers, grasp):
    scene = OfflineScene(load_cell(write_cell(tmp_path, fingers, **grasp)))
    assert scene.run("arm", "grasp").attachments["cube"].link == "arm__hand"
    assert scene.move({"arm__x": 0.3}).pose_of("cube")[:3, 3] == pytest.approx([0.3, 0, 0.4])


def test_a_suction_cup_on_an_arm_must_name_its_link(tmp_path):
    assert list(codes(write_cell(tmp_path, ""))) == ["OCM_LINK_UNKNOWN"]
