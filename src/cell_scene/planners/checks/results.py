"""What a check answers."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from math import isfinite
from typing import TYPE_CHECKING

from cell_scene.errors import CellSceneError
from cell_scene.scene.snapshot import CellSnapshot, Reason

_CONTACTS_IN_TEXT = 3


class CheckRefused(CellSceneError):
    """The request makes no sense for this cell, so there is no verdict."""


class Verdict(StrEnum):
    """``clear`` is proven in a trusted snapshot, ``blocked`` has a contact, and ``unknown`` has a reason for doubt."""

    CLEAR = "clear"
    BLOCKED = "blocked"
    UNKNOWN = "unknown"


def place_in_words(waypoint: float) -> str:
    """A place on the segment from the start is negative, which no reader could find in a file."""
    return "before waypoint 0" if waypoint < 0 else f"waypoint {waypoint:.2f}"


@dataclass(frozen=True)
class Contact:
    """The first place at which body ``a``, which moves, comes too near to body ``b``.

    waypoint: Counts from 0, so 2.5 is midway between the third waypoint and the fourth. A start is -1.
    fraction: The share of the path's length in joint space that lies before it.
    distance_m: Between the bodies there, without their padding. Negative where they overlap.
    positions: The path's joints there.
    possible: One of the two is a sweep, a stale body or a region, so the real one may be elsewhere.
    time_s: From the start of a timed trajectory; None for any other motion.
    cause: What is wrong between the two, in words, where it is not that they meet.
    """

    a: str
    b: str
    waypoint: float
    fraction: float
    distance_m: float
    point_m: tuple[float, float, float]
    positions: Mapping[str, float]
    possible: bool
    time_s: float | None = None
    cause: str = ""

    @property
    def pair(self) -> frozenset[str]:
        return frozenset((self.a, self.b))

    def __str__(self) -> str:
        depth_mm = -1000 * self.distance_m
        if self.cause:
            meeting = f"{self.a} {self.cause} {self.b}"
        elif self.possible:
            meeting = f"{self.a} may meet {self.b}"
        elif depth_mm >= 0.5:
            meeting = f"{self.a} is {depth_mm:.1f} mm into {self.b}"
        elif depth_mm <= -0.1:
            meeting = f"{self.a} is {-depth_mm:.1f} mm from {self.b}, within the padding"
        else:
            meeting = f"{self.a} meets {self.b}"
        if not self.fraction:
            return meeting
        time = "" if self.time_s is None else f", at {self.time_s:.3f} s"
        return f"{meeting}, {self.fraction:.0%} of the way ({place_in_words(self.waypoint)}{time})"

    def as_json(self) -> dict[str, object]:
        return {**vars(self), "point_m": list(self.point_m), "positions": dict(self.positions)}


@dataclass(frozen=True)
class Result:
    """It holds for the snapshot of this ``epoch`` and ``version``, which had this collision ``revision``.

    contacts: One for each pair, the earliest first. A verdict needs only one, so the rest are found on first reading.
    reasons: Why nothing could be proven clear, even if there were no contact.
    """

    contacts: tuple[Contact, ...]
    reasons: tuple[Reason, ...]
    epoch: int
    version: int
    revision: int

    @classmethod
    def of(cls, snapshot: CellSnapshot, contacts: Iterable[Contact] = (), reasons: Iterable[Reason] = ()) -> "Result":
        """The snapshot's own reasons are always taken over, so an untrusted one cannot answer clear."""
        if not contacts and not reasons:
            return cls((), snapshot.reasons, snapshot.epoch, snapshot.version, snapshot.revision)
        firsts: dict[frozenset[str], Contact] = {}
        for contact in sorted(contacts, key=lambda each: (each.fraction, each.distance_m, each.a, each.b)):
            firsts.setdefault(contact.pair, contact)
        all_reasons = tuple(dict.fromkeys((*reasons, *snapshot.reasons)))
        return cls(tuple(firsts.values()), all_reasons, snapshot.epoch, snapshot.version, snapshot.revision)

    @classmethod
    def blocked(cls, snapshot: CellSnapshot, complete: Callable[[], "Result"]) -> "Result":
        """For a sure contact. ``complete`` gives the whole result, when its contacts or reasons are first read."""
        result = object.__new__(cls)
        vars(result).update(epoch=snapshot.epoch, version=snapshot.version, revision=snapshot.revision)
        vars(result)["_complete"] = complete
        return result

    if not TYPE_CHECKING:  # A type checker would take any name for an attribute.

        def __getattr__(self, name: str) -> object:
            if name not in ("contacts", "reasons"):
                raise AttributeError(f"'Result' object has no attribute {name!r}")
            fields = vars(self)
            if (complete := fields.get("_complete")) is not None:
                whole = complete()
                fields.update(contacts=whole.contacts, reasons=whole.reasons)
                fields.pop("_complete", None)
            return fields[name]

    def __reduce__(self) -> tuple[type["Result"], tuple[object, ...]]:
        return Result, (self.contacts, self.reasons, self.epoch, self.version, self.revision)

    @property
    def verdict(self) -> Verdict:
        if "_complete" in vars(self) or self.contacts:
            return Verdict.BLOCKED
        return Verdict.UNKNOWN if self.reasons else Verdict.CLEAR

    @property
    def text(self) -> str:
        """Why it is not clear, in words; empty if it is."""
        sentences = [f"{contact}." for contact in self.contacts[:_CONTACTS_IN_TEXT]]
        if more := len(self.contacts[_CONTACTS_IN_TEXT:]):
            sentences.append(f"And {more} more.")
        return " ".join([*sentences, *map(str, self.reasons)])

    def as_json(self) -> dict[str, object]:
        return {
            "contacts": [contact.as_json() for contact in self.contacts],
            "reasons": [vars(reason) for reason in self.reasons],
            "epoch": self.epoch,
            "version": self.version,
            "revision": self.revision,
            "verdict": self.verdict.value,
        }


@dataclass(frozen=True)
class Clearance:
    """Where a path comes nearest to something that it must keep apart from. The place is given as in a Contact.

    distance_m: Between ``a`` and ``b`` without their padding; up to 0.1 mm too small, and never too large. It is 0 if
        they overlap or nothing could be proven, and infinite if there is no such pair.
    reasons: Why the path could not be called clear, whatever the distance.
    """

    distance_m: float
    a: str = ""
    b: str = ""
    waypoint: float = 0.0
    fraction: float = 0.0
    time_s: float | None = None
    positions: Mapping[str, float] = field(default_factory=dict)
    point_m: tuple[float, float, float] = (0.0, 0.0, 0.0)
    reasons: tuple[Reason, ...] = ()

    def as_json(self) -> dict[str, object]:
        """JSON has no infinity, so the distance is then null."""
        return {
            **vars(self),
            "distance_m": self.distance_m if isfinite(self.distance_m) else None,
            "positions": dict(self.positions),
            "point_m": list(self.point_m),
            "reasons": [vars(reason) for reason in self.reasons],
        }
