"""Picks, for the journal, those of the interlock's messages that say something new."""

from collections.abc import Hashable, Iterator

from rclpy.serialization import serialize_message

from cell_scene.ros import topics
from cell_scene.ros.runtime.worker_loop import Entities


class DecisionLog:
    def __init__(self, entities: Entities) -> None:
        self._claims = entities.inbox(topics.CLAIMS)
        self._decisions = entities.inbox(topics.DECISIONS)
        self._last: dict[str | None, Hashable] = {}

    def take_news(self) -> Iterator[tuple[str, bytes]]:
        """Each with its topic, serialised."""
        for claim in self._claims.take():
            if self._is_new(claim.robot, (claim.session, claim.state, claim.serial, claim.note)):
                yield topics.CLAIMS.name, serialize_message(claim)
        for decision in self._decisions.take():
            grants = tuple((grant.robot, grant.serial) for grant in decision.grants)
            waits = tuple((wait.who, wait.for_whom, wait.why) for wait in decision.waits)
            if self._is_new(None, (decision.session, tuple(decision.yes), tuple(decision.moving), grants, waits)):
                yield topics.DECISIONS.name, serialize_message(decision)

    def _is_new(self, robot: str | None, content: Hashable) -> bool:
        is_new = self._last.get(robot) != content
        self._last[robot] = content
        return is_new
