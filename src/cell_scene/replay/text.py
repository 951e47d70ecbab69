"""A replay's result for people: the verdict, then what happened when."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from cell_scene.replay.episodes import Episode, Episodes
from cell_scene.replay.near_misses import HOUR_NS, STEADY_M, NearMiss
from cell_scene.replay.result import ReplayResult
from cell_scene.replay.time_spent import Share
from cell_scene.replay.waits import WaitTotal
from cell_scene.scene.summary import joints_json

if TYPE_CHECKING:
    from cell_scene.planners.checks.audit import RecordedContact

_MOST_LINES = 12
_MOST_SHARES = 5
_ENTERED = {
    "margin": "came within the margin of {b}",
    "padding": "entered the padding of {b}, where it may have been",
    "volume": "entered where {b} may have been",
}
_SOURCES = {
    "topics": "",
    "journal": ", exactly as the journal has them",
    "partial journal": ", from a journal with gaps",
}


def describe(result: ReplayResult) -> Iterator[str]:
    snapshot = result.snapshot
    yield f"{result.verdict}: {_headline(result)}"
    yield (
        f"{result.messages} messages in {result.seconds(result.end_ns):.1f} s gave {result.versions} snapshots"
        f"{_SOURCES[result.source]}. The last is {'trusted' if snapshot.trusted else 'untrusted'}, "
        f"at collision revision {snapshot.revision}."
    )
    contacts = [f"{_span(result, each.stamp_ns, each.end_ns)}  {contact_words(each)}" for each in result.contacts]
    yield from _section("Contacts", contacts)
    if result.near_miss_m is not None:
        misses = [_near_miss_words(result, miss) for miss in result.near_misses_by_kind]
        yield from _section(f"Near misses, within {result.near_miss_m * 1e3:g} mm", misses or ["none"])
    yield from _section("Not checked", [reason.message for reason in result.unchecked])
    yield from _section("Problems with the bag", [str(problem) for problem in result.problems])
    yield from _time_spent(result)
    yield from _section("Held back by the interlock", [_wait_words(result, wait) for wait in result.waits])
    yield from _episodes("Untrusted", result, result.untrusted)
    yield from _episodes("Notices", result, result.notices)
    ranges = [
        f"{name}.{joint}: {low:.6g} to {high:.6g} ({snapshot.modules[name].basis})"
        for name, joints in joints_json(snapshot).items()
        for joint, (low, high) in joints.items()
        if low != high
    ]
    yield from _section("Joints known only as a range at the end", ranges)
    if (comparison := result.comparison) is not None:
        made = "this cell" if comparison.same_cell else "other cell files"
        differences = [
            f"{_episode_span(result, each)}  {each.reason.message}" for each in comparison.differences.listed
        ]
        title = f"Differences from the {comparison.recorded} recorded snapshots, made from {made}"
        yield from _section(title, differences or ["none"], comparison.differences.left_out)


def contact_words(entry: RecordedContact) -> str:
    """Who met whom, and how."""
    a = entry.contact.a
    b = entry.contact.b
    if entry.contact.cause:
        return f"{a} {entry.contact.cause} {b}"
    if entry.cause in _ENTERED:
        return f"{a} {_ENTERED[entry.cause].format(b=b)}"
    return f"{a} hit {b}, {entry.depth_m * 1e3:.1f} mm deep" if entry.depth_m >= 5e-5 else f"{a} hit {b}"


def _near_miss_words(result: ReplayResult, miss: NearMiss) -> str:
    times = _times(miss.count)
    words = f"{miss.distance_m * 1e3:5.1f} mm at {result.seconds(miss.time_ns):.3f} s  {miss.a} and {miss.b}, {times}"
    if miss.change_m_per_h is None:
        return words
    change_m = miss.change_m_per_h * (miss.trend[-1].end_ns - miss.trend[0].start_ns) / HOUR_NS
    if abs(change_m) < STEADY_M:
        return f"{words}, steady"
    return f"{words}, {abs(change_m) * 1e3:.1f} mm {'nearer' if change_m < 0 else 'farther'} from first to last"


def _wait_words(result: ReplayResult, wait: WaitTotal) -> str:
    longest = f"{wait.longest_s:.1f} s from {result.seconds(wait.longest_ns):.3f} s"
    total = f"{wait.seconds:.1f} s  {wait.who} for {wait.for_whom}, {_times(wait.count)}"
    return f"{total}; the longest, {longest}: {wait.why}"


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count} times"


def _time_spent(result: ReplayResult) -> Iterator[str]:
    spent = result.time_spent
    if not spent.total_s:
        return

    def amount(seconds: float) -> str:
        return f"{seconds:.1f} s ({seconds / spent.total_s:.0%})"

    def by_cause(shares: Sequence[Share]) -> Iterator[str]:
        for share in shares[:_MOST_SHARES]:
            if round(share.seconds, 1):
                yield f"    {amount(share.seconds)}  {_printable(share.cause)}"

    yield "\nWhere the time went:"
    yield f"  The scene was untrusted for {amount(spent.untrusted_s)}."
    yield from by_cause(spent.untrusted_by)
    for name, robot in spent.robots.items():
        yield f"  {name} moved for {amount(robot.moving_s)}, and waited for {amount(robot.waiting_s)}."
        yield from by_cause(robot.waiting_by)


def _headline(result: ReplayResult) -> str:
    if result.contacts:
        known = sum(not entry.contact.possible for entry in result.contacts)
        margins = sum(entry.cause == "margin" for entry in result.contacts)
        possible = len(result.contacts) - known - margins
        words = f"contacts with a known body: {known}; entries into a possible one: {possible}"
        return f"{words}; into the margin: {margins}" if margins else words
    if not result.snapshot.trusted:
        return result.snapshot.reasons[0].message
    if result.unchecked:
        return "no contact was found, but some of the motion could not be checked"
    has_robot = any(planner.robot for planner in result.snapshot.cell.planners)
    return "the recorded motion touched nothing" if has_robot else "the scene ends trusted; it has no robot to check"


def _episodes(title: str, result: ReplayResult, episodes: Episodes) -> Iterator[str]:
    """Those that last to the end come first, so that they are never cut from the list."""
    listed = sorted(episodes.listed, key=lambda episode: episode.end_ns is not None)
    return _section(title, [f"{_episode_span(result, each)}  {each.reason}" for each in listed], episodes.left_out)


def _episode_span(result: ReplayResult, episode: Episode) -> str:
    return _span(result, episode.start_ns, episode.end_ns)


def _span(result: ReplayResult, start_ns: int, end_ns: int | None) -> str:
    end = "the end" if end_ns is None else f"{result.seconds(end_ns):.3f} s"
    return f"{result.seconds(start_ns):.3f} s to {end}"


def _section(title: str, lines: Sequence[str], left_out: int = 0) -> Iterator[str]:
    if lines:
        yield f"\n{title}:"
        yield from (f"  {_printable(line)}" for line in lines[:_MOST_LINES])
    if more := max(len(lines) - _MOST_LINES, 0) + left_out:
        yield f"  and {more} more; see --json"


def _printable(line: str) -> str:
    """Names from a bag must not steer the terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in line)
