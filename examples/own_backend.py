"""A back end for a planner that cell_scene does not know. Here the planner is a dictionary."""

from cell_scene import Contract, ContractBroken, OfflineScene, load_cell
from cell_scene.example import EXAMPLE_CELL
from cell_scene.planners.backend import Backend, HeldBody, Holding


class ToyPlanner:
    """Stands for your planner's own collision world."""

    def __init__(self):
        self.solids = {}  # By name: the shapes, their pose, and the robot link that carries them or None.
        self.allowed_pairs = set()


class ToyBackend(Backend):
    def __init__(self, cell, planner):
        super().__init__(cell, planner)
        self.toy = ToyPlanner()

    def apply(self, world, change):
        gone = change.removed
        if change.whole:
            gone = [name for name in self.cell.entity_ids if name not in world]
        for name in gone:
            self.toy.solids.pop(name, None)
        for name in (*change.reshaped, *change.repadded, *change.moved):
            body = world[name]
            self.toy.solids[name] = self.represent(body), body.pose, body.carrier
        if change.pairs:
            self.toy.allowed_pairs = set(world.exempt)

    def read_back(self, entity_ids=None):
        names = self.toy.solids if entity_ids is None else entity_ids
        bodies = {name: HeldBody(*self.toy.solids[name]) for name in names if name in self.toy.solids}
        return Holding(bodies, frozenset(self.toy.allowed_pairs))


def main():
    cell = load_cell(EXAMPLE_CELL)
    scene = OfflineScene(cell)
    backend = ToyBackend(cell, cell.planners[0])
    contract = Contract(backend)

    contract.sync(scene.snapshot)
    contract.sync(scene.begin("nest1", "clamp"))
    print(f"the planner holds {len(backend.toy.solids)} bodies at revision {contract.applied.revision}")

    # Another program puts an object into the planner, which the cell knows nothing of.
    backend.toy.solids["toolbox"] = backend.toy.solids["pallet"]
    try:
        contract.verify()
    except ContractBroken as breach:
        print("caught:", *breach.problems)


if __name__ == "__main__":
    main()
