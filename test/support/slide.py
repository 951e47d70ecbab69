"""A slide with three positions and its provider, on a clock that the test keeps."""

from cell_scene.actuation.packml import State, Status
from cell_scene.scene.provider import CellProvider
from cell_scene.timing import to_ns
from support.cells import CellFiles, binding, capability, joint, link, placed, rigid_object

HOME = (0, 0)
MIDDLE = (10, 10)
END = (20, 20)
TRAVEL = (0, 30)
SWITCH = {"when": "at_home == true", "joint": "slide", "proves": [0, 1], "units": "mm"}


class Slide:
    """A 30 mm slide with three positions, so that a stroke differs from the whole travel."""

    def __init__(self, folder, home_postconditions=(), **settings):
        files = CellFiles(folder)
        urdf = link("body") + link("sled", (0.02,) * 3) + joint("slide", "prismatic", "body", "sled", limits=(0, 0.03))
        capabilities = [
            capability("home", ("slide", 0, "mm"), postconditions=list(home_postconditions)),
            capability("middle", ("slide", 10, "mm"), postconditions=["parked == true"]),
            capability("end", ("slide", 20, "mm")),
            capability("blow"),
        ]
        module = files.module("slide", urdf, capabilities=capabilities, signals=["parked", "at_home"])
        part = rigid_object("part", pose={"xyz_mm": [0, 0, 500]})
        modules = [placed("s1", module, **settings), placed("s2", module, (0, 200, 0))]
        self.provider = CellProvider(files.load(modules=modules, scene_binding=binding(part)))
        self.now_ns = 0

    def wait(self, seconds):
        self.now_ns += to_ns(seconds)
        return self.range

    def say(self, state, name="", instance="s1", **keys):
        self.now_ns += to_ns(0.01)
        self.provider.observe_status(Status(instance, state, name, **keys), self.now_ns)
        return self.range

    def run(self, name, **keys):
        for state in (State.IDLE, State.STARTING, State.EXECUTE, State.COMPLETING, State.COMPLETE):
            self.say(state, name, **keys)
        return self.range

    def measure(self, position_mm):
        self.provider.observe_joints(
            [self.provider.cell.kinematics.column["s1__slide"]], [position_mm / 1e3], self.now_ns
        )
        return self.range

    @property
    def snapshot(self):
        return self.provider.tick(self.now_ns)

    @property
    def range(self):
        return tuple(round(end * 1e3, 6) for end in self.snapshot.range_of("s1", "slide"))

    @property
    def notices(self):
        return [notice.code for notice in self.snapshot.notices]
