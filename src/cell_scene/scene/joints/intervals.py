"""Arithmetic on a joint's range: its low end and its high end."""

from cell_scene.model.cell import Range


def joined(a: Range, b: Range) -> Range:
    return min(a[0], b[0]), max(a[1], b[1])


def gap_between(a: Range, b: Range) -> float:
    return max(a[0] - b[1], b[0] - a[1], 0.0)


def clipped(value: float, within: Range) -> float:
    return min(max(value, within[0]), within[1])


def as_text(span: Range) -> str:
    return f"[{span[0]:g}, {span[1]:g}]"
