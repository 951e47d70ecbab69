import base64
import json
import re
import subprocess
import sys

import lxml.html
import pytest
from support.browser import HOSTILE, chromium, page_at, pixels_of_hue
from support.cells import CellFiles, binding, edit, placed, pose, rigid_object
from support.views import crashing_gantry, record

from cell_scene.cli.main import main
from cell_scene.example import EXAMPLE_CELL
from cell_scene.view import lanes
from cell_scene.view.figures import Look


def report(folder, *words, exits=1):
    path = folder / "report.html"
    assert main([*map(str, words), "--report", str(path)]) == exits
    return lxml.html.fromstring(path.read_text("utf-8"))


def verdict(page):
    return page.get_element_by_id("verdict").text


def hovers(page, lane):
    return page.xpath("//svg[@id='timeline']/g[text/title=$lane]/*[not(self::text)]/title/text()", lane=lane)


def pictures(figure):
    return [base64.b64decode(href.partition(",")[2]) for href in figure.xpath(".//image/@href")]


def test_a_clear_plan_has_a_timeline_and_no_picture(tmp_path):
    page = report(tmp_path, "verify", EXAMPLE_CELL, exits=0)
    assert verdict(page) == "clear"
    assert "step 6: STARTING clamp" in hovers(page, "nest1")
    assert page.xpath("//g[text/title='nest1.jaw_left']/path[@class='range']/@d") != [""]
    assert page.xpath("//g[text/title='robot1.joint1']/path[@class='range']/@d") == [""]
    assert not page.xpath("//figure")


def test_a_replay_shows_when_trust_was_lost(tmp_path):
    bag = record(EXAMPLE_CELL, tmp_path / "bag", keep=lambda time_s, topic: topic != "/tf" or not 1 < time_s < 3)
    page = report(tmp_path, "replay", EXAMPLE_CELL, bag, "--start", 1.2)
    assert verdict(page) == "unknown"
    assert {"1.200 to 1.500 s: trusted", "1.500 to 3.000 s: SCENE_STALE"} <= set(hovers(page, "Trust"))
    assert "5.800 to 6.400 s: EXECUTE clamp" in hovers(page, "nest1")


@pytest.mark.slow
@pytest.mark.parametrize("command", ["verify", "replay"])
def test_each_first_contact_has_pictures_of_both_bodies(tmp_path, command):
    cell = crashing_gantry(tmp_path)
    page = report(tmp_path, command, cell, *([record(cell, tmp_path / "bag")] if command == "replay" else []))
    assert verdict(page) == "blocked"
    titles = " ".join(page.xpath("//figure/h3/text()"))
    met = re.findall(r"probe hit (\w+), [\d.]+ mm deep" if command == "replay" else r"probe meets (\w+)", titles)
    assert sorted(met) == ["nest1__jaw_left", "nest1__jaw_right"]
    _, near_by, _ = pictures(page.xpath("//figure")[0])
    probe, jaw = (pixels_of_hue(near_by, look.colour) for look in (Look.ROBOT, Look.CONTACT))
    assert min(len(probe), len(jaw)) > 3000
    assert probe[:, 0].mean() < jaw[:, 0].mean(), "the probe comes from above"


def test_contacts_of_a_stroke_and_of_the_initial_state_have_pictures(tmp_path):
    files = CellFiles(tmp_path)
    parts = [
        rigid_object("wide", (46, 20, 20), "static", pose=pose((0, 0, 45))),
        rigid_object("sunk", (20, 20, 20), "static", pose=pose((90, 0, 22))),
    ]
    plan = [{"module": "nest1", "op": "clamp"}]
    cell = files.cell(modules=[placed("nest1", files.nest())], scene_binding=binding(*parts), plan=plan)
    figures = report(tmp_path, "verify", cell).xpath("//figure")
    assert [figure.findtext("h3")[:6] for figure in figures] == ["step 0", "step 1", "step 1"]
    assert all(len(pixels_of_hue(pictures(figure)[1], Look.CONTACT.colour)) > 500 for figure in figures)


def test_the_size_does_not_follow_the_length_of_the_bag(tmp_path, monkeypatch):
    monkeypatch.setattr(lanes, "MOST_SPANS", 20)
    files, sizes = CellFiles(tmp_path), []
    plan = [{"module": "nest1", "op": "clamp"}]
    cell = files.cell(modules=[placed("nest1", files.nest())], plan=plan)
    for cycles in (20, 200):
        report(tmp_path, "replay", cell, record(cell, tmp_path / f"bag{cycles}", cycles), exits=0)
        sizes.append((tmp_path / "report.html").stat().st_size)
    assert sizes[1] < 1.3 * sizes[0]


@pytest.mark.slow
def test_it_changes_no_output_repeats_itself_and_needs_no_viewer(tmp_path, capsys):
    cell = crashing_gantry(tmp_path)
    words = ["replay", str(cell), str(record(cell, tmp_path / "bag")), "--json"]
    main(words)
    plain = json.loads(capsys.readouterr().out)
    report(tmp_path, *words)
    program = "import sys; sys.modules['viser'] = None; from cell_scene.cli.main import main; main()"
    other = subprocess.check_output([sys.executable, "-c", program, *words, "--report", tmp_path / "again.html"])
    assert json.loads(other) == plain
    assert (tmp_path / "again.html").read_bytes() == (tmp_path / "report.html").read_bytes()


def test_a_refusal_replaces_an_earlier_verdict(tmp_path):
    cell = crashing_gantry(tmp_path)
    assert verdict(report(tmp_path, "verify", cell)) == "blocked"
    page = report(tmp_path, "verify", edit(cell, "op: clamp", "op: clmap"))
    assert verdict(page) == "unknown"
    assert "clmap" in page.findtext(".//pre")


@pytest.mark.parametrize(
    ("name", "cause"), [("cell.yaml", "is not a report"), ("modules", "is not a report"), ("no/r.html", "no folder")]
)
def test_it_overwrites_nothing_else(tmp_path, capsys, name, cause):
    cell = crashing_gantry(tmp_path)
    before = cell.read_text(), sorted(tmp_path.iterdir())
    assert main(["verify", str(cell), "--report", str(tmp_path / name)]) == 1
    assert cause in capsys.readouterr().err
    assert (cell.read_text(), sorted(tmp_path.iterdir())) == before


@pytest.mark.slow
def test_in_a_browser_it_loads_nothing_and_names_stay_text(tmp_path):
    cell = edit(crashing_gantry(tmp_path, part=HOSTILE, step=HOSTILE), "- 200", "- 0")
    bag = record(cell, tmp_path / "<b>bag")
    with chromium() as browser:
        for words in (["verify", cell], ["replay", cell, bag]):
            report(tmp_path, *words)
            with page_at(browser, (tmp_path / "report.html").as_uri()) as page:
                assert page.title().startswith("blocked: ")
                assert HOSTILE in page.inner_text("h1")
                assert page.locator("img, b, script").count() == 0
                figure = page.locator("figure", has=page.locator("figcaption", has_text=HOSTILE)).first
                assert len(pixels_of_hue(figure.screenshot(), Look.CONTACT.colour)) > 1000
                assert len(pixels_of_hue(page.locator("#timeline").screenshot(), Look.SWEEP.colour)) > 1000


def test_each_near_miss_has_a_plot_with_a_dot_at_its_distance(tmp_path):
    cell = edit(crashing_gantry(tmp_path), "- 0.03", "- 0.064")
    page = report(tmp_path, "replay", cell, record(cell, tmp_path / "bag"), "--near-miss", 10, exits=0)
    (figure,) = page.xpath("//div[@class='trends']/figure[contains(b, 'nest1__jaw_left')]")
    least_mm = float(re.search(r"Least ([\d.]+) mm", figure.findtext("figcaption"))[1])
    top, bottom = map(float, re.match(r"M\d+ (\d+)V(\d+)", figure.xpath(".//path/@d")[0]).groups())
    lowest = max(map(float, figure.xpath(".//circle/@cy")))
    assert 0 < least_mm < 10
    assert 10 * (bottom - lowest) / (bottom - top) == pytest.approx(least_mm, abs=0.1)


def test_a_bag_that_is_cut_off_says_so_in_the_header(tmp_path):
    bag = record(EXAMPLE_CELL, tmp_path / "bag")
    (file,) = bag.glob("*.mcap")
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    header = report(tmp_path, "replay", EXAMPLE_CELL, bag, exits=0).find(".//header")
    assert f"{file.name} is cut off" in header.text_content()


def test_on_a_phone_the_timeline_can_be_read_and_the_page_fits(tmp_path):
    cell = crashing_gantry(tmp_path)
    report(tmp_path, "replay", cell, record(cell, tmp_path / "bag"), "--near-miss", 10)
    with chromium() as browser, page_at(browser, (tmp_path / "report.html").as_uri(), width=390) as page:
        heights = page.locator("#timeline text").evaluate_all("all => all.map(t => t.getBoundingClientRect().height)")
        assert min(filter(None, heights)) >= 9
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
