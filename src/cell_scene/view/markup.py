"""HTML and SVG built as a tree, so that a string can only ever become text."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element, tostring

type Child = Element | str


def tag(name: str, /, *children: Child, **attributes: str | float) -> Element:
    """``class_`` stands for `class`, and ``stroke_width`` for `stroke-width`."""
    element = Element(name)
    for key, value in attributes.items():
        element.set(key.rstrip("_").replace("_", "-"), f"{value:.6g}" if isinstance(value, float) else str(value))
    for child in children:
        if not isinstance(child, str):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + child
        else:
            element.text = (element.text or "") + child
    return element


def table(rows: Iterable[Iterable[Child]], **attributes: str) -> Element:
    return tag("table", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows), **attributes)


def swatch(css_colour: str, text: str) -> Element:
    """One entry of a legend."""
    square = tag("span", "■ ", style=f"color:{css_colour}")
    return tag("span", square, text, style="display:inline-block;margin-right:1em")


def html_of(element: Element) -> str:
    """A file name that is not valid UTF-8 is spelt with escapes."""
    return tostring(element, encoding="unicode", method="html").encode(errors="backslashreplace").decode()
