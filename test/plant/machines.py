"""The real machines, as MJCF. Lengths are metres. A body is named as the cell files name its link."""

from math import acos, atan2, cos, hypot, pi, sin

import numpy as np

type Point = tuple[float, float, float]

ARM_JOINTS = tuple(f"joint{number}" for number in range(1, 7))
AXIS_ARMATURE = 1000

_SHOULDER_HEIGHT_M = 0.25
_UPPER_ARM_M = 0.4
_FOREARM_M = 0.35
_WRIST_TO_TCP_M = 0.2
_SMOOTH = 'friction="0.2" priority="1"'
"""Ground steel. Rougher jaws would jam on a part that lies askew, and not square it."""


def posture(tcp: Point, base_x_m: float = 0.0) -> np.ndarray:
    """The joints that put the tool centre at a point of the world, pointing down, with the fingers along Y.

    An arm whose base is not at the origin stands on the X axis and faces the origin.
    """
    x, y, z = tcp
    if base_x_m:
        x = base_x_m - x
        y = -y
    out = hypot(x, y)
    up = z + _WRIST_TO_TCP_M - _SHOULDER_HEIGHT_M
    elbow = acos((out**2 + up**2 - _UPPER_ARM_M**2 - _FOREARM_M**2) / (2 * _UPPER_ARM_M * _FOREARM_M))
    shoulder = atan2(out, up) - atan2(_FOREARM_M * sin(elbow), _UPPER_ARM_M + _FOREARM_M * cos(elbow))
    turn = atan2(y, x)
    return np.array([turn, shoulder, elbow, 0.0, pi - shoulder - elbow, turn])


def _text(numbers) -> str:
    return " ".join(f"{number:.9g}" for number in numbers)


def box(size: Point, at: Point = (0, 0, 0), more: str = "") -> str:
    return f'<geom type="box" size="{_text(side / 2 for side in size)}" pos="{_text(at)}" {more}/>'


def cylinder(radius: float, length: float, at: Point, more: str = "") -> str:
    return f'<geom type="cylinder" size="{radius} {length / 2}" pos="{_text(at)}" {more}/>'


def body(name: str, at: Point, *contents: str, yaw: float = 0.0) -> str:
    return f'<body name="{name}" pos="{_text(at)}" euler="0 0 {yaw}">{"".join(contents)}</body>'


def _axis(name: str, kind: str, along: str) -> str:
    """An axis so heavy that no contact deflects it."""
    return f'<joint name="{name}" type="{kind}" axis="{along}" armature="{AXIS_ARMATURE}"/>'


def part(name: str, size: Point, at: Point, mass_kg: float = 0.1) -> str:
    return body(name, at, f'<freejoint name="{name}"/>', box(size, more=f'mass="{mass_kg}"'))


def arm(name: str, gripper: str, base_x_m: float = 0.0) -> str:
    """A six-axis arm with its gripper, placed as `posture` takes it to be."""
    links = [
        ("shoulder", 0.1, "0 0 1", cylinder(0.07, 0.2, (0, 0, 0.1))),
        ("upper_arm", 0.15, "0 1 0", box((0.08, 0.09, 0.46), (0, 0, 0.2))),
        ("forearm", 0.4, "0 1 0", cylinder(0.04, 0.24, (0, 0, 0.08))),
        ("wrist1", 0.2, "0 0 1", cylinder(0.035, 0.17, (0, 0, 0.085))),
        ("wrist2", 0.15, "0 1 0", cylinder(0.03, 0.09, (0, 0, 0.025))),
        ("flange", 0.07, "0 0 1", cylinder(0.03, 0.02, (0, 0, 0.01))),
    ]
    outer = _gripper(gripper)
    for joint, (link, height, along, solid) in reversed(list(zip(ARM_JOINTS, links, strict=True))):
        outer = body(f"{name}__{link}", (0, 0, height), _axis(f"{name}__{joint}", "hinge", along), solid, outer)
    foot = cylinder(0.09, 0.1, (0, 0, 0.05))
    return body(f"{name}__base", (base_x_m, 0, 0), foot, outer, yaw=pi if base_x_m else 0.0)


def _gripper(name: str) -> str:
    """The fingers are light, so that a part stops them."""
    fingers = [
        body(
            f"{name}__finger_{side}",
            (0, -0.03 * inwards, 0.06),
            f'<joint name="{name}__finger_{side}" type="slide" axis="0 {inwards} 0" armature="0.5"/>',
            box((0.03, 0.01, 0.06), (0, 0, 0.03), _SMOOTH),
        )
        for side, inwards in (("left", 1), ("right", -1))
    ]
    return body(f"{name}__body", (0, 0, 0.02), box((0.05, 0.09, 0.06), (0, 0, 0.03)), *fingers)


def table() -> str:
    deck = box((1.2, 0.9, 0.04), (0.25, 0, -0.02))
    guard = box((0.01, 0.9, 0.9), (-0.345, 0, 0.45))
    return body("__base____origin", (0, 0, 0), deck, guard)


def floor() -> str:
    return body("__base____origin", (0, 0, 0), box((1.7, 1.0, 0.04), (0.55, 0, -0.02)))


def nest(name: str, at: Point) -> str:
    jaws = [
        body(
            f"{name}__jaw_{side}",
            (0.036 * outwards, 0, 0.0535),
            _axis(f"{name}__jaw_{side}", "slide", "1 0 0"),
            box((0.02, 0.12, 0.025), more=_SMOOTH),
            cylinder(0.005, 0.014, (0.017 * outwards, 0, 0), f'euler="0 {pi / 2} 0"'),
        )
        for side, outwards in (("left", -1), ("right", 1))
    ]
    plate = box((0.22, 0.16, 0.04), (0, 0, 0.02))
    cylinders = [box((0.05, 0.04, 0.024), (x, 0, 0.052)) for x in (-0.075, 0.075)]
    valve = box((0.03, 0.02, 0.02), (0.085, -0.06, 0.05))
    return body(f"{name}__plate", at, plate, *cylinders, valve, *jaws)


def stand(name: str, at: Point) -> str:
    return body(f"{name}__origin", at, box((0.12, 0.12, 0.04), (0, 0, 0.02)))


def shuttle(name: str, at: Point) -> str:
    carriage = body(
        f"{name}__carriage", (0, 0, 0.03), _axis(f"{name}__travel", "slide", "1 0 0"), box((0.12, 0.12, 0.02))
    )
    return body(f"{name}__rail", at, box((0.44, 0.06, 0.018), (0.15, 0, 0.009)), carriage)


def belt(name: str, at: Point) -> str:
    """A slab that slides. The plant puts it back after each tick, as an endless belt stays where it is."""
    return body(f"{name}__origin", at, _axis(f"{name}__run", "slide", "0 1 0"), box((0.12, 0.5, 0.04), (0, 0, 0.02)))


def dial(name: str, at: Point) -> str:
    top = body(f"{name}__top", (0, 0, 0.03), _axis(f"{name}__turn", "hinge", "0 0 1"), box((0.26, 0.08, 0.02)))
    return body(f"{name}__foot", at, cylinder(0.05, 0.018, (0, 0, 0.009)), top)


def blank(name: str, at: Point) -> str:
    """A block of 40 x 40 x 60 mm. Its last solid is the stock that milling takes from around the boss."""
    block = box((0.04, 0.04, 0.05), (0, 0, -0.005), 'mass="0.1"')
    boss = cylinder(0.012, 0.01, (0, 0, 0.025))
    return body(name, at, f'<freejoint name="{name}"/>', block, boss, box((0.04, 0.04, 0.01), (0, 0, 0.025)))


def tray(name: str, at: Point) -> str:
    return body(f"{name}__origin", at, box((0.27, 0.2, 0.03), (0.105, 0.07, 0.015)))


def mill(name: str, at: Point) -> str:
    sides = [box((0.3, 0.01, 0.66), (0, y, 0.33)) for y in (-0.175, 0.175)]
    back = box((0.01, 0.36, 0.66), (0.155, 0, 0.33))
    roof = box((0.3, 0.34, 0.01), (0, 0, 0.655))
    spindle = cylinder(0.04, 0.13, (0, 0, 0.585))
    door = body(f"{name}__door", (-0.16, 0, 0.32), _axis(f"{name}__door", "slide", "0 0 1"), box((0.01, 0.36, 0.63)))
    return body(f"{name}__housing", at, *sides, back, roof, spindle, door)


def vice(name: str, at: Point) -> str:
    """Like fingers, its jaws stop on the part."""
    jaws = [
        body(
            f"{name}__{link}",
            (-0.035 * inwards, 0, 0.051),
            f'<joint name="{name}__{joint}" type="slide" axis="{inwards} 0 0"/>',
            box(
                (0.02, 0.08, 0.02), more=f'{_SMOOTH} mass="0.5"'
            ),  # MuJoCo scales a lone slide's stiffness by its mass.
        )
        for link, joint, inwards in (("front_jaw", "jaw", 1), ("back_jaw", "back_jaw", -1))
    ]
    return body(f"{name}__bed", at, box((0.14, 0.1, 0.04), (0, 0, 0.02)), *jaws)
