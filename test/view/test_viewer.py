"""`cell-scene view` as a process, in headless Chromium."""

import re
import socket
import subprocess
import sys
import time

import pytest
from support.browser import HOSTILE, PATIENCE_S, choose, chromium, page_at, viewer, wait_for_colour, wait_for_text
from support.cells import CellFiles, binding, box, copy_example, edit, placed, pose, rigid_object
from support.real_bags import ABITOBOT_JOINTS, arm_cell
from support.shared_data import shared_data
from support.views import crashing_gantry, protruding_cell, record
from support.wall_cell import write_wall_cell
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from cell_scene.cli.main import main
from cell_scene.example import EXAMPLE_CELL
from cell_scene.view.figures import Look

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


def slide_to(page, value):
    page.get_by_role("textbox").last.fill(str(value))


def test_a_button_shows_the_sweep_and_a_click_names_the_body(browser, tmp_path):
    files = CellFiles(tmp_path)
    nest = files.nest()
    edit(files.path_of(nest), "name: unclamp", f"name: '{HOSTILE}'")
    part = rigid_object(HOSTILE, aliases=["<i>block"], frame="tag", nominal_pose=pose((0, 100, 20)))
    cell = files.cell(id=HOSTILE, modules=[placed("nest1", nest)], scene_binding=binding(part))
    with viewer(cell) as url, page_at(browser, url) as page:
        assert url.startswith("http://127.0.0.1:")
        page.get_by_label("Hold the stroke").click()
        page.get_by_role("button", name="nest1.clamp").click()
        assert "STARTING clamp" in wait_for_text(page, "#status", "during nest1.clamp")
        wait_for_colour(page, Look.SWEEP.colour)
        row, column = wait_for_colour(page, Look.PART.colour).mean(axis=0)
        page.mouse.click(column, row)
        told = wait_for_text(page, "#facts", HOSTILE)
        assert all(fact in told for fact in ("<i>block", "TF frame tag", "no time passes"))
        page.get_by_label("Hold the stroke").click()
        wait_for_text(page, "#status", "after nest1.clamp")
        wait_for_colour(page, Look.SWEEP.colour, present=False)
        assert page.get_by_role("button", name=f"nest1.{HOSTILE}").count() == 1
        assert page.locator("img[src=x], i").count() == 0


def test_a_plan_opens_at_its_first_contact(browser, tmp_path):
    with viewer(crashing_gantry(tmp_path), "--plan") as url, page_at(browser, url) as page:
        assert "step 2, go down" in wait_for_text(page, "#status", "robot1__probe meets nest1__jaw")
        wait_for_colour(page, Look.CONTACT.colour)
        slide_to(page, 0.5)
        wait_for_text(page, "#status", "step 1, nest1.clamp")
        wait_for_colour(page, Look.CONTACT.colour, present=False)


def test_a_bag_shows_a_stale_body_with_its_age(browser, tmp_path):
    cell = crashing_gantry(tmp_path)
    bag = record(cell, tmp_path / "bag", keep=lambda time_s, topic: topic != "/tf" or time_s < 0.15)
    with viewer(cell, bag, "--end", 1.5) as url, page_at(browser, url) as page:
        wait_for_text(page, "#status", "part has not been seen")
        slide_to(page, 0.62)
        assert "part has not been seen" in wait_for_text(page, "#status", "0.62 s")
        wait_for_colour(page, Look.STALE.colour)
        choose(page, "Body", "part")
        assert "0.50 s" in wait_for_text(page, "#facts", "last seen")
        page.get_by_label("Play").click()
        wait_for_text(page, "#status", "1.50 s,")


def test_a_refused_cell_shows_what_sticks_out(browser, tmp_path):
    with viewer(protruding_cell(tmp_path), exits=1) as url, page_at(browser, url) as page:
        assert "press2__body: Component 'CY1' sticks out" in wait_for_text(page, "#status", "refused")
        wait_for_colour(page, Look.OUTSIDE.colour)


def test_a_page_of_another_site_cannot_connect(tmp_path):
    with viewer(crashing_gantry(tmp_path)) as url, pytest.raises(InvalidStatus, match="403"):
        connect(url.replace("http", "ws"), origin="http://localhost.example", proxy=None)


def test_a_port_that_is_taken_gives_way_to_the_next(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with viewer(crashing_gantry(tmp_path), "--port", port) as url:
            assert int(url.rpartition(":")[2]) > port


@pytest.mark.parametrize(
    "words", ["", "c b --plan", "c --plan --live", "c --start 3", "c --port 70000", "c --ros-args -r a:=b"]
)
def test_wrong_usage(words):
    with pytest.raises(SystemExit, match="2"):
        main(["view", *words.split()])


def test_what_cannot_be_shown_is_refused_in_words(tmp_path, capsys):
    cell = str(protruding_cell(tmp_path))
    for words, cause in [
        ([cell, "--plan"], "OCM_COMPONENT_OUTSIDE_COLLISION"),
        ([str(EXAMPLE_CELL), str(tmp_path / "no_bag")], "no_bag"),
        ([str(EXAMPLE_CELL), "--host", "::1::"], "Cannot listen on"),
    ]:
        assert main(["view", *words]) == 1
        assert cause in capsys.readouterr().err


def test_without_the_extra_it_says_how_to_get_it():
    program = "import sys; sys.modules['viser'] = None; from cell_scene.cli.main import main; sys.exit(main())"
    done = subprocess.run([sys.executable, "-c", program, "view", EXAMPLE_CELL], capture_output=True, text=True)
    assert done.returncode == 1
    assert "pip install 'cell-scene[view]'" in done.stderr


def test_in_a_gap_of_joint_states_the_arm_stands_where_it_was_last_seen(browser, tmp_path):
    bag = record(EXAMPLE_CELL, tmp_path / "bag", keep=lambda s, topic: topic != "joint_states" or not 2 < s < 3)
    with viewer(EXAMPLE_CELL, bag, "--end", 4) as url, page_at(browser, url, width=1100) as page:
        choose(page, "Body", "gripper1__body")
        slide_to(page, 2.3)
        wait_for_text(page, "#status", "2.30 s")
        (last_seen,) = re.findall("x, y, z.*", wait_for_text(page, "#facts", "x, y, z"))
        slide_to(page, 2.9)
        status = wait_for_text(page, "#status", "2.90 s")
        assert "robot1 has no fresh joint states. It is drawn where it was last seen" in status
        assert "\ntrusted" not in status
        assert last_seen in wait_for_text(page, "#facts", "x, y, z")
        wait_for_colour(page, Look.STALE.colour)


def test_the_timeline_is_wide_and_its_strokes_and_contacts_can_be_clicked(browser, tmp_path):
    cell = crashing_gantry(tmp_path)
    with viewer(cell, record(cell, tmp_path / "bag")) as url, page_at(browser, url, width=1200) as page:
        assert wait_for_text(page, "#verdict", "blocked")
        assert page.locator("#strip").bounding_box()["width"] > 600
        page.locator("#strip [title=clamp]").first.click()
        assert "jaw_left 0 to 6 mm" in wait_for_text(page, "#status", "clamp")
        page.locator("#strip .contact").last.click()
        status = wait_for_text(page, "#status", "robot1__probe hit nest1__jaw")
        assert re.search("(IDLE|COMPLETE); jaw_left 6 mm", status)
        slide_to(page, 1000)
        page.get_by_label("Play").click()
        page.locator("#status", has_text=re.compile(r"^0\.\d\d s")).wait_for()


def test_a_plan_that_is_unknown_opens_at_its_cause(browser, tmp_path):
    cell = edit(copy_example(tmp_path), "- {module: nest1, op: unclamp}", "- {module: nest1, op: clamp}")
    cell.write_text(cell.read_text().partition("- {step: reach into")[0])
    with viewer(cell, "--plan") as url, page_at(browser, url) as page:
        assert "needs nest1.clamped == false" in wait_for_text(page, "#status", "step 7")
        assert wait_for_text(page, "#verdict", "unknown")
        choose(page, "Body", "part")
        facts = wait_for_text(page, "#facts", "x, y, z 450, -200, 70 mm")
        assert "nest1__plate, on which it rests; nest1 holds it too" in facts


def test_a_capability_that_has_already_run_says_so(browser):
    with viewer(EXAMPLE_CELL) as url, page_at(browser, url) as page:
        page.get_by_role("button", name="nest1.unclamp").click()
        assert "jaw_left 0 mm" in wait_for_text(page, "#status", "nothing would move")


def test_a_bag_that_is_cut_off_says_so_on_the_page(browser, tmp_path):
    bag = record(EXAMPLE_CELL, tmp_path / "bag")
    (file,) = bag.glob("*.mcap")
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with viewer(EXAMPLE_CELL, bag) as url, page_at(browser, url) as page:
        assert file.name in wait_for_text(page, "#verdict", "cut")


def test_visual_meshes_are_a_choice(browser, tmp_path):
    files = CellFiles(tmp_path)
    ball = '<visual><geometry><sphere radius="0.02"/></geometry></visual></link>'
    robot = files.gantry()
    edit(files.path_of(robot).with_name("fragment.urdf"), "</collision></link>", f"</collision>{ball}")
    zone = {"name": "aside", "geometry": [box((100, 100, 100), (0, 0, 150))]}
    cell = files.cell(modules=[placed("robot1", robot, joint_state={"z": 0.3})], zones=[zone])
    with viewer(cell) as url, page_at(browser, url) as page:
        as_collision = len(wait_for_colour(page, Look.ROBOT.colour))
        page.get_by_label("Visual meshes").click()
        page.get_by_label("Frames").click()
        deadline_s = time.monotonic() + PATIENCE_S
        while abs(len(wait_for_colour(page, Look.ROBOT.colour)) / as_collision - 1) < 0.1:
            assert time.monotonic() < deadline_s


def test_a_zone_is_drawn(browser, tmp_path):
    cell = write_wall_cell(tmp_path, {"zones": [{"name": "aside", "geometry": [box((300, 300, 300), (0, 300, 150))]}]})
    with viewer(cell) as url, page_at(browser, url) as page:
        wait_for_colour(page, Look.ZONE.colour, least_saturation=20)


def test_a_real_bag_moves_its_arm(browser, tmp_path):
    cell = arm_cell(tmp_path, ABITOBOT_JOINTS)
    with viewer(cell, shared_data("bags/abitobot_arm")) as url, page_at(browser, url) as page:
        choose(page, "Body", "robot1__l4")
        poses = set()
        for time_s in (1, 1000):
            slide_to(page, time_s)
            page.locator("#status", has_text=re.compile(r"^1\.00 s" if time_s == 1 else r"^\d\d+\.\d\d s")).wait_for()
            poses |= set(re.findall("x, y, z.*", wait_for_text(page, "#facts", "joint states of robot1")))
        assert len(poses) == 2
        wait_for_colour(page, Look.ROBOT.colour)
