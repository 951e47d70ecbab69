"""A workcell as one URDF with its SRDF, in the pieces that users' files are made of."""

from support.cells import joint, link

BAR = (0.04, 0.04, 0.04)


def fixed(parent, child, size_m=None, xyz_m=(0, 0, 0)):
    return link(child, size_m) + joint(f"to_{child}", "fixed", parent, child, xyz_m)


def hinge(name, parent, xyz_m=(0, 0, 0.1), axis=(0, 0, 1), size_m=BAR, centre_m=(0, 0, 0), inner="", kind="revolute"):
    """The joint `name`, and its child `name_link`."""
    child = link(f"{name}_link", size_m, centre_m)
    return child + joint(name, kind, parent, f"{name}_link", xyz_m, axis, (-3, 3), inner)


def arm(prefix="a", parent="world", xyz_m=(0, 0, 0.1), joints=6):
    """A column of small cubes 0.1 m apart on `PREFIXbase`, with the joints PREFIX1 and so on, up to `PREFIXtool`."""
    text = fixed(parent, f"{prefix}base", BAR, xyz_m)
    above = f"{prefix}base"
    for number in range(1, joints + 1):
        text += hinge(f"{prefix}{number}", above, axis=(0, 1, 0) if number % 2 == 0 else (0, 0, 1))
        above = f"{prefix}{number}_link"
    return text + fixed(above, f"{prefix}tool", None, (0, 0, 0.05))


def fingers(parent, name="pinch"):
    """`name` slides one finger by up to 10 mm, and a follower the other."""
    text = ""
    for each, sign, inner in ((name, 1, ""), (f"{name}_twin", -1, f'<mimic joint="{name}"/>')):
        text += link(f"{each}_link", (0.005, 0.02, 0.04))
        text += joint(each, "prismatic", parent, f"{each}_link", (sign * 0.01, 0, 0.05), (sign, 0, 0), (0, 0.01), inner)
    return text


def gripper(parent, name="pinch"):
    return fixed(parent, f"{name}_palm", BAR) + fingers(f"{name}_palm", name)


def chain(name, base, tip):
    return f'<group name="{name}"><chain base_link="{base}" tip_link="{tip}"/></group>'


def group(name, *joints, groups=()):
    members = [*(f'<joint name="{each}"/>' for each in joints), *(f'<group name="{each}"/>' for each in groups)]
    return f'<group name="{name}">{"".join(members)}</group>'


def state(name, group_name, **positions):
    joints = "".join(f'<joint name="{joint_name}" value="{value}"/>' for joint_name, value in positions.items())
    return f'<group_state name="{name}" group="{group_name}">{joints}</group_state>'


def disabled(first, second, reason="User"):
    return f'<disable_collisions link1="{first}" link2="{second}" reason="{reason}"/>'


def write_robot(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'<robot name="line">\n{text}</robot>\n')
    return path


LINE = (
    link("world")
    + fixed("world", "table", (2, 2, 0.1))
    + arm(parent="table")
    + gripper("atool")
    + fixed("table", "mill", (0.2, 0.2, 0.6), (0.7, 0, 0.35))
    + hinge("door", "mill", (0, 0.2, 0), size_m=(0.01, 0.1, 0.3), centre_m=(0, 0.06, 0))
)
LINE_SEMANTICS = (
    chain("manipulator", "abase", "atool")
    + group("hand", "pinch")
    + group("hatch", "door")
    + '<end_effector name="hand" parent_link="atool" group="hand"/>'
    + state("home", "manipulator", a1=0.5, a2=0.25)
    + state("open", "hand", pinch=0.0101)
    + state("closed", "hand", pinch=0)
    + state("shut", "hatch", door=0)
    + state("ajar", "hatch", door=0.5)
    + disabled("pinch_palm", "a5_link")
    + disabled("door_link", "a1_link", "Never")
)
"""With LINE: an arm and its gripper on a table, beside a mill with a door."""
