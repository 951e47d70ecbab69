"""<joint> elements: kinds, axes, limits and mimic chains."""

from dataclasses import replace
from math import hypot, inf, isclose, isfinite

from cell_scene.cell.files.xml import (
    Element,
    Fault,
    Report,
    allow_attributes,
    numbers_of,
    only_child,
    refuse_misspelt_children,
    text_of,
)
from cell_scene.cell.urdf.origins import origin_of
from cell_scene.cell.urdf.typos import ATTRIBUTES, forgive_typos
from cell_scene.errors import did_you_mean
from cell_scene.geometry.kinematics import Joint, JointKind, Mimic
from cell_scene.geometry.poses import IDENTITY
from cell_scene.model.findings import Place

_DEFAULT_AXIS = (1.0, 0.0, 0.0)
_UNLIMITED = (-inf, inf)
_LONGEST_SLIDE_M = 1e20
_LIMIT_SLACK = 1e-6
_LARGEST_GEARING = 1e6


class JointReader:
    """A joint with a fault keeps what could be read of it, so that the tree holds and later checks still run."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self.joints: dict[str, Joint] = {}
        self.places: dict[str, Place] = {}
        self.limit_faults: dict[str, str] = {}

    def read(self, element: Element) -> None:
        name = text_of(element, "name")
        forgive_typos(element, self._report)
        if name in self.joints:
            raise Fault(element, f"Joint {name!r} is already defined, on line {self.places[name].line}.", "Rename one.")
        parent = _link_named(element, "parent")
        child = _link_named(element, "child")
        with self._report:
            refuse_misspelt_children(element, "origin", "parent", "child", "axis", "limit", "mimic")
            for key in (key for key in ("xyz", "rpy", "axis") if element.get(key) is not None):
                cause = f"<joint> has the attribute {key!r}, which is never read."
                raise Fault(element, cause, "Give it in an <origin> or <axis> element.")
        kind = JointKind.FIXED
        origin = IDENTITY
        axis = _DEFAULT_AXIS
        limits = _UNLIMITED
        mimic = None
        speed_limit = None
        with self._report:
            origin = origin_of(element)
        with self._report:
            kind = _kind(element)
        if kind is not JointKind.FIXED:
            with self._report:
                axis = _axis(element)
            with self._report:
                mimic = _mimic(element)
            speed_limit = _speed_limit(element)
        if kind in (JointKind.PRISMATIC, JointKind.REVOLUTE):
            with self._report:
                limits = self._limits(name, kind, only_child(element, "limit"), follows=mimic is not None)
        self.joints[name] = Joint(name, kind, parent, child, origin, axis, *limits, mimic, speed_limit)
        self.places[name] = self._report.place(element)

    def _limits(self, name: str, kind: JointKind, limit: Element | None, *, follows: bool) -> tuple[float, float]:
        if limit is None:
            fault = "has no <limit>"
        elif absent := [bound for bound in ("lower", "upper") if limit.get(bound) is None]:
            fault = f"has no {' and no '.join(absent)} limit"
        else:
            (lower,) = numbers_of(limit, "lower", 1)
            (upper,) = numbers_of(limit, "upper", 1)
            if lower > upper:
                raise Fault(limit, f"Joint {name!r} has its lower limit above its upper one.", "Swap them.")
            if kind is JointKind.PRISMATIC and upper - lower > _LONGEST_SLIDE_M:
                fault = f"has a limit of {max(lower, upper, key=abs):g}, which simulators write for none"
            elif lower or upper:
                return lower, upper
            else:
                fault = "has both limits at 0, which CAD exporters write when none were set"
        if not follows:
            self.limit_faults[name] = fault
        return _UNLIMITED

    def resolve_followers(self) -> None:
        """Makes each follower follow a true leader, over the travel which that gives it."""
        followers = {name: joint.mimic for name, joint in self.joints.items() if joint.mimic is not None}
        while followers:
            chain = dict([followers.popitem()])
            while (leader := next(reversed(chain.values())).leader) in followers:
                chain[leader] = followers.pop(leader)
            for name, mimic in reversed(chain.items()):
                self.joints[name] = self._following(self.joints[name], mimic, loops=leader in chain)

    def _following(self, joint: Joint, mimic: Mimic, *, loops: bool) -> Joint:
        says = f"Joint {joint.name!r} mimics {mimic.leader!r}"
        leader = self.joints.get(mimic.leader)
        if leader is None:
            cause = f"{says}, which is not a joint.{self._report.suggest(mimic.leader, self.joints)}"
            return self._unfollowed(joint, cause, "Name the joint that drives it.")
        if loops or leader.kind is JointKind.FIXED:
            cause = f"{says}, which {'leads round in a loop' if loops else 'is fixed'}."
            return self._unfollowed(joint, cause, "Name a movable joint that follows no other in the end.")
        if above := leader.mimic:
            leader = self.joints[above.leader]
            mimic = Mimic(
                leader.name, mimic.multiplier * above.multiplier, mimic.multiplier * above.offset + mimic.offset
            )
        if max(abs(mimic.multiplier), abs(mimic.offset)) > _LARGEST_GEARING:
            cause = f"{says} with a multiplier or an offset above {_LARGEST_GEARING:g}."
            return self._unfollowed(joint, cause, "Give them in metres and radians.")
        repeats_each_turn = joint.kind is not JointKind.PRISMATIC and isclose(
            mimic.multiplier, round(mimic.multiplier, 0)
        )
        if leader.kind is JointKind.CONTINUOUS and not repeats_each_turn:
            cause = f"{says}, which turns without end, so one turn of that does not cover where this can be."
            remedy = f"Make {leader.name!r} revolute, with limits that span all its turns."
            return self._unfollowed(joint, cause, remedy, "SCENE_JOINT_UNSUPPORTED")
        return self._with_travel_of(leader, joint, mimic)

    def _with_travel_of(self, leader: Joint, joint: Joint, mimic: Mimic) -> Joint:
        if joint.kind is JointKind.CONTINUOUS or not isfinite(leader.upper - leader.lower):
            return replace(joint, mimic=mimic, lower=-inf, upper=inf)
        lower, upper = sorted(bound * mimic.multiplier + mimic.offset for bound in (leader.lower, leader.upper))
        if lower < joint.lower - _LIMIT_SLACK or upper > joint.upper + _LIMIT_SLACK:
            cause = (
                f"{leader.name!r} drives its follower {joint.name!r} over [{lower:g}, {upper:g}], "
                f"past the follower's own limits [{joint.lower:g}, {joint.upper:g}]."
            )
            remedy = "The leader's travel is used. Widen the follower's limits to match."
            self._report.add("SCENE_MIMIC_OUT_OF_LIMIT", self.places[joint.name], cause, remedy, topic=leader.name)
        return replace(joint, mimic=mimic, lower=lower, upper=upper)

    def _unfollowed(self, joint: Joint, cause: str, remedy: str, code: str = "SCENE_URDF_INVALID") -> Joint:
        self._report.add(code, self.places[joint.name], cause, remedy)
        return replace(joint, mimic=None)


def _link_named(element: Element, role: str) -> str:
    if (child := only_child(element, role)) is None:
        raise Fault(element, f"Joint {element.get('name')!r} has no <{role}>.", f'Add <{role} link="..."/>.')
    return text_of(child, "link")


def _kind(element: Element) -> JointKind:
    kind = text_of(element, "type")
    if kind in JointKind:
        return JointKind(kind)
    if kind in ("floating", "planar"):
        cause = f"Joint {element.get('name')!r} is {kind}, so nothing bounds where its link can be."
        remedy = "Model it as prismatic and revolute joints with limits, or as a tracked object of the scene_binding."
        raise Fault(element, cause, remedy, "SCENE_JOINT_UNSUPPORTED")
    known = [each.value for each in JointKind]
    raise Fault(element, f"{kind!r} is no joint type.{did_you_mean(kind.lower(), known)}", f"Use {', '.join(known)}.")


def _axis(element: Element) -> tuple[float, float, float]:
    if (axis := only_child(element, "axis")) is None:
        return _DEFAULT_AXIS
    allow_attributes(axis, *ATTRIBUTES["axis"])
    x, y, z = numbers_of(axis, "xyz", 3)
    if not 1e-9 < (length := hypot(x, y, z)) < inf:
        raise Fault(axis, f"The axis of joint {element.get('name')!r} has no direction.", 'Give one, such as "0 0 1".')
    return (x / length, y / length, z / length)


def _speed_limit(element: Element) -> float | None:
    """Exporters write 0, -1 or a placeholder where no limit was set."""
    limit = element.find("limit")
    try:
        velocity = 0.0 if limit is None else float(limit.get("velocity", "0"))
    except ValueError:
        return None
    return velocity if 0 < velocity < inf else None


def _mimic(element: Element) -> Mimic | None:
    if (mimic := only_child(element, "mimic")) is None:
        return None
    allow_attributes(mimic, *ATTRIBUTES["mimic"])
    (multiplier,) = numbers_of(mimic, "multiplier", 1, [1.0])
    (offset,) = numbers_of(mimic, "offset", 1, [0.0])
    return Mimic(text_of(mimic, "joint"), multiplier, offset)
