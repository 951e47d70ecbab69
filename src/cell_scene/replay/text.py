"""A replay's result for people: the verdict, then what happened when."""

from collections.abc import Iterator, Sequence

from cell_scene.replay.episodes import Episode, Episodes
from cell_scene.replay.result import ReplayResult
from cell_scene.scene.summary import joints_json

_MOST_LINES = 12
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
    contacts = [
        f"{_span(result, entry.stamp_ns, entry.end_ns)}  {entry.contact.a} "
        + (f"entered where {entry.contact.b} may have been" if entry.contact.possible else f"hit {entry.contact.b}")
        for entry in result.contacts
    ]
    yield from _section("Contacts", contacts)
    yield from _section("Not checked", [reason.message for reason in result.unchecked])
    yield from _section("Problems with the bag", [str(problem) for problem in result.problems])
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


def _headline(result: ReplayResult) -> str:
    if result.contacts:
        known = sum(not entry.contact.possible for entry in result.contacts)
        return f"contacts with a known body: {known}; entries into a possible one: {len(result.contacts) - known}"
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
