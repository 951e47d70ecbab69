"""MoveIt's own parsers on the .scene file and on the URDF with its SRDF."""

from dataclasses import replace

import pytest
from support.moveit_model import write_model
from support.worlds import ARM_JOINTS, IN_NEST, furnished_cell

from cell_scene.geometry.poses import IDENTITY
from cell_scene.planners.export.obstacles import moveit_scene
from cell_scene.planners.export.urdf import UrdfExport
from cell_scene.scene.offline import OfflineScene
from cell_scene.world.world import world_of

core = pytest.importorskip("moveit.core", reason="needs moveit_py, which has no wheel")


def world_after(*steps):
    return world_of(OfflineScene.after(replace(furnished_cell(), margin_m=0.001), steps).snapshot, "arm")


def planning_scene(urdf, srdf):
    """Scenes made in Python share one world. A spare one empties it, since that also drops allowed pairs."""
    model = core.robot_model.RobotModel(str(urdf), str(srdf))
    core.planning_scene.PlanningScene(model).remove_all_collision_objects()
    return core.planning_scene.PlanningScene(model)


def collides_in_the_nest(scene):
    state = core.robot_state.RobotState(scene.robot_model)
    state.set_to_default_values()
    state.joint_positions = dict(zip(ARM_JOINTS, IN_NEST.tolist(), strict=True))
    state.update()
    return scene.is_state_colliding(robot_state=state, joint_model_group_name="")


@pytest.mark.parametrize("steps", [(), ("nest.clamp",)], ids=["open", "clamped"])
def test_a_scene_file_blocks_the_tool_only_when_clamped(tmp_path, steps):
    world, path = world_after(*steps), tmp_path / "cell.scene"
    path.write_text(moveit_scene(world, IDENTITY))
    scene = planning_scene(*write_model(tmp_path, world.cell, ("arm", "hand")))
    assert scene.load_geometry_from_file(str(path))
    assert {each.id for each in scene.planning_scene_message.world.collision_objects} == set(world.obstacles)
    assert collides_in_the_nest(scene) == bool(steps)


@pytest.mark.parametrize("steps", [(), ("nest.clamp",)], ids=["open", "clamped"])
def test_a_urdf_blocks_the_tool_only_when_clamped(tmp_path, steps):
    export = UrdfExport(world_after(*steps), tmp_path)
    files = {
        **export.meshes,
        tmp_path / "cell.urdf": export.urdf.encode(),
        tmp_path / "cell.srdf": export.srdf.encode(),
    }
    for path, content in files.items():
        path.write_bytes(content)
    assert collides_in_the_nest(planning_scene(tmp_path / "cell.urdf", tmp_path / "cell.srdf")) == bool(steps)
