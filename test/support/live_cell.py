"""A small cell for the live tests: a two-axis gantry lowers a 40 mm tool between jaws that close from 48 to 36 mm."""

JOINTS = ["x", "z"]
PARKED = [0.0, 0.3]
INTO_NEST = [[0.4, 0.3], [0.4, 0.05]]
ZIGZAG = [[0.4 + 0.001 * (step % 2), 0.3 - 0.25 * (step % 2)] for step in range(2000)]  # Long to check.
MAX_AGE_S = 3.0  # Generous, because the nodes may be emulated on a busy machine.
STROKE = (0.0, 0.006)
OPEN, CLOSED = (0.0, 0.0), (0.006, 0.006)


def _link(name, size, xyz="0 0 0"):
    box = f'<origin xyz="{xyz}"/><geometry><box size="{size}"/></geometry>'
    return f'<link name="{name}"><collision>{box}</collision></link>'


def _slide(name, parent, child, xyz, axis, lower, upper):
    return (
        f'<joint name="{name}" type="prismatic"><parent link="{parent}"/><child link="{child}"/><origin xyz="{xyz}"/>'
        f'<axis xyz="{axis}"/><limit lower="{lower}" upper="{upper}" effort="1" velocity="1"/></joint>'
    )


GANTRY_URDF = (
    _link("base", "0.1 0.1 0.1", "-0.3 0 0.05")
    + _link("carriage", "0.05 0.05 0.05", "0 0 0.8")
    + _link("tool", "0.04 0.04 0.1", "0 0 0.05")
    + _slide("x", "base", "carriage", "0 0 0", "1 0 0", -0.1, 0.8)
    + _slide("z", "carriage", "tool", "0 0 0", "0 0 1", 0.0, 0.5)
)
NEST_URDF = (
    _link("base", "0.2 0.2 0.02", "0 0 0.01")
    + _link("left", "0.06 0.02 0.06")
    + _link("right", "0.06 0.02 0.06")
    + _slide("jaw_left", "base", "left", "0 -0.034 0.051", "0 1 0", 0, 0.006)
    + _slide("jaw_right", "base", "right", "0 0.034 0.051", "0 1 0", -0.006, 0)
)

MODULE = """\
ocm_version: "1.0"
id: test.{name}
revision: "1.0.0"
name: {name}
kind: {kind}
mechanical:
  geometry: {{urdf_fragment: model.urdf}}
"""
NEST_CAPABILITIES = """\
capabilities:
- name: clamp
  timeout_s: 600
  actuates: [{{joint: jaw_left, to: 6, units: {units}}}, {{joint: jaw_right, to: -6, units: mm}}]
- name: unclamp
  timeout_s: 600
  actuates: [{{joint: jaw_left, to: 0, units: mm}}, {{joint: jaw_right, to: 0, units: mm}}]
"""
CELL = """\
ocm_version: "1.0"
kind: cell
id: test.live
name: live
trust_fragments: [test.gantry, test.nest]
triggered_cameras: [{triggered}]
own_clocks: [/tf]
modules:
- {{instance: robot1, module: test.gantry@1.0.0, mount: {{pose: {{xyz_mm: [0, 0, 0]}}}}, max_age_s: {max_age_s}}}
- {{instance: nest1, module: test.nest@1.0.0, mount: {{pose: {{xyz_mm: [{nest_x_mm}, 0, 0]}}}}}}
{modules}scene_binding:
  contract_id: live_v1
  registry_id: live
  rigid_objects:
  - entity_id: pallet
    aliases: [carrier_7]
    collision_role: dynamic
    geometry: [{{shape: box, size: [200, 200, 40], units: mm}}]
    frame: pallet_link
    max_speed_mm_s: 50
    max_age_s: {max_age_s}
    affordances:
    - {{entity_id: pallet_top, kind: support_surface, native_name: top}}
  - entity_id: part
    aliases: [tag_12]
    collision_role: dynamic
    geometry: [{{shape: box, size: [20, 20, 20], units: mm}}]
    present: false
    max_age_s: {max_age_s}
{more}"""


def write_cell(folder, *, units="mm", nest_x_mm=400, modules="", more="", triggered=("detections", "/tf")):
    """``triggered``: The topics that may be silent about what is absent."""
    for name, kind, urdf, rest in (
        ("gantry", "robot", GANTRY_URDF, ""),
        ("nest", "fixture", NEST_URDF, NEST_CAPABILITIES.format(units=units)),
    ):
        module = folder / "modules" / f"test.{name}"
        module.mkdir(parents=True, exist_ok=True)
        (module / "model.urdf").write_text(f'<robot name="{name}">{urdf}</robot>')
        (module / "module.yaml").write_text(MODULE.format(name=name, kind=kind) + rest)
    cell = folder / "cell.yaml"
    fields = {"modules": modules, "more": more, "triggered": ", ".join(triggered)}
    cell.write_text(CELL.format(nest_x_mm=nest_x_mm, max_age_s=MAX_AGE_S, **fields))
    return cell
