"""PLCs that run the PackML machine for each capability, through the real provider."""

from types import SimpleNamespace

import numpy as np
import pytest
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from support.plc import CLAMPED, OPEN, STROKE, WHOLE, TopicPlc, plc_cell

from cell_scene.actuation.code_tables import PACKML_MSGS
from cell_scene.actuation.packml import State
from cell_scene.sources.feed import SceneFeed

NAMED = {"nest": {"capability": "verb"}}


def opened(**settings):
    plc = TopicPlc(**{"codes": "standard", "state": "state", "modules": NAMED, **settings})
    plc.send(state=4, verb="unclamp", mode=1, cycle=0, beat=0)
    plc.send(beat=1)
    assert plc.send(state=17, cycle=1) == OPEN
    return plc


@pytest.mark.parametrize(
    ("codes", "idle", "execute", "complete", "aborted"),
    [
        ("standard", 4, 6, 17, 9),
        ("packml_msgs", 4, 6, 106, 9),
        ("ocm", 0, 2, 4, 6),
        ({-1: "aborted", 0: "idle", 10: "execute", 20: "complete"}, 0, 10, 20, -1),
    ],
)
def test_a_cycle_in_each_table(codes, idle, execute, complete, aborted):
    plc = TopicPlc(codes=codes, state="state", modules=NAMED)
    sent = [
        (idle, ""),
        (execute, "unclamp"),
        (complete, ""),
        (idle, ""),
        (execute, "clamp"),
        (complete, "clamp"),
        (aborted, ""),
    ]
    assert [plc.send(state=state, verb=verb) for state, verb in sent] == [
        WHOLE,
        WHOLE,
        OPEN,
        OPEN,
        STROKE,
        CLAMPED,
        WHOLE,
    ]


def test_packml_msgs_has_all_the_states():
    assert sorted(PACKML_MSGS.values()) == list(State)


@pytest.mark.parametrize(
    ("codes", "complete", "code"),
    [("packml_msgs", 106, 15), ("packml_msgs", 106, 1), ("standard", 17, 100), ("standard", 17, -262)],
)
def test_a_code_of_another_table_widens_and_is_reported_raw(codes, complete, code):
    plc = TopicPlc(codes=codes, state="state", modules=NAMED)
    plc.send(state=6, verb="clamp")
    assert plc.send(state=complete) == CLAMPED
    assert plc.send(state=code) == WHOLE
    assert "SCENE_PACKML_STATE_UNKNOWN" in plc.notices
    assert f"state code {code} " in plc.notices


def test_capabilities_by_number():
    plc = TopicPlc(codes="standard", state="state", modules={"nest": {"capability": "recipe", "numbers": {7: "clamp"}}})
    plc.send(state=6, recipe=7)
    assert plc.send(state=17, recipe=0) == CLAMPED
    assert plc.send(state=6, recipe=8) == WHOLE
    assert "number 8" in plc.notices


@pytest.mark.parametrize(("mode", "expected"), [(1, OPEN), (4, OPEN), (3, WHOLE), (0, WHOLE)])
def test_only_the_listed_modes_are_production(mode, expected):
    assert opened(mode="mode", production_modes=[1, 4]).send(mode=mode) == expected


def test_a_counter_that_starts_at_zero_shows_a_missed_run():
    plc = opened(modules={"nest": {"capability": "verb", "cycle": "cycle"}})
    assert plc.send(cycle=0) == WHOLE
    assert "SCENE_PACKML_RUN_MISSED" in plc.notices


def test_silence_kills_a_source_after_its_watchdog_or_else_ten_seconds():
    plc = opened()
    assert (plc.wait(9.9), plc.wait(0.2)) == (OPEN, WHOLE)
    plc = opened(watchdog_s=0.5)
    assert (plc.wait(0.49), plc.wait(0.02)) == (OPEN, WHOLE)


def test_a_frozen_keep_alive_is_a_dead_source_though_messages_go_on():
    plc = opened(watchdog_s=0.2, keep_alive="beat")
    assert {plc.send(beat=i // 5 % 2) for i in range(100)} == {OPEN}
    frozen = [plc.send(beat=7) for _ in range(40)]
    assert (set(frozen[:21]), set(frozen[21:])) == ({OPEN}, {WHOLE})
    assert "beat was still" in plc.notices
    assert [plc.send(state=state) for state in (4, 6, 17)] == [WHOLE] * 3
    assert [plc.send(state=state, beat=state) for state in (4, 6, 17)] == [WHOLE, WHOLE, OPEN]


def test_one_message_drives_many_modules_and_carries_their_signals():
    signals = {"present": {"field": "word", "bit": 2}, "force": "analog[1]", "ok": {"field": "text", "equals": "ok"}}
    modules = {
        name: {"state": f"units[{i}].state", "always_runs": "clamp", "signals": signals}
        for i, name in enumerate(("nest", "gate"))
    }
    plc = TopicPlc(codes="standard", modules=modules)
    heard = []
    recorder = SimpleNamespace(observe_status=lambda status, _: heard.append(status))
    units = [SimpleNamespace(state=np.uint8(17)), SimpleNamespace(state=b"\x06")]
    plc.topic.hear(SimpleNamespace(units=units, word=np.int16(-4), analog=np.array([0, 2.5]), text="no"), recorder, 0)
    assert [(status.instance, status.state) for status in heard] == [("nest", 17), ("gate", 6)]
    assert heard[0].signals == {"present": True, "force": 2.5, "ok": False}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"state": 6.5}, "6.5, not a whole number"),
        ({"state": float("nan")}, "nan"),
        ({"state": "6"}, "'6'"),
        ({"verb": 3}, "give `numbers`"),
    ],
)
def test_a_value_of_the_wrong_kind_widens_and_says_so(fields, cause):
    plc = opened()
    assert plc.send(**fields) == WHOLE
    assert cause in plc.notices


def test_a_field_that_the_message_lacks_is_named():
    plc = TopicPlc(codes="standard", state="statee", modules=NAMED)
    plc.send(state=6, verb="clamp")
    assert "has no field statee (did you mean 'state'?)" in plc.notices


def test_packml_msgs_and_a_plain_integer_from_raw_bytes():
    store = get_typestore(Stores.ROS2_JAZZY)
    status = "builtin_interfaces/Time stamp\nState state\nint16 sub_state\nMode mode\nint32 error\nint32 sub_error"
    for name, text in {"State": "int8 val", "Mode": "int8 val", "Status": status}.items():
        store.register(get_types_from_msg(text, f"packml_msgs/msg/{name}"))
    numbered = {"nest": {"capability": "sub_state", "numbers": {1: "clamp"}}}
    cell = plc_cell(
        {"topic": "/nest/status", "type": "packml_msgs/msg/Status", "codes": "packml_msgs", "modules": numbered},
        {"topic": "gate", "type": "std_msgs/msg/Int32", "codes": "ocm", "modules": {"gate": {"always_runs": "clamp"}}},
    )
    feed = SceneFeed(cell, deserializer=lambda _, type_name: lambda raw: store.deserialize_cdr(raw, type_name))

    def make(type_name, *fields):
        return store.types[type_name](*fields)

    def send(topic, message):
        assert feed.feed(topic, bytes(store.serialize_cdr(message, message.__msgtype__)), 0)

    def jaws():
        return [feed.tick(0).range_of(name, "jaw_joint") for name in ("nest", "gate")]

    stamp, automatic = make("builtin_interfaces/msg/Time", 0, 0), make("packml_msgs/msg/Mode", 1)
    for ros_code, ocm_code in ((6, 2), (106, 4)):
        send(
            "/nest/status",
            make("packml_msgs/msg/Status", stamp, make("packml_msgs/msg/State", ros_code), 1, automatic, 0, 0),
        )
        send("gate", make("std_msgs/msg/Int32", ocm_code))
    assert jaws() == [CLAMPED, CLAMPED]
    feed.feed("gate", b"\0\1\0\0\1", 0)
    assert jaws() == [CLAMPED, WHOLE]
    feed.topic_lost("/nest/status", 0)
    assert jaws() == [WHOLE, WHOLE]
