"""Messages by the definitions that a bag carries, which need not be ours."""

import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

from rosbags.interfaces import Nodetype
from rosbags.interfaces.typing import FieldDesc, Typesdict
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_idl, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from cell_scene.actuation.packml import Status
from cell_scene.messages.cdr import Malformed
from cell_scene.messages.definitions import typestore
from cell_scene.replay.bags.storage import Topic
from cell_scene.sources.status import encode_status
from cell_scene.timing import SECOND_NS

_IDL_PART = re.compile(r"^={80}\nIDL: .*\n", re.MULTILINE)
_MOST_UNROLLED = 4096
_CYCLE_NAMES = ("cycle", "cycle_count", "cycle_counter")
_STATUS_FIELDS = {
    *("header", "instance", "state", "capability", "mode", "unit_mode", *_CYCLE_NAMES, "watchdog_s", "source_lost"),
    *("signal_names", "signal_values", "text_signal_names", "text_signal_values", "why_unknown"),
}


@cache
def _types_of(topic: Topic) -> Typesdict:
    """The topic's type and all that it holds: as the bag defines them, else as the standard does. Raises Malformed."""
    standard = get_typestore(Stores.ROS1_NOETIC) if topic.encoding == "ros1" else typestore()
    try:
        if _IDL_PART.match(topic.definition):
            parts = map(get_types_from_idl, _IDL_PART.split(topic.definition)[1:])
            own = {name: fields for part in parts for name, fields in part.items()}
        else:
            own = get_types_from_msg(topic.definition, topic.type) if topic.definition else {}
    except (TypesysError, RecursionError):
        raise Malformed(f"the bag's definition of {topic.type} cannot be read") from None
    types: Typesdict = {}
    waiting = [topic.type]
    while waiting:
        if (definition := own.get(name := waiting.pop()) or standard.fielddefs.get(name)) is None:
            raise Malformed(f"the bag has no definition of {name}")
        types[name] = definition
        if sum(map(_unrolled_length, (field for _, field in definition[1]))) > _MOST_UNROLLED:
            raise Malformed(f"the fixed arrays of {name} have over {_MOST_UNROLLED} strings or messages")
        elements = (
            field[1][0] if field[0] in (Nodetype.ARRAY, Nodetype.SEQUENCE) else field for _, field in definition[1]
        )
        waiting += [inner for _, inner in elements if isinstance(inner, str) and inner not in types]
    return types


def _unrolled_length(field: FieldDesc) -> int:
    """rosbags generates code for each element of a fixed array, unless they are numbers."""
    if field[0] != Nodetype.ARRAY:
        return 0
    (kind, element), length = field[1]
    return length if kind == Nodetype.NAME or element[0] == "string" else 0


@cache
def _store_of(topic: Topic) -> Typestore:
    store = get_typestore(Stores.EMPTY)
    try:
        store.register(_types_of(topic))
        store.get_msgdef(topic.type)
    except (TypesysError, RecursionError, SyntaxError):
        raise Malformed(f"the bag's definition of {topic.type} cannot be read") from None
    return store


def deserialize(topic: Topic, raw: bytes) -> Any:
    store = _store_of(topic)
    try:
        return (store.deserialize_ros1 if topic.encoding == "ros1" else store.deserialize_cdr)(raw, topic.type)
    except (SerdeError, AssertionError, IndexError) as error:
        raise Malformed(f"it does not fit its definition ({error})") from None


def deserializer(topics: Sequence[Topic], resolved_name: str, type_name: str) -> Callable[[bytes], Any]:
    """By the definition of that topic; failing that, of any of its type, as when only a journal holds the topic."""
    alike = [topic for topic in topics if topic.type == type_name]
    named = [topic for topic in alike if topic.name == resolved_name]
    return partial(deserialize, (named or alike or [Topic(resolved_name, type_name, "cdr")])[0])


def is_as_we_know_it(topic: Topic) -> bool:
    """Whether our own decoder reads it."""
    if topic.encoding != "cdr":
        return False
    known = typestore().fielddefs
    return all(name in known and known[name][1] == fields for name, (_, fields) in _types_of(topic).items())


def unread_status_fields(topic: Topic) -> list[str]:
    """Of another variant of PackMLStatus. Raises Malformed if it lacks what every variant must have."""
    fields = [name for name, _ in _types_of(topic)[topic.type][1]]
    if missing := {"instance", "state"} - set(fields):
        raise Malformed(f"its definition has no field {' or '.join(sorted(missing))}")
    return [name for name in fields if name not in _STATUS_FIELDS]


def as_our_status(topic: Topic, raw: bytes) -> bytes:
    """Fields are matched by name. Empty if the message is malformed, which the feed then reports."""
    try:
        fields = vars(deserialize(topic, raw))
        stamp = fields["header"].stamp if "header" in fields else None
        signals = {
            name: value if isinstance(value, str) else float(value)
            for kind in ("signal", "text_signal")
            if f"{kind}_names" in fields and f"{kind}_values" in fields
            for name, value in zip(fields[f"{kind}_names"], fields[f"{kind}_values"], strict=True)
        }
        status = Status(
            fields["instance"],
            fields["state"],
            fields.get("capability", ""),
            fields.get("mode", fields.get("unit_mode", 0)),
            next((fields[name] for name in _CYCLE_NAMES if name in fields), 0),
            signals,
            fields.get("why_unknown", ""),
        )
        stamp_ns = stamp.sec * SECOND_NS + stamp.nanosec if stamp else 0
        return encode_status(status, stamp_ns, fields.get("watchdog_s", 0.0), fields.get("source_lost", False))
    except (Malformed, AttributeError, TypeError, ValueError):
        return b""
