"""Finds where a new cell can start: a posture for each instance in which nothing collides."""

from collections.abc import Mapping, Sequence

from cell_scene.model.cell import Cell
from cell_scene.planners.checks import Checker
from cell_scene.scene.offline import OfflineScene

type Posture = Mapping[str, float]


def clear_start(
    cell: Cell, candidates: Mapping[str, Sequence[Posture]], together: Sequence[Mapping[str, int]]
) -> dict[str, int]:
    """Chooses one candidate for each instance, so that the fewest bodies meet. An earlier one wins a tie.

    Args:
        cell: The cell.
        candidates: For each instance, its postures: radians or metres by cell-wide joint name.
        together: Choices for all instances at once, to try where changing one at a time finds nothing clear.

    Returns:
        The index of each instance's choice.
    """
    scene = OfflineScene(cell)
    checker = Checker(cell)

    def contacts_at(choice: Mapping[str, int]) -> int:
        positions = {joint: each for name, index in choice.items() for joint, each in candidates[name][index].items()}
        return len(checker.check_state(scene.move(positions)).contacts)

    best = dict.fromkeys(candidates, 0)
    fewest = contacts_at(best)
    has_improved = True
    while has_improved:
        has_improved = False
        for name, postures in candidates.items():
            for index in range(len(postures)):
                if not fewest:
                    return best
                if (count := contacts_at(best | {name: index})) < fewest:
                    best[name] = index
                    fewest = count
                    has_improved = True
    if not fewest:
        return best
    return next((dict(choice) for choice in together if not contacts_at(choice)), best)
