"""Trust as a lease on a steady clock, so that it dies with the provider."""


class Lease:
    """A heartbeat counts only for a reader that holds the version it names, so one that lags loses its lease too."""

    def __init__(self) -> None:
        self._held: tuple[int, int] | None = None
        self._waiting: list[tuple[int, int, float]] = []
        self._until_s = -float("inf")

    def hold(self, epoch: int, version: int) -> None:
        if self._held is None or epoch != self._held[0]:
            self._until_s = -float("inf")
        self._held = epoch, version
        self._renew()

    def hear(self, epoch: int, version: int, until_s: float, now_s: float) -> None:
        if self._held is not None and epoch != self._held[0]:
            self._until_s = -float("inf")
        self._waiting = [each for each in self._waiting if each[0] == epoch and each[2] > now_s]
        self._waiting.append((epoch, version, until_s))
        self._renew()

    def remaining_s(self, now_s: float) -> float:
        """Positive while the snapshot that is held may be relied on."""
        return self._until_s - now_s

    def _renew(self) -> None:
        for heartbeat in list(self._waiting):
            epoch, version, until_s = heartbeat
            if self._held is not None and epoch == self._held[0] and version <= self._held[1]:
                self._until_s = until_s
                self._waiting.remove(heartbeat)
