"""The signals that a PLC says that it has used. Each holds its space until the snapshot has shown the stroke too."""

from collections.abc import Mapping
from dataclasses import dataclass

from cell_scene.interlock.handshake import Echo
from cell_scene.interlock.judge import Judge

REPORTED_WITHIN_S = 2.0
"""A stroke that the snapshot has not been seen to show is taken to be in it after this long."""

_LONGEST_BEAT_S = 0.2  # Within a longer one, a stroke could be undone and done again.


@dataclass
class _Use:
    signal: str
    last_s: float
    is_running: bool = True
    was_seen_running: bool = False
    is_shown: bool = False


class UsedSignals:
    """For one word. ``module_of`` gives each signal's instance, or None for a zone."""

    def __init__(self, module_of: Mapping[str, str | None]) -> None:
        self._module_of = module_of
        self._uses: dict[str, list[_Use]] = {}  # By module, in their order.
        self._zones: list[str] = []
        self._doubted_until_s: dict[str, float] = {}

    def hear(self, echo: Echo, now_s: float) -> None:
        used: dict[str | None, list[str]] = {}
        for signal in sorted(echo.used & self._module_of.keys()):
            used.setdefault(self._module_of[signal], []).append(signal)
        self._zones = used.pop(None, [])
        doubted = [signal for signal, module in self._module_of.items() if module] if echo.is_first else []
        for module in {*self._uses, *filter(None, used)}:
            signals = used.get(module, [])
            uses = self._uses.setdefault(module, [])
            goes_on = uses[-1] if uses and uses[-1].is_running and uses[-1].signal in signals else None
            begun = [signal for signal in signals if goes_on is None or signal != goes_on.signal]
            for use in uses:
                use.is_running = use is goes_on
                use.last_s = now_s if use is goes_on else use.last_s
            uses += [_Use(signal, now_s) for signal in begun]
            if len(begun) > 1 or (len(signals) > 1 and echo.after_s > _LONGEST_BEAT_S):
                doubted += signals  # Their order is not known.
        self._doubted_until_s.update(dict.fromkeys(doubted, now_s + REPORTED_WITHIN_S))

    def held(self, judge: Judge, now_s: float) -> list[str]:
        self._doubted_until_s = {name: until_s for name, until_s in self._doubted_until_s.items() if now_s < until_s}
        held = [*self._zones, *self._doubted_until_s]
        for uses in self._uses.values():
            # Only the oldest is looked for: the snapshot may still show an earlier run of a later one.
            for use in (use for use in uses if not use.is_shown):
                runs = use.signal in judge.running()
                use.was_seen_running |= runs
                is_overdue = not use.is_running and now_s - use.last_s > REPORTED_WITHIN_S
                use.is_shown = is_overdue or (not runs and (use.was_seen_running or judge.has_completed(use.signal)))
                if not use.is_shown:
                    break
            uses[:] = [use for use in uses if use.is_running or not use.is_shown]
            held += [use.signal for use in uses]
        return held
