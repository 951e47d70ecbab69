"""The suite that every back end passes, on both ways to MoveIt."""

import pytest
from support.moveit_peers import EVERY_KIND, MOVE_GROUPS

from cell_scene.geometry.poses import pose_from_xyz_rpy as at
from cell_scene.planners.conformance import Conformance


@pytest.mark.parametrize("kind", EVERY_KIND)
class TestWithTheArmAlone(Conformance):
    @pytest.fixture
    def access_for(self, moveit):
        return lambda cell: moveit(cell).connect(cell)


@pytest.mark.parametrize("kind", MOVE_GROUPS)
class TestWithTheGripperAndAnotherWorldFrame(Conformance):
    @pytest.fixture
    def access_for(self, moveit):
        elsewhere = at((0.3, -2.0, 0.7), (0.1, 0.2, 1.0))
        return lambda cell: moveit(cell, ("arm", "hand"), root_from_world=elsewhere).connect(cell)
