"""The process that ``expand.py`` starts: one JSON request in, one JSON answer out.

It runs ROS's own xacro with our XML parser, package search and expression rules put in place of xacro's.
"""

import json
import resource
import sys
from contextlib import redirect_stdout
from pathlib import Path
from traceback import walk_tb
from xml.dom import minidom

import xacro
from lxml import etree
from xacro import substitution_args

from cell_scene.cell.files.refusal import MAX_XML_BYTES, Refusal, read_bytes
from cell_scene.cell.files.xml import SOURCE_ATTRIBUTE, parse_xml
from cell_scene.cell.urdf.expand import FAILED, MAX_CPU_S, MAX_MEMORY_BYTES, is_xacro_element
from cell_scene.cell.urdf.packages import PACKAGE_REMEDY, Packages
from cell_scene.cell.urdf.xacro_expressions import confined_eval

_FORBIDDEN_EVENTS = (
    "socket.",
    "subprocess.",
    "ctypes.",
    "os.system",
    "os.exec",
    "os.fork",
    "os.posix_spawn",
    "os.remove",
)


def main() -> None:
    request = json.load(sys.stdin)
    path = Path(request["path"])
    _replace_xacro_parts(path, list(map(Path, request["package_paths"])))
    _lower_limit(resource.RLIMIT_CORE, 0)
    _lower_limit(resource.RLIMIT_CPU, MAX_CPU_S)
    _lower_limit(resource.RLIMIT_DATA, MAX_MEMORY_BYTES)
    sys.addaudithook(_forbid)
    answer: dict[str, object]
    try:
        with redirect_stdout(sys.stderr):
            urdf = xacro.process_file(str(path), mappings=request["arguments"]).toxml()
        if len(urdf) > MAX_XML_BYTES:
            cause = f"The xacro expands to over {MAX_XML_BYTES / 1e6:.0f} MB."
            raise Refusal("SCENE_INPUT_TOO_LARGE", cause, "Look for a macro that repeats itself too often.")
        answer = {"urdf": urdf, "included": xacro.all_includes}
    except Exception as error:  # An expression can raise anything.
        refusal = _refusal_for(error)
        answer = {**vars(refusal), "file": str(refusal.file or path)}
    json.dump(answer, sys.stdout)


def _lower_limit(kind: int, limit: int) -> None:
    """A process cannot raise a limit that is already lower."""
    lowest = min(each for each in (limit, *resource.getrlimit(kind)) if each != resource.RLIM_INFINITY)
    resource.setrlimit(kind, (lowest, lowest))


def _replace_xacro_parts(path: Path, package_paths: list[Path]) -> None:
    packages = Packages(path.parent, package_paths)

    def find(package: str) -> str:
        if (folder := packages.find(package)) is None:
            raise Refusal(FAILED, f"$(find {package}) finds no such package.", PACKAGE_REMEDY)
        return str(folder.absolute())

    xacro.parse = _parse
    xacro.safe_eval = substitution_args.eval = confined_eval
    substitution_args._eval_find = substitution_args._eval_dict["find"] = find
    dict.pop(xacro._global_symbols["python"], "vars")  # It reads attributes past the rules.


def _forbid(event: str, _arguments: object) -> None:
    if event.startswith(_FORBIDDEN_EVENTS):
        raise PermissionError(f"a xacro file may not use {event}")


def _parse(_text: None, filename: str) -> minidom.Document:
    """Marks each element with where it was written. xacro's own take no extra attribute, so all get an instruction."""
    path = Path(filename)
    if not path.is_file():
        xacro.filestack.pop()
        raise xacro.XacroException(f"the included file {path}", exc=FileNotFoundError("does not exist"))
    try:
        root = parse_xml(read_bytes(path, MAX_XML_BYTES, FAILED), "OCM_FRAGMENT_MALFORMED")
    except Refusal as refusal:
        refusal.file = path
        raise
    for element in list(root.iter()):
        written_at = f"{element.sourceline}:{path}"
        element.insert(0, etree.ProcessingInstruction(SOURCE_ATTRIBUTE, written_at))
        if not is_xacro_element(element):
            element.set(SOURCE_ATTRIBUTE, written_at)
    return minidom.parseString(etree.tostring(root))


def _refusal_for(error: BaseException) -> Refusal:
    first = error
    while isinstance(first, xacro.XacroException) and first.exc is not None:
        first = first.exc
    if isinstance(first, Refusal):
        refusal = first
    elif isinstance(first, MemoryError | RecursionError):
        cause = "Expanding the xacro needs more memory or nesting than any real description."
        refusal = Refusal("SCENE_INPUT_TOO_LARGE", cause, "Look for a macro that calls itself without end.")
    else:
        cause = f"xacro stopped: {' '.join(str(error).split())[:500]}."
        refusal = Refusal(FAILED, cause, "Correct the file. Values for $(arg ...) go in xacro_args.")
    if refusal.file is None and (written_at := _element_in_hand(error)):
        line, _, file = written_at.partition(":")
        refusal.line = int(line)
        refusal.file = Path(file)
    return refusal


def _element_in_hand(error: BaseException) -> str:
    """xacro reports no lines, but its innermost call still holds the element that it was expanding."""
    nodes = (frame.f_locals.get("node") for frame, _ in reversed(list(walk_tb(error.__traceback__))))
    children = (child for node in nodes if isinstance(node, minidom.Element) for child in node.childNodes)
    return next((child.data for child in children if isinstance(child, minidom.ProcessingInstruction)), "")


if __name__ == "__main__":
    main()
