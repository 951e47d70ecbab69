"""JSON Schemas of the files, made from the models. `python -m cell_scene.cell.files.schemas schemas` writes them."""

import json
import sys
from pathlib import Path
from typing import Any

from cell_scene.cell.files.cell_file import CellFile
from cell_scene.cell.files.entry import Entry
from cell_scene.cell.files.module_file import CarrierFile, ComponentFile, ModuleFile

MODELS: dict[str, type[Entry]] = {
    "cell": CellFile,
    "module": ModuleFile,
    "component": ComponentFile,
    "carrier": CarrierFile,
}
_INHERITED_KEYS = ("module",)
"""A cell that extends another need not repeat these."""


def schema_of(word: str) -> dict[str, Any]:
    schema = MODELS[word].model_json_schema()
    if word == "cell":
        for part in (part for part in schema["$defs"].values() if "required" in part):
            part["required"] = [key for key in part["required"] if key not in _INHERITED_KEYS]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "patternProperties": {"^x-": {}}}


def schema_text(word: str) -> str:
    return json.dumps(schema_of(word), indent=1) + "\n"


if __name__ == "__main__":
    for name in MODELS:
        (Path(sys.argv[1]) / f"{name}.schema.json").write_text(schema_text(name))
