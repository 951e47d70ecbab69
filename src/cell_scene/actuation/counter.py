"""Finds missed runs from a controller's cycle counter."""

from cell_scene.actuation.packml import AT_REST, ENDED, NOT_REPORTED, PAUSED, RUNNING, State

_IN_A_RUN = RUNNING | PAUSED
_EARLY = frozenset({State.STARTING, State.EXECUTE})
_LATE = AT_REST | {State.COMPLETING}


class CycleCounter:
    """Controllers count a run at its start, at its end or just after, so each run that we see excuses one step.

    A step at a start could also be the end of a run that we missed. It is excused only once the controller has
    shown, by keeping one value from EXECUTE until it rests, that it counts early.
    """

    def __init__(self) -> None:
        self.value = NOT_REPORTED
        self._value_in_execute = NOT_REPORTED
        self._run_is_uncounted = self._joined_mid_run = self._counts_early = False

    def forget(self) -> None:
        self.value = self._value_in_execute = NOT_REPORTED

    def run_began(self) -> None:
        self._run_is_uncounted = True

    def missed_runs(self, cycle: int, state: State, *, starts_a_run: bool) -> int:
        """Negative if the counter went back, as after a restart of the controller."""
        if NOT_REPORTED in (cycle, self.value):
            return 0
        counts_this_start = starts_a_run and (self._counts_early or state is State.COMPLETE)
        counts_the_last_run = self._run_is_uncounted and (state in _LATE or (self._counts_early and state in _EARLY))
        step = cycle - self.value
        return 0 if step == 1 and (counts_this_start or counts_the_last_run) else step

    def follow(self, cycle: int, state: State) -> None:
        if cycle == NOT_REPORTED:
            return
        if state in _EARLY:
            self._value_in_execute = cycle
        elif state in AT_REST and self._value_in_execute != NOT_REPORTED:
            self._counts_early = cycle == self._value_in_execute
        elif cycle != self.value:
            self._counts_early = False
        if state not in RUNNING:
            self._value_in_execute = NOT_REPORTED
        if cycle != self.value:
            self._joined_mid_run = self._run_is_uncounted = self.value == NOT_REPORTED and state in _IN_A_RUN
            self.value = cycle
        # A run that we joined late may have been counted already, so its excuse ends with it.
        if state in ENDED or (self._joined_mid_run and state not in _IN_A_RUN):
            self._joined_mid_run = self._run_is_uncounted = False
