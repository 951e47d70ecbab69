"""A trajectory in a file or a bag, with its place there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from cell_scene.trajectories.commanded import Commanded, TrajectoryRefused


class Unreadable(TrajectoryRefused):
    """``where`` is a file and a line, or a topic and a time."""

    def __init__(self, where: str, cause: str, remedy: str) -> None:
        super().__init__(f"{where}: {cause} {remedy}")


@dataclass(frozen=True)
class Found:
    """
    where: Its own place, as in an Unreadable.
    point_places: That of each point, if they have their own.
    state: Where its message says that joints stand before it, by the message's names.
    attached: The objects that its message says the robot holds.
    """

    trajectory: Commanded
    where: str
    point_places: Sequence[str] = ()
    state: Mapping[str, float] = field(default_factory=dict)
    attached: tuple[str, ...] = ()


def number_of(value: object, where: str) -> float:
    """Infinity and NaN pass, for the check to refuse."""
    try:
        if isinstance(value, str | int | float) and "_" not in str(value):
            return float(value)
    except ValueError:
        pass
    shown = f"{value[:40]!r}" if isinstance(value, str) else "A list or a mapping"
    raise Unreadable(where, f"{shown} is not a number.", "Write it as in -1.25, without a unit.")
