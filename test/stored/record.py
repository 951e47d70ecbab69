"""Writes a release's bags, and what it made of its cell files. Run it once, with that release on the path:

PYTHONPATH=RELEASE/src python test/stored/record.py test/stored/VERSION
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from cell_scene.cell.load import load_cell
from cell_scene.geometry.shapes import outline_of
from cell_scene.messages.definitions import typestore
from cell_scene.messages.detections import encode_detections
from cell_scene.messages.journal import JOURNAL_TYPE
from cell_scene.messages.snapshot import SnapshotCodec
from cell_scene.replay import replay
from cell_scene.replay.bags.storage import absolute
from cell_scene.replay.routing import SNAPSHOT_TYPE
from cell_scene.replay.simulation import simulate_cycle
from cell_scene.scene.offline import OfflineScene
from cell_scene.scene.summary import entities_json, joints_json
from cell_scene.sources.channels import TYPES, Kind
from cell_scene.sources.feed import SceneFeed

START_NS = 1_800_000_000 * 10**9
PERIOD_NS = 10**8
CELL_FILES = ("cell.yaml", "line.yaml", "modules/org.example.nest/module.yaml")


def rounded(value):
    return json.loads(json.dumps(value), parse_float=lambda text: round(float(text), 9) + 0.0)


def facts_of(cell):
    """What a cell file means, in terms that no later release may change."""
    snapshot = OfflineScene(cell).snapshot
    outlines = {name: outline_of(shapes) for name, shapes in cell.shapes.items()}
    shown = entities_json(snapshot)
    verbs = {
        f"{name}.{verb.name}": verb for name, each in cell.instances.items() for verb in each.capabilities.values()
    }
    facts = {
        "entities": {
            name: [each[key] for key in ("kind", "collision_role", "xyz", "xyzw")] for name, each in shown.items()
        },
        "bounds": {name: [each.min(axis=0).tolist(), each.max(axis=0).tolist()] for name, each in outlines.items()},
        "joints": joints_json(snapshot),
        "joint_names": dict(cell.joint_names),
        "aliases": dict(cell.registry.aliases),
        "targets": {name: [dict(verb.targets), dict(verb.settles_within)] for name, verb in verbs.items()},
        "allowed_contacts": sorted(map(sorted, cell.allowed_contacts)),
        "topics": vars(cell.topics),
        "planners": [vars(planner) for planner in cell.planners],
        "packml_sources": [source.name for source in cell.packml_sources],
        "plan": [step.label for step in cell.plan],
        "margin_m": cell.margin_m,
    }
    return rounded(facts)


def simulated(cell):
    """As `cell-scene simulate` writes it: the camera is silent while it sees nothing."""
    return [(START_NS + time_ns, *rest) for time_ns, *rest in simulate_cycle(cell, START_NS)]


def live_run(cell):
    """A recording of the provider and its inputs. It is restarted near the end, and its camera sends every frame."""
    inputs = simulated(cell)
    pictured = {time_ns for time_ns, topic, *_ in inputs if topic == "detections"}
    for time_ns in set(range(START_NS, inputs[-1][0], PERIOD_NS)) - pictured:
        inputs.append((time_ns, "detections", TYPES[Kind.DETECTIONS], encode_detections(time_ns, "world", [])))
    inputs.sort(key=lambda message: message[0])
    feed = SceneFeed(cell, 1, journal=True)
    restart_ns = inputs[-1][0] - 2 * 10**9
    published = b""
    for number, (time_ns, topic, type_name, raw) in enumerate(inputs):
        yield time_ns, topic, type_name, raw
        is_urgent = feed.feed(topic, raw, time_ns)
        is_last_of_its_moment = number + 1 == len(inputs) or inputs[number + 1][0] > time_ns
        if is_urgent or (is_last_of_its_moment and not time_ns % PERIOD_NS):
            if (snapshot := SnapshotCodec(cell).encode(feed.tick(time_ns))) != published:
                yield time_ns, "scene/snapshot", SNAPSHOT_TYPE, snapshot
            published = snapshot
            yield time_ns, "scene/journal", JOURNAL_TYPE, feed.take_journal()
            if restart_ns is not None and time_ns >= restart_ns:
                restart_ns = None
                feed = SceneFeed(cell, 2, journal=True)
                feed.recover(published, time_ns)


def write_bag(path, messages):
    with TemporaryDirectory() as scratch:
        writer = Writer(Path(scratch, "bag"), version=9, storage_plugin=StoragePlugin.MCAP)
        writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
        connections = {}
        with writer:
            for time_ns, topic, type_name, raw in messages:
                if topic not in connections:
                    connections[topic] = writer.add_connection(absolute(topic), type_name, typestore=typestore())
                writer.write(connections[topic], time_ns, raw)
        path.write_bytes(next(Path(scratch, "bag").glob("*.mcap")).read_bytes())


def outcome_of(result):
    """What a replay found, apart from padding and trust, which are the rules' to decide."""
    found = result.as_json()
    outcome = {key: found[key] for key in ("source", "messages", "duration_s", "epoch", "problems")}
    return rounded(outcome | {"recorded": (found["comparison"] or {}).get("recorded")})


def main(folder):
    expected = {name: facts_of(load_cell(folder / name)) for name in CELL_FILES}
    cell = load_cell(folder / "cell.yaml")
    for name, messages in (("simulated.mcap", simulated(cell)), ("live_run.mcap", live_run(cell))):
        write_bag(folder / name, messages)
        result = replay(cell, folder / name)
        print(name, result.verdict, result.as_json()["comparison"])
        expected[name] = outcome_of(result)
    lines = (f"{json.dumps(name)}: {json.dumps(each)}" for name, each in expected.items())
    (folder / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
