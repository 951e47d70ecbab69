"""The manual's fenced blocks, and a reader who follows them.

A page's blocks run in order, in one folder and one Python namespace:

- ``python`` runs.
- ``sh``: each line runs and must exit 0, but for the commands in NOT_RUN.
- ``text`` holds excerpts from what the commands before it printed.
- ``console``: each ``$`` command runs and must print the lines below it, where ``...`` is any text. It must exit 0,
  unless it ends in ``# exits 1``.

Words after the language change that:

- ``title="PATH"``: the block is a whole file, and is saved there. YAML must pass ``check``.
- ``over="PATH"``: YAML that must pass ``check`` when it extends this cell file.
- ``from="PATH"``: an excerpt from that file of the repository, which a test runs whole.
- ``ros``: a live test runs it. LIVE_PAGES are the pages that have one.
- ``not-run="REASON"``: it cannot run. Of Python, the imports of cell_scene still do.

Any other block fails.
"""

import ast
import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

from support.command import refusals
from support.shared_data import REPOSITORY

README = REPOSITORY / "README.md"
PAGES = [README, *sorted((REPOSITORY / "docs").rglob("*.md"))]
LIVE_PAGES = TUTORIAL, NODES = REPOSITORY / "docs/tutorial.md", REPOSITORY / "docs/reference/nodes.md"
NOT_RUN = {
    "scripts/test": "it is this very run",
    "ros2": "the ros2 command has no wheel; test/upstream uses it where it is installed",
}


@dataclass
class Block:
    page: Path
    line: int
    language: str
    marks: dict[str, str]
    text: str

    def __str__(self):
        return f"{self.page.name}:{self.line}"

    @property
    def title(self):
        return self.marks.get("title")

    @property
    def commands(self):
        """Of an ``sh`` block, as lists of words."""
        lines = (shlex.split(line, comments=True) for line in self.text.splitlines())
        return [words for words in lines if words and words[0] not in NOT_RUN]

    def save(self, folder):
        path = folder / self.title
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self.text, "utf-8")
        return path


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def blocks(page, language=None):
    found = []
    for token in tokens(page):
        if token.type in ("fence", "code_block"):
            kind, *words = shlex.split(token.info) or [""]
            marks = dict(word.partition("=")[::2] for word in words)
            found.append(Block(page, token.map[0] + 1, kind, marks, token.content))
    return [block for block in found if language in (None, block.language)]


def live_blocks(page):
    return [block for block in blocks(page) if "ros" in block.marks]


def shell(command, folder):
    """What it prints."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-c", command],
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == command.endswith("# exits 1"), f"{command}\n{done.stdout}"
    return done.stdout


def run_console(block, folder):
    for session in re.split(r"^\$ ", block.text, flags=re.MULTILINE)[1:]:
        command, _, shown = session.partition("\n")
        printed = shell(command, folder)
        pattern = ".*".join(map(re.escape, re.split(r"\.\.\.\n?", shown)))
        assert re.fullmatch(pattern, printed, re.DOTALL), f"{block}: {command}\n{printed}"


def _statements(block):
    return ast.parse("\n" * block.line + block.text, block.page).body  # A traceback then shows the page's own lines.


def _execute(statements, block, names):
    exec(compile(ast.Module(statements, []), block.page, "exec"), names)


def run_python(block, names):
    _execute(_statements(block), block, names)


def run_imports(block):
    """Those of cell_scene, as far as the packages that they need are here."""
    for statement in _statements(block):
        if ast.unparse(statement).startswith(("from cell_scene", "import cell_scene")):
            try:
                _execute([statement], block, {})
            except ModuleNotFoundError as error:
                if error.name.partition(".")[0] == "cell_scene":
                    raise


class Reader:
    """Does in a folder what blocks say, but for those that need ROS. Python's paths start at the working directory."""

    def __init__(self, folder):
        self.folder, self._names, self._printed, self._to_check = folder, {}, "", []

    def follow(self, page):
        for block in blocks(page):
            self.do(block)
        for path in self._to_check:  # Last, since a file may name one that the page shows further down.
            assert refusals(path) == []

    def do(self, block):
        match block.language, list(block.marks):
            case language, ["not-run"] if block.marks["not-run"]:
                if language == "python":
                    run_imports(block)
            case "sh" | "python", ["ros"] if block.page in LIVE_PAGES:
                pass
            case "yaml", ["title"]:
                self._to_check.append(block.save(self.folder))
            case "xml" | "csv" | "json", ["title"]:
                block.save(self.folder)
            case "yaml", ["over"]:
                below = self.folder / block.marks["over"]
                self._to_check.append(below.with_name(f"line_{block.line}.yaml"))
                self._to_check[-1].write_text(f"extends: {below.name}\n{block.text}", "utf-8")
            case "python", ["from"]:
                assert block.text in (REPOSITORY / block.marks["from"]).read_text("utf-8"), f"{block} is out of date"
            case "python", []:
                run_python(block, self._names)
            case "console", []:
                run_console(block, self.folder)
            case "sh", []:
                folder = REPOSITORY if block.page == README else self.folder
                self._printed = "".join(shell(shlex.join(words), folder) for words in block.commands)
            case "text", []:
                for line in block.text.splitlines():
                    assert " ".join(line.split()) in " ".join(self._printed.split()), f"{block}: {self._printed}"
            case _:
                raise AssertionError(f"{block} neither runs nor says why it cannot. See {__file__}.")
