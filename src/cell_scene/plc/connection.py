"""What is asked of a connection to a PLC, whatever its protocol."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from cell_scene.model.plc import PlcSource


class SourceReader(Protocol):
    @property
    def takes_one_request(self) -> bool:
        """Whether all values are of one instant."""

    async def read(self) -> dict[str, object]:
        """The value at each of the source's addresses, or an ``Unreadable``."""


class Connection(Protocol):
    async def find(self, source: PlcSource) -> SourceReader: ...

    async def read_word(self, address: str) -> int:
        """32 bits, unsigned."""

    async def write_word(self, address: str, word: int) -> None:
        """In one request. Raises if the server refuses it."""


type Connect = Callable[[], AbstractAsyncContextManager[Connection]]
