"""What the resolver has to say about a file: a code, a place, a cause and a remedy."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from cell_scene.codes import ADVISORY_CODES
from cell_scene.errors import did_you_mean
from cell_scene.geometry.shapes import Shape

MAX_SUGGESTIONS = 100
"""Each costs a pass over all known names, so a file with thousands of faults gets them for the first ones only."""

_LONGEST_TEXT = 160
_LISTED_NAMES = 12
_MOST_ALIKE = 3


class Place(NamedTuple):
    """``line`` counts from 1, and ``text`` is what stands there."""

    file: Path
    line: int = 1
    text: str = ""


class Outside(NamedTuple):
    """The piece of a component that sticks out, in a link (by its local name) of the module with this ID."""

    module: str
    link: str
    piece: Shape


@dataclass(frozen=True)
class Finding:
    """``advise`` makes an advisory of a code that otherwise refuses."""

    code: str
    place: Place
    cause: str
    remedy: str
    advise: bool = False
    outside: Outside | None = field(default=None, compare=False)

    @property
    def refuses(self) -> bool:
        return not self.advise and self.code not in ADVISORY_CODES

    @property
    def severity(self) -> str:
        return "refuse" if self.refuses else "advise"

    @property
    def message(self) -> str:
        return f"{self.cause} {self.remedy}"

    @property
    def text(self) -> str:
        text = self.place.text.strip()
        return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}..."

    def as_json(self) -> dict[str, object]:
        return {
            "code": self.code,
            "severity": self.severity,
            "file": str(self.place.file),
            "line": self.place.line,
            "message": self.message,
            "text": self.text,
            "cause": self.cause,
            "remedy": self.remedy,
        }

    def __str__(self) -> str:
        head = f"{self.place.file}:{self.place.line}: {self.severity} {self.code}: {self.cause}"
        quoted = [f"{self.place.line:>6} | {self.text}"] if self.text else []
        return "\n".join([head, *quoted, f"{'':>6} = {self.remedy}"])


class Findings:
    """Gathers the findings of one run, each once."""

    def __init__(self) -> None:
        self._found: dict[Finding, None] = {}
        self.files: set[Path] = set()
        """Those that were read."""
        self.refusal_count = 0
        """Goes up with every refusal, even a repeated one: compare it before and after a step."""

    def __iter__(self) -> Iterator[Finding]:
        """File by file as they were met, and by line within each."""
        order = {file: rank for rank, file in enumerate(dict.fromkeys(each.place.file for each in self._found))}
        return iter(sorted(self._found, key=lambda each: (order[each.place.file], each.place.line)))

    def add(self, code: str, place: Place, cause: str, remedy: str, *, advise: bool = False) -> None:
        self.extend([Finding(code, place, cause, remedy, advise)])

    def extend(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            self._found[finding] = None
            self.refusal_count += finding.refuses

    def ignored(self, place: Place, cause: str, remedy: str, *, hides: bool) -> None:
        """A key has no effect. That is refused if it ``hides`` geometry or motion, and else an advisory."""
        self.add("SCENE_KEY_IGNORED", place, cause, remedy, advise=not hides)

    def suggest(self, name: str, known: Iterable[str]) -> str:
        """`did_you_mean`, while there are few findings."""
        return did_you_mean(name, known) if len(self._found) < MAX_SUGGESTIONS else ""

    def unknown(self, code: str, place: Place, what: str, name: str, known: Collection[str]) -> None:
        """``what`` begins the sentence: "The fragment has no joint"."""
        names = [each for each, _ in zip(known, range(_LISTED_NAMES), strict=False)]
        listed = ", ".join(names) + (", ..." if len(known) > len(names) else "")
        remedy = f"Use one of: {listed}." if known else "There is none to choose from: add it, or remove this."
        self.add(code, place, f"{what} {name!r}.{self.suggest(name, known)}", remedy)


def findings_json(findings: Collection[Finding]) -> dict[str, object]:
    return {"ok": not any(each.refuses for each in findings), "findings": [each.as_json() for each in findings]}


def findings_text(path: Path, findings: Collection[Finding]) -> str:
    refusals = sum(each.refuses for each in findings)
    counts = {("refusal", "refusals"): refusals, ("advisory", "advisories"): len(findings) - refusals}
    tally = "".join(f", {count} {words[count > 1]}" for words, count in counts.items() if count)
    return "\n".join([*_told_once(findings), f"{path}: {'refused' if refusals else 'ok'}{tally}"])


def _told_once(findings: Collection[Finding]) -> Iterator[str]:
    """Findings of one cause are told at the first, with a count. A flood of advisories with one remedy is one cause."""
    advised = Counter((each.code, each.remedy) for each in findings if not each.refuses)
    alike: dict[tuple[str, bool, str], list[Finding]] = {}
    for finding in findings:
        is_in_a_flood = not finding.refuses and advised[finding.code, finding.remedy] > _MOST_ALIKE
        words = finding.remedy if is_in_a_flood else finding.message
        alike.setdefault((finding.code, finding.refuses, words), []).append(finding)
    for first, *others in alike.values():
        yield str(first)
        if others:
            places = [f"{each.place.file.name}:{each.place.line}" for each in others[:_LISTED_NAMES]]
            yield f"{'':>6} = Also at {len(others)} more: {', '.join(places)}{', ...' * (len(others) > len(places))}"
