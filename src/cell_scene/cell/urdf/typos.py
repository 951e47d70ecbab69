"""Takes harmless slips out of a description, with an advisory, so that the readers after it can be strict.

A slip is harmless if the link or joint is the same whether it is read as ROS reads it or as it was meant.
"""

from cell_scene.cell.files.xml import SOURCE_ATTRIBUTE, Element, Report, is_foreign, likely_meant, local_name

SLIP = "SCENE_URDF_SLIP"

ATTRIBUTES = {
    "origin": ("xyz", "rpy", "quat_xyzw"),
    "axis": ("xyz", "rpy"),
    "mimic": ("joint", "multiplier", "offset"),
    "box": ("size",),
    "sphere": ("radius",),
    "cylinder": ("radius", "length"),
    "capsule": ("radius", "length"),
    "mesh": ("filename", "scale"),
}
"""Those that are read, by their element."""

_LABELS = ("name", "id", "type", "color", "material")
_FACTORS = ("scale", "multiplier")
_ONE_EACH = ("origin", "axis", "limit", "mimic", "parent", "child")


def forgive_typos(element: Element, report: Report) -> None:
    """Of a <joint> or a <collision>, or of a <visual> that stands in for one."""
    _drop_repeats(element, report)
    for child in list(element):
        if child.tag != "origin" and likely_meant(child.tag, ("origin",)) and _are_all(child, 0.0):
            _tell(report, child, f"<{child.tag}> is not read, and holds only zeros.")
            element.remove(child)
    for inner in element.iter(*ATTRIBUTES):
        _drop_idle_attributes(inner, report)
    if element.get("type") in ("prismatic", "revolute") and (limit := element.find("limit")) is not None:
        _complete_limit(limit, report)


def _drop_repeats(element: Element, report: Report) -> None:
    for tag in _ONE_EACH:
        children = element.findall(tag)
        for repeat in children[1:]:
            if _attributes(repeat) == _attributes(children[0]):
                _tell(report, repeat, f"<{element.tag}> has the same <{tag}> twice.")
                element.remove(repeat)


def _drop_idle_attributes(element: Element, report: Report) -> None:
    known = ATTRIBUTES[local_name(element)]
    for key, value in _attributes(element).items():
        if key in known or is_foreign(key):
            continue
        meant = likely_meant(key, known)
        has_default = element.tag == "origin" or meant in (*_FACTORS, "offset")
        if key in _LABELS or (has_default and is_all(value, 1.0 if meant in _FACTORS else 0.0)):
            _tell(report, element, f"<{element.tag}> has no attribute {key!r}, and its value would change nothing.")
            del element.attrib[key]


def _complete_limit(limit: Element, report: Report) -> None:
    """URDF defines a bound that is left out as 0. That counts only if it leaves the joint some travel."""
    for given, absent, sign in (("lower", "upper", -1), ("upper", "lower", 1)):
        if limit.get(absent) is None and sign * (_numbers(limit.get(given, "")) or [0.0])[0] > 0:
            report.advise(SLIP, limit, f"A <limit> has no {absent} bound, so that is 0, as in ROS.", "State it.")
            limit.set(absent, "0")


def _tell(report: Report, element: Element, cause: str) -> None:
    report.advise(SLIP, element, cause, "It is ignored, as in ROS. Correct or remove it.")


def _attributes(element: Element) -> dict[str, str]:
    return {str(key): str(value) for key, value in element.items() if key != SOURCE_ATTRIBUTE}


def _numbers(text: str) -> list[float]:
    try:
        return [float(word) for word in text.split()]
    except ValueError:
        return []


def is_all(text: str, number: float) -> bool:
    return set(_numbers(text)) == {number}


def _are_all(element: Element, number: float) -> bool:
    return not len(element) and all(is_all(value, number) for value in _attributes(element).values())
