"""What the commands print alike."""

import json
import sys
from collections.abc import Mapping

from cell_scene.errors import CellSceneError


def print_json(result: Mapping[str, object]) -> None:
    print(json.dumps(result, allow_nan=False))


def report_error(error: Exception, *, as_json: bool) -> None:
    """With `--json`, standard output is one JSON object even on a refusal."""
    print(error, file=sys.stderr)
    if as_json:
        print_json((error if isinstance(error, CellSceneError) else CellSceneError(error)).as_json())
