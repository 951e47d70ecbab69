"""`cell-scene demo`: records one cycle of the example cell, replays it, and asks about one path as the nest clamps."""

import argparse
import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from cell_scene.cell.load import CellRefused, load_cell
from cell_scene.cli.simulate import record
from cell_scene.errors import CellSceneError
from cell_scene.example import EXAMPLE_CELL, PROBE_JOINTS, PROBE_PATH
from cell_scene.model.findings import Finding
from cell_scene.planners.checks import Checker, Verdict
from cell_scene.replay import Replay
from cell_scene.scene.snapshot import CellSnapshot

NEST = "nest1"
CAPABILITY = "clamp"
JAW = "jaw_left"
MANIFEST = "modules/org.example.nest/module.yaml"
RIGHT = "to: 6, units: mm"
WRONG = "to: 6, units: m"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the recorded bag, as this new folder")


def run(args: argparse.Namespace) -> int:
    cell = load_cell(EXAMPLE_CELL)
    with TemporaryDirectory() as scratch:
        bag = args.keep or Path(scratch, "cycle")
        record(cell, bag)
        replay = Replay(cell, bag)
        moments = dict(zip(("jaws open", "jaws closing", "jaws closed"), _around_the_stroke(replay), strict=True))
        result = replay.finish()
        refusal = _refusal_of_a_wrong_unit(Path(scratch, "config"))

    print(
        f"Recorded one cycle of the example cell as a rosbag2: {result.messages} messages in {replay.duration_s:.1f} s."
    )
    print(f"Replayed it into {result.versions} snapshots. The arm's recorded motion is {result.verdict}.")
    print("\nMay the arm lower its fingers into the nest? The same path, asked three times:")
    checker = Checker(cell)
    verdicts = []
    for label, snapshot in moments.items():
        answer = checker.check_trajectory(snapshot, PROBE_JOINTS, np.array(PROBE_PATH))
        verdicts.append(answer.verdict)
        low, high = (1000 * end for end in snapshot.range_of(NEST, JAW))
        jaw = f"at {low:g} mm" if low == high else f"{low:g} to {high:g} mm"
        why = f": {answer.contacts[0]}" if answer.contacts else answer.text and f": {answer.text}"
        when = f"{result.seconds(snapshot.stamp_ns):5.2f} s  revision {snapshot.revision:<3}"
        print(f"  {when} {label:<12} ({jaw + ')':<10} {answer.verdict}{why}")
    print(f"\nThe nest's manifest with 6 m for 6 mm is refused:\n  {MANIFEST}:{refusal.place.line}: {refusal.code}")
    print(f"  {refusal.message}")
    if args.keep:
        print(f"\nThe bag is kept. Try: cell-scene replay {EXAMPLE_CELL} {args.keep}")
    return 0 if result.verdict == "clear" and verdicts == [Verdict.CLEAR, Verdict.BLOCKED, Verdict.BLOCKED] else 1


def _around_the_stroke(replay: Replay) -> Iterator[CellSnapshot]:
    """The snapshot before the nest starts to clamp, the first in which it does, and the first after that."""
    before = None
    for snapshot in replay:
        if before is not None:
            was_running, runs = (each.modules[NEST].running == CAPABILITY for each in (before, snapshot))
            if runs and not was_running:
                yield from (before, snapshot)
            elif was_running and not runs:
                yield snapshot
                return
        before = snapshot


def _refusal_of_a_wrong_unit(folder: Path) -> Finding:
    shutil.copytree(EXAMPLE_CELL.parent, folder, copy_function=shutil.copyfile)
    manifest = folder / MANIFEST
    manifest.write_text(manifest.read_text("utf-8").replace(RIGHT, WRONG, 1), "utf-8")
    try:
        load_cell(folder / EXAMPLE_CELL.name)
    except CellRefused as refused:
        return next(finding for finding in refused.findings if finding.refuses)
    raise CellSceneError(f"{MANIFEST} was accepted with {WRONG!r} in place of {RIGHT!r}.")
