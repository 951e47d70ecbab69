from cell_scene.model.cell import Instance
from cell_scene.timing import to_ns


def least_gap_ns(owner: Instance) -> int:
    return to_ns(owner.max_age_s / 5)
