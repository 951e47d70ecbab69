"""The tolerances that several packages must agree on. The collision promise rests on them."""

TOUCH_M = 1.5e-4
"""Bodies that may touch may overlap by about this much, for the rounding in their files."""
FIT_M = 5e-4
"""Links of one module that touch may overlap by this much, as vendors' fingers do when they are closed."""
SWEEP_EXCESS_M = 1e-3
"""The hulls of a sweep reach at most this far beyond it: their steps, their pieces and their facets each add some."""
PAST_LIMIT = 1e-4
"""A joint may be asked to go this far past a limit, in rad or m, since limits are written with few digits."""
START_ERROR = 0.01
"""A path's first waypoint is often a measurement. It may be this far past a limit, or from the robot, in rad or m."""
