"""The words beside the 3D view."""

from collections.abc import Iterable, Mapping, Sequence
from xml.etree.ElementTree import Element

from cell_scene.view.figures import Look, css_colour
from cell_scene.view.markup import Child, html_of, swatch, table, tag
from cell_scene.view.moments import Moment, contact_text, packml_instances, state_text
from cell_scene.view.protrusions import Protruding

_MOST_LINES = 6
_GOOD, _BAD, _DOUBTFUL = "#187a3c", css_colour(Look.CONTACT.colour), "#9a5b00"


def status_html(moment: Moment, protrusions: Sequence[Protruding]) -> str:
    snapshot = moment.snapshot
    trust, colour = ("trusted", _GOOD) if snapshot.trusted else ("not trusted", _BAD)
    if protrusions:
        trust, colour = "refused", _BAD
    causes = dict.fromkeys(f"{each.link}: {each.finding.cause}" for each in protrusions)
    states = {name: state_text(snapshot.modules[name]) for name in packml_instances(snapshot.cell)}
    return _block(
        "status",
        tag("div", tag("b", moment.caption)),
        tag("div", tag("b", trust, style=f"color:{colour}"), f", revision {snapshot.revision}"),
        *_lines(list(causes), _BAD),
        *_lines([contact_text(contact) for contact in moment.contacts], _BAD),
        *_lines([reason.message for reason in (*snapshot.reasons, *moment.remarks, *snapshot.notices)], _DOUBTFUL),
        _pairs(states),
    )


def facts_html(facts: Mapping[str, str]) -> str:
    return _block("facts", _pairs(facts) if facts else "Click a body, or choose one.")


def legend_html() -> str:
    return _block("legend", *(swatch(css_colour(look.colour), look.label) for look in Look))


def _lines(texts: Sequence[str], colour: str) -> Iterable[Element]:
    more = [f"and {len(texts) - _MOST_LINES} more"] if len(texts) > _MOST_LINES else []
    return (tag("div", text, style=f"color:{colour};margin:.3em 0") for text in [*texts[:_MOST_LINES], *more])


def _pairs(pairs: Mapping[str, str]) -> Element:
    grey = "display:block;min-width:5em;color:#667"
    return table([tag("span", name, style=grey), text] for name, text in pairs.items())


def _block(role: str, *children: Child) -> str:
    style = "padding:.2em .75em .6em;font-size:.8em;line-height:1.35;overflow-wrap:anywhere"
    return html_of(tag("div", *children, id=role, style=style))
