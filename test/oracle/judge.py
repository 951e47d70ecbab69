"""Holds the Checker's answers against the oracle's."""

from collections import Counter

import numpy as np

from cell_scene.cell.load import load_cell
from cell_scene.planners.checks import Checker, Verdict
from cell_scene.scene.offline import OfflineScene
from oracle.layout import write_cell
from oracle.model import se3

CLEAR_FROM_M = 2e-4
"""A pair that keeps this much more than its padding is never a contact."""
CLEARANCE_WITHIN_M = 1e-4
FIRST_WITHIN_M = 5e-4
"""A contact is reported before its pair has come this much further than to where the oracle knows that it meets."""
ORACLE_ERROR_M = 1e-6
"""coal holds a mesh's vertices in single precision."""


class Judge:
    """`tally` counts the cases by their kind."""

    def __init__(self, scene, folder):
        self._layout = scene.layout
        self._model = scene.model
        self._pairs = {
            self._entities(*numbers): padding_m for padding_m, pairs in scene.groups() for numbers in pairs.numbers
        }
        cell = load_cell(write_cell(scene.layout, folder))
        self.offline = OfflineScene(cell)
        for thing in scene.layout.things:
            if thing.carrier:
                self.offline.attach(thing.name, thing.carrier, se3(thing.xyz, thing.rpy).homogeneous)
        self.snapshot = self.offline.snapshot
        self.checker = Checker(cell)
        self.tally = Counter()

    def faults(self, case):
        """A sentence for each way in which the Checker is wrong about this case."""
        question = self.snapshot, self._model.joints, case.curve.waypoints
        result = self.checker.check_trajectory(*question, **case.curve.timing)
        self._count(case, result)
        yield from self._verdict_faults(case, result)
        for contact in result.contacts:
            yield from self._contact_faults(case.curve, contact)
        yield from self._clearance_faults(case, self.checker.clearance(*question, **case.curve.timing))

    def _entities(self, a, b):
        return frozenset((self._model.pieces[a].entity, self._model.pieces[b].entity))

    def _gap_m(self, approach):
        return approach.distance_m - self._pairs[self._entities(approach.a, approach.b)]

    def _meets(self, approach):
        return approach.distance_m == 0 or self._gap_m(approach) < -ORACLE_ERROR_M

    def _count(self, case, result):
        gap_m = min(map(self._gap_m, case.approaches))
        self.tally["paths"] += 1
        self.tally["timed"] += case.curve.times_s is not None
        self.tally[result.verdict.value] += 1
        self.tally["meet"] += any(map(self._meets, case.approaches))
        self.tally["under 1 mm beyond the padding"] += 0 < gap_m < 1e-3
        self.tally["under 1 mm within the padding"] += -1e-3 < gap_m < 0

    def _verdict_faults(self, case, result):
        if result.reasons:
            yield f"undecided: {result.text}"
        contacts = {contact.pair: contact for contact in result.contacts}
        if (result.verdict is Verdict.BLOCKED) != bool(contacts):
            yield f"verdict without its contacts: {result.verdict}, {len(contacts)}"
        for approach in filter(self._meets, case.approaches):
            pair = self._entities(approach.a, approach.b)
            truth = f"{sorted(pair)} are {_mm(self._gap_m(approach))} beyond their padding at {approach.time}"
            if result.verdict is Verdict.CLEAR:
                yield f"false clear: {truth}"
            elif pair not in contacts:
                yield f"pair not listed: {truth}"
            elif self._travel_m(case.curve, approach, _time_of(case.curve, contacts[pair])) > FIRST_WITHIN_M:
                yield f"late contact: {truth}, but {contacts[pair]}"

    def _travel_m(self, curve, approach, until):
        """How far the pair's boxes move from the approach until that time, or 0 if it is earlier."""
        a, b = self._model.pieces[approach.a], self._model.pieces[approach.b]
        places = []
        for time in np.linspace(approach.time, max(until, approach.time), 5):
            self._model.move_to(curve.at(time))
            places.append(self._model.pose_of(b).actInv(self._model.pose_of(a)).act(a.centre))
        return np.linalg.norm(np.diff(places, axis=0), axis=1).sum()

    def _contact_faults(self, curve, contact):
        if contact.pair not in self._pairs:
            yield f"contact of an exempt pair: {contact}"
            return
        posture = curve.at(_time_of(curve, contact))
        yield from self._place_faults(curve, contact, posture)
        distance_m = self._model.distance_between_m(contact.a, contact.b, posture)
        if distance_m > self._pairs[contact.pair] + CLEAR_FROM_M:
            yield f"false contact: {contact}, but they are {_mm(distance_m - self._pairs[contact.pair])} beyond"
        elif abs(max(contact.distance_m, 0) - distance_m) > CLEAR_FROM_M:
            yield f"wrong distance of a contact: {contact}, but it is {_mm(distance_m)}"
        for entity in contact.pair:
            away_m = self._model.distance_to_point_m(entity, contact.point_m, posture)
            if not away_m < abs(contact.distance_m) + 1e-3:
                yield f"wrong point: {contact}, at a point {_mm(away_m)} from {entity}"

    def _place_faults(self, curve, place, posture):
        if not np.allclose([place.positions[joint] for joint in self._model.joints], posture, rtol=0, atol=1e-7):
            yield f"positions off the curve: {place}"
        segment = np.searchsorted(curve.knots, _time_of(curve, place))
        if not segment - 1 - 1e-9 <= place.waypoint <= segment + 1e-9:
            yield f"waypoint and time disagree: {place}"

    def _clearance_faults(self, case, least):
        nearest = min(case.approaches)
        truth = f"{sorted(self._entities(nearest.a, nearest.b))} are {_mm(nearest.distance_m)} apart at {nearest.time}"
        if not least.distance_m <= nearest.distance_m + ORACLE_ERROR_M:
            yield f"clearance too large: {least}, but {truth}"
        if frozenset((least.a, least.b)) not in self._pairs:
            yield f"clearance of an exempt pair: {least}"
            return
        posture = case.curve.at(_time_of(case.curve, least))
        yield from self._place_faults(case.curve, least, posture)
        there_m = self._model.distance_between_m(least.a, least.b, posture)
        if max(least.distance_m, 0) < there_m - CLEARANCE_WITHIN_M - ORACLE_ERROR_M:
            yield f"clearance too small: {least}, but there they are {_mm(there_m)} apart, and {truth}"
        if there_m < nearest.distance_m - 1e-5:
            yield f"the oracle missed a dip: {least} is real, but it says that {truth}"


def _time_of(curve, place):
    return place.waypoint if curve.times_s is None else place.time_s


def _mm(metres):
    return f"{1000 * metres:.4f} mm"
