"""The words beside the 3D view."""

import re
from collections.abc import Iterable, Mapping, Sequence
from xml.etree.ElementTree import Element

from cell_scene.scene.snapshot import CellSnapshot
from cell_scene.view.facts import range_text
from cell_scene.view.figures import AMPLE_M, Look, css_colour
from cell_scene.view.markup import Child, html_of, swatch, table, tag
from cell_scene.view.moments import Moment, packml_instances, state_text
from cell_scene.view.protrusions import Protruding

_MOST_LINES = 6
_GOOD = "#187a3c"
_BAD = css_colour(Look.CONTACT.colour)
_DOUBTFUL = "#9a5b00"
_VERDICT_COLOURS = {"clear": _GOOD, "blocked": _BAD, "unknown": _DOUBTFUL}
_ADVICE_ON_SERVICES = re.compile(r"(?<=\. )[^.]*\b(confirm_state|set it (absent|present))\b[^.]*\.")


def verdict_html(verdict: str, problems: Sequence[str]) -> str:
    """Of a whole plan or bag."""
    style = f"background:{_VERDICT_COLOURS[verdict]};color:#fff;padding:.15em .6em;border-radius:.25em;font-size:1.3em"
    return _block("verdict", tag("b", verdict, style=style), *_lines(problems, _BAD))


def status_html(moment: Moment, protrusions: Sequence[Protruding]) -> str:
    snapshot = moment.snapshot
    trust, colour = _trust(snapshot, protrusions)
    causes = dict.fromkeys(f"{each.link}: {each.finding.cause}" for each in protrusions)
    unseen = [
        f"{robot} has no fresh joint states. It is drawn where it was last seen, or else as the cell file has it."
        for robot in sorted(snapshot.stale_robots)
    ]
    remarks = [each for each in moment.remarks if each.code != "SCENE_ROBOT_STALE" or not unseen]
    reasons = [plain(reason.message) for reason in (*snapshot.reasons, *remarks, *snapshot.notices)]
    return _block(
        "status",
        tag("div", tag("b", moment.caption)),
        tag("div", tag("b", trust, style=f"color:{colour}"), f", revision {snapshot.revision}"),
        *_lines(list(causes), _BAD),
        *_lines(moment.contact_texts, _BAD),
        *_lines([*unseen, *reasons], _DOUBTFUL),
        _pairs({name: _module_text(name, snapshot) for name in packml_instances(snapshot.cell)}),
    )


def plain(message: str) -> str:
    """Without the advice to call a service, which this page cannot do."""
    return _ADVICE_ON_SERVICES.sub("", message).strip()


def facts_html(facts: Mapping[str, str]) -> str:
    return _block("facts", _pairs(facts) if facts else "Click a body, or choose one.")


def legend_html() -> str:
    path = tag("div", f"The tool's path is red where the robot has no clearance, and green from {AMPLE_M * 1000:g} mm.")
    return _block("legend", *(swatch(css_colour(look.colour), look.label) for look in Look), path)


def _trust(snapshot: CellSnapshot, protrusions: Sequence[Protruding]) -> tuple[str, str]:
    """A word and its colour."""
    if protrusions:
        return "refused", _BAD
    if not snapshot.trusted:
        return "not trusted", _BAD
    if snapshot.stale_robots:
        return "the robot's place is unknown", _DOUBTFUL
    return "trusted", _GOOD


def _module_text(name: str, snapshot: CellSnapshot) -> str:
    """Its state, and where the joints that it drives can be."""
    instance = snapshot.cell.instances[name]
    kinematics = snapshot.cell.kinematics
    driven = {joint for each in instance.capabilities.values() for joint in each.targets}
    ranges = [
        f"{local} {range_text(kinematics.movable[kinematics.column[joint]], *snapshot.range_of(name, local))}"
        for local, joint in instance.joints.items()
        if joint in driven
    ]
    return "; ".join([state_text(snapshot.modules[name]), *ranges])


def _lines(texts: Sequence[str], colour: str) -> Iterable[Element]:
    more = [f"and {len(texts) - _MOST_LINES} more"] if len(texts) > _MOST_LINES else []
    return (tag("div", text, style=f"color:{colour};margin:.3em 0") for text in [*texts[:_MOST_LINES], *more])


def _pairs(pairs: Mapping[str, str]) -> Element:
    grey = "display:block;min-width:5em;color:#667"
    return table([tag("span", name, style=grey), text] for name, text in pairs.items())


def _block(role: str, *children: Child) -> str:
    style = "padding:.2em .75em .6em;font-size:.8em;line-height:1.35;overflow-wrap:anywhere"
    return html_of(tag("div", *children, id=role, style=style))
