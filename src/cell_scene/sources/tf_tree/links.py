"""Which TF frames may be links of the cell."""

from collections import defaultdict

from cell_scene.model.cell import Cell


def link_frames(cell: Cell) -> dict[str, list[str]]:
    """For each name, the links that answer to it: by their ID, as `INSTANCE/NAME`, or by their name in their URDF.

    Parents come before their children. The cell file's `foreign_frames` are left out.
    """
    links_named: defaultdict[str, list[str]] = defaultdict(list)
    for link in cell.kinematics.link_ids:
        instance = cell.instance_of_link[link].name
        local = link.removeprefix(f"{instance}__")
        for frame in dict.fromkeys([link, f"{instance}/{local}", local]):
            links_named[frame].append(link)
    foreign = {frame.removeprefix("/") for frame in cell.foreign_frames}
    return {frame: links for frame, links in links_named.items() if frame not in foreign}
