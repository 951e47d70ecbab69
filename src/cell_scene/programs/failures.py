"""Why a step has no motion."""

from cell_scene.errors import CellSceneError
from cell_scene.geometry.poses import Floats


class NoMotion(CellSceneError):
    """``code`` is that of the step's reason. ``posture`` (J,) is where the step would have ended, if that is known."""

    def __init__(self, text: str, code: str = "OCM_PLAN_STEP_UNPLANNABLE", posture: Floats | None = None) -> None:
        super().__init__(text)
        self.code = code
        self.posture = posture


def millimetres(pose: Floats) -> str:
    """Where a pose is, for a message."""
    return f"({', '.join(f'{round(1000 * each) + 0}' for each in pose[:3, 3].tolist())}) mm"
