"""The names by which a cell file may refer to entities: IDs, aliases, pools and whole instances."""

from collections import defaultdict
from collections.abc import Mapping

from cell_scene.cell.build.placed import Placements
from cell_scene.model.cell import SceneObject
from cell_scene.model.findings import Findings, Place
from cell_scene.registry import SceneRegistry

MAX_NAMED_ENTITIES = 1_000_000
"""Over the whole file, with pools and instances written out."""

_UNKNOWN = "SCENE_ENTITY_UNKNOWN"


class EntityNames:
    """``is_whole`` is false where entities were refused, so that an unknown name may be one of theirs."""

    def __init__(
        self,
        registry: SceneRegistry,
        objects: Mapping[str, SceneObject],
        placements: Placements,
        findings: Findings,
        *,
        is_whole: bool,
    ) -> None:
        self._findings = findings
        self._is_whole = is_whole
        self._named = 0
        pools: defaultdict[str, list[str]] = defaultdict(list)
        for name, spec in objects.items():
            if spec.pool:
                pools[spec.pool].append(name)
        self._entities = dict(pools)
        for entry in registry.entity_metadata:
            placement = placements.placed.get(entry.ref.entity_id)
            meant = list(map(placement.id_of, placement.links)) if placement else [entry.ref.entity_id]
            self._entities |= dict.fromkeys((entry.ref.entity_id, *entry.aliases), meant)
        groups: defaultdict[str, list[str]] = defaultdict(list)
        for name, spec in objects.items():
            for group in spec.groups:
                groups[group].append(name)
        self._entities |= {group: [*self._entities.get(group, ()), *members] for group, members in groups.items()}
        self._objects = {name: meant for name, meant in self._entities.items() if meant[0] in objects}

    def entities(self, name: str, place: Place) -> list[str]:
        return self._look_up(name, self._entities, "The cell has no entity", place)

    def objects(self, name: str, place: Place) -> list[str]:
        return self._look_up(name, self._objects, "The scene_binding has no object or pool", place)

    def _look_up(self, name: str, known: Mapping[str, list[str]], what: str, place: Place) -> list[str]:
        if name not in known and self._is_whole:
            self._findings.unknown(_UNKNOWN, place, what, name, known)
        if self._named > MAX_NAMED_ENTITIES:
            return []
        self._named += len(found := known.get(name, []))
        if self._named > MAX_NAMED_ENTITIES:
            cause = f"With its pools written out, the file names over {MAX_NAMED_ENTITIES:,} entities."
            self._findings.add("SCENE_INPUT_TOO_LARGE", place, cause, "Use smaller pools.")
        return found
