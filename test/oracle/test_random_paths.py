"""The Checker against pinocchio and coal, on seeded paths of which most graze.

CELL_SCENE_PATHS=20000 runs the full number, and CELL_SCENE_ANSWERS=FOLDER keeps the oracle's answers for the next run.
"""

import pytest
from support.shared_data import shared_data

from oracle.answers import scene_with_cases, scenes_to_judge
from oracle.arms import REAL_ARMS
from oracle.judge import Judge


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "seed"), scenes_to_judge())
def test_verdicts_contacts_and_clearance_agree_with_the_oracle(kind, seed, tmp_path, record_property):
    if kind in REAL_ARMS:
        shared_data(REAL_ARMS[kind][0])
    scene, cases = scene_with_cases(kind, seed, tmp_path)
    judge = Judge(scene, tmp_path)

    faults = [f"path {number}: {fault}" for number, case in enumerate(cases) for fault in judge.faults(case)]

    record_property("paths", dict(judge.tally))
    assert not faults, "\n".join(faults)
    assert judge.tally["clear"] > 0
    assert judge.tally["meet"] > 0
