"""Finds the manifest that `id@x.y.z` names."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cell_scene.cell.files.located import Map
from cell_scene.cell.files.module_file import CarrierFile, ComponentFile, Manifest, ModuleFile
from cell_scene.cell.files.validation import validate
from cell_scene.cell.files.yaml_reader import read_yaml
from cell_scene.model.findings import Findings, Place

_KINDS: dict[type[Manifest], tuple[str, str, str]] = {
    ModuleFile: ("module", "OCM_UNKNOWN_MODULE", "OCM_REVISION_MISMATCH"),
    CarrierFile: ("carrier", "OCM_UNKNOWN_MODULE", "OCM_REVISION_MISMATCH"),
    ComponentFile: ("component", "OCM_UNKNOWN_COMPONENT", "OCM_UNKNOWN_COMPONENT"),
}


def manifest_of[File: Manifest](model: type[File], document: Map, findings: Findings) -> File | None:
    if model is CarrierFile:
        for key in [key for key in document if key in ("state_machine", "comms", "capabilities")]:
            cause = f"A carrier has no controller, so it cannot have `{key}`."
            findings.add("OCM_CARRIER_TYPE_HAS_CONTROL", document.place(key), cause, "Remove it, or make it a module.")
            del document[key]
    return validate(model, document, findings)


class Catalog:
    """Reads each file once in a run."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._shelves: dict[tuple[Path, str], list[Path]] = {}
        self._manifests: dict[Path, Any] = {}

    def find[File: Manifest](self, model: type[File], reference: str, named_at: Place) -> File | None:
        """From the nearest folder of its kind that has the ID, beside or above the file that names it."""
        word, unknown_code, mismatch_code = _KINDS[model]
        name = reference.partition("@")[0]
        shelves = self._shelves_of(named_at.file.parent, word)
        path = next(filter(os.path.isfile, (shelf / name / f"{word}.yaml" for shelf in shelves)), None)
        if path is None:
            cause = f"No {word} {name!r} was found.{self._findings.suggest(name, _names_in(shelves))}"
            remedy = f"Put it in {word}s/{name}/{word}.yaml, beside or above this file."
            self._findings.add(unknown_code, named_at, cause, remedy)
            return None
        if path not in self._manifests:
            document = read_yaml(path, self._findings, named_at)
            self._manifests[path] = None if document is None else manifest_of(model, document, self._findings)
        manifest: File | None = self._manifests[path]
        if manifest is not None and (found := f"{manifest.id}@{manifest.revision}") != reference:
            cause = f"{path} holds {found}, not {reference}."
            self._findings.add(mismatch_code, named_at, cause, "Name that one if it is meant: both halves must match.")
        return manifest

    def _shelves_of(self, folder: Path, word: str) -> list[Path]:
        if (folder, word) not in self._shelves:
            start = folder.resolve()
            self._shelves[folder, word] = list(
                filter(os.path.isdir, (each / f"{word}s" for each in (start, *start.parents)))
            )
        return self._shelves[folder, word]


def _names_in(shelves: list[Path]) -> Iterator[str]:
    return (name for shelf in shelves for name in next((folders for _, folders, _ in os.walk(shelf)), []))
