"""What is remembered of each camera. A camera is one frame on one topic."""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from cell_scene.messages.detections import Detection
from cell_scene.sources.cameras.names import Target
from cell_scene.sources.stamps import StampWatch


class Sighting(NamedTuple):
    """``target`` is None for something that the cell lacks. ``fresh_ns`` is when its stamp last advanced."""

    target: Target | None
    fresh_ns: int
    detection: Detection


@dataclass
class Picture:
    """The sightings of one message that share a frame and a stamp. ``sender`` is the camera of the array's header."""

    sender: "Camera"
    stamp_ns: int
    received_ns: int
    lag_ns: int = 0
    sightings: list[Sighting] = field(default_factory=list)


@dataclass
class ShownPool:
    """When a message last had a class in it, and for how long after that the camera's messages say nothing of it.

    That is zero, unless the class comes from a slower detector that shares the camera.
    """

    shown_ns: int
    patience_ns: int = 0


@dataclass(eq=False)
class Camera:
    """``watch`` follows the stamps of its messages, and ``watches`` those of each thing that it shows.

    messages: How many of them had a new stamp.
    pools: The classes that it has shown, each with the name of the camera whose frame they came in.
    doubts: When it last gave cause for each report, by code and subject.
    """

    topic: str
    frame: str
    name: str
    watch: StampWatch
    messages: int = 0
    watches: dict[Target, StampWatch] = field(default_factory=dict)
    waiting: deque[Picture] = field(default_factory=deque)
    pools: dict[tuple[str, str], ShownPool] = field(default_factory=dict)
    doubts: dict[tuple[str, str], int] = field(default_factory=dict)

    @property
    def is_established(self) -> bool:
        """A frame that has no name, or came just once, need not be a camera of its own."""
        return bool(self.frame) and self.messages > 1
