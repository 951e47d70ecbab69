"""From a back end's name to the back end. Each built-in one is imported only when it is asked for."""

from cell_scene.errors import CellSceneError, did_you_mean
from cell_scene.model.cell import Cell, Planner
from cell_scene.planners.backend import Backend, Factory, registered_backends


def _tesseract(cell: Cell, planner: Planner) -> Backend:
    from cell_scene.planners.tesseract.backend import TesseractBackend

    return TesseractBackend(cell, planner)


def create_backend(cell: Cell, planner: Planner) -> Backend:
    """Makes the back end that a planner names: `tesseract`, or one that was given to ``register_backend``.

    MoveIt's and cuRobo's need a node or a device, so they are made directly.

    Args:
        cell: The cell whose world the planner will hold.
        planner: One of ``cell.planners``.

    Returns:
        A back end that holds nothing yet. Fill it through a ``Contract``.

    Raises:
        CellSceneError: This process has no back end of that name.
    """
    factories: dict[str, Factory] = {"tesseract": _tesseract, **registered_backends()}
    if planner.backend not in factories:
        raise CellSceneError(
            f"Planner {planner.name!r} needs the back end {planner.backend!r}, but this process has only "
            f"{', '.join(sorted(factories))}.{did_you_mean(planner.backend, factories)}"
        )
    return factories[planner.backend](cell, planner)
