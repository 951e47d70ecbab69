"""URDF text for tests."""

from cell_scene.cell.urdf import read_urdf

BOX = '<collision><geometry><box size="0.1 0.2 0.3"/></geometry></collision>'
LIMIT = '<limit lower="0" upper="0.012" effort="1" velocity="1"/>'
XACRO = 'xmlns:xacro="http://www.ros.org/wiki/xacro"'


def link(name, body=BOX):
    return f'<link name="{name}">{body}</link>'


def joint(name, parent, child, kind="prismatic", body=LIMIT):
    return f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>{body}</joint>'


def mesh(filename, attributes=""):
    return f'<collision><geometry><mesh filename="{filename}" {attributes}/></geometry></collision>'


def robot(*elements, attributes=""):
    """Element N stands on line N + 1."""
    return "\n".join([f'<robot name="r" {attributes}>', *elements, "</robot>\n"])


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read_text(folder, text, name="r.urdf", **options):
    return read_urdf(write(folder / name, text), **options)


def codes(findings):
    return [str(finding.code) for finding in findings]
