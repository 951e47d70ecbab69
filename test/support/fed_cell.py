"""The gantry and nest of the live tests with more kinds of object, and a feed on it that keeps its own time."""

import re

from cell_scene.actuation.packml import State
from cell_scene.cell.load import load_cell
from cell_scene.sources.feed import SceneFeed
from support import messages
from support.live_cell import write_cell
from support.messages import ns, row

WALL_S = 1_800_000_000
BOX = "collision_role: dynamic, geometry: [{shape: box, size: [20, 20, 20], units: mm}]"
MORE = f"""\
  - {{entity_id: tray, {BOX}, pose_topic: tray_pose, present: false}}
  - {{entity_id: bolt_1, {BOX}, pool: bolt}}
  - {{entity_id: bolt_2, {BOX}, pool: bolt}}
  - {{entity_id: blank, {BOX}, pose: {{xyz_mm: [0, 900, 0]}}}}
ignored_detections: [person]
"""
FAR = row(0.0, 2.0)


def fed_cell(folder, triggered=("detections", "/tf", "tray_pose"), more=MORE, **changes):
    """Its sources may be silent about what is absent, unless they are left out of ``triggered``."""
    topics = [topic for topic in triggered if topic != "tray_pose" or topic in more]
    path = write_cell(folder, more=more, triggered=topics, **changes)
    text = re.sub(r"max_age_s: [\d.]+", "max_age_s: 0.5", path.read_text())
    path.write_text(text.replace("own_clocks: [/tf]\n", "").replace("    max_speed_mm_s: 50\n", ""))
    return load_cell(path)


def objects_cell(folder, frames, world="world"):
    """Nothing but boxes, each on the TF frame of its name."""
    entries = "".join(f"  - {{entity_id: {frame}, frame: {frame}, {BOX}}}\n" for frame in frames)
    path = folder / "objects.yaml"
    path.write_text(
        f"world_frame: {world}\nscene_binding:\n  contract_id: c\n  registry_id: r\n  rigid_objects:\n{entries}"
    )
    return path


class Fed:
    """Times are seconds. A stamp is the receiving time unless it is given."""

    def __init__(self, cell, **options):
        self.feed, self.now_s = SceneFeed(cell, **options), 0.0

    @property
    def now_ns(self):
        return ns(WALL_S) + ns(self.now_s)

    def at(self, now_s):
        self.now_s = now_s
        return self

    def stamp(self, stamp_s):
        return self.now_ns if stamp_s is None else ns(stamp_s)

    def send(self, topic, raw):
        self.feed.feed(topic, raw, self.now_ns)
        return self

    def tf(self, child="pallet_link", pose=FAR, parent="world", stamp_s=None):
        return self.send("/tf", messages.tf((self.stamp(stamp_s), parent, child, pose)))

    def static(self, child, pose, parent="world"):
        return self.send("/tf_static", messages.tf((0, parent, child, pose)))

    def joints(self, stamp_s=None, frame="", **positions):
        return self.send("joint_states", messages.joints(self.stamp(stamp_s), positions, frame))

    def see(self, *found, frame="world", stamp_s=None):
        return self.send("detections", messages.detections(self.stamp(stamp_s), frame, *found))

    def status(self, state, capability="", instance="nest1", stamp_s=None, **optional):
        return self.send("packml", messages.status(self.stamp(stamp_s), instance, state, capability, **optional))

    def run(self, capability):
        return self.status(State.EXECUTE, capability).status(State.COMPLETE, capability)

    def tick(self):
        return self.feed.tick(self.now_ns)


def codes(reasons):
    return [reason.code for reason in reasons]


def xyz(snapshot, entity):
    return snapshot.pose_of(entity)[:3, 3].round(9).tolist()
