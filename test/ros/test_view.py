"""`cell-scene view --live`, against running nodes."""

import re

import pytest
from support.browser import choose, chromium, page_at, viewer, wait_for_colour, wait_for_text
from support.controllers import start_stand_in
from support.gated_arm import ABOVE_NEST, GATES, Arm
from support.live import DEADLINE_S, ros_args
from support.live_cell import MAX_AGE_S, OPEN, STROKE, write_cell
from support.wall_cell import trajectory, write_wall_cell

from cell_scene.view.figures import Look


@pytest.mark.timeout(900)  # The nodes and the viewer start one after the other, perhaps under emulation.
def test_the_viewer_follows_the_cell_and_distrusts_a_dead_provider(rig):
    nodes = rig.launch_suite(write_cell(rig.folder))
    rig.settled(STROKE)
    rig.bring_to("unclamp", OPEN)
    words = "--live", "--timeout", DEADLINE_S, "--namespace", rig.namespace, *ros_args(rig.namespace)
    with chromium() as browser, viewer(*words) as url, page_at(browser, url) as page:
        wait_for_text(page, "#status", re.compile(r"(?<!not )trusted"))
        rig.plant.begin("clamp")
        wait_for_text(page, "#status", "EXECUTE clamp")
        choose(page, "Body", "pallet")
        told = wait_for_text(page, "#facts", re.compile(r"\d\.\d\d s"))
        assert all(fact in told for fact in ("carrier_7", "TF frame pallet_link"))
        rig.plant.silent = {"camera"}
        wait_for_text(page, "#status", "pallet has not been seen")
        wait_for_colour(page, Look.STALE.colour)
        nodes.kill()
        assert "not trusted" in wait_for_text(page, "#status", "No heartbeat")


@pytest.mark.timeout(900)
def test_the_viewer_draws_a_path_while_it_is_reserved(rig):
    rig.plant.silent = {"driver", "camera"}
    cell = write_wall_cell(rig.folder, {"gates": GATES}, max_age_s=MAX_AGE_S)
    start_stand_in(rig)
    rig.launch_nodes(cell)
    rig.launch_node("scene_gate", cell)
    arm = Arm(rig)
    rig.bring_to("unclamp", OPEN)
    arm.go([0.1, 0.2])
    words = "--live", "--timeout", DEADLINE_S, "--namespace", rig.namespace, *ros_args(rig.namespace)
    with chromium() as browser, viewer(*words) as url, page_at(browser, url) as page:
        wait_for_colour(page, Look.ROBOT.colour)
        wait_for_colour(page, Look.RESERVED.colour, present=False, least_saturation=30)
        goal = arm.send(trajectory([ABOVE_NEST], [600]))
        wait_for_colour(page, Look.RESERVED.colour, least_saturation=30)
        arm.ask(goal.cancel_goal_async)
        wait_for_colour(page, Look.RESERVED.colour, present=False, least_saturation=30)
