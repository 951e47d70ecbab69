"""What the user can say about a replay."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from cell_scene.replay.bags.storage import absolute

DEFAULT_PERIOD_S = 0.1


@dataclass(frozen=True)
class ReplayOptions:
    """How to replay a bag. Times are seconds from its first message.

    Attributes:
        start_s: Earlier messages are folded in, but nothing before it is reported or checked.
        end_s: Later messages are not read.
        namespace: Where the cell's relative topics are.
        remaps: From a topic as the cell names it, or as it resolves, to the one in the bag.
        period_s: The least time between snapshots for motion that stays within the padding. At 0, every message
            gives one. All else counts at once, and every joint state is checked. If None it is 0.1 s, and the planned
            robot, which changes no obstacle, gets a snapshot of its own only every 2 s.
        use_journal: Follow a live run's journal if the bag has it, and not the input topics.
        near_miss_m: Report each pair of bodies that came within this many metres.
        assumed: Modules, each with the capability that it had last completed when the bag began.
        absent: Objects that were not in the cell when the bag began.
    """

    start_s: float = 0.0
    end_s: float | None = None
    namespace: str = ""
    remaps: Mapping[str, str] = field(default_factory=dict)
    period_s: float | None = None
    use_journal: bool = True
    near_miss_m: float | None = None
    assumed: Sequence[tuple[str, str]] = ()
    absent: Sequence[str] = ()

    def resolve(self, topic: str) -> str:
        """The name in the bag."""
        name = self.in_namespace(topic)
        return next((self.in_namespace(to) for old, to in self.remaps.items() if self.in_namespace(old) == name), name)

    def in_namespace(self, topic: str) -> str:
        return absolute(topic if topic.startswith("/") else f"{self.namespace}/{topic}")
