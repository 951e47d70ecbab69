"""Keeps trust ended for as long as any camera gives cause, and through its flicker."""

from collections.abc import Collection

from cell_scene.sources.cameras.camera import Camera
from cell_scene.sources.reports import Reports
from cell_scene.timing import SECOND_NS

FLICKER_NS = SECOND_NS // 2
"""A doubt ends when its camera has shown a picture without it, this long after the last."""


class CameraDoubts:
    """``cameras`` is a live view of all cameras."""

    def __init__(self, reports: Reports, cameras: Collection[Camera]) -> None:
        self._reports = reports
        self._cameras = cameras

    def add(self, camera: Camera, code: str, subject: str, text: str, now_ns: int) -> None:
        camera.doubts[code, subject] = now_ns
        self._reports.distrust(code, subject, text)

    def settle_old(self, camera: Camera, now_ns: int) -> None:
        """Call after each of the camera's messages."""
        for code, subject in [key for key, seen_ns in camera.doubts.items() if now_ns - seen_ns >= FLICKER_NS]:
            self.settle(camera, code, subject)

    def settle(self, camera: Camera, code: str, subject: str) -> None:
        key = code, subject
        if camera.doubts.pop(key, None) is not None and not any(key in other.doubts for other in self._cameras):
            self._reports.withdraw(code, subject)
