"""The YAML files of ROS packages, which are read as leniently as ROS reads them: a repeated key is no fault."""

from collections.abc import Iterator
from math import radians
from pathlib import Path
from typing import Any

import yaml

from cell_scene.cell.files.yaml_reader import MAX_FILE_BYTES
from cell_scene.model.findings import Findings, Place


class _Loader(yaml.SafeLoader):
    """With xacro's tags for angles."""


_Loader.add_constructor("!degrees", lambda _, node: radians(float(node.value)))
_Loader.add_constructor("!radians", lambda _, node: float(node.value))


def read_ros_yaml(path: Path, findings: Findings) -> Any:
    """The file's contents; None with a finding if it cannot be read."""
    findings.files.add(path)
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise ValueError(f"it holds over {MAX_FILE_BYTES // 10**6} MB")
        return yaml.load(data, _Loader)
    except (OSError, ValueError, TypeError, RecursionError, yaml.YAMLError) as error:
        mark = getattr(error, "problem_mark", None)
        why = getattr(error, "problem", None) or getattr(error, "strerror", None) or error
        place = Place(path, mark.line + 1 if mark else 1)
        findings.add("OCM_SCHEMA_INVALID", place, f"{path.name} cannot be read: {why}.", "Correct the file.")
        return None


def mappings_in(document: Any) -> Iterator[tuple[str, dict[Any, Any]]]:
    """Every mapping at any depth, once, with the key that it stands under. Outer ones come first."""
    reached: list[tuple[str, Any]] = [("", document)]
    seen = set()
    for key, value in reached:
        if id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, dict):
            yield key, value
            reached += ((key if inner == "ros__parameters" else str(inner), each) for inner, each in value.items())
        elif isinstance(value, list):
            reached += ((key, each) for each in value)
