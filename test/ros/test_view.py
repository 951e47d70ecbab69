"""`cell-scene view --live`, against running nodes."""

import re

import pytest
from support.browser import choose, chromium, page_at, viewer, wait_for_colour, wait_for_text
from support.live import DEADLINE_S, ros_args
from support.live_cell import OPEN, STROKE, write_cell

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
