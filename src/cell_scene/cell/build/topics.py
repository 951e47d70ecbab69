"""The topics that a cell reads, and the keys that say something about one of them."""

from collections.abc import Collection
from dataclasses import replace

from cell_scene.cell.files.cell_file import CellFile
from cell_scene.model.cell import Instance, SceneObject, Topics
from cell_scene.model.findings import Findings


def topics_of(
    file: CellFile, instances: Collection[Instance], objects: Collection[SceneObject], findings: Findings
) -> Topics:
    """Refuses a name in `triggered_cameras` or `own_clocks` that is no topic of the right kind."""
    stated = Topics(**dict(file.topics))
    own = [instance.joint_states_topic for instance in instances if instance.joint_states_topic]
    topics = replace(stated, joint_states=tuple(dict.fromkeys([*stated.joint_states, *own])))
    of_poses = [*topics.detections, *(spec.pose_topic for spec in objects if spec.pose_topic), topics.tf]
    of_states = [topics.packml, *(source.topic for source in file.packml_sources if source.topic)]
    kinds = {
        "triggered_cameras": ("The cell takes no poses from the topic", of_poses),
        "own_clocks": ("The cell reads no stamps from the topic", [*of_poses, *topics.joint_states, *of_states]),
    }
    for key, (what, known) in kinds.items():
        for row, name in enumerate(getattr(file, key)):
            if name not in known and not file.damaged:
                findings.unknown("OCM_CELL_INVALID", file.place(key, row), what, name, dict.fromkeys(known))
    return topics
