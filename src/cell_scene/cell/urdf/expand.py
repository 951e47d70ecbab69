"""Expands xacro in a process of its own, where its expressions are confined and its time and memory bounded."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from lxml import etree

from cell_scene.cell.files.refusal import MAX_XML_BYTES, Refusal, read_bytes
from cell_scene.cell.files.xml import Element, local_name, parse_xml

FAILED = "SCENE_XACRO_FAILED"
MAX_CPU_S = 10
MAX_MEMORY_BYTES = 2_000_000_000
_MAX_WAIT_S = 120
_DIRECTIVES = frozenset({"include", "macro", "property", "arg", "if", "unless", "element", "attribute", "call"})


_answers: ContextVar[dict[str, str] | None] = ContextVar("answers", default=None)


@contextmanager
def expanding_once() -> Iterator[None]:
    """Within this, each xacro file is expanded once. It is for one command, during which no description changes."""
    token = _answers.set({})
    try:
        yield
    finally:
        _answers.reset(token)


def read_description(
    path: Path, package_paths: Sequence[Path], xacro_args: Mapping[str, str], code: str
) -> tuple[Element, list[Path]]:
    """The root of an XML file, expanded if it is xacro, and the files that it includes.

    Raises:
        Refusal: It cannot be read or expanded. Malformed XML has the ``code``.
    """
    root = parse_xml(read_bytes(path, MAX_XML_BYTES, "OCM_NOT_FOUND"), code)
    return _expand_xacro(path, package_paths, xacro_args) if _needs_expansion(root, path) else (root, [])


def is_xacro_element(element: Element) -> bool:
    return element.prefix == "xacro" or element.tag.startswith("xacro:")


def _needs_expansion(robot: Element, path: Path) -> bool:
    """Goes by content, since plain URDF is often named ``.xacro``. Top-level macro calls left in a ``.urdf`` stay."""
    if b"$" not in (text := etree.tostring(robot)) and b"<xacro:" not in text:
        return False
    for element in robot.iter():
        if is_xacro_element(element):
            if path.suffix == ".xacro" or local_name(element) in _DIRECTIVES or element.getparent() is not robot:
                return True
        elif any("${" in value or "$(" in value for value in map(str, element.values())):
            return True
    return False


def _expand_xacro(
    path: Path, package_paths: Sequence[Path], arguments: Mapping[str, str]
) -> tuple[Element, list[Path]]:
    """The expanded document, whose elements still say where they were written, and the files that it includes."""
    folders = [str(folder.resolve()) for folder in package_paths]
    file = str(path.parent.resolve() / path.name)
    request = json.dumps({"path": file, "package_paths": folders, "arguments": dict(arguments)})
    answers = _answers.get()
    if answers is None:
        answers = {}
    if request not in answers:
        answers[request] = _ask_worker(request)
    answer = json.loads(answers[request])
    if "urdf" not in answer:
        raise Refusal(answer["code"], answer["cause"], answer["remedy"], answer["line"], Path(answer["file"]))
    return parse_xml(answer["urdf"].encode(), FAILED), list(map(Path, answer["included"]))


def _ask_worker(request: str) -> str:
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-BP", "-m", "cell_scene.cell.urdf.xacro_worker"]
    endless = Refusal(
        "SCENE_INPUT_TOO_LARGE",
        f"Expanding the xacro did not end within {MAX_CPU_S} s of processor time.",
        "Look for a macro that calls itself, or an expression that grows without bound.",
    )
    try:
        worker = subprocess.run(
            command, input=request, env=environment, capture_output=True, text=True, timeout=_MAX_WAIT_S
        )
    except subprocess.TimeoutExpired as error:
        raise endless from error
    if worker.returncode < 0:
        raise endless
    if worker.returncode:
        cause = f"xacro could not be run: {worker.stderr.strip().rpartition('\n')[2]}."
        raise Refusal(FAILED, cause, "Check that the xacro package is installed.")
    return worker.stdout
