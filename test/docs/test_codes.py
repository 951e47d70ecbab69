"""`codes.py` against the source that uses the codes, and against the manual."""

import re
import runpy

from support.docs import PAGES
from support.shared_data import REPOSITORY

from cell_scene.codes import CODES, CODES_BY_TOPIC

CODE = r"(?:OCM|SCENE)_[A-Z_]+[A-Z]"
SOURCE = REPOSITORY / "src/cell_scene"


def found_in(folder, pattern):
    paths = [path for path in folder.rglob("*.py") if path != SOURCE / "codes.py"]
    return {found for path in paths for found in re.findall(pattern, path.read_text())}


def test_each_code_of_the_source_is_listed_once():
    # The services make one code for each kind of name that they can fail to find.
    made = {f"SCENE_UNKNOWN_{kind.upper()}" for kind in found_in(SOURCE / "ros", r'\bunknown\("(\w+)"')}
    listed = [code.name for codes in CODES_BY_TOPIC.values() for code in codes]
    assert sorted(listed) == sorted(found_in(SOURCE, rf'"({CODE})\b') | made)


def test_the_table_is_up_to_date():
    tool = runpy.run_path(str(REPOSITORY / "docs/tools/codes_table.py"))
    assert tool["PAGE"].read_text("utf-8") == tool["page_text"](), "Run: python docs/tools/codes_table.py"


def test_the_manual_names_no_other_code():
    named = {code for page in PAGES for code in re.findall(rf"\b{CODE}\b", page.read_text("utf-8"))}
    assert named - set(CODES) == set()
