"""Finds missed runs from a controller's cycle counter."""

from cell_scene.actuation.packml import ENDED, NOT_REPORTED, RUNNING, State


class CycleCounter:
    """Controllers count a run at its start, at its end or just after, so each run that we see excuses one step."""

    def __init__(self) -> None:
        self.value = NOT_REPORTED
        self._run_is_uncounted = False
        self._joined_mid_run = False
        self._counts_at_the_end = False

    def forget(self) -> None:
        self.value = NOT_REPORTED

    def run_began(self) -> None:
        self._run_is_uncounted = True

    def missed_runs(self, cycle: int, state: State, *, starts_a_run: bool) -> int:
        """Negative if the counter went back, as after a restart of the controller."""
        if NOT_REPORTED in (cycle, self.value):
            return 0
        step = cycle - self.value
        counts_this_start = starts_a_run and (state is State.COMPLETE or not self._counts_at_the_end)
        return 0 if step == 1 and (self._run_is_uncounted or counts_this_start) else step

    def follow(self, cycle: int, state: State) -> None:
        if cycle not in (NOT_REPORTED, self.value):
            self._joined_mid_run = self._run_is_uncounted = self.value == NOT_REPORTED and state in RUNNING
            if self.value != NOT_REPORTED:
                self._counts_at_the_end = state not in (State.STARTING, State.EXECUTE)
            self.value = cycle
        # A run that we joined late may have been counted already, so its excuse ends with it.
        if state in ENDED or (self._joined_mid_run and state not in RUNNING):
            self._joined_mid_run = self._run_is_uncounted = False
