"""The page of codes against the source."""

import re

from support.shared_data import REPOSITORY

from cell_scene.cell.findings import ADVISORY_CODES

CODE = r"(?:OCM|SCENE)_[A-Z_]+[A-Z]"
SOURCE = REPOSITORY / "src/cell_scene"


def found_in(folder, pattern):
    return {found for path in folder.rglob("*.py") for found in re.findall(pattern, path.read_text())}


def rows():
    return re.findall(rf"^\| `({CODE})` \| (.*) \|$", (REPOSITORY / "docs/codes.md").read_text(), re.MULTILINE)


def test_the_page_lists_each_code_of_the_source_once():
    # The services make one code for each kind of name that they can fail to find.
    made = {f"SCENE_UNKNOWN_{kind.upper()}" for kind in found_in(SOURCE / "ros", r'\bunknown\("(\w+)"')}
    assert sorted(code for code, _ in rows()) == sorted(found_in(SOURCE, rf'"({CODE})\b') | made)


def test_advisories_are_marked():
    assert {code for code, cause in rows() if cause.startswith("*Advice.*")} == ADVISORY_CODES
