"""The pairs of links that an SRDF exempts from collision checking."""

from itertools import product
from pathlib import Path
from typing import NamedTuple

from cell_scene.cell.files.refusal import MAX_XML_BYTES, Refusal, read_bytes
from cell_scene.cell.files.xml import Element, Fault, Report, parse_xml
from cell_scene.cell.urdf.expand import expand_xacro, needs_expansion
from cell_scene.cell.urdf.fragment import Fragment
from cell_scene.model.findings import Finding

_INVALID = "SCENE_SRDF_INVALID"
_MAX_DEFAULT_PAIRS = 1_000_000
_PAIR = ("link1", "link2")


class DisabledPair(NamedTuple):
    """Two local link names. ``is_presumed``: its only reason is "Never", which means that no random sample met."""

    first: str
    second: str
    is_presumed: bool = False


def read_srdf(path: Path, fragment: Fragment) -> tuple[tuple[DisabledPair, ...], list[Finding]]:
    """The pairs, sorted, and findings. Rules apply in MoveIt's order: defaults, enabled, disabled."""
    report = Report(path)
    try:
        robot = parse_xml(read_bytes(path, MAX_XML_BYTES, "OCM_NOT_FOUND"), _INVALID)
        if needs_expansion(robot, path):
            robot, _ = expand_xacro(path, fragment.package_paths, fragment.xacro_args)
        if robot.tag != "robot" or robot.find("link") is not None:
            raise Refusal(_INVALID, "The file is not an SRDF.", "Name the .srdf of the robot's MoveIt configuration.")
        if len(robot.findall("disable_default_collisions")) * len(fragment.links) > _MAX_DEFAULT_PAIRS:
            cause = f"Its defaults exempt over {_MAX_DEFAULT_PAIRS:,} pairs of links."
            raise Refusal("SCENE_INPUT_TOO_LARGE", cause, "Exempt only the pairs that touch by design.")
    except Refusal as refusal:
        report.add_refusal(refusal)
        return (), report.findings

    def named(tag: str, attributes: tuple[str, ...]) -> dict[frozenset[str], bool]:
        """With each, whether "Never" is its only reason."""
        found: dict[frozenset[str], bool] = {}
        for element in robot.findall(tag):
            with report:
                links = frozenset(_link(element, attribute, fragment, report) for attribute in attributes)
                is_never = (element.get("reason") or "").strip().lower() == "never"
                found[links] = found.get(links, True) and is_never
        return found

    by_default = {
        links | {other} for links, other in product(named("disable_default_collisions", ("link",)), fragment.links)
    }
    by_default -= named("enable_collisions", _PAIR).keys()
    disabled = named("disable_collisions", _PAIR) | dict.fromkeys(by_default, False)
    pairs = (DisabledPair(min(pair), max(pair), is_never) for pair, is_never in disabled.items() if len(pair) == 2)
    return tuple(sorted(pairs)), report.findings


def _link(element: Element, attribute: str, fragment: Fragment, report: Report) -> str:
    link = element.get(attribute)
    if link is None:
        raise Fault(element, f"<{element.tag}> has no {attribute}.", f'Add {attribute}="...".', _INVALID)
    if link not in fragment.links:
        cause = f"{fragment.path.name} has no link {link!r}.{report.suggest(link, fragment.links)}"
        # Ignoring a rule that enables a pair could leave the pair that was meant unchecked.
        if element.tag == "enable_collisions":
            raise Fault(element, cause, "Correct the name, or remove the rule.", _INVALID)
        raise Fault(element, cause, "The rule is ignored. Correct the name, or remove it.", "SCENE_SRDF_UNKNOWN_LINK")
    return link
