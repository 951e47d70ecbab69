"""What a replay found."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from cell_scene.geometry.poses import Floats
from cell_scene.replay.episodes import Episode, Episodes
from cell_scene.replay.near_misses import NearMiss
from cell_scene.replay.time_spent import TimeSpent
from cell_scene.replay.waits import WaitTotal
from cell_scene.scene.snapshot import CellSnapshot, Reason
from cell_scene.scene.summary import entities_json, joints_json
from cell_scene.timing import SECOND_NS

if TYPE_CHECKING:
    from cell_scene.planners.checks.audit import RecordedContact
    from cell_scene.replay.comparison import Comparison


@dataclass(frozen=True)
class ReplayResult:
    """What a replay found. Times are nanoseconds on the replay's clock; ``seconds`` counts them from the bag's start.

    Attributes:
        origin_ns: The bag's first message.
        end_ns: The replay's last snapshot.
        messages: The input messages that the cell listens to, folded-in ones included.
        versions: The snapshots from the start time on, over all epochs.
        snapshot: The last one.
        last_seen: The newest sighting of each free object, as a 4 x 4 pose in the world.
        contacts: One for each unbroken contact, the earliest first, each with the snapshot in which it began.
        unchecked: Why some of a robot's motion could not be judged.
        untrusted: When each reason stood.
        notices: When each notice stood.
        problems: What is wrong with the bag, and what the cell expects that it lacks.
        source: ``topics``, ``journal``, or ``partial journal``.
        comparison: With the snapshots that the bag holds, if it has any.
        waits: Whom the interlock held back for whom, if the bag has its decisions. The longest in sum come first.
        time_spent: How long the scene was untrusted and each robot stood, and why.
        near_miss_m: The distance that the options asked about, if any.
        near_misses: The pairs that came within it, the nearest first.
        near_misses_by_kind: The same, with like parts taken together: `housing_*` for `housing_1`, `housing_2`...
    """

    origin_ns: int
    end_ns: int
    messages: int
    versions: int
    snapshot: CellSnapshot
    last_seen: Mapping[str, Floats]
    contacts: tuple[RecordedContact, ...]
    unchecked: list[Reason]
    untrusted: Episodes
    notices: Episodes
    problems: list[Reason]
    source: str
    comparison: Comparison | None
    waits: tuple[WaitTotal, ...]
    time_spent: TimeSpent
    near_miss_m: float | None
    near_misses: tuple[NearMiss, ...]
    near_misses_by_kind: tuple[NearMiss, ...]

    @property
    def verdict(self) -> str:
        """Blocked by any contact; else unknown if it ends untrusted or motion went unchecked; else clear."""
        if self.contacts:
            return "blocked"
        return "clear" if self.snapshot.trusted and not self.unchecked else "unknown"

    def seconds(self, time_ns: int) -> float:
        """A time on the replay's clock, as seconds from the bag's first message."""
        return round((time_ns - self.origin_ns) / SECOND_NS, 6)

    def as_json(self) -> dict[str, object]:
        """The object that `cell-scene replay --json` prints."""
        return {
            "verdict": self.verdict,
            "messages": self.messages,
            "versions": self.versions,
            "collision_revisions": [self.snapshot.revision],
            "trusted": self.snapshot.trusted,
            "reasons": [asdict(reason) for reason in self.snapshot.reasons],
            "contacts": [self._contact_json(entry) for entry in self.contacts],
            "entities": entities_json(self.snapshot, self.last_seen),
            "joints": joints_json(self.snapshot),
            "epoch": self.snapshot.epoch,
            "duration_s": self.seconds(self.end_ns),
            "source": self.source,
            "unchecked": [asdict(reason) for reason in self.unchecked],
            "untrusted": [self._episode_json(episode) for episode in self.untrusted.listed],
            "notices": [self._episode_json(episode) for episode in self.notices.listed],
            "problems": [asdict(problem) for problem in self.problems],
            "comparison": self._comparison_json(),
            "waits": list(map(self._wait_json, self.waits)),
            "time_spent": asdict(self.time_spent),
            "near_misses": self._near_misses_json(self.near_misses),
            "near_misses_by_kind": self._near_misses_json(self.near_misses_by_kind),
        }

    def _contact_json(self, entry: RecordedContact) -> dict[str, object]:
        return {
            "a": entry.contact.a,
            "b": entry.contact.b,
            "kind": "possible" if entry.contact.possible else "known",
            "cause": entry.cause,
            "depth_m": entry.depth_m,
            "robot": entry.robot,
            "start_s": self.seconds(entry.stamp_ns),
            "end_s": self.seconds(entry.end_ns),
            "version": entry.snapshot.version,
            "revision": entry.snapshot.revision,
            "positions": dict(entry.contact.positions),
        }

    def _wait_json(self, wait: WaitTotal) -> dict[str, object]:
        fields = asdict(wait)
        fields["longest_at_s"] = self.seconds(fields.pop("longest_ns"))
        return fields

    def _near_misses_json(self, misses: tuple[NearMiss, ...]) -> list[dict[str, object]] | None:
        return None if self.near_miss_m is None else list(map(self._near_miss_json, misses))

    def _near_miss_json(self, miss: NearMiss) -> dict[str, object]:
        trend = [
            {
                "start_s": self.seconds(step.start_ns),
                "end_s": self.seconds(step.end_ns),
                "distance_m": step.distance_m,
                "count": step.count,
            }
            for step in miss.trend
        ]
        return {
            "a": miss.a,
            "b": miss.b,
            "robot": miss.robot,
            "distance_m": miss.distance_m,
            "time_s": self.seconds(miss.time_ns),
            "count": miss.count,
            "change_m_per_h": miss.change_m_per_h,
            "trend": trend,
        }

    def _episode_json(self, episode: Episode) -> dict[str, object]:
        end_s = None if episode.end_ns is None else self.seconds(episode.end_ns)
        return asdict(episode.reason) | {"start_s": self.seconds(episode.start_ns), "end_s": end_s}

    def _comparison_json(self) -> dict[str, object] | None:
        if self.comparison is None:
            return None
        return {
            "recorded": self.comparison.recorded,
            "same_cell": self.comparison.same_cell,
            "differences": [self._episode_json(episode) for episode in self.comparison.differences.listed],
        }
