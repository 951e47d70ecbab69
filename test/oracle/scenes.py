"""Seeded scenes: a robot or two among random things, and which of their pairs must keep apart."""

from collections import defaultdict
from functools import partial
from itertools import combinations
from zlib import crc32

import numpy as np

from oracle import arms, solids
from oracle.layout import Layout, Robot, Thing
from oracle.model import Model
from oracle.search import Pairs

_APART_M = 0.02
_THINGS = 12


class Scene:
    """A layout with its model. Links that are neighbours, or near each other in most postures, are exempt."""

    def __init__(self, rng, robots, carried=(), margin_m=0.0):
        self.layout = Layout(robots, margin_m=margin_m)
        self.model = Model(robots)
        for thing in carried:
            self.add(thing)
        self.postures = rng.uniform(*self.model.limits, (9, len(self.model.joints)))
        for a, b in combinations(self.model.pieces, 2):
            if a.entity != b.entity and (self._are_neighbours(a, b) or self._share_near(a, b) > 0.5):
                self.layout.exempt.add(_names(a, b))

    def add(self, thing):
        self.layout.things.append(thing)
        self.model.pieces.append(self.model.piece_of(thing))

    def leaves_room(self, thing):
        """Whether the robots are clear of it in most postures."""
        piece = self.model.piece_of(thing)
        return all(self._share_near(link, piece) < 0.4 for link in self.model.pieces if "__" in link.entity)

    def groups(self):
        """The pairs that must keep apart, as (padding, pairs). Those of robots alone are a group of their own."""
        groups = defaultdict(list)
        for (i, a), (j, b) in combinations(enumerate(self.model.pieces), 2):
            is_exempt = a.entity == b.entity or _names(a, b) in self.layout.exempt
            if not is_exempt and (self.model.is_moved(a) or self.model.is_moved(b)):
                padding_m = self.layout.padding_m(a.entity) + self.layout.padding_m(b.entity)
                padding_m += self.layout.margin_m * self._are_separate_mechanisms(a, b)
                groups[padding_m, "__" in b.entity].append((i, j))
        return [(padding_m, Pairs(self.model, numbers)) for (padding_m, _), numbers in groups.items()]

    def _are_separate_mechanisms(self, a, b):
        """Moving links of one robot that share no joint. The manual has them keep the margin."""
        if "__" not in b.entity or a.entity.split("__")[0] != b.entity.split("__")[0] or not (a.joint and b.joint):
            return False
        return self.model.tree.supports[a.joint][1] != self.model.tree.supports[b.joint][1]

    def _are_neighbours(self, a, b):
        parents = self.model.tree.parents
        if a.entity.split("__")[0] != b.entity.split("__")[0] and "__" in b.entity:
            return False
        return bool({a.joint, parents[a.joint]} & {b.joint, parents[b.joint]})

    def _share_near(self, a, b):
        def is_near(posture):
            self.model.move_to(posture)
            centres = [self.model.pose_of(piece).act(piece.centre) for piece in (a, b)]
            spare_m = np.linalg.norm(centres[0] - centres[1]) - np.linalg.norm(a.half) - np.linalg.norm(b.half)
            return spare_m < _APART_M and self.model.distance_m(a, b, posture) < _APART_M

        return np.mean([is_near(posture) for posture in self.postures])


def _names(a, b):
    return min(a.entity, b.entity), max(a.entity, b.entity)


def _strew(scene, rng, make_solid, count=_THINGS):
    """Puts things where the robot can reach them. In a scene with a margin, every other one has a pose error too."""
    model = scene.model
    moving = [piece for piece in model.pieces if model.is_moved(piece)]
    pose_error_m = rng.uniform(0, 0.005)
    for number in range(count):
        for _ in range(20):
            model.move_to(rng.uniform(*model.limits))
            piece = moving[rng.integers(len(moving) // 2, len(moving))]
            xyz = model.pose_of(piece).act(piece.centre) + rng.normal(size=3) * 0.1
            # Upright things meet a link face to face, which random angles never do.
            rpy = rng.uniform(-3, 3, 3) * (rng.random() < 0.7)
            error_m = pose_error_m if scene.layout.margin_m and number % 2 else None
            thing = Thing(f"thing{number}", make_solid(), xyz, rpy, error_m)
            if scene.leaves_room(thing):
                scene.add(thing)
                break
    return scene


def _among_things(rng, folder, robots, carried=(), largest_m=0.35):
    margin_m = rng.uniform(0.001, 0.01) * (rng.random() < 0.5)
    return _strew(Scene(rng, robots, carried, margin_m), rng, partial(solids.random_solid, rng, folder, largest_m))


def _real(name, rng, folder):
    return _among_things(rng, folder, [Robot("arm", arms.real_arm(name), rng.normal(size=3), rng.normal(size=3))])


def _tree(rng, folder):
    return _among_things(rng, folder, [Robot("arm", arms.random_tree(rng, folder))], largest_m=0.25)


def _carrying(rng, folder):
    solid = solids.random_solid(rng, folder, 0.15)
    part = Thing("part", solid, (0, 0.02, 0.2), rng.normal(size=3), pose_error_m=0.0, carrier="arm__link6")
    return _among_things(rng, folder, [Robot("arm", arms.six_axis_arm(rng, folder, meshes=False))], [part])


def _two_robots(rng, folder, *, both_move):
    first = Robot("arm", arms.six_axis_arm(rng, folder, meshes=True))
    second = Robot("other", arms.random_tree(rng, folder), (0.6, 0.1, 0.5), rng.normal(size=3), planned=both_move)
    return _strew(Scene(rng, [first, second]), rng, partial(solids.random_solid, rng, folder, 0.2), count=4)


def _probe(rng, folder):
    """A small body among large solids and hollows."""
    makers = (
        solids.channel,
        solids.cabinet,
        partial(solids.pebble, rng),
        lambda size: solids.cracked(solids.channel(size)),
    )
    meshes = (solids.mesh(folder, makers[number % len(makers)](rng.uniform(0.2, 0.4, 3))) for number in range(999))
    scene = Scene(rng, [Robot("arm", arms.floating_probe(rng, folder))], margin_m=0.002 * (rng.random() < 0.5))
    return _strew(scene, rng, partial(next, meshes), count=5)


GENERATED = {
    "random tree": _tree,
    "arm with a part": _carrying,
    "two robots that move": partial(_two_robots, both_move=True),
    "a robot beside another": partial(_two_robots, both_move=False),
    "probe among hollows": _probe,
}
KINDS = {**{name: partial(_real, name) for name in arms.REAL_ARMS}, **GENERATED}


def random_scene(kind, seed, folder):
    """The scene, and the generator with which to go on."""
    rng = np.random.default_rng([crc32(kind.encode()), seed])
    return KINDS[kind](rng, folder), rng
