"""The real EmbodiChain scene registry, as a peer for differential tests and benchmarks."""

import functools
import importlib
import importlib.util
import sys
import types
from pathlib import Path

LACKS = "EmbodiChain and torch: pip install torch && pip install --no-deps embodichain==0.3.2"


def peer_is_installed():
    return all(importlib.util.find_spec(name) for name in ("embodichain", "torch"))


@functools.cache
def load_peer():
    """Its unmodified scene module. The packages above it would start a simulator, so they are left empty."""
    root = Path(importlib.util.find_spec("embodichain").submodule_search_locations[0])
    for name in ("lab", "lab.sim", "lab.sim.atomic_actions", "lab.task_program", "lab.task_program.semantics"):
        _empty_module(name).__path__ = [str(root.joinpath(*name.split(".")))]
    _name_types("lab.sim.common", "BatchEntity")
    _name_types("lab.task_program.semantics.effects", "EffectEvidenceAddress")
    _name_types("lab.sim.atomic_actions.affordance_sampling", "AffordanceSamplingContext")
    _name_types("lab.sim.atomic_actions", "Affordance", "AntipodalAffordance", "ObjectSemantics", "SceneProvider")
    state = importlib.import_module("embodichain.lab.sim.atomic_actions.state")
    for name in ("EntityState", "SceneSnapshot", "ObservedArticulationJointState"):
        setattr(_empty_module("lab.sim.atomic_actions"), name, getattr(state, name))
    return importlib.import_module("embodichain.lab.task_program.semantics.scene")


def _empty_module(name):
    return sys.modules.setdefault(f"embodichain.{name}", types.ModuleType(f"embodichain.{name}"))


def _name_types(module, *names):
    """Types that the scene module names but whose behaviour it never uses."""
    for name in names:
        setattr(_empty_module(module), name, type(name, (), {}))
