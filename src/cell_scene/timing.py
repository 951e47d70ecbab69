"""Time is integer nanoseconds, and always an argument."""

SECOND_NS = 1_000_000_000

NEVER = 2**62
"""Later than any real time, with room left in an int64 to add a duration."""

_LONGEST_S = 1e9


def to_ns(seconds: float) -> int:
    return round(min(seconds, _LONGEST_S) * SECOND_NS)
