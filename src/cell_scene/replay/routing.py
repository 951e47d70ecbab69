"""Matches a bag's topics to the cell's, and names what the cell expects and the bag lacks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from cell_scene.errors import CellSceneError, did_you_mean, near_matches
from cell_scene.messages.cdr import Malformed
from cell_scene.replay.bags.storage import Topic
from cell_scene.replay.options import ReplayOptions
from cell_scene.replay.waits import DECISIONS_TOPIC
from cell_scene.scene.snapshot import Reason
from cell_scene.sources.channels import Channel, Kind
from cell_scene.sources.feed import SceneFeed
from cell_scene.sources.joint_states import message_names, undriven_joints

SNAPSHOT_TOPIC = "scene/snapshot"
SNAPSHOT_TYPE = "cell_scene_ros/msg/SceneSnapshot"
JOURNAL_TOPIC = "scene/journal"

_MOST_JOINT_NAMES = 12
_OLD_TYPE_NAMES = {"tf/msg/tfMessage": "tf2_msgs/msg/TFMessage", "roslib/msg/Clock": "rosgraph_msgs/msg/Clock"}


@dataclass(slots=True)
class Route:
    """``topic`` is the cell's name for it. ``convert`` turns a variant of the type into ours."""

    topic: str
    kind: Kind
    convert: Callable[[bytes], bytes] | None = None


def routes_for(
    channels: Sequence[Channel], topics: Sequence[Topic], options: ReplayOptions, problems: list[Reason]
) -> dict[Topic, Route]:
    _check_remaps([*(channel.topic for channel in channels), SNAPSHOT_TOPIC, JOURNAL_TOPIC, DECISIONS_TOPIC], options)
    routes = {}
    for channel in channels:
        for topic in (topic for topic in topics if topic.name == options.resolve(channel.topic)):
            try:
                routes[topic] = _route(channel, topic, problems)
            except Malformed as cause:
                problems.append(Reason("SCENE_TOPIC_UNREADABLE", topic.name, f"{topic.name} was left out: {cause}."))
    return routes


def _check_remaps(names: list[str], options: ReplayOptions) -> None:
    resolved = [options.in_namespace(name) for name in names]
    for old in options.remaps:
        if options.in_namespace(old) not in resolved:
            hint = did_you_mean(options.in_namespace(old), resolved) or f" It has: {', '.join(resolved)}."
            raise CellSceneError(f"Cannot remap {old}: the cell has no such topic.{hint} Write CELL_TOPIC:=BAG_TOPIC.")


def _route(channel: Channel, topic: Topic, problems: list[Reason]) -> Route:
    if topic.encoding not in ("cdr", "ros1"):
        raise Malformed(f"its encoding is {topic.encoding!r}")
    is_a_status = channel.kind is Kind.PACKML and topic.type.endswith("/PackMLStatus")
    if not is_a_status and _OLD_TYPE_NAMES.get(topic.type, topic.type) != channel.type:
        raise Malformed(f"it is a {topic.type}, and the cell expects a {channel.type}")
    if channel.kind not in (Kind.PACKML, Kind.DETECTIONS) or not topic.definition:
        return Route(channel.topic, channel.kind)
    from cell_scene.replay import recorded_types  # Slow to import, and most topics need no definition.

    if recorded_types.is_as_we_know_it(topic):
        return Route(channel.topic, channel.kind)
    if not is_a_status:
        raise Malformed("its definition is not that of vision_msgs 4")
    if unread := recorded_types.unread_status_fields(topic):
        text = (
            f"The PackMLStatus on {topic.name} has fields that ours lacks, and they are not read: {', '.join(unread)}."
        )
        problems.append(Reason("SCENE_FIELDS_UNREAD", topic.name, text))
    return Route(channel.topic, channel.kind, partial(recorded_types.as_our_status, topic))


def what_is_lacking(feed: SceneFeed, topics: Sequence[Topic], options: ReplayOptions) -> Iterator[Reason]:
    """Judged once the feed has had all the messages."""
    cell = feed.cell
    for channel in feed.channels:
        if channel.topic not in feed.topics_heard and (need := _need_for(feed, channel)):
            yield _lacking_topic(options.resolve(channel.topic), channel, need, topics)
    for name, why in feed.frames.unconnected().items():
        yield Reason("SCENE_FRAME_MISSING", name, f"{name} cannot be placed. {why}")
    yield from _missing_joints(feed)
    if cell.topics.packml in feed.topics_heard:
        for name in (name for name in _reporting_instances(feed) if name not in feed.statuses.instances):
            yield Reason("SCENE_INSTANCE_MISSING", name, f"No PackML status is about {name}.")


def _missing_joints(feed: SceneFeed) -> Iterator[Reason]:
    cell = feed.cell
    known: dict[str, str] = {}
    for topic in feed.topics_heard.intersection(cell.topics.joint_states):
        known |= cell.joint_names_on(topic)
    heard = feed.joint_states.names_heard
    measured = feed.joint_states.joints_heard
    spare = sorted(heard - known.keys())
    names = message_names(cell)
    for joint in undriven_joints(cell) if heard else ():
        if joint in measured:
            continue
        name = names.get(joint, joint)
        text = f"No joint state names {name!r}.{did_you_mean(name, spare)}"
        if spare:
            instance = cell.instance_of_link[cell.kinematics.movable[cell.kinematics.column[joint]].child].name
            text += (
                f" The bag has {_some_of(spare, _MOST_JOINT_NAMES)}. Give {instance} the key "
                f"joint_names: {{{joint.removeprefix(f'{instance}__')}: NAME_IN_THE_BAG}}."
            )
        yield Reason("SCENE_JOINT_MISSING", joint, text)


def _some_of(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def unread_sightings(feed: SceneFeed, problems: Sequence[Reason], options: ReplayOptions) -> Iterator[Reason]:
    """An object that starts absent is missed by nobody, so a topic that could show it must not go unread."""
    left_out = {problem.subject for problem in problems if problem.code == "SCENE_TOPIC_UNREADABLE"}
    for channel in feed.channels:
        if (topic := options.resolve(channel.topic)) in left_out:
            objects = (feed.cell.objects.get(name) for name in _need_for(feed, channel))
            if absent := [spec.entity_id for spec in objects if spec is not None and not spec.present]:
                text = f"{topic} could not be read, and may show {absent[0]} in the cell."
                yield Reason("SCENE_MOTION_UNCHECKED", topic, text)


def _need_for(feed: SceneFeed, channel: Channel) -> list[str]:
    """What depends on a channel."""
    specs = feed.cell.objects.values()
    heard = feed.topics_heard
    match channel.kind:
        case Kind.TF:
            return list(feed.frames.unconnected())
        case Kind.TF_STATIC if feed.cell.topics.tf in heard:
            return list(feed.frames.unconnected())
        case Kind.JOINT_STATES:
            measured = feed.joint_states.joints_heard
            return [joint for joint in undriven_joints(feed.cell) if joint not in measured]
        case Kind.DETECTIONS:
            return [spec.entity_id for spec in specs if spec.pose is None and not spec.frame and not spec.pose_topic]
        case Kind.POSE:
            return [spec.entity_id for spec in specs if spec.pose_topic == channel.topic]
        case Kind.PACKML:
            return _reporting_instances(feed)
        case Kind.MAPPED:
            return feed.instances_on(channel.topic)
    return []


def _lacking_topic(name: str, channel: Channel, need: list[str], topics: Sequence[Topic]) -> Reason:
    others = [topic for topic in topics if topic.name != name]
    same_type = [topic.name for topic in others if topic.type == channel.type and topic.name != "/tf_static"]
    same_type = [] if channel.kind is Kind.TF_STATIC else same_type
    near = list(dict.fromkeys(same_type or near_matches(name, (topic.name for topic in others))))[:3]
    hint = f" Did you mean {' or '.join(near)}? Then add {_option_for(channel.topic, near[0])}" if near else ""
    needed_for = _some_of(need, 3)
    return Reason("SCENE_TOPIC_MISSING", name, f"The bag has no messages on {name}, needed for {needed_for}.{hint}")


def _option_for(topic: str, in_bag: str) -> str:
    namespace = in_bag.removesuffix(f"/{topic}")
    return f"--remap {topic}:={in_bag}" if namespace in ("", in_bag) else f"--namespace {namespace}"


def _reporting_instances(feed: SceneFeed) -> list[str]:
    """Those that move something, and that no mapped topic reports on."""
    mapped = {
        name for channel in feed.channels if channel.kind is Kind.MAPPED for name in feed.instances_on(channel.topic)
    }
    return [
        name
        for name, instance in feed.cell.instances.items()
        if name not in mapped and any(each.targets or each.attaches for each in instance.capabilities.values())
    ]
