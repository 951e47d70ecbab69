"""The frame of a report."""

from collections.abc import Sequence
from importlib.resources import files
from xml.etree.ElementTree import Element

from cell_scene.view.markup import html_of, tag

FIRST_LINE = "<!doctype html><!-- cell-scene report -->"

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def page(title: str, verdict: str, summary: Sequence[str], *sections: Element) -> str:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("link", rel="icon", href="data:,"),
        tag("title", f"{verdict}: {title}"),
        tag("style", files("cell_scene.view.report").joinpath("report.css").read_text("utf-8")),
    )
    header = tag(
        "header",
        tag("h1", tag("span", verdict, id="verdict", class_=verdict), " ", title),
        *(tag("p", line) for line in summary),
    )
    footer = tag("footer", "Written by cell-scene, which is a planning aid and not a safety-rated function.")
    return f"{FIRST_LINE}\n{html_of(tag('html', head, tag('body', header, *sections, footer), lang='en'))}\n"


def section(title: str, *children: Element) -> Element:
    return tag("section", tag("h2", title), *children)


def refusal_page(text: str) -> str:
    return page("Refused", "unknown", ["Nothing was checked."], section("Why", tag("pre", text)))
