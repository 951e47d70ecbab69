"""Robot descriptions: URDF, xacro, SRDF and the mesh files that they name."""

from cell_scene.cell.files.refusal import MeshRefused
from cell_scene.cell.meshes.load import load_mesh
from cell_scene.cell.urdf.fragment import Fragment, Link
from cell_scene.cell.urdf.locate import find_file
from cell_scene.cell.urdf.read import read_urdf
from cell_scene.cell.urdf.srdf import read_srdf

__all__ = ["Fragment", "Link", "MeshRefused", "find_file", "load_mesh", "read_srdf", "read_urdf"]
