"""Writes cell files into a folder: the example, to be edited, or small cells of a test's own.

files = CellFiles(tmp_path)
cell = files.load(modules=[placed("robot1", files.gantry()), placed("nest1", files.nest(), (400, 0, 0))])
"""

import shutil

import yaml

from cell_scene.cell.load import check_file, load_cell
from cell_scene.example import EXAMPLE_CELL


def copy_example(folder):
    """The path of the copy's cell.yaml."""
    return shutil.copytree(EXAMPLE_CELL.parent, folder / "example") / EXAMPLE_CELL.name


def edit(path, old, new):
    text = path.read_text()
    assert old in text, f"{path} does not hold {old!r}"
    path.write_text(text.replace(old, new, 1))
    return path


def codes(path, severity="refuse"):
    """What `check` finds, sorted."""
    return sorted(finding.code for finding in check_file(path) if finding.severity == severity)


def write_yaml(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump(content, sort_keys=False, allow_unicode=True))
    return path


def box(size_mm, xyz_mm=(0, 0, 0), **keys):
    """An entry of `structure`, `geometry` or `region`."""
    return {"shape": "box", "size": list(size_mm), "units": "mm", "pose": {"xyz": list(xyz_mm)}, **keys}


def pose(xyz_mm=(0, 0, 0), rpy_deg=(0, 0, 0)):
    return {"xyz_mm": list(xyz_mm), "rpy_deg": list(rpy_deg)}


def placed(instance, module, xyz_mm=(0, 0, 0), *, on=None, **keys):
    return {"instance": instance, "module": module, "mount": {"on": on} if on else {"pose": pose(xyz_mm)}, **keys}


def rigid_object(entity_id, size_mm=(40, 40, 40), role="dynamic", **keys):
    return {"entity_id": entity_id, "collision_role": role, "geometry": [box(size_mm)], **keys}


def binding(*rigid_objects, **keys):
    return {"contract_id": "test_v1", "registry_id": "test", "rigid_objects": list(rigid_objects), **keys}


def capability(name, *targets, **keys):
    """Each target is (joint, to, units)."""
    actuates = [{"joint": joint, "to": to, "units": units} for joint, to, units in targets]
    return {
        "name": name,
        "timeout_s": 3,
        "nominal_duration_s": 0.5,
        **({"actuates": actuates} if targets else {}),
        **keys,
    }


def located(xyz_mm=(0, 0, 100), rpy_deg=(0, 0, 0)):
    """The keys of `mechanical` with which a module seats a carrier at this pose."""

    def constraint(feature, *freedoms):
        tolerance = {each: {"value": 0.05, "unit": "deg" if "r" in each else "mm"} for each in freedoms}
        return {"feature": feature, "governs": list(freedoms), "tolerance": tolerance}

    constraints = [constraint("stop", "z", "rx", "ry"), constraint("pins", "x", "y", "rz")]
    return {"frames": {"seat": pose(xyz_mm, rpy_deg)}, "located": {"frame": "seat", "constraints": constraints}}


def _words(numbers):
    return " ".join(map(str, numbers))


def link(name, size_m=None, xyz_m=(0, 0, 0)):
    """URDF text; without a size the link has no geometry."""
    shape = f'<origin xyz="{_words(xyz_m)}"/><geometry><box size="{_words(size_m or ())}"/></geometry>'
    return f'<link name="{name}">{f"<collision>{shape}</collision>" if size_m else ""}</link>\n'


def joint(name, kind, parent, child, xyz_m=(0, 0, 0), axis=(1, 0, 0), limits=None, inner=""):
    limit = f'<limit lower="{limits[0]}" upper="{limits[1]}" effort="1" velocity="1"/>' if limits else ""
    return (
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
        f'<origin xyz="{_words(xyz_m)}"/><axis xyz="{_words(axis)}"/>{limit}{inner}</joint>\n'
    )


class CellFiles:
    """The methods that write a manifest return its reference, `id@1.0.0`."""

    def __init__(self, folder):
        self.folder = folder

    def path_of(self, reference, word="module"):
        return self.folder / f"{word}s" / reference.partition("@")[0] / f"{word}.yaml"

    def cell(self, name="cell.yaml", **keys):
        return write_yaml(self.folder / name, keys)

    def load(self, **keys):
        return load_cell(self.cell(**keys))

    def component(self, name, size=(40, 40, 40), units="mm"):
        envelope = (
            {"envelope": dict(zip(("length", "width", "height", "units"), (*size, units), strict=True))} if size else {}
        )
        content = {"id": f"test.{name}", "revision": "1.0.0", "geometry": envelope}
        write_yaml(self.path_of(content["id"], "component"), content)
        return f"test.{name}@1.0.0"

    def module(
        self, name, urdf=None, *, kind="fixture", source="derived", geometry=(), mechanical=(), signals=(), **keys
    ):
        """`urdf` is the text inside <robot>. `geometry` and `mechanical` add keys there, the others at the top."""
        geometry = {**({"collision_source": source} if source else {}), **dict(geometry)}
        content = {"id": f"test.{name}", "revision": "1.0.0", **({"kind": kind} if kind else {})}
        content["mechanical"] = {
            "geometry": ({"urdf_fragment": "fragment.urdf"} if urdf else {}) | geometry,
            **dict(mechanical),
        }
        if signals:
            content["comms"] = {"signals": [{"name": signal} for signal in signals]}
        path = write_yaml(self.path_of(content["id"], "module" if kind else "carrier"), content | keys)
        if urdf:
            path.with_name("fragment.urdf").write_text(f'<robot name="{name}">\n{urdf}</robot>\n')
        return f"test.{name}@{(content | keys)['revision']}"

    def carrier(self, name, urdf, **keys):
        return self.module(name, urdf, kind=None, source=None, **keys)

    def block(self, name="block", size_mm=(100, 100, 100), mechanical=(), **keys):
        """One link, `origin`, with a box that stands on it."""
        structure = [box(size_mm, (0, 0, size_mm[2] / 2))]
        return self.module(name, mechanical={"structure": structure, **dict(mechanical)}, **keys)

    def table(self):
        """The value of a cell's `base`: a 2 m square deck, centred under the origin."""
        deck = box((2000, 2000, 50), (0, 0, -25))
        return {"module": self.module("table", kind="base", mechanical={"structure": [deck]})}

    def nest(self, name="nest", **keys):
        """A 20 mm plate under `jaw_left` and `jaw_right`, 40 mm high: 52 mm apart in X, 40 mm after `clamp`."""
        urdf = link("plate", (0.2, 0.1, 0.02), (0, 0, 0.01))
        for side, sign in (("jaw_left", 1), ("jaw_right", -1)):
            urdf += link(side, (0.02, 0.08, 0.04))
            urdf += joint(side, "prismatic", "plate", side, (-0.036 * sign, 0, 0.04), limits=sorted((0, 0.006 * sign)))
        verbs = [
            capability(verb, ("jaw_left", to, "mm"), ("jaw_right", -to, "mm"), postconditions=[f"clamped == {state}"])
            for verb, to, state in (("clamp", 6, "true"), ("unclamp", 0, "false"))
        ]
        frames = {"frames": {"part_datum": {"xyz_mm": [0, 0, 20]}}}
        return self.module(name, urdf, **{"capabilities": verbs, "signals": ["clamped"], "mechanical": frames, **keys})

    def gantry(self, name="gantry"):
        """A robot whose joints `x` (-1 to 1 m) and `z` (0 to 1 m) place the lower end of `probe`, 46 x 20 x 100 mm."""
        urdf = link("rail") + link("slide") + link("probe", (0.046, 0.02, 0.1), (0, 0, 0.05))
        urdf += joint("x", "prismatic", "rail", "slide", limits=(-1, 1))
        urdf += joint("z", "prismatic", "slide", "probe", axis=(0, 0, 1), limits=(0, 1))
        return self.module(name, urdf, kind="robot", mechanical={"measured_joints": ["x", "z"]})
