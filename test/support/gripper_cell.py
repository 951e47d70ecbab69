"""The example cell's provider, told of its arm, its part and its modules step by step."""

from cell_scene.actuation.packml import State, Status
from cell_scene.cell.load import load_cell
from cell_scene.example import EXAMPLE_CELL
from cell_scene.scene.provider import CellProvider
from cell_scene.timing import to_ns

CELL = load_cell(EXAMPLE_CELL)
AT_PALLET, AT_NEST = CELL.plan[0].path[-1], CELL.plan[2].path[-1]
HOME = CELL.initial_positions[CELL.columns_of("robot1")]
ON_PALLET = CELL.objects["part"].nominal_pose


class Live:
    def __init__(self, cell=CELL):
        self.provider, self.now_ns, self.arm = CellProvider(cell), 0, HOME

    def step(self, arm=None, part=None, seconds=0.1):
        self.now_ns += to_ns(seconds)
        self.arm = self.arm if arm is None else arm
        self.provider.observe_joints(CELL.columns_of("robot1"), self.arm, self.now_ns)
        self.provider.observe_poses([0], CELL.objects["pallet"].nominal_pose[None], self.now_ns, now_ns=self.now_ns)
        if part is not None:
            self.provider.observe_poses([1], part[None], self.now_ns, now_ns=self.now_ns)
        return self.provider.tick(self.now_ns)

    def say(self, state, name="", instance="gripper1", **keys):
        self.provider.observe_status(Status(instance, state, name, **keys), self.now_ns)
        return self.provider.tick(self.now_ns)

    def run(self, name, instance="gripper1"):
        self.say(State.EXECUTE, name, instance)
        return self.say(State.COMPLETE, name, instance)


def why(snapshot):
    return [reason.code for reason in snapshot.reasons]


def padding_m(snapshot, name="part"):
    return snapshot.padding_m[snapshot.cell.entity_row[name]]
