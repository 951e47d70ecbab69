"""A cell of two fixtures whose state comes from a PLC, and its provider."""

from types import SimpleNamespace

from cell_scene.cell.build.plc_sources import plc_source_of
from cell_scene.cell.files.packml_sources import PackMLSource
from cell_scene.scene.provider import CellProvider
from cell_scene.sources.packml import mapped_topics
from support.worlds import SLIDES, Draft, at, box

OPEN, CLAMPED, STROKE, WHOLE = (0.0, 0.0), (0.006, 0.006), (0.0, 0.006), (-0.002, 0.012)


def plc_cell(*sources):
    """`nest` has a jaw (clamp, unclamp) and a table (raise, lower); `gate` has a jaw alone."""
    draft = Draft()
    for name, x in (("nest", 0), ("gate", 1)):
        draft.link(f"{name}__base", None, at((x, 0, 0)), box((0.1, 0.1, 0.1)))
        draft.link(f"{name}__jaw", f"{name}__base", at((0, 0, 0.1)), box((0.01,) * 3), kind=SLIDES, limits=WHOLE)
        draft.verb(name, "clamp", {f"{name}__jaw_joint": 0.006})
        draft.verb(name, "unclamp", {f"{name}__jaw_joint": 0.0})
    draft.link("nest__table", "nest__base", at((0, 0, 0.2)), box((0.01,) * 3), kind=SLIDES, limits=WHOLE)
    draft.verb("nest", "raise", {"nest__table_joint": 0.006})
    draft.verb("nest", "lower", {"nest__table_joint": 0.0})
    return draft.cell(packml_sources=tuple(plc_source_of(PackMLSource.model_validate(each)) for each in sources))


class TopicPlc:
    """Publishes its fields, 10 ms apart, on a mapped topic; fields keep their value until they are set again."""

    def __init__(self, **settings):
        self.cell = plc_cell({"topic": "/plc", "type": "plc_msgs/msg/Tags", **settings})
        self.provider, (self.topic,) = CellProvider(self.cell), mapped_topics(self.cell)
        self.fields, self.now_ns = {}, 0

    def send(self, **fields):
        self.fields |= fields
        self.now_ns += 10_000_000
        self.topic.hear(SimpleNamespace(**self.fields), self.provider, self.now_ns)
        return self.wait(0)

    def wait(self, seconds):
        self.now_ns += int(seconds * 1e9)
        self.snapshot = self.provider.tick(self.now_ns)
        return self.range_of("nest")

    def range_of(self, instance, joint="jaw"):
        return self.snapshot.range_of(instance, f"{joint}_joint")

    @property
    def notices(self):
        return " ".join(map(str, self.snapshot.notices))
