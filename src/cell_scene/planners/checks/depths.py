"""How deep two meshes overlap. The proof measures no depth between triangles, but can tell whether one is exceeded."""

from cell_scene.planners.checks.paths import Path
from cell_scene.planners.checks.proofs import MOST_TESTS, ProofSetup
from cell_scene.proof.prover import gap_table

_LEAST_M = 1e-4
_DOUBLINGS = 9
_HALVINGS = 4


def mesh_depth_m(setup: ProofSetup, posture: Path, names: frozenset[str]) -> float:
    """By how much two bodies that were found to meet must shrink to part. 0 if their walls are too thin for that."""
    pairs = [pair for pair in setup.gaps if {body.name for body in setup.members(pair)} == names]
    for body in (body for pair in pairs for body in setup.members(pair)):
        setup.moving.store.library.prepare_to_shrink(body.volume)

    def is_exceeded(depth_m: float) -> bool:
        table = gap_table(dict.fromkeys(pairs, (-depth_m, -depth_m, 0.0, 0.0)))
        candidates = setup.moving.mechanism.all_candidates
        findings = setup.prover.every_finding(posture.curve, posture.window, table, candidates, MOST_TESTS, None)
        return any(finding.pair in pairs for finding in findings)

    high_m = next((depth_m for step in range(_DOUBLINGS + 1) if not is_exceeded(depth_m := _LEAST_M * 2**step)), 0.0)
    if high_m <= _LEAST_M:
        return 0.0
    low_m = high_m / 2
    for _ in range(_HALVINGS):
        middle_m = (low_m + high_m) / 2
        if is_exceeded(middle_m):
            low_m = middle_m
        else:
            high_m = middle_m
    return high_m
