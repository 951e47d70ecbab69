"""The paths that a running cell has reserved, from its gates' claims and its bridge's decisions."""

from cell_scene.interlock.messages import Claim, Grant
from cell_scene.ros import topics
from cell_scene.ros.nodes.interlock_messages import claim_of, decision_of
from cell_scene.ros.runtime.worker_loop import Entities


class ReservationListener:
    def __init__(self, entities: Entities) -> None:
        self._claim_inbox = entities.inbox(topics.CLAIMS)
        self._decision_inbox = entities.inbox(topics.DECISIONS)
        self._claims: dict[str, Claim] = {}
        self._grants: tuple[Grant, ...] = ()

    def granted(self) -> tuple[Claim, ...]:
        """The newest claim of each robot whose path the newest decision grants."""
        self._claims |= {message.robot: claim_of(message) for message in self._claim_inbox.take()}
        if decisions := self._decision_inbox.take():
            self._grants = decision_of(decisions[-1]).grants
        paths = {(grant.session, grant.serial) for grant in self._grants}
        return tuple(claim for claim in self._claims.values() if claim.path and (claim.session, claim.serial) in paths)
