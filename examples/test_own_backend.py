"""Holds the back end of own_backend.py to the tests that every back end must pass. In this folder: python -m pytest"""

from dataclasses import replace

import pytest
from own_backend import ToyBackend

from cell_scene.planners.conformance import Conformance


class ToyAccess:
    """Changes the planner behind its back end's back, as another program might."""

    def __init__(self, cell):
        self.backend = ToyBackend(cell, cell.planners[0])
        self._solids = self.backend.toy.solids

    def lose(self, entity_id):
        del self._solids[entity_id]

    def shift(self, entity_id):
        shapes, pose, carrier = self._solids[entity_id]
        shifted = pose.copy()
        shifted[0, 3] += 0.01
        self._solids[entity_id] = shapes, shifted, carrier

    def shrink(self, entity_id):
        (box, *others), pose, carrier = self._solids[entity_id]
        smaller = replace(box, size_m=tuple(side / 2 for side in box.size_m))
        self._solids[entity_id] = (smaller, *others), pose, carrier

    def intrude(self, entity_id):
        self._solids[entity_id] = self._solids["pallet"]


class TestToyBackend(Conformance):
    @pytest.fixture
    def access_for(self):
        return ToyAccess
