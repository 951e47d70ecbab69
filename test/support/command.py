"""Runs `cell-scene ... --json` in this process, as a script outside would see it."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from cell_scene.cli.main import main


def run_json(*words):
    """The exit status, and the one JSON object on standard output."""
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()):
        status = main([*map(str, words), "--json"])
    return status, json.loads(out.getvalue())


def checked(path):
    """The findings of `check`, once its status, its `ok` and their places are seen to agree with them."""
    status, result = run_json("check", path)
    findings = result["findings"]
    assert status == int(not result["ok"]) == int(any(each["severity"] == "refuse" for each in findings))
    for each in findings:
        assert each["severity"] in ("refuse", "advise")
        assert each["message"]
        assert 1 <= each["line"] <= Path(each["file"]).read_bytes().count(b"\n") + 1
    return findings


def refusals(path):
    return [each for each in checked(path) if each["severity"] == "refuse"]


def line_of(finding):
    """What stands in the file where the finding points."""
    return Path(finding["file"]).read_text().splitlines()[finding["line"] - 1]
