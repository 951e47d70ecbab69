"""Finds a source's addresses on a server, and reads them in as few requests as the server allows."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import batched
from typing import Self

from asyncua import ua
from asyncua.client.client import Client
from asyncua.ua.object_ids import ObjectIds
from asyncua.ua.status_codes import StatusCodes
from asyncua.ua.uaerrors import BadNodeIdInvalid, BadNodeIdUnknown, UaStringParsingError

from cell_scene.actuation.mapping import Unreadable
from cell_scene.actuation.packml import State
from cell_scene.errors import near_matches
from cell_scene.model.plc import OpcUaServer, PlcSource

type Decoder = Callable[[Sequence[ua.DataValue]], object]

_NODE_ID = re.compile(r"(?:nsu=(?P<uri>[^;]+);|ns=\d+;)?(?P<identifier>[isgb]=.+)")
_ELEMENT = re.compile(r"(?P<array>.+)\[(?P<index>\d+)\]")

_MAX_NODES_PER_READ = ObjectIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerRead
_CODE_BITS = 0xFFFF0000
_NOT_MEASURED = (StatusCodes.GoodLocalOverride, StatusCodes.GoodEdited)  # Forced or edited by hand.

# OPC 30050 nests three machines. Each is active only while the one around it is in the state given here.
_NESTED_MACHINES = (("", "cleared"), ("MachineState/", "running"), ("MachineState/ExecuteState/", ""))
_STATE_NAMES = {state.name.lower(): state for state in State} | {"completed": State.COMPLETE}


class Tags:
    def __init__(self, client: Client, unit: str | None) -> None:
        self._client = client
        self._unit = unit
        self._children: dict[ua.NodeId, list[ua.ReferenceDescription]] = {}
        self._nodes: list[ua.NodeId] = []
        self._decoders: dict[str, tuple[slice, Decoder]] = {}
        self._missing: dict[str, object] = {}
        self._nodes_per_read = 0

    @classmethod
    async def find(cls, client: Client, source: PlcSource) -> Self:
        """An address that leads nowhere reads as ``Unreadable``, and leaves the others working."""
        tags = cls(client, source.server.unit if isinstance(source.server, OpcUaServer) else None)
        tags._nodes_per_read = await _operation_limit(client, _MAX_NODES_PER_READ)
        machines = {module.state for module in source.modules.values()} if source.codes == "opc30050" else ()
        for address in source.addresses:
            try:
                await (tags._add_machine(address) if address in machines else tags._add_variable(address))
            except Unreadable as error:
                tags._missing[address] = Unreadable(f"{source.name} has no {address}: {error}")
        return tags

    @property
    def takes_one_request(self) -> bool:
        return not 0 < self._nodes_per_read < len(self._nodes)

    async def node_at(self, address: str) -> ua.NodeId:
        try:
            return await self._node(address, self._unit)
        except Unreadable as error:
            raise Unreadable(f"it has no {address}: {error}") from error

    async def read(self) -> dict[str, object]:
        results: list[ua.DataValue] = []
        for nodes in batched(self._nodes, self._nodes_per_read or len(self._nodes) or 1):
            results += await self._client.read_attributes(map(self._client.get_node, nodes))
        values = dict(self._missing)
        for address, (own, decode) in self._decoders.items():
            try:
                values[address] = decode(results[own])
            except Unreadable as error:
                values[address] = Unreadable(f"{address} {error}")
        return values

    def _add(self, address: str, nodes: list[ua.NodeId], decode: Decoder) -> None:
        self._decoders[address] = slice(len(self._nodes), len(self._nodes) + len(nodes)), decode
        self._nodes += nodes

    async def _add_variable(self, address: str) -> None:
        """Some servers give an array's elements nodes of their own, named with the index; others one node for all."""
        element = _ELEMENT.fullmatch(address)
        try:
            self._add(address, [await self._node(address, self._unit)], plain_value)
        except Unreadable:
            if element is None:
                raise
            self._add(
                address, [await self._node(element["array"], self._unit)], partial(_element, int(element["index"]))
            )

    async def _add_machine(self, address: str) -> None:
        base = await self._node(address, self._unit)
        self._add(address, [await self._below(base, f"{path}CurrentState") for path, _ in _NESTED_MACHINES], _innermost)

    async def _node(self, address: str, start: str | None) -> ua.NodeId:
        if not (written := _NODE_ID.fullmatch(address)):
            is_relative = start is not None and not address.startswith("/")
            top = await self._node(str(start), None) if is_relative else self._client.nodes.objects.nodeid
            return await self._below(top, address.strip("/"))
        try:
            if written["uri"]:
                address = f"ns={await self._client.get_namespace_index(written['uri'])};{written['identifier']}"
            node = self._client.get_node(address)
            await node.read_node_class()
        except (
            ValueError,
            UaStringParsingError,
            BadNodeIdUnknown,
            BadNodeIdInvalid,
        ) as error:
            raise Unreadable(f"the NodeId {address} or its namespace is unknown") from error
        return node.nodeid

    async def _below(self, node: ua.NodeId, path: str) -> ua.NodeId:
        for name in path.split("/"):
            if node not in self._children:
                self._children[node] = await self._client.get_node(node).get_children_descriptions()
            children = self._children[node]
            found = {each.NodeId for each in children if name in (each.BrowseName.Name, each.BrowseName.to_string())}
            if len(found) > 1:
                raise Unreadable(f"several nodes are named {name!r}, so add the namespace index, as in 2:{name}")
            if not found:
                near = near_matches(name, (each.BrowseName.Name or "" for each in children))
                raise Unreadable(f"no node there is named {name!r}" + (f" (did you mean {near[0]!r}?)" if near else ""))
            (node,) = found
        return node


async def _operation_limit(client: Client, node_id: int) -> int:
    """How many nodes a server takes in one request; 0 if it states no limit."""
    (result,) = await client.read_attributes([client.get_node(ua.NodeId(ua.Int32(node_id)))])
    limit = result.Value.Value if result.Value else None
    return limit if isinstance(limit, int) and limit > 0 else 0


def plain_value(results: Sequence[ua.DataValue]) -> object:
    (result,) = results
    if result.StatusCode is not None and not result.StatusCode.is_good():
        raise Unreadable(f"has the quality {result.StatusCode.name}")
    if result.StatusCode is not None and result.StatusCode.value & _CODE_BITS in _NOT_MEASURED:
        raise Unreadable(f"is not measured: it has the quality {result.StatusCode.name}")
    value = result.Value.Value if result.Value else None
    return (value.Text or "") if isinstance(value, ua.LocalizedText) else value


def _element(index: int, results: Sequence[ua.DataValue]) -> object:
    array = plain_value(results)
    if not isinstance(array, list | bytes) or index >= len(array):
        raise Unreadable("is no element of an array")
    return array[index]


def _innermost(results: Sequence[ua.DataValue]) -> object:
    """The standard code of the innermost active machine. An inactive one may keep its last state, or have none."""
    for result, (_, leads_inward) in zip(results, _NESTED_MACHINES, strict=True):
        text = str(plain_value([result]))
        if text.lower() != leads_inward:
            break
    if text.lower() not in _STATE_NAMES:
        raise Unreadable(f"is in the state {text!r}, which PackML does not know")
    return _STATE_NAMES[text.lower()].value
