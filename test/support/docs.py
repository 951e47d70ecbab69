"""The manual's fenced blocks, and a reader who follows them.

Words after a fence's language say what the tests do with the block:

- ``title="PATH"``: it is a whole file, and is saved there. YAML must then pass ``check``.
- ``fragment``: Python that cannot run alone. Only its imports of cell_scene run.
- ``ros``: the same, among the live tests.

Other Python runs, a page's blocks in order and in one namespace.

In a ``console`` block, each ``$`` command runs and must print the lines below it, where ``...`` is any text.
It must exit 0, unless it ends in ``# exits 1``. ``sh`` blocks do not run.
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

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"


@dataclass
class Block:
    page: Path
    line: int
    language: str
    marks: list[str]
    text: str

    @property
    def title(self):
        return next((mark.removeprefix("title=") for mark in self.marks if mark.startswith("title=")), None)

    def save(self, folder):
        path = folder / self.title
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self.text, "utf-8")
        return path


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def blocks(page, language=None):
    fences = [(token, shlex.split(token.info) or [""]) for token in tokens(page) if token.type == "fence"]
    found = [Block(page, token.map[0] + 1, info[0], info[1:], token.content) for token, info in fences]
    return [block for block in found if language in (None, block.language)]


def run_console(block, folder):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for session in re.split(r"^\$ ", block.text, flags=re.MULTILINE)[1:]:
        command, _, shown = session.partition("\n")
        done = subprocess.run(
            ["bash", "-c", command],
            cwd=folder,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == command.endswith("# exits 1"), f"{command}\n{done.stdout}"
        pattern = ".*".join(map(re.escape, re.split(r"\.\.\.\n?", shown)))
        assert re.fullmatch(pattern, done.stdout, re.DOTALL), f"{command}\n{done.stdout}"


def run_python(block, names):
    tree = ast.parse("\n" * block.line + block.text, block.page)  # A traceback then shows the page's own lines.
    if {"fragment", "ros"} & set(block.marks):
        tree.body = [
            each for each in tree.body if ast.unparse(each).startswith(("from cell_scene", "import cell_scene"))
        ]
    exec(compile(tree, block.page, "exec"), names)
