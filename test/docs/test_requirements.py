"""The table of requirements against the tests that it names."""

import re

from support.shared_data import REPOSITORY

PAGE = REPOSITORY / "docs/development/requirements.md"
NAMED_TEST = r"\[(\w+)\]\((\.\./\.\./(?:test|src)/[\w/]+\.py)\)"


def test_every_statement_names_a_test():
    rows = re.findall(r"^\| (?!Statement).* \| (.*) \|$", PAGE.read_text(), re.MULTILINE)
    assert rows
    assert [tests for tests in rows if not re.fullmatch(f"{NAMED_TEST}(<br>{NAMED_TEST})*", tests)] == []


def test_every_named_test_exists():
    named = re.findall(NAMED_TEST, PAGE.read_text())
    assert [name for name, file in named if f"def test_{name}(" not in (PAGE.parent / file).read_text()] == []
