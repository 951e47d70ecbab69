"""Targets on other people's arms, against pinocchio's kinematics."""

from xml.etree import ElementTree

import numpy as np
import pytest
from support.cells import CellFiles, placed

pin = pytest.importorskip("pinocchio")

from oracle.arms import is_at_hand, real_arm  # noqa: E402
from scipy.spatial.transform import Rotation  # noqa: E402

from cell_scene.programs import verify_plan  # noqa: E402
from cell_scene.programs.arms import tool_point_of  # noqa: E402
from cell_scene.scene.offline import OfflineScene  # noqa: E402

TIPS = {
    "panda": "panda_hand",
    "irb2400": "tool0",
    "hc10": "tool0",
    "sia20d on a rail": "tool0",
    "ur5 with concave links": "tool0",
}


@pytest.mark.slow
@pytest.mark.parametrize("name", TIPS)
def test_ptp_and_lin_agree_with_pinocchio(tmp_path, name):
    if not is_at_hand(name):
        pytest.skip(f"needs the outside data for the {name}")
    robot = real_arm(name)
    urdf = "".join(ElementTree.tostring(each, encoding="unicode") for each in robot)
    model = pin.buildModelFromXML(f'<robot name="arm">{urdf}</robot>')
    data = model.createData()

    def tip_at(positions):
        posture = pin.neutral(model)
        for joint, position in positions.items():
            place = model.joints[model.getJointId(joint.removeprefix("arm__"))]
            posture[place.idx_q : place.idx_q + place.nq] = (
                position if place.nq == 1 else (np.cos(position), np.sin(position))
            )
        pin.framesForwardKinematics(model, data, posture)
        return data.oMf[model.getFrameId(TIPS[name])].homogeneous.copy()

    files = CellFiles(tmp_path)
    modules = [placed("arm", files.module("arm", urdf, kind="robot"), joint_state=inside_limits(robot))]
    kinematics = files.load(modules=modules).kinematics
    rng = np.random.default_rng(0)
    goals = [tip_at(dict(zip(kinematics.column, rng.uniform(*kinematics.travel.T), strict=True))) for _ in range(8)]
    plan = []
    for goal in goals:
        rpy_deg = Rotation.from_matrix(goal[:3, :3]).as_euler("xyz", degrees=True).tolist()
        tool = f"arm.{TIPS[name]}"
        plan.append(
            {"module": "arm", "ptp": {"xyz_mm": (1000 * goal[:3, 3]).tolist(), "rpy_deg": rpy_deg, "tool": tool}}
        )
        plan.append({"module": "arm", "lin": {"by_mm": [20, -30, 40], "tool": tool}})
    steps = verify_plan(files.load(modules=modules, plan=plan)).steps
    lines = 0
    for goal, ptp, lin in zip(goals, steps[1::2], steps[2::2], strict=True):
        np.testing.assert_allclose(tip_at(dict(zip(ptp.joints, ptp.waypoints[-1], strict=True))), goal, atol=2e-5)
        lines += bool(lin.joints)
        for posture in (*lin.waypoints, *(lin.waypoints[1:] + lin.waypoints[:-1]) / 2):
            moved_m = tip_at(dict(zip(lin.joints, posture, strict=True)))[:3, 3] - goal[:3, 3]
            assert np.linalg.norm(np.cross(moved_m, (2, -3, 4))) / 29**0.5 < 1e-4
    assert lines >= 3  # From a random posture, some lines leave the reach or meet a limit.
    tip = tool_point_of(OfflineScene(steps[0].before.cell).snapshot, "arm").link
    rows = [kinematics.link_row[link] for link in (tip, f"arm__{TIPS[name]}")]
    assert np.array_equal(*kinematics.moved_by[rows])


def inside_limits(robot):
    limits = {
        joint.get("name"): joint.find("limit")
        for joint in robot.findall("joint")
        if joint.get("type") in ("revolute", "prismatic") and joint.find("mimic") is None
    }
    return {name: (float(each.get("lower")) + float(each.get("upper"))) / 2 for name, each in limits.items()}
