"""The interlock's model test at length: goals that race for their space over a bad network, while parties die."""

import argparse
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))
from support.races import Races

RACES_PER_SEED = 1000
CALM_S = 60


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--races", type=int, default=100_000)
    total = Counter()
    for seed in range(max(parser.parse_args().races // RACES_PER_SEED, 1)):
        races = Races(seed, (0.001, 0.004, 0.02)[seed % 3]).run(RACES_PER_SEED)
        total += races.tally
        calm_from_s = races.now_s
        races.fault_rate = 0.0
        while min(races.done_s.values()) <= calm_from_s and races.now_s < calm_from_s + CALM_S:
            races.tick()
        stuck = [name for name, done_s in races.done_s.items() if done_s <= calm_from_s]
        if races.crashes or stuck:
            print(f"seed {seed}: crashes {races.crashes[:3]}, stuck {stuck}", flush=True)
        total.update(crashes=len(races.crashes), deadlocks=len(stuck))
    for name in ("crashes", "deadlocks", *sorted(total.keys() - {"crashes", "deadlocks"})):
        print(f"{total[name]:>9,} {name}")
    return int(bool(total["crashes"] or total["deadlocks"]))


if __name__ == "__main__":
    sys.exit(main())
