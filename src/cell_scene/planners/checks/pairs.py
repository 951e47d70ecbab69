"""Which pairs are checked, and how near they may come.

1. Bodies that are joined, and a part with what holds or carries it, are not checked.
2. Links that are built to run flush may touch while they stand still to each other, but not overlap.
3. Every other pair keeps both paddings and the margin apart.
4. Only where a motion begins or ends may a robot come nearer than that to a part at rest which it handles, and a part
   to its supports.
"""

from collections.abc import Collection
from typing import NamedTuple

from cell_scene.geometry.tolerances import FIT_M, TOUCH_M
from cell_scene.model.cell import Capability, Cell, Instance
from cell_scene.planners.checks.designed_contacts import DesignedContacts, Fit
from cell_scene.planners.checks.linkage import Linkage, link_of
from cell_scene.planners.checks.stillness import joints_move_between, padding_between_m
from cell_scene.planners.checks.volumes import CheckedBody
from cell_scene.scene.parts.reach import links_moved_by
from cell_scene.scene.snapshot import CellSnapshot
from cell_scene.world.world import BodyKind, Pairs, World


class RequiredGap(NamedTuple):
    """A pair must stay more than ``gap_m`` apart. A negative gap lets it overlap that deep.

    end_gap_m: Holds instead while the pair stays within about ``gap_m``, from the start or up to the end.
    """

    gap_m: float
    end_gap_m: float


class Rules:
    """For a robot's path. ``cause`` is how a contact under these rules is worded, if not as a plain meeting."""

    cause = ""

    def __init__(
        self,
        world: World,
        linkage: Linkage,
        designed: DesignedContacts,
        driven: Collection[str] = (),
        resting: Pairs = frozenset(),
    ) -> None:
        """
        Args:
            driven: The joints whose motion is checked. What the snapshot says of them does not count.
            resting: More pairs that may touch at the ends of the motion.
        """
        self._cell = world.cell
        self._linkage = linkage
        self._designed = designed
        self._exempt = world.exempt
        self._working = resting
        self._on_robot = frozenset((*world.links, *world.mounted))
        self._driven = world.cell.kinematics.driven_by(driven)

    def exempts(self, a: str, b: str) -> bool:
        pair = frozenset((a, b))
        is_joined = pair in self._exempt and pair not in self._cell.overlap_only_contacts
        return is_joined or self._designed.known(a, b) is Fit.OVERLAPS

    def required_gap(self, a: CheckedBody, b: CheckedBody, snapshot: CellSnapshot) -> RequiredGap | None:
        """None for a pair that is not checked. The rules outlive a snapshot, so ``b`` comes with its own."""
        if self.exempts(a.name, b.name):
            return None
        fit = self._designed.known(a.name, b.name) or self._designed.find(a.name, b.name)
        if fit is Fit.OVERLAPS:
            return None
        pair = frozenset((a.name, b.name))
        padding_m = self._padding_m(a, b, snapshot)
        margin_m = self._margin_m(b)
        is_flush = fit is Fit.TOUCHES or pair in self._cell.overlap_only_contacts
        is_still = not joints_move_between(a, b, snapshot, padding_m, self._driven)
        if pair in self._cell.pair_margins_m:
            margin_m = self._cell.pair_margins_m[pair]
        elif is_flush or self._is_not_moved(a) or (is_still and self._are_fixtures(a, b, snapshot)):
            touching_m = self._touching_m(a, b, snapshot)
            return RequiredGap(touching_m, touching_m)
        gap_m = padding_m + margin_m
        if not is_still or not snapshot.moving.isdisjoint(pair):
            return RequiredGap(gap_m, gap_m)
        return RequiredGap(gap_m, min(gap_m, self._end_gap_m(a, b, snapshot, margin_m)))

    def _end_gap_m(self, a: CheckedBody, b: CheckedBody, snapshot: CellSnapshot, margin_m: float) -> float:
        """Of two bodies that stand still but for the motion that is checked."""
        cell = self._cell
        pair = frozenset((a.name, b.name))
        error_m = sum(snapshot.error_m.item(cell.entity_row[name]) for name in pair)
        orders = (a.name, b.name), (b.name, a.name)
        if pair in self._working or any(snapshot.supports.get(part) == other for part, other in orders):
            return self._touching_m(a, b, snapshot)
        if pair in cell.resting_contacts:
            is_jaw = any(self._closes_around(link, part, snapshot) for link, part in orders)
            return error_m if is_jaw and error_m else self._touching_m(a, b, snapshot)
        if any(self._is_handled_by(part, other, snapshot) for part, other in orders):
            return error_m + margin_m
        return float("inf")

    def _closes_around(self, link: str, part: str, snapshot: CellSnapshot) -> bool:
        """Open jaws, and a hand that has any, have no need to touch. A cup and a fixture's seat do."""
        cell = self._cell
        instance = self._cell.instance_of_link.get(link)
        if instance is None or part not in cell.objects or _is_named_as_support(cell, link, part):
            return False
        capabilities = [
            capability
            for capability in instance.capabilities.values()
            if capability.targets and _closes_on(capability, part)
        ]
        is_hand = bool(self._linkage.robots_above(link, snapshot))
        return any(is_hand or link in links_moved_by(cell, instance, capability) for capability in capabilities)

    def _is_handled_by(self, part: str, body: str, snapshot: CellSnapshot) -> bool:
        """Whether the body is on a robot that has a hand for this part."""
        robots = set(self._linkage.robots_above(body, snapshot))
        return any(
            robots.intersection(self._linkage.robots_above(capability.attach_link or instance.root_link, snapshot))
            for instance in self._cell.instances.values()
            for capability in instance.capabilities.values()
            if _closes_on(capability, part)
        )

    def _touching_m(self, a: CheckedBody, b: CheckedBody, snapshot: CellSnapshot) -> float:
        """Two bodies that touch may seem to overlap by the error of a pose."""
        if self._linkage.of_one_module(a.name, b.name):
            return -FIT_M
        return -TOUCH_M - max(snapshot.error_m.item(self._cell.entity_row[each.name]) for each in (a, b))

    def _padding_m(self, a: CheckedBody, b: CheckedBody, snapshot: CellSnapshot) -> float:
        return a.padding_m + b.padding_m - self._margin_m(b)

    def _margin_m(self, b: CheckedBody) -> float:
        """An obstacle comes with the cell's margin in its padding."""
        return self._cell.margin_m if b.frame == 0 and b.name not in self._on_robot else 0.0

    def _is_not_moved(self, a: CheckedBody) -> bool:
        """A robot's base: what comes near it is not the path's doing."""
        return a.frame == 0

    def _are_fixtures(self, a: CheckedBody, b: CheckedBody, snapshot: CellSnapshot) -> bool:
        """A branch of a robot's own description is no fixture to a path that moves it."""
        linkage = self._linkage
        is_robot = link_of(a.name, snapshot) in linkage.in_robot_modules or linkage.robots_above(a.name, snapshot)
        return not is_robot and self._share_a_base(a, b, snapshot)

    def _share_a_base(self, a: CheckedBody, b: CheckedBody, snapshot: CellSnapshot) -> bool:
        """Neither is a part, and no robot's joint lies between them."""
        linkage = self._linkage
        if not linkage.movable_objects.isdisjoint((a.name, b.name)):
            return False
        return linkage.robots_above(a.name, snapshot) == linkage.robots_above(b.name, snapshot)


class BareRules(Rules):
    """For what really happened: padding is no contact."""

    def required_gap(self, a: CheckedBody, b: CheckedBody, snapshot: CellSnapshot) -> RequiredGap | None:
        gap = super().required_gap(a, b, snapshot)
        if gap is None:
            return None
        is_resting = frozenset((a.name, b.name)) in self._cell.resting_contacts
        gap_m = min(gap.end_gap_m, self._touching_m(a, b, snapshot) if is_resting else 0.0)
        return RequiredGap(gap_m, gap_m)


class StrokeRules(Rules):
    """For a stroke. It may close on the parts that its capability names."""

    def __init__(self, world: World, linkage: Linkage, designed: DesignedContacts, capability: Capability) -> None:
        super().__init__(world, linkage, designed, capability.targets)
        self._closes_on = frozenset((*capability.touches, *capability.attaches))

    def exempts(self, a: str, b: str) -> bool:
        return (a in self._cell.kinematics.link_row and b in self._closes_on) or super().exempts(a, b)

    def required_gap(self, a: CheckedBody, b: CheckedBody, snapshot: CellSnapshot) -> RequiredGap | None:
        if a.kind is BodyKind.SWEEP and super()._closes_around(a.name, b.name, snapshot):
            return None  # Jaws of unknown place are not inside the part between them. Where they end is checked.
        return super().required_gap(a, b, snapshot)

    def _closes_around(self, link: str, part: str, snapshot: CellSnapshot) -> bool:
        """Jaws that open start from touching their part."""
        return False

    def _padding_m(self, a: CheckedBody, b: CheckedBody, snapshot: CellSnapshot) -> float:
        return padding_between_m(a, b, snapshot, super()._padding_m(a, b, snapshot))

    def _is_not_moved(self, a: CheckedBody) -> bool:
        return False

    def _are_fixtures(self, a: CheckedBody, b: CheckedBody, snapshot: CellSnapshot) -> bool:
        return self._share_a_base(a, b, snapshot)


class PushRules(Rules):
    """For a part that jaws push. It may slide along other bodies, but not go into them."""

    cause = "is pushed into"

    def __init__(self, world: World, linkage: Linkage, designed: DesignedContacts, pusher: Instance) -> None:
        super().__init__(world, linkage, designed)
        self._pusher = pusher

    def required_gap(self, a: CheckedBody, b: CheckedBody, snapshot: CellSnapshot) -> RequiredGap | None:
        is_same_part = self._cell.other_shape.get(a.name) == b.name
        if is_same_part or b.name in self._pusher.links or frozenset((a.name, b.name)) in self._exempt:
            return None
        touching_m = self._touching_m(a, b, snapshot)
        return RequiredGap(touching_m, touching_m)


class RestRules(Rules):
    """For every body against every other, where it stands: only overlap counts, and each pair is looked at once."""

    def required_gap(self, a: CheckedBody, b: CheckedBody, snapshot: CellSnapshot) -> RequiredGap | None:
        if a.name >= b.name:
            return None
        if BodyKind.SWEEP in (a.kind, b.kind) and self._is_one_mechanism(a.name, b.name, snapshot):
            return None  # Its jaws are not everywhere at once. Its strokes are checked as motions.
        gap = super().required_gap(a, b, snapshot)
        touching_m = self._touching_m(a, b, snapshot)
        return gap and RequiredGap(touching_m, touching_m)

    def _is_one_mechanism(self, a: str, b: str, snapshot: CellSnapshot) -> bool:
        return self._linkage.of_one_module(link_of(a, snapshot), link_of(b, snapshot))


def _closes_on(capability: Capability, part: str) -> bool:
    return part in capability.touches or part in capability.attaches


def _is_named_as_support(cell: Cell, link: str, part: str) -> bool:
    """By itself, as a stepped jaw may be, and not only as one link of its module."""
    supports = cell.objects[part].rests_on
    solid = [each for each in cell.instance_of_link[link].links if each in cell.shapes]
    return link in supports and not set(solid) <= set(supports)
