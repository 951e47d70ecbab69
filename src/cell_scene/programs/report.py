"""A verified plan as text, as JUnit XML, and as trajectories for a controller."""

import re
from collections import defaultdict
from collections.abc import Iterator
from math import isfinite
from xml.etree import ElementTree

import numpy as np
import yaml

from cell_scene.model.cell import Cell
from cell_scene.planners.checks.results import Contact, Verdict
from cell_scene.programs.results import PlanResult, StepResult
from cell_scene.timing import SECOND_NS

TRAJECTORY_FILE = re.compile(r"step_\d+(_in|_out)?\.yaml")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def lines_of(result: PlanResult, *, with_figures: bool = False) -> Iterator[str]:
    """A line for each step, with what is wrong below it. The figures are durations and clearances."""
    notes = _notes(result)
    width = len(str(len(result.steps) - 1))
    for step in result.with_branches():
        figures = _figures(step) if with_figures and step.number else ""
        yield f"{step.number:>{width}}  {step.result.verdict:<7}  {step.label}{figures}"
        for note in notes[step]:
            yield f"{'':>{width}}    {note}"
    if with_figures and len(result.steps) > 1:
        yield f"cycle: {result.duration_s:.2f} s"
    yield f"{result.cell.path}: {result.verdict}"


def junit_of(result: PlanResult) -> str:
    """A test case for each step, with a failure where it is not clear."""
    notes = _notes(result)
    cases = []
    for step in result.with_branches():
        case = _case(f"{step.number} {step.label}", result.cell.name)
        case.attrib |= {"file": str(step.place.file), "line": str(step.place.line), "time": f"{step.duration_s:.3f}"}
        if step.result.verdict is not Verdict.CLEAR:
            _fail(case, step.result.verdict, notes[step] or list(map(str, step.result.reasons)))
        cases.append(case)
    return _suite(result.cell.name, cases)


def junit_of_refusal(name: str, text: str) -> str:
    """For a file that has no verdict, so that a report of an earlier run does not stand in for it."""
    case = _case("load the cell", name)
    _fail(case, "refused", text.splitlines())
    return _suite(name, [case])


def trajectories_of(result: PlanResult) -> Iterator[tuple[str, str]]:
    """File names, and JointTrajectory messages as `ros2 topic echo` prints them, for the cycle's clear steps.

    They have no velocities, so the controller runs the very lines that were proven. An `at:` step has two.
    """
    width = len(str(len(result.steps) - 1))
    for step in result.steps:
        if not step.joints or step.result.verdict is not Verdict.CLEAR:
            continue
        work = step.work_waypoint
        parts = {"": slice(None)} if work is None else {"_in": slice(work + 1), "_out": slice(work, None)}
        for ending, rows in parts.items():
            yield f"step_{step.number:0{width}}{ending}.yaml", _trajectory(result.cell, step, rows)


def _trajectory(cell: Cell, step: StepResult, rows: slice) -> str:
    times_ns = np.ceil((step.times_s[rows] - step.times_s[rows][0]) * SECOND_NS).astype(np.int64)
    kept = np.unique(times_ns, return_index=True)[1]
    points = [
        {
            "positions": positions,
            "time_from_start": dict(zip(("sec", "nanosec"), divmod(time_ns, SECOND_NS), strict=True)),
        }
        for positions, time_ns in zip(step.waypoints[rows][kept].tolist(), times_ns[kept].tolist(), strict=True)
    ]
    in_messages = {joint: name for name, joint in cell.joint_names.items() if name != joint}
    message = {"joint_names": [in_messages.get(joint, joint) for joint in step.joints], "points": points}
    return yaml.safe_dump(message, sort_keys=False, default_flow_style=None, width=200)


def _notes(result: PlanResult) -> dict[StepResult, list[str]]:
    notes = defaultdict(list)
    for step in result.with_branches():
        notes[step] = list(_told_once(result.cell, step.result.contacts))
    for step, reason in result.first_reasons():
        notes[step].append(f"{step.place.file}:{step.place.line}: {reason}" if step.number else str(reason))
    return notes


def _told_once(cell: Cell, contacts: tuple[Contact, ...]) -> Iterator[str]:
    """Of the contacts of one gripper with one body, the first is told, and the other links are named."""

    def whole(name: str) -> str:
        instance = cell.instance_of_link.get(name)
        return instance.name if instance is not None and instance.kind == "end_effector" else name

    alike = defaultdict(list)
    for contact in contacts:
        alike[frozenset(map(whole, contact.pair)), contact.cause].append(contact)
    for first, *others in alike.values():
        links = sorted({name for other in others for name in other.pair} - first.pair)
        yield f"{first} (also {', '.join(links)})" if links else str(first)


def _figures(step: StepResult) -> str:
    least = step.clearance
    if least is None or not isfinite(least.distance_m):
        return f"  [{step.duration_s:.2f} s]"
    return f"  [{step.duration_s:.2f} s; {least.a} {1000 * least.distance_m:.1f} mm from {least.b}]"


def _case(name: str, cell_name: str) -> ElementTree.Element:
    return ElementTree.Element("testcase", name=name, classname=cell_name)


def _fail(case: ElementTree.Element, kind: str, notes: list[str]) -> None:
    ElementTree.SubElement(case, "failure", type=kind, message=notes[0]).text = "\n".join(notes)


def _suite(name: str, cases: list[ElementTree.Element]) -> str:
    failures = sum(len(case) for case in cases)
    suite = ElementTree.Element("testsuite", name=name, tests=str(len(cases)), failures=str(failures), errors="0")
    suite.extend(cases)
    ElementTree.indent(suite)
    return _NOT_IN_XML.sub("?", ElementTree.tostring(suite, encoding="unicode", xml_declaration=True)) + "\n"
