"""What the sources have to say in a snapshot, and for how long."""

from cell_scene.scene.provider import CellProvider
from cell_scene.scene.snapshot import Reason
from cell_scene.timing import NEVER, SECOND_NS

NOTICE_NS = 5 * SECOND_NS
"""How long a notice stands after its cause was last seen."""

_LONGEST_NAME = 120


class Reports:
    """A report keeps its first wording while it stands, so that a lasting fault makes one version and not thousands."""

    def __init__(self, provider: CellProvider) -> None:
        self._provider = provider
        self._until_ns: dict[tuple[str, str], int] = {}
        self.deadline_ns = NEVER
        self.has_news = False

    def notice(self, code: str, subject: str, text: str, now_ns: int) -> None:
        self._stand(Reason(code, subject, text), now_ns + NOTICE_NS, distrust=False)

    def distrust(self, code: str, subject: str, text: str, until_ns: int = NEVER) -> None:
        self._stand(Reason(code, subject, text), until_ns, distrust=True)

    def stands(self, code: str, subject: str) -> bool:
        return (code, subject) in self._until_ns

    def withdraw(self, code: str, subject: str) -> None:
        if self._until_ns.pop((code, subject), None) is not None:
            self._provider.withdraw(code, subject)
            self.has_news = True

    def expire(self, now_ns: int) -> None:
        if now_ns >= self.deadline_ns:
            for key in [key for key, until_ns in self._until_ns.items() if now_ns >= until_ns]:
                self.withdraw(*key)
            self.deadline_ns = min(self._until_ns.values(), default=NEVER)

    def end_timed(self) -> None:
        """Their times mean nothing in a new epoch."""
        self.expire(NEVER - 1)

    def _stand(self, reason: Reason, until_ns: int, *, distrust: bool) -> None:
        if not self.stands(reason.code, reason.subject):
            self._provider.report(reason, distrust)
            self.has_news = True
        self._until_ns[reason.code, reason.subject] = until_ns
        self.deadline_ns = min(self.deadline_ns, until_ns)


def shortened(name: str) -> str:
    """A name off the wire, cut to a length that is fit to repeat in every snapshot."""
    return name if len(name) <= _LONGEST_NAME else name[:_LONGEST_NAME] + "..."
