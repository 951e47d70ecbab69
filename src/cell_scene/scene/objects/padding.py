"""How far each object can be from its pose: by error, by handling, and by motion that is not yet reported."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cell_scene.geometry.poses import Floats, Indices, Mask, Nanoseconds
from cell_scene.model.cell import SceneObject
from cell_scene.scene.objects.speeds import SPEED_TOLERANCE
from cell_scene.timing import SECOND_NS

_HEADROOM = 1.25


class Load(NamedTuple):
    """An object that rests on another, and so shares in its padding.

    lever: How many times as far as the support's own points its points can be moved by the support.
    is_carried: Its pose is worked out from the support's, and so has that one's error too.
    """

    support: int
    lever: float
    is_carried: bool


class Paddings(NamedTuple):
    """One row for each object. The first three are as in a snapshot.

    speed_m_s: Its bound, with its support's.
    leeway_m: How far from its pose a new sighting can be, and still lie within the padding.
    """

    error_m: Floats
    padding_m: Floats
    moving: Mask
    speed_m_s: Floats
    leeway_m: Floats


class Padding:
    """All arrays have one row for each object.

    sighting_error_m: The declared error of a sighting, or what its messages state if that is more.
    noise_m: Two sightings of one place differ by up to this.
    slip_m: How far handling may have put it from its pose. A sighting of it, at rest, ends that.
    covered_lag_ns: At least the lag of its last sighting.
    loads: The objects that rest on objects, lower ones first.
    """

    def __init__(self, specs: Sequence[SceneObject], unreported_m: Floats, max_age_ns: Nanoseconds) -> None:
        self._unreported_m = unreported_m
        self._max_age_ns = max_age_ns
        self._pose_error_m = np.array([spec.pose_error_m for spec in specs])
        self._declared_error_m = np.array([max(spec.pose_error_m, spec.sighting_error_m) for spec in specs])
        self._has_stated_errors = False
        self.sighting_error_m = self._declared_error_m.copy()
        self.noise_m = self._noise_m()
        self.slip_m = np.zeros(len(specs))
        self.covered_lag_ns = np.zeros(len(specs), dtype=np.int64)
        self.loads: dict[int, Load] = {}

    def own_error_m(self, observed: Mask) -> Floats:
        return np.where(observed, self.sighting_error_m + self._unreported_m, self._pose_error_m)

    def cover_errors(self, rows: Indices, stated_m: ArrayLike) -> bool:
        """Takes the errors that messages state, with hysteresis. Returns whether a padding changes."""
        if not self._has_stated_errors and not np.count_nonzero(stated_m):
            return False
        before_m = self.sighting_error_m[rows]
        declared_m = self._declared_error_m[rows]
        needed_m = np.maximum(stated_m, declared_m)
        unfit = (needed_m > before_m) | (before_m > 2 * needed_m)
        if not unfit.any():
            return False
        fitted_m = np.where(needed_m > declared_m, _HEADROOM * needed_m, declared_m)
        self.sighting_error_m[rows[unfit]] = fitted_m[unfit]
        self.noise_m = self._noise_m()
        self._has_stated_errors = True
        return True

    def cover_lags(self, lag_ns: Nanoseconds) -> bool:
        """Lag is covered in tenths of the allowed age, with hysteresis. Returns whether a padding changes."""
        spare_ns = self.covered_lag_ns - lag_ns
        unfit = (spare_ns < 0) | (spare_ns > lag_ns + self._max_age_ns)
        if not unfit.any():
            return False
        step_ns = self._max_age_ns[unfit] // 10 + 1
        self.covered_lag_ns[unfit] = np.ceil(lag_ns[unfit] / step_ns) * step_ns
        return True

    def add_up(self, own_m: Floats, scatter_m: Floats, speed_m_s: Floats, moving: Mask) -> Paddings:
        """Takes what holds for each object by itself, and adds what its supports do. It alters the last two."""
        error_m = np.maximum(own_m, scatter_m / 2) + self.slip_m  # In a scatter, the errors of two poses add up.
        motion_m = SPEED_TOLERANCE * speed_m_s * (self._max_age_ns + self.covered_lag_ns) / SECOND_NS
        padding_m = own_m + scatter_m + self.slip_m + motion_m
        for row, (support, lever, is_carried) in self.loads.items():
            speed_m_s[row] += lever * speed_m_s[support]
            motion_m[row] += lever * motion_m[support]
            moving[row] |= moving[support]
            if is_carried:
                padding_m[row] += lever * padding_m[support]
                error_m[row] += lever * error_m[support]
            else:
                padding_m[row] += lever * motion_m[support]
        return Paddings(error_m, padding_m, moving, speed_m_s, self._unreported_m + scatter_m + motion_m)

    def _noise_m(self) -> Floats:
        return np.asarray(2 * self.sighting_error_m + self._unreported_m)
