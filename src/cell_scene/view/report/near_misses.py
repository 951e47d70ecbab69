"""How near each pair came over a shift, as a table with a small plot in each row."""

from __future__ import annotations

from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element

from cell_scene.view.markup import tag

if TYPE_CHECKING:
    from cell_scene.replay.near_misses import NearMiss
    from cell_scene.replay.result import ReplayResult

MOST_PLOTS = 40
_WIDTH = 360
_HEIGHT = 90
_LEFT = 52
_EDGE = 10
_BOTTOM = _HEIGHT - 22


def near_miss_figures(result: ReplayResult, limit_m: float) -> list[Element]:
    """One figure for each of the nearest pairs."""
    if not result.near_misses:
        return [tag("p", f"No pair came within {limit_m * 1000:g} mm.")]
    figures = [_figure(miss, result, limit_m) for miss in result.near_misses[:MOST_PLOTS]]
    more = len(result.near_misses) - len(figures)
    notes = [tag("p", f"{more} more pairs are listed under Details.", class_="note")] if more else []
    return [tag("div", *figures, class_="trends"), *notes]


def _figure(miss: NearMiss, result: ReplayResult, limit_m: float) -> Element:
    end_s = result.seconds(result.end_ns)

    def y(distance_m: float) -> float:
        return round(_BOTTOM - max(distance_m, 0.0) / (limit_m or 1.0) * (_BOTTOM - _EDGE), 1)

    dots = []
    for step in miss.trend:
        time_s = (result.seconds(step.start_ns) + result.seconds(step.end_ns)) / 2
        x = round(_LEFT + min(time_s / (end_s or 1.0), 1.0) * (_WIDTH - _LEFT - _EDGE), 1)
        title = tag("title", f"{step.distance_m * 1000:.1f} mm at about {time_s:.0f} s")
        dots.append(tag("circle", title, cx=x, cy=y(step.distance_m), r=3, fill="#c62020"))
    plot = tag(
        "svg",
        tag("path", d=f"M{_LEFT} {_EDGE}V{_BOTTOM}H{_WIDTH - _EDGE}", fill="none", stroke="#8a939e"),
        tag("text", f"{limit_m * 1000:g} mm", x=_LEFT - 4, y=_EDGE + 4, text_anchor="end"),
        tag("text", "0 mm", x=_LEFT - 4, y=_BOTTOM, text_anchor="end"),
        tag("text", "0 s", x=_LEFT, y=_HEIGHT - 6),
        tag("text", f"{end_s:.0f} s", x=_WIDTH - _EDGE, y=_HEIGHT - 6, text_anchor="end"),
        *dots,
        viewBox=f"0 0 {_WIDTH} {_HEIGHT}",
        role="img",
    )
    words = f"Least {miss.distance_m * 1000:.1f} mm, at {result.seconds(miss.time_ns):.2f} s. Approaches: {miss.count}."
    return tag("figure", tag("b", f"{miss.a} and {miss.b}"), plot, tag("figcaption", words))
