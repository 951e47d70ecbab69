"""The error that every loader raises."""

from collections.abc import Iterable
from pathlib import Path

from cell_scene.errors import CellSceneError
from cell_scene.model.cell import Cell
from cell_scene.model.findings import Finding, findings_json, findings_text


class CellRefused(CellSceneError):
    """A file cannot be used as it is. The text lists every finding, each with its place and its remedy.

    Attributes:
        path: The file that was asked for.
        findings: All that were made, the advisories too.
        cell: What could be built, if anything. It is for drawing, and never for planning.
    """

    def __init__(self, path: Path, findings: Iterable[Finding], cell: Cell | None = None) -> None:
        self.path = path
        self.cell = cell
        self.findings = tuple(findings)
        super().__init__(findings_text(path, self.findings))

    def as_json(self) -> dict[str, object]:
        """What `cell-scene check --json` prints."""
        return findings_json(self.findings)
