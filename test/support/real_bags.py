"""Cells of our own for the robots in the real bags, whose meshes we do not have."""

from support.live_cell import MODULE

ROBOT_CELL = """\
trust_fragments: [test.arm]
modules:
- {{instance: robot1, module: test.arm@1.0.0, mount: {{pose: {{xyz_mm: [0, 0, 0]}}}}, max_age_s: {max_age_s}}}
scene_binding:
  contract_id: c
  registry_id: r
  rigid_objects:
  - entity_id: post
    collision_role: static
    geometry: [{{shape: box, size: [100, 100, 1000], units: mm}}]
    pose: {{xyz_mm: [3000, 0, 500]}}
"""
ABITOBOT_JOINTS = ["arm_1_link_joint", "arm_2_link_joint", "arm_3_link_joint", "gripper_link_joint"]
PR2_JOINTS = [f"r_{name}_joint" for name in ("shoulder_pan", "shoulder_lift", "upper_arm_roll", "elbow_flex")]


def arm_cell(folder, joints, max_age_s=0.5):
    """A stack of bars that turn about z under these joint names, and a post out of their reach."""
    bar = '<collision><origin xyz="0.15 0 0"/><geometry><box size="0.3 0.05 0.05"/></geometry></collision>'
    links = "".join(f'<link name="l{i}">{bar}</link>' for i in range(len(joints) + 1))
    hinges = "".join(
        f'<joint name="{name}" type="continuous"><parent link="l{i}"/><child link="l{i + 1}"/>'
        '<origin xyz="0.3 0 0.2"/><axis xyz="0 0 1"/></joint>'
        for i, name in enumerate(joints)
    )
    module = folder / "modules" / "test.arm"
    module.mkdir(parents=True)
    (module / "model.urdf").write_text(f'<robot name="arm">{links}{hinges}</robot>')
    (module / "module.yaml").write_text(MODULE.format(name="arm", kind="robot"))
    (folder / "cell.yaml").write_text(ROBOT_CELL.format(max_age_s=max_age_s))
    return folder / "cell.yaml"
