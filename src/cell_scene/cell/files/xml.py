"""XML with entities and the network off, and findings that point into it."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import lru_cache
from math import isfinite
from pathlib import Path

from lxml import etree

from cell_scene.cell.files.refusal import Refusal
from cell_scene.errors import did_you_mean
from cell_scene.model.findings import MAX_SUGGESTIONS, Finding, Place

type Element = etree._Element

SOURCE_ATTRIBUTE = "_written_at"
"""``LINE:FILE``, on elements that went through xacro."""


def parse_xml(data: bytes, code: str, *, long_texts: bool = False) -> Element:
    """Undeclared prefixes pass, as in ROS: Gazebo blocks and ``tesseract:make_convex`` seldom declare theirs."""
    parser = etree.XMLParser(
        resolve_entities=False,
        no_network=True,
        recover=True,
        remove_comments=True,
        remove_pis=True,
        huge_tree=long_texts,
    )
    remedy = "Repair the XML there."
    try:
        root = etree.fromstring(data, parser)
    except etree.XMLSyntaxError as error:
        raise Refusal(code, f"The XML is not well-formed: {error.msg}.", remedy, error.lineno or 1) from error
    for entry in parser.error_log:
        if entry.level_name != "WARNING" and entry.domain_name != "NAMESPACE":
            remedy = "Save it as UTF-8." if "ENCODING" in entry.type_name else remedy
            raise Refusal(code, f"The XML is not well-formed: {entry.message.strip()}.", remedy, entry.line)
    declarations = root.getroottree().docinfo.internalDTD
    if declarations is not None and (declarations.entities() or declarations.system_url):  # type: ignore[union-attr]
        raise Refusal(code, "The file relies on XML entities, which are never expanded.", "Write their text out.", 1)
    if root.nsmap.get(None):
        for element in root.iter(f"{{{root.nsmap[None]}}}*"):
            element.tag = element.tag.rpartition("}")[2]
    return root


def local_name(element: Element) -> str:
    """The tag without its namespace or prefix."""
    return element.tag.rpartition("}")[2].rpartition(":")[2]


class Fault(Exception):
    """Something is wrong with one element."""

    def __init__(self, element: Element, cause: str, remedy: str, code: str = "SCENE_URDF_INVALID") -> None:
        self.element = element
        self.cause = cause
        self.remedy = remedy
        self.code = code


class Report:
    """The findings of one file. ``with report:`` notes a fault and carries on, so that one run reports them all."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._firsts: dict[Hashable, Finding] = {}
        self._counts: Counter[Hashable] = Counter()

    @property
    def findings(self) -> list[Finding]:
        """Those of one cause come once, at the first place, with a count."""
        return [_with_count(finding, self._counts[key]) for key, finding in self._firsts.items()]

    @property
    def count(self) -> int:
        """Goes up with every finding, also with a repeated one."""
        return self._counts.total()

    def place(self, element: Element) -> Place:
        line, _, file = element.get(SOURCE_ATTRIBUTE, "").partition(":")
        attributes = "".join(f' {key!s}="{value!s}"' for key, value in element.items() if key != SOURCE_ATTRIBUTE)
        text = f"<{local_name(element)}{attributes}>"
        if file and line.isdecimal():
            return Place(Path(file), int(line), text)
        return Place(self.path, element.sourceline, text)  # type: ignore[arg-type]

    def add(self, code: str, place: Place, cause: str, remedy: str, *, topic: str = "", advise: bool = False) -> None:
        """Findings have one cause if their words are the same, or else their ``topic``."""
        key = code, topic or cause, advise
        self._firsts.setdefault(key, Finding(code, place, cause, remedy, advise))
        self._counts[key] += 1

    def advise(self, code: str, element: Element, cause: str, remedy: str, *, topic: str = "") -> None:
        self.add(code, self.place(element), cause, remedy, topic=topic, advise=True)

    def suggest(self, name: str, known: Iterable[str]) -> str:
        return did_you_mean(name, known) if self.count < MAX_SUGGESTIONS else ""

    def add_refusal(self, refusal: Refusal) -> None:
        self.add(refusal.code, Place(refusal.file or self.path, refusal.line), refusal.cause, refusal.remedy)

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, fault: BaseException | None, traceback: object) -> bool:
        if not isinstance(fault, Fault):
            return False
        self.add(fault.code, self.place(fault.element), fault.cause, fault.remedy)
        return True


def _with_count(finding: Finding, count: int) -> Finding:
    return finding if count == 1 else replace(finding, cause=f"{finding.cause} The file has {count} such places.")


def text_of(element: Element, attribute: str) -> str:
    if not (text := element.get(attribute, "")).strip():
        raise Fault(element, f"<{local_name(element)}> has no {attribute}.", f'Add {attribute}="...".')
    return text


def numbers_of(element: Element, attribute: str, count: int, default: Sequence[float] = ()) -> list[float]:
    """Required unless a default is given."""
    if default and element.get(attribute) is None:
        return list(default)
    text = text_of(element, attribute)
    try:
        numbers = list(map(float, text.split()))
    except ValueError:
        numbers = []
    if len(numbers) == count and all(map(isfinite, numbers)) and "_" not in text:
        return numbers
    wanted = "a finite number" if count == 1 else f"{count} finite numbers"
    remedy = "Write decimals with a point, and part numbers with spaces." if "," in text else f"Write {wanted}."
    raise Fault(element, f'{attribute}="{text}" is not {wanted}.', remedy)


def is_foreign(attribute: str) -> bool:
    """Prefixed attributes belong to other tools."""
    return ":" in attribute or "{" in attribute


@lru_cache  # The same few foreign tags stand in every joint.
def likely_meant(word: str, known: tuple[str, ...]) -> str:
    """The known word that this is a misspelling of; empty if there is none."""
    return "".join(get_close_matches(word.lower(), known, n=1, cutoff=0.7))


def allow_attributes(element: Element, *known: str) -> None:
    """A misspelt attribute would fall back on its default without a word."""
    for key in map(str, element.keys()):
        if key not in known and key != SOURCE_ATTRIBUTE and not is_foreign(key):
            cause = f"<{local_name(element)}> has no attribute {key!r}.{did_you_mean(key.lower(), known)}"
            raise Fault(element, cause, f"Use {', '.join(known)}.")


def refuse_misspelt_children(element: Element, *known: str) -> None:
    """Unknown elements are allowed, since tools add their own, unless they look like one that matters."""
    for child in element:
        if child.tag not in known and likely_meant(child.tag, known):
            hint = did_you_mean(child.tag.lower(), known)
            raise Fault(child, f"<{child.tag}> means nothing in <{element.tag}>.{hint}", "Correct or remove it.")


def only_child(element: Element, tag: str) -> Element | None:
    children = list(element.iterchildren(tag))
    if len(children) > 1:
        raise Fault(children[1], f"<{element.tag}> has more than one <{tag}>.", "Keep the one that is meant.")
    return children[0] if children else None
