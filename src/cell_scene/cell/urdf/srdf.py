"""The pairs of links that an SRDF exempts from collision checking."""

from collections import Counter
from itertools import product
from pathlib import Path
from typing import NamedTuple

from cell_scene.cell.files.refusal import Refusal
from cell_scene.cell.files.xml import Element, Fault, Report
from cell_scene.cell.urdf.expand import read_description
from cell_scene.cell.urdf.fragment import Fragment
from cell_scene.model.findings import MAX_SUGGESTIONS, Finding

_INVALID = "SCENE_SRDF_INVALID"
_MAX_DEFAULT_PAIRS = 1_000_000
_LISTED_NAMES = 5
_PAIR = ("link1", "link2")


class DisabledPair(NamedTuple):
    """Two local link names. ``is_presumed``: its only reason is "Never", which means that no random sample met."""

    first: str
    second: str
    is_presumed: bool = False


def read_srdf(path: Path, fragment: Fragment) -> tuple[tuple[DisabledPair, ...], list[Finding]]:
    """Reads the pairs of links that an SRDF exempts.

    Args:
        path: The SRDF, which may be xacro.
        fragment: The description that it belongs to.

    Returns:
        The pairs, sorted, and all findings about the file.
    """
    robot, findings = parse_srdf(path, fragment)
    return ((), findings) if robot is None else disabled_pairs(robot, path, fragment)


def parse_srdf(path: Path, fragment: Fragment) -> tuple[Element | None, list[Finding]]:
    """The file's <robot>, expanded as the fragment was; or None, and the reason."""
    report = Report(path)
    try:
        robot, _ = read_description(path, fragment.package_paths, fragment.xacro_args, _INVALID)
        if robot.tag != "robot" or robot.find("link") is not None:
            raise Refusal(_INVALID, "The file is not an SRDF.", "Name the .srdf of the robot's MoveIt configuration.")
        if len(robot.findall("disable_default_collisions")) * len(fragment.links) > _MAX_DEFAULT_PAIRS:
            cause = f"Its defaults exempt over {_MAX_DEFAULT_PAIRS:,} pairs of links."
            raise Refusal("SCENE_INPUT_TOO_LARGE", cause, "Exempt only the pairs that touch by design.")
    except Refusal as refusal:
        report.add_refusal(refusal)
        return None, report.findings
    return robot, []


def disabled_pairs(robot: Element, path: Path, fragment: Fragment) -> tuple[tuple[DisabledPair, ...], list[Finding]]:
    """`read_srdf` of a file that has been parsed. Rules apply in MoveIt's order: defaults, enabled, disabled."""
    report = Report(path)
    ignored: dict[Element, list[str]] = {}

    def named(tag: str, attributes: tuple[str, ...]) -> dict[frozenset[str], bool]:
        """With each, whether "Never" is its only reason."""
        found: dict[frozenset[str], bool] = {}
        for element in robot.findall(tag):
            with report:
                names = [_link(element, attribute, fragment, report) for attribute in attributes]
                if unknown := [name for name in names if name not in fragment.links]:
                    ignored[element] = unknown
                    continue
                is_never = (element.get("reason") or "").strip().lower() == "never"
                found[frozenset(names)] = found.get(frozenset(names), True) and is_never
        return found

    by_default = {
        links | {other} for links, other in product(named("disable_default_collisions", ("link",)), fragment.links)
    }
    by_default -= named("enable_collisions", _PAIR).keys()
    disabled = named("disable_collisions", _PAIR) | dict.fromkeys(by_default, False)
    if ignored:
        _advise_on_unknown_links(ignored, fragment, report)
    pairs = (DisabledPair(min(pair), max(pair), is_never) for pair, is_never in disabled.items() if len(pair) == 2)
    return tuple(sorted(pairs)), report.findings


def _link(element: Element, attribute: str, fragment: Fragment, report: Report) -> str:
    link = element.get(attribute)
    if link is None:
        raise Fault(element, f"<{element.tag}> has no {attribute}.", f'Add {attribute}="...".', _INVALID)
    # Ignoring a rule that enables a pair could leave the pair that was meant unchecked.
    if link not in fragment.links and element.tag == "enable_collisions":
        cause = f"{fragment.path.name} has no link {link!r}.{report.suggest(link, fragment.links)}"
        raise Fault(element, cause, "Correct the name, or remove the rule.", _INVALID)
    return link


def _advise_on_unknown_links(ignored: dict[Element, list[str]], fragment: Fragment, report: Report) -> None:
    names = list(dict.fromkeys(name for unknown in ignored.values() for name in unknown))
    listed = ", ".join(map(repr, names[:_LISTED_NAMES]))
    if more := len(names[_LISTED_NAMES:]):
        listed += f" and {more} more"
    hint = _prefix_hint(names[:MAX_SUGGESTIONS], fragment) or report.suggest(names[0], fragment.links)
    rules = "The rule is" if len(ignored) == 1 else f"{len(ignored)} rules are"
    cause = f"{fragment.path.name} has no link {listed}.{hint}"
    remedy = f"{rules} ignored. Correct the names, or remove what no longer applies."
    report.advise("SCENE_SRDF_UNKNOWN_LINK", next(iter(ignored)), cause, remedy)


def _prefix_hint(names: list[str], fragment: Fragment) -> str:
    """An SRDF is often written for the same robot under another prefix."""
    hints: Counter[str] = Counter()
    for name, link in product(names, fragment.links):
        if name.endswith(link):
            hints[f" The SRDF seems to add the prefix {name.removesuffix(link)!r}."] += 1
        elif link.endswith(name):
            hints[f" The SRDF seems to lack the prefix {link.removesuffix(name)!r}."] += 1
    return max(hints, key=hints.__getitem__, default="")
