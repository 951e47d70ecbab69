"""What a check answers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum

from cell_scene.errors import CellSceneError
from cell_scene.scene.snapshot import CellSnapshot, Reason

_CONTACTS_IN_TEXT = 3


class CheckRefused(CellSceneError):
    """The request makes no sense for this cell, so there is no verdict."""


class Verdict(StrEnum):
    CLEAR = "clear"
    BLOCKED = "blocked"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Contact:
    """The first place at which body ``a``, which moves, comes too near to body ``b``.

    waypoint: Counts from 0, so 2.5 is midway between the third waypoint and the fourth.
    fraction: The share of the path's length in joint space that lies before it.
    distance_m: Between the bodies there, without their padding. Negative where they overlap.
    positions: The path's joints there.
    possible: One of the two is a sweep, a stale body or a region, so the real one may be elsewhere.
    """

    a: str
    b: str
    waypoint: float
    fraction: float
    distance_m: float
    point_m: tuple[float, float, float]
    positions: Mapping[str, float]
    possible: bool

    @property
    def pair(self) -> frozenset[str]:
        return frozenset((self.a, self.b))

    def __str__(self) -> str:
        depth_mm = -1000 * self.distance_m
        if self.possible:
            meeting = f"{self.a} may meet {self.b}"
        elif depth_mm >= 0.5:
            meeting = f"{self.a} is {depth_mm:.1f} mm into {self.b}"
        elif depth_mm <= -0.1:
            meeting = f"{self.a} is {-depth_mm:.1f} mm from {self.b}, within the padding"
        else:
            meeting = f"{self.a} meets {self.b}"
        return f"{meeting}, {self.fraction:.0%} of the way (waypoint {self.waypoint:.2f})" if self.fraction else meeting

    def as_json(self) -> dict[str, object]:
        return {**vars(self), "point_m": list(self.point_m), "positions": dict(self.positions)}


@dataclass(frozen=True)
class Result:
    """It holds for the snapshot of this ``epoch`` and ``version``, which had this collision ``revision``.

    contacts: One for each pair, the earliest first.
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
        firsts: dict[frozenset[str], Contact] = {}
        for contact in sorted(contacts, key=lambda each: (each.fraction, each.distance_m, each.a, each.b)):
            firsts.setdefault(contact.pair, contact)
        all_reasons = tuple(dict.fromkeys((*reasons, *snapshot.reasons)))
        return cls(tuple(firsts.values()), all_reasons, snapshot.epoch, snapshot.version, snapshot.revision)

    @property
    def verdict(self) -> Verdict:
        return Verdict.BLOCKED if self.contacts else Verdict.UNKNOWN if self.reasons else Verdict.CLEAR

    @property
    def text(self) -> str:
        """Why it is not clear, in words; empty if it is."""
        sentences = [f"{contact}." for contact in self.contacts[:_CONTACTS_IN_TEXT]]
        if more := len(self.contacts[_CONTACTS_IN_TEXT:]):
            sentences.append(f"And {more} more.")
        return " ".join([*sentences, *map(str, self.reasons)])

    def as_json(self) -> dict[str, object]:
        return {
            **vars(self),
            "verdict": self.verdict.value,
            "contacts": [contact.as_json() for contact in self.contacts],
            "reasons": [vars(reason) for reason in self.reasons],
        }
