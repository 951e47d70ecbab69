"""The cells as they really are, and their programs. What the product is told about them is in `cells/`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import pi

from plant import machines
from plant.machines import Point
from plant.program import Move, Step, Stroke


@dataclass(frozen=True)
class Arm:
    gripper: str
    home: Point
    base_x_m: float = 0.0


@dataclass(frozen=True)
class Part:
    """
    label: What the camera calls it. With ``by_tf``, its TF frame.
    ids: The cell file's IDs that may stand for it, if not its own name.
    scatter_m: How far from ``at`` it may have been put, along X and Y.
    is_foreign: The cell file does not know it, so any body that stands for nothing else may cover it.
    """

    size: Point
    at: Point
    label: str
    scatter_m: float
    ids: tuple[str, ...] = ()
    by_tf: bool = False
    is_foreign: bool = False
    is_blank: bool = False
    mass_kg: float = 0.1


@dataclass(frozen=True)
class Layout:
    """
    fixtures: MJCF of all but the arms and parts.
    supports: The bodies that a part may stand on.
    homing: One stroke for each module that has a controller. The modules start where these leave them.
    program: The steps of a cycle, by the cycle's number.
    counts_cycles: Whether the PLC has a cycle counter.
    permit_bits: The permits in the PLC's word. A cell that has any runs through the interlock.
    cell_file: If it is not the layout's name.
    belts: The joints of belts.
    dials: The joints of index tables. Each has an encoder, which wraps at half a turn.
    """

    name: str
    fixtures: str
    arms: dict[str, Arm]
    parts: dict[str, Part]
    supports: frozenset[str]
    camera_at: Point
    homing: tuple[Stroke, ...]
    program: Callable[[int], list[Step]]
    counts_cycles: bool = True
    permit_bits: tuple[str, ...] = ()
    vices: tuple[str, ...] = ()
    has_camera: bool = True
    cell_file: str = ""
    belts: tuple[str, ...] = ()
    dials: tuple[str, ...] = ()


def with_a_foreign_object(layout: Layout) -> Layout:
    """Someone has left a tool on the deck, far from every motion."""
    tool = Part((0.12, 0.03, 0.02), (-0.22, 0.42, 0.01), "spanner", 0.01, is_foreign=True)
    return replace(layout, parts=layout.parts | {"spanner": tool}, supports=layout.supports | {"__base____origin"})


def _over(point: Point, height_m: float = 0.1) -> Point:
    return point[0], point[1], point[2] + height_m


def _down_to(point: Point) -> tuple[Point, ...]:
    return _over(point), _over(point, 0.05), point


def _up_from(point: Point) -> tuple[Point, ...]:
    return _over(point, 0.05), _over(point)


def _grip(gripper: str) -> Stroke:
    return Stroke(gripper, "grip", {"finger_left": 0.01}, 0.3, {"gripped": True}, closes=True)


def _release(gripper: str) -> Stroke:
    return Stroke(gripper, "release", {"finger_left": 0.0}, 0.3, {"gripped": False}, closes=False)


def _transfer(robot: str, gripper: str, source: Point, target: Point) -> list[Step]:
    return [
        Move(robot, "reaches for the part", _down_to(source)),
        _grip(gripper),
        Move(robot, "carries the part", (*_up_from(source), *_down_to(target))),
        _release(gripper),
    ]


_BLOCK = (0.034, 0.034, 0.05)
_ADVANCE = Stroke(
    "shuttle1", "advance", {"travel": 0.3}, 0.9, {"at_near": False, "at_far": True}, in_the_way=(0.6, -0.25, 0.04)
)
_RETRACT = Stroke("shuttle1", "retract", {"travel": 0.0}, 0.9, {"at_near": True, "at_far": False})


def _example() -> Layout:
    """The cell in `config/`, with its plan."""
    home = (0.4, 0.0, 0.3)
    pallet = (0.45, 0.25, 0.08)
    nest = (0.45, -0.2, 0.09)
    clamp = Stroke("nest1", "clamp", {"jaw_left": 0.006, "jaw_right": -0.006}, 0.6, {"clamped": True}, closes=True)
    clamp = replace(clamp, in_the_way=(0.458, -0.275, 0.065))
    unclamp = Stroke("nest1", "unclamp", {"jaw_left": 0.0, "jaw_right": 0.0}, 0.4, {"clamped": False}, closes=False)
    steps = [
        *_transfer("robot1", "gripper1", pallet, nest),
        Move("robot1", "stands clear", _up_from(nest)),
        clamp,
        unclamp,
        Move("robot1", "reaches into the nest", _down_to(nest)[1:]),
        _grip("gripper1"),
        Move("robot1", "puts the part back", (*_up_from(nest), *_down_to(pallet))),
        _release("gripper1"),
        Move("robot1", "goes home", (*_up_from(pallet), home)),
    ]
    return Layout(
        name="example",
        fixtures=machines.table() + machines.nest("nest1", (0.45, -0.2, 0)),
        arms={"robot1": Arm("gripper1", home)},
        parts={
            "pallet": Part((0.3, 0.2, 0.03), (0.45, 0.25, 0.015), "pallet_link", 0.002, by_tf=True, mass_kg=2.0),
            "part": Part((0.04, 0.04, 0.06), (0.45, 0.25, 0.06), "block", 0.0005),
        },
        supports=frozenset({"__base____origin", "pallet", "nest1__plate"}),
        camera_at=(0.6, 0.0, 1.5),
        homing=(_release("gripper1"), unclamp),
        program=lambda _cycle: steps,
        counts_cycles=False,
    )


def _shuttle() -> Layout:
    """One arm loads a shuttle from a stand. A second arm unloads it at the far end, onto the same stand."""
    homes = (0.27, -0.1, 0.25), (0.83, -0.1, 0.25)
    stand = (0.55, 0.1, 0.08)
    near = (0.4, -0.25, 0.08)
    far = (0.7, -0.25, 0.08)
    steps = [
        *_transfer("robot1", "gripper1", stand, near),
        Move("robot1", "stands clear", _up_from(near)),
        Move("robot1", "goes home", (homes[0],), background=True),
        _ADVANCE,
        *_transfer("robot2", "gripper2", far, stand),
        replace(_RETRACT, background=True),
        Move("robot2", "goes home", (*_up_from(stand), homes[1])),
    ]
    return Layout(
        name="shuttle",
        fixtures=machines.floor()
        + machines.stand("stand1", (0.55, 0.1, 0))
        + machines.shuttle("shuttle1", (0.4, -0.25, 0)),
        arms={"robot1": Arm("gripper1", homes[0]), "robot2": Arm("gripper2", homes[1], base_x_m=1.1)},
        parts={"part": Part(_BLOCK, (0.55, 0.1, 0.065), "block", 0.002)},
        supports=frozenset({"stand1__origin", "shuttle1__carriage"}),
        camera_at=(0.55, -0.1, 1.5),
        homing=(_release("gripper1"), _release("gripper2"), _RETRACT),
        program=lambda _cycle: steps,
    )


def _belt() -> Layout:
    """Two like parts on a belt. The arm takes the first to the back of the queue, and the belt moves up."""
    home = (0.28, 0.0, 0.25)
    front = (0.45, 0.1, 0.08)
    back = (0.45, -0.1, 0.08)

    def feed(pitches: int) -> Stroke:
        # The cell files cannot say which way a belt pushes, so there is no permit to ask for.
        return Stroke("belt1", "feed", {"run": 0.1 * pitches}, 0.8, {"stopped": True}, asks=False)

    def program(cycle: int) -> list[Step]:
        go_home = Move("robot1", "goes home", (*_up_from(back), home))
        return [*_transfer("robot1", "gripper1", front, back), go_home, feed(cycle + 1)]

    pool = ("block_1", "block_2", "block_3")
    return Layout(
        name="belt",
        fixtures=machines.table() + machines.belt("belt1", (0.45, 0, 0)),
        arms={"robot1": Arm("gripper1", home)},
        parts={
            "first_block": Part(_BLOCK, (0.45, 0.1, 0.065), "block", 0.002, pool),
            "second_block": Part(_BLOCK, (0.45, 0.0, 0.065), "block", 0.002, pool),
        },
        supports=frozenset({"belt1__origin"}),
        camera_at=(0.9, 0.0, 1.4),
        homing=(_release("gripper1"), feed(0)),
        program=program,
        belts=("belt1__run",),
    )


def _dial() -> Layout:
    """A one-way index table with a part at each end. The arm shows the near one to a gauge, and the table turns."""
    home = (0.28, 0.15, 0.25)
    station = (0.5, 0.1, 0.08)
    gauge = (0.4, 0.25, 0.18)

    def index(half_turns: int) -> Stroke:
        capability = "to_b" if half_turns % 2 else "to_a"
        return Stroke("dial1", capability, {"turn": pi / 2 + pi * half_turns}, 1.5, in_the_way=(0.38, 0.0, 0.045))

    def program(cycle: int) -> list[Step]:
        return [
            Move("robot1", "reaches for the part", _down_to(station)),
            _grip("gripper1"),
            Move("robot1", "shows the part", (*_up_from(station), gauge)),
            Move("robot1", "puts the part back", _down_to(station)),
            _release("gripper1"),
            Move("robot1", "goes home", (*_up_from(station), home)),
            index(cycle + 1),
        ]

    return Layout(
        name="dial",
        fixtures=machines.table() + machines.dial("dial1", (0.5, 0, 0)),
        arms={"robot1": Arm("gripper1", home)},
        parts={
            "red": Part(_BLOCK, (0.5, 0.1, 0.065), "red", 0.002),
            "blue": Part(_BLOCK, (0.5, -0.1, 0.065), "blue", 0.002),
        },
        supports=frozenset({"dial1__top"}),
        camera_at=(0.7, 0.0, 1.5),
        homing=(_release("gripper1"), index(0)),
        program=program,
        dials=("dial1__turn",),
    )


def _pair() -> Layout:
    """Two arms each show a part to one gauge, and ask for it at the same moment. A shuttle serves the second."""
    shuttle = _shuttle()
    stand = (0.3, 0.25, 0.08)
    far = (0.7, -0.25, 0.08)
    gauge = (0.55, 0.05, 0.22)

    def at_once(step: Step) -> Step:
        return replace(step, background=True)

    steps = [
        at_once(Move("robot1", "reaches for its part", _down_to(stand))),
        _ADVANCE,
        Move("robot2", "reaches for its part", _down_to(far)),
        at_once(_grip("gripper1")),
        _grip("gripper2"),
        at_once(Move("robot1", "shows its part", (*_up_from(stand), gauge, *_down_to(stand)))),
        at_once(Move("robot2", "shows its part", (*_up_from(far), gauge, *_down_to(far)))),
        at_once(_release("gripper1")),
        at_once(Move("robot1", "goes home", (*_up_from(stand), shuttle.arms["robot1"].home))),
        _release("gripper2"),
        at_once(Move("robot2", "goes home", (*_up_from(far), shuttle.arms["robot2"].home))),
        _RETRACT,
    ]
    grips = [f"gripper{number}.{capability}" for number in (1, 2) for capability in ("grip", "release")]
    return replace(
        shuttle,
        name="pair",
        fixtures=machines.floor()
        + machines.stand("stand1", (0.3, 0.25, 0))
        + machines.shuttle("shuttle1", (0.4, -0.25, 0)),
        parts={
            "part": Part(_BLOCK, (0.3, 0.25, 0.065), "block", 0.002),
            "guest": Part(_BLOCK, (0.4, -0.25, 0.065), "guest", 0.002),
        },
        program=lambda _cycle: steps,
        permit_bits=(*grips, "shuttle1.advance", "shuttle1.retract"),
    )


def _tending() -> Layout:
    """The cell in `config/tending.yaml`. Its plan is followed, but the door may move while the arm does."""
    slots = [(0.13 + 0.07 * column, 0.27 + 0.07 * row) for row in range(3) for column in range(4)]
    door = (0.28, 0.0, 0.16)
    vice = (0.6, 0.0, 0.08)
    way_in = (door, _over(vice, 0.06), vice)
    way_out = (_over(vice, 0.06), door)
    open_door = Stroke("machine1", "open_door", {"door": 0.62}, 1.2, {"door_closed": False}, background=True)
    close_door = Stroke("machine1", "close_door", {"door": 0.0}, 1.2, {"door_closed": True})
    clamp = Stroke("vice1", "clamp", {"jaw": 0.01}, 0.5, {"clamped": True}, closes=True)
    unclamp = Stroke("vice1", "unclamp", {"jaw": 0.0}, 0.5, {"clamped": False}, closes=False)

    def program(cycle: int) -> list[Step]:
        slot = (*slots[cycle], 0.07)
        return [
            open_door,
            Move("robot1", "reaches for the blank", _down_to(slot)),
            _grip("gripper1"),
            Move("robot1", "seats it", (*_up_from(slot), *way_in)),
            clamp,
            _release("gripper1"),
            Move("robot1", "stands clear", way_out),
            close_door,
            Stroke("machine1", "mill", {}, 2.0, cuts=True),
            open_door,
            Move("robot1", "reaches for the housing", way_in[1:]),
            _grip("gripper1"),
            unclamp,
            Move("robot1", "takes it out", way_out),
            replace(close_door, background=True),
            Move("robot1", "puts it in its slot", _down_to(slot)),
            _release("gripper1"),
            Move("robot1", "rises", _up_from(slot)),
        ]

    blanks = {
        f"block{number}": Part(
            (0.04, 0.04, 0.06), (x, y, 0.06), "", 0.0003, (f"blank_{number}", f"housing_{number}"), is_blank=True
        )
        for number, (x, y) in enumerate(slots, 1)
    }
    fixtures = [
        machines.tray("tray1", (0.13, 0.27, 0)),
        machines.mill("machine1", (0.6, 0, 0)),
        machines.vice("vice1", (0.6, 0, 0)),
    ]
    strokes = ["gripper1.grip", "gripper1.release", "vice1.clamp", "vice1.unclamp"]
    return Layout(
        name="tending",
        cell_file="gated-tending",
        fixtures=machines.table() + "".join(fixtures),
        arms={"robot1": Arm("gripper1", (0.2, 0.27, 0.25))},
        parts=blanks,
        supports=frozenset({"tray1__origin", "vice1__bed"}),
        camera_at=(0, 0, 1.5),
        has_camera=False,
        homing=(_release("gripper1"), unclamp, close_door),
        program=program,
        vices=("vice1",),
        permit_bits=(*strokes, "machine1.open_door", "machine1.close_door", "machine1.mill"),
    )


LAYOUTS = {layout.name: layout for layout in (_example(), _shuttle(), _belt(), _dial(), _pair(), _tending())}
ADVISED = tuple(name for name, layout in LAYOUTS.items() if not layout.permit_bits)
"""The cells whose controllers ask for verdicts themselves."""
INTERLOCKED = tuple(name for name, layout in LAYOUTS.items() if layout.permit_bits)
