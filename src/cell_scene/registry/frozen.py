"""Containers that their reader cannot alter."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray


class FrozenMapping[K, V](Mapping[K, V]):
    """A read-only copy of a mapping. Unlike MappingProxyType, it can be pickled and hashed."""

    __slots__ = ("_items",)

    def __init__(self, items: Mapping[K, V] | Iterable[tuple[K, V]] = ()) -> None:
        self._items = dict(items)

    def __getitem__(self, key: K) -> V:
        return self._items[key]

    def __iter__(self) -> Iterator[K]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __hash__(self) -> int:
        return hash(frozenset(self._items.items()))

    def __repr__(self) -> str:
        return repr(self._items)


def sealed_view(array: NDArray[Any]) -> NDArray[Any]:
    """A view of the array that not even `setflags` makes writable."""
    return np.asarray(array.data.toreadonly())
