"""An index table: which way it turns, and an encoder that wraps."""

from math import degrees, radians, remainder, tau

import numpy as np
import pytest
from support.cells import CellFiles, capability, joint, link, placed

from cell_scene import OfflineScene
from cell_scene.actuation.packml import State, Status
from cell_scene.actuation.turns import end_of_turn
from cell_scene.scene.provider import CellProvider
from cell_scene.timing import to_ns


def dial(folder, way):
    files = CellFiles(folder)
    urdf = (
        link("foot") + link("top", (0.06,) * 3, (0.3, 0, 0)) + joint("a", "continuous", "foot", "top", axis=(0, 0, 1))
    )
    stations = [capability(f"to{angle}", ("a", angle, "deg")) for angle in (0, 90, 180, 270)]
    keys = {"turns": {"a": way}} if way else {}
    module = files.module("dial", urdf, capabilities=stations)
    return files.load(modules=[placed("dial", module, joint_state={"a": radians(270)}, **keys)])


def range_deg(snapshot):
    return tuple(round(degrees(end)) for end in snapshot.range_of("dial", "a"))


@pytest.mark.parametrize(
    ("way", "to", "swept"),
    [
        (None, 0, (-180, 180)),
        ("positive", 0, (270, 360)),
        ("positive", 270, (-180, 180)),
        ("negative", 0, (0, 270)),
        ("shortest", 0, (270, 360)),
        ("shortest", 90, (-180, 180)),
        ("direct", 0, (0, 270)),
    ],
)
def test_a_step_covers_the_stated_way_round_or_the_whole_turn(tmp_path, way, to, swept):
    scene = OfflineScene(dial(tmp_path, way))
    assert range_deg(scene.begin("dial", f"to{to}")) == swept
    assert range_deg(scene.complete("dial", f"to{to}")) == (to, to)


@pytest.mark.parametrize("way", [None, "positive", "negative", "shortest"])
def test_the_straight_way_to_the_end_passes_every_angle_of_the_real_one(way):
    rng = np.random.default_rng(0)
    for low, width, target, share in rng.uniform((-9, 0, -9, 0), (9, 3, 9, 1), (500, 4)):
        start = low + share * width
        turn = {"positive": (target - start) % tau, "negative": -((start - target) % tau)}
        turn["shortest"] = remainder(target - start, tau)
        end = end_of_turn((low, low + width), target, way)
        first = min(low, end)
        passed = np.linspace(start, start + turn[way or rng.choice(list(turn))], 20)
        assert remainder(end - target, tau) == pytest.approx(0, abs=1e-9)
        assert ((passed - first + 1e-9) % tau <= max(low + width, end) - first + 1e-6).all()


def test_an_encoder_that_wraps_agrees_with_its_targets(tmp_path):
    provider = CellProvider(dial(tmp_path, "positive"))
    now_ns = 0
    for start, to in ((90, 180), (180, 270), (270, 360), (0, 90)):
        for step, angle in enumerate([start, *np.linspace(start, to, 50), *[to] * 5]):
            now_ns += to_ns(0.02)
            provider.observe_joints([0], [remainder(radians(angle), tau)], now_ns)
            if step in (0, 53):
                provider.observe_status(
                    Status("dial", State.COMPLETE if step else State.EXECUTE, f"to{to % 360}"), now_ns
                )
            snapshot = provider.tick(now_ns)
            low, high = range_deg(snapshot)
            assert (high - low, (high - to) % 360) == (90 if step < 53 else 0, 0)
            assert snapshot.joint_stray[0] < 1e-3
            assert not snapshot.notices
