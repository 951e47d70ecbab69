"""Works out the cases of each scene, or takes them from the folder that CELL_SCENE_ANSWERS names.

CELL_SCENE_PATHS is the number of paths on the real arms. The generated robots get half as many again.
`PYTHONPATH=test python -m oracle.answers` fills the folder beforehand.
"""

import os
import pickle
import tempfile
from dataclasses import replace
from hashlib import sha256
from itertools import islice
from math import ceil
from pathlib import Path

from oracle.arms import REAL_ARMS, is_at_hand
from oracle.cases import cases_for
from oracle.model import one_urdf
from oracle.scenes import GENERATED, random_scene

_PATHS = int(os.environ.get("CELL_SCENE_PATHS", "0"))
_PATHS_PER_SCENE = 100 if _PATHS else 30


def scenes_to_judge():
    """Each scene's kind and seed."""
    real = ceil(_PATHS / _PATHS_PER_SCENE / len(REAL_ARMS)) or 1
    generated = ceil(_PATHS / 2 / _PATHS_PER_SCENE / len(GENERATED)) or 2
    scenes = [(kind, seed) for kind in REAL_ARMS for seed in range(real)]
    scenes += [(kind, seed) for kind in GENERATED for seed in range(generated)]
    return sorted(scenes, key=lambda scene: scene[1])


def scene_with_cases(kind, seed, folder):
    """`folder` takes the scene's meshes."""
    scene, rng = random_scene(kind, seed, folder)
    cases = islice(cases_for(scene, rng), _PATHS_PER_SCENE)
    if "CELL_SCENE_ANSWERS" not in os.environ:
        return scene, list(cases)
    kept = Path(os.environ["CELL_SCENE_ANSWERS"], f"{_digest(scene.layout, folder)}-{_PATHS_PER_SCENE}.pickle")
    if not kept.exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        partial = kept.with_suffix(f".{os.getpid()}")
        # `replace` leaves out the cached polynomial, which is most of a curve's size.
        partial.write_bytes(pickle.dumps([case._replace(curve=replace(case.curve)) for case in cases]))
        partial.rename(kept)
    return scene, pickle.loads(kept.read_bytes())


def _digest(layout, folder):
    """Answers are kept under this, so that none is used for a scene that has since changed."""
    text = f"{one_urdf(layout.robots)} {layout.things} {sorted(layout.exempt)} {layout.margin_m}"
    text += str([robot.planned for robot in layout.robots])
    return sha256(text.replace(str(folder), "").encode()).hexdigest()[:20]


def main():
    for kind, seed in scenes_to_judge():
        if kind in GENERATED or is_at_hand(kind):
            with tempfile.TemporaryDirectory() as folder:
                scene_with_cases(kind, seed, Path(folder))
            print(f"{kind}, seed {seed}: {os.times().user:.0f} s so far", flush=True)


if __name__ == "__main__":
    main()
