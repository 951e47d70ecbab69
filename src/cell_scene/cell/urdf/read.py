"""Reads a URDF or xacro file into a Fragment, for validation and for the build alike."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType

from cell_scene.cell.files.refusal import MAX_LINKS, Refusal
from cell_scene.cell.files.xml import Element, Fault, Report, local_name
from cell_scene.cell.urdf.expand import is_xacro_element, read_description
from cell_scene.cell.urdf.fragment import Fragment, Link
from cell_scene.cell.urdf.joints import JointReader
from cell_scene.cell.urdf.links import LinkReader
from cell_scene.errors import did_you_mean
from cell_scene.model.findings import Finding, Place

_SIMULATOR_BLOCKS = ("gazebo", "mujoco")
_BODILESS_MACROS = (*_SIMULATOR_BLOCKS, "transmission", "ros2_control", "material")
_NOT_A_TREE = "OCM_CELL_INVALID"


def read_urdf(
    path: Path,
    package_paths: Sequence[Path] = (),
    xacro_args: Mapping[str, str] = MappingProxyType({}),
    *,
    use_visuals: bool = False,
    markers: Collection[str] = (),
) -> tuple[Fragment | None, list[Finding]]:
    """Reads a URDF or xacro file, with its collision meshes.

    Args:
        path: The description.
        package_paths: Folders in which packages are looked for first.
        xacro_args: The values of ``$(arg NAME)``.
        use_visuals: A link that has a <visual> and no <collision> takes its visuals as its shapes.
        markers: Links whose visuals are no bodies, and are never opened.

    Returns:
        The fragment, in metres and radians, and all findings about it. The fragment is None if the file gives no
        single tree of links. A link without geometry is no finding here, since its module may supply that.
    """
    report = Report(path)
    try:
        robot, included = read_description(path, package_paths, xacro_args, "OCM_FRAGMENT_MALFORMED")
        _check_outline(robot)
    except Refusal as refusal:
        report.add_refusal(refusal)
        return None, report.findings
    link_reader = LinkReader(report, package_paths, lambda link: use_visuals and link not in markers)
    joints = JointReader(report)
    links = _read_elements(robot, link_reader, joints, report)
    joints.resolve_followers()
    root = _root_of(links, joints, report, report.place(robot))
    if root is None or len(joints.joints) != len(robot.findall("joint")):
        return None, report.findings
    files = tuple(dict.fromkeys([path, *included, *link_reader.meshes]))
    fragment = Fragment(
        path, root, links, joints.joints, joints.places, joints.limit_faults, files, package_paths, xacro_args
    )
    return fragment, report.findings


def _check_outline(robot: Element) -> None:
    if robot.tag != "robot":
        raise Refusal(_NOT_A_TREE, f"The file holds <{robot.tag}>, not a URDF <robot>.", "Name a URDF or xacro file.")
    if max(len(robot.findall("link")), len(robot.findall("joint"))) > MAX_LINKS:
        raise Refusal(
            "SCENE_INPUT_TOO_LARGE", f"The file has over {MAX_LINKS:,} links or joints.", "Merge fixed links."
        )


def _read_elements(robot: Element, reader: LinkReader, joints: JointReader, report: Report) -> dict[str, Link]:
    """Only top-level elements count: control blocks hold <joint> elements of their own."""
    links: dict[str, Link] = {}
    for element in robot:
        with report:
            if element.tag == "link":
                link = reader.read(element)
                if (first := links.setdefault(link.name, link)) is not link:
                    cause = f"Link {link.name!r} is already defined, on line {first.place.line}."
                    raise Fault(element, cause, "Rename one, or merge them.")
            elif element.tag == "joint":
                joints.read(element)
            if element.tag != "link":
                _check_unread(element)
    return links


def _check_unread(element: Element) -> None:
    if element.tag not in _SIMULATOR_BLOCKS and next(element.iter("collision"), None) is not None:
        cause = f"<{local_name(element)}> holds collision geometry outside any top-level <link>."
        raise Fault(
            element, cause + did_you_mean(element.tag.lower(), ["link"]), "Move it into a <link> of the <robot>."
        )
    if is_xacro_element(element):
        cause = f"The macro {local_name(element)!r} was never expanded, and the file does not define it."
        if not any(word in local_name(element).lower() for word in _BODILESS_MACROS):
            remedy = "It may add links: expand the xacro source again, or remove the call."
            raise Fault(element, cause, remedy, "SCENE_XACRO_FAILED")
        remedy = "By its name it adds no links, so it is ignored. Remove it."
        raise Fault(element, cause, remedy, "SCENE_URDF_MACRO_IGNORED")


def _root_of(links: Mapping[str, Link], joints: JointReader, report: Report, robot: Place) -> str | None:
    before = report.count
    joint_above: dict[str, str] = {}
    below: defaultdict[str | None, list[str]] = defaultdict(list)
    for name, joint in joints.joints.items():
        for link in (str(joint.parent), joint.child):
            if link not in links:
                cause = f"Joint {name!r} names the link {link!r}, which is not defined.{report.suggest(link, links)}"
                report.add(_NOT_A_TREE, joints.places[name], cause, "Add that <link>, or correct the name.")
        if (first := joint_above.setdefault(joint.child, name)) != name:
            cause = f"Link {joint.child!r} is the child of both {first!r} and {name!r}."
            report.add(_NOT_A_TREE, joints.places[name], cause, "A URDF is a tree: close a loop with <mimic> instead.")
        below[joint.parent].append(joint.child)
    if report.count > before:
        return None
    roots = [link for link in links if link not in joint_above]
    reached = roots[:1]
    for link in reached:
        reached += below[link]
    if links and len(reached) == len(links):
        return roots[0]
    if len(roots) > 1:
        cause = f"The file has {len(roots)} root links ({', '.join(roots[:5])}) and must have exactly one."
        report.add(_NOT_A_TREE, links[roots[1]].place, cause, "Join them with joints.")
    elif links:
        looped = min(links.keys() - set(reached))
        cause = f"The joints above link {looped!r} form a loop, and lead to no root link."
        report.add(_NOT_A_TREE, links[looped].place, cause, "A URDF is a tree: remove one joint of the loop.")
    else:
        remedy = "If it only defines xacro macros, name the file that calls them."
        report.add(_NOT_A_TREE, robot, "The file has no link, and must have exactly one root link.", remedy)
    return None
