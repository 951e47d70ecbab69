"""Prints each change of trust in a recording, then what the robot touched.

To try it: cell-scene simulate config/cell.yaml --out cycle && python examples/replay_a_bag.py config/cell.yaml cycle
"""

import sys

from cell_scene import load_cell
from cell_scene.replay import Replay

cell_file, bag = sys.argv[1:]
run = Replay(load_cell(cell_file), bag)

was_trusted = None
for snapshot in run:
    if snapshot.trusted != was_trusted:
        print(f"version {snapshot.version}:", "trusted" if snapshot.trusted else snapshot.reasons[0])
    was_trusted = snapshot.trusted

result = run.finish()
for episode in result.contacts:
    print(episode.contact)
print("verdict:", result.verdict)
