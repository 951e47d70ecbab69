"""The trajectories in a bag, and the scene at the moment of each."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import fields, is_dataclass, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cell_scene.errors import did_you_mean
from cell_scene.messages.cdr import Malformed
from cell_scene.model.cell import Cell
from cell_scene.replay import Replay, ReplayOptions
from cell_scene.replay.bags.bag import GAP, Bag
from cell_scene.replay.bags.storage import Topic, absolute
from cell_scene.replay.recorded_types import deserialize
from cell_scene.replay.routing import JOURNAL_TOPIC
from cell_scene.scene.snapshot import CellSnapshot, Reason
from cell_scene.sources.feed import SceneFeed
from cell_scene.timing import SECOND_NS
from cell_scene.trajectories.fields import Fields, trajectories_in
from cell_scene.trajectories.found import Found, Unreadable

_TYPES = re.compile(r"/((Joint|Display|Robot)Trajectory|(FollowJoint|Execute)Trajectory(Action|_|_Send)?Goal\w*)$")


class Recorded(NamedTuple):
    """``log_ns`` is when it was recorded, and ``into_ns`` how long after the bag's first message that was."""

    found: Found
    log_ns: int
    into_ns: int


class Recording(NamedTuple):
    """``problems`` say where trajectories may have been lost. ``has_scene``: it has some of the cell's inputs."""

    trajectories: list[Recorded]
    problems: list[Reason]
    has_scene: bool


def read_recording(cell: Cell, path: Path, options: ReplayOptions, topic_names: Collection[str] = ()) -> Recording:
    """Reads the named topics, or else all whose type holds a trajectory. Raises a CellSceneError if there is none."""
    with Bag(path) as bag:
        trajectories = []
        problems = []
        for log_ns, topic, raw in chain.from_iterable(bag.messages({each: each for each in _chosen(bag, topic_names)})):
            into_s = (log_ns - bag.start_ns) / SECOND_NS
            if topic is GAP or into_s < options.start_s or (options.end_s is not None and into_s > options.end_s):
                continue
            where = f"{topic.name} at {into_s:.3f} s"
            try:
                message = _plain(deserialize(topic, raw), where)
                trajectories += [Recorded(found, log_ns, log_ns - bag.start_ns) for found in trajectories_in(message)]
            except Malformed as cause:
                problems.append(Reason("SCENE_MESSAGE_MALFORMED", topic.name, f"{where} was not checked: {cause}."))
            except Unreadable as refusal:
                problems.append(Reason("SCENE_MESSAGE_MALFORMED", topic.name, str(refusal)))
        if not trajectories and not problems:
            raise Unreadable(str(path), "No trajectory with points was recorded.", "Try another topic or time.")
        inputs = [channel.topic for channel in SceneFeed(cell, 0, recorded=True).channels]
        wanted = {options.resolve(name) for name in (*inputs, JOURNAL_TOPIC)}
        return Recording(trajectories, [*bag.problems, *problems], any(topic.name in wanted for topic in bag.topics))


def scenes_at(cell: Cell, path: Path, options: ReplayOptions, moments_ns: Sequence[int]) -> Iterator[CellSnapshot]:
    """The latest snapshot at each of these rising times, which count from the bag's first message."""
    if not moments_ns:
        return
    # With no period, every joint state gives a snapshot. The robot is then where it really stood.
    whole = replace(options, start_s=0.0, end_s=None, period_s=options.period_s or 0.0)
    replay = Replay(cell, path, whole)
    snapshots = iter(replay)
    latest = next(snapshots)
    following = next(snapshots, None)
    for moment_ns in moments_ns:
        while following is not None and following.stamp_ns <= replay.origin_ns + moment_ns:
            latest = following
            following = next(snapshots, None)
        if latest.stamp_ns > replay.origin_ns + moment_ns:
            too_early = Reason("SCENE_MOTION_UNCHECKED", "", "The recorded scene begins only after this trajectory.")
            yield replace(latest, reasons=(*latest.reasons, too_early))
        else:
            yield latest


def _chosen(bag: Bag, topic_names: Collection[str]) -> list[Topic]:
    recorded = [topic.name for topic in bag.topics]
    names = set(map(absolute, topic_names))
    for name in sorted(names.difference(recorded)):
        remedy = did_you_mean(name, recorded).strip() or "Leave out --topic to check every trajectory."
        raise Unreadable(str(bag.path), f"The bag has no topic {name}.", remedy)
    if chosen := [topic for topic in bag.topics if (topic.name in names if names else _TYPES.search(topic.type))]:
        return chosen
    remedy = "Record the controller's joint_trajectory or MoveIt's display_planned_path, or name a topic with --topic."
    raise Unreadable(str(bag.path), "No topic in the bag is of a trajectory's type.", remedy)


def _plain(value: object, where: str) -> object:
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, list):
        return [_plain(each, where) for each in value]
    if not is_dataclass(value):
        return value
    message = Fields(where)
    names = (field.name for field in fields(value) if field.name != "__msgtype__")
    message.update((name, _plain(getattr(value, name), where)) for name in names)
    return message
