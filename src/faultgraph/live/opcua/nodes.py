"""Asking a server about its nodes: their names, their units and their history."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import datetime
from typing import Any

from asyncua import Client, ua

from faultgraph.errors import InputError
from faultgraph.live.opcua.matching import Feed, Variable

MOST_NODES = 200_000  # that are browsed
_AT_ONCE = 500  # nodes in one request, unless the server takes fewer
_STANDARD = {"EngineeringUnits", "EURange", "InstrumentRange"}  # properties of an analog item
_NO_BOUND = [
    ua.StatusCode(ua.UInt32(code))
    for code in (ua.StatusCodes.BadBoundNotFound, ua.StatusCodes.BadBoundNotSupported)
]
_NO_HISTORY = (
    ua.uaerrors.BadServiceUnsupported,
    ua.uaerrors.BadNotImplemented,
    ua.uaerrors.BadNotSupported,
    ua.uaerrors.BadHistoryOperationUnsupported,
    ua.uaerrors.BadUserAccessDenied,
)


async def in_parts(ask: Callable[[list[Any]], Awaitable[list[Any]]], items: Sequence[Any]) -> list[Any]:
    """An answer for each item."""
    answers, size = list[Any](), _AT_ONCE
    while len(answers) < len(items):
        try:
            answers += (more := await ask(list(items[len(answers) :][:size])))
        except ua.uaerrors.BadTooManyOperations:
            if not (size := size // 2):
                raise
        else:
            if not more:
                raise ua.UaError("an empty answer")
    return answers


async def browse(client: Client) -> list[Variable]:
    """The variables under Objects, each by its shortest path. Those of the standard itself are left out."""

    async def children(level: list[Variable]) -> list[list[ua.ReferenceDescription]]:
        wanted = [
            ua.BrowseDescription(
                parent.node,
                ReferenceTypeId=ua.NodeId(ua.Int32(ua.ObjectIds.HierarchicalReferences)),
                IncludeSubtypes=True,
                NodeClassMask=ua.NodeClass.Object | ua.NodeClass.Variable,
                ResultMask=ua.BrowseResultMask.All,
            )
            for parent in level
        ]
        results = await client.uaclient.browse(ua.BrowseParameters(NodesToBrowse=wanted))
        found = [list(result.References or ()) for result in results]
        for references, result in zip(found, results, strict=True):
            while result.ContinuationPoint:
                following = ua.BrowseNextParameters(False, [result.ContinuationPoint])
                (result,) = await client.uaclient.browse_next(following)
                references += result.References or ()
        for place, result in enumerate(results if len(level) > 1 else ()):
            if (
                result.StatusCode.value == ua.StatusCodes.BadNoContinuationPoints
            ):  # it can page only a few at once
                (found[place],) = await children([level[place]])
        return found

    variables, level = [], [Variable((), ua.NodeId(ua.Int32(ua.ObjectIds.ObjectsFolder)))]
    seen = set[ua.NodeId]()
    while level:
        parents, level = zip(level, await in_parts(children, level), strict=True), []
        for parent, references in parents:
            for child in references:
                node = ua.NodeId(child.NodeId.Identifier, child.NodeId.NamespaceIndex)
                if node.NamespaceIndex and child.BrowseName.Name not in _STANDARD and node not in seen:
                    seen.add(node)
                    level.append(found := Variable((*parent.path, child.BrowseName.Name), node))
                    variables += [found] * (child.NodeClass == ua.NodeClass.Variable)
        if len(seen) > MOST_NODES:
            raise InputError(f"has over {MOST_NODES:,} nodes. Give each sensor's node id with --opcua-map")
    return variables


async def resolved(client: Client, feeds: Sequence[Feed]) -> list[Feed]:
    """With their nodes' ids on this server, and with its engineering units where they have none."""
    namespaces = await client.get_namespace_array()
    nodes = [_node_id(feed.node, namespaces) if isinstance(feed.node, str) else feed.node for feed in feeds]
    step = ua.RelativePath.from_string("<HasProperty>EngineeringUnits")
    paths = [ua.BrowsePath(node, step) for node in nodes]
    results = await in_parts(client.uaclient.translate_browsepaths_to_nodeids, paths)
    found = {place: result.Targets[0].TargetId for place, result in enumerate(results) if result.Targets}
    values = await in_parts(
        lambda part: client.uaclient.read_attributes(part, ua.AttributeIds.Value),
        [ua.NodeId(target.Identifier, target.NamespaceIndex) for target in found.values()],
    )
    units = {
        place: described.DisplayName.Text or ""
        for place, value in zip(found, values, strict=True)
        if isinstance(described := value.Value and value.Value.Value, ua.EUInformation)
    }
    return [Feed(nodes[place], feed.unit or units.get(place, "")) for place, feed in enumerate(feeds)]


def _node_id(text: str, namespaces: list[str]) -> ua.NodeId:
    try:
        node = ua.NodeId.from_string(text)
        uri = getattr(node, "NamespaceUri", None)
        return ua.NodeId(node.Identifier, ua.Int16(namespaces.index(uri)) if uri else node.NamespaceIndex)
    except (ua.UaError, ValueError):
        raise InputError(f'knows no node "{text}", which the map names') from None


async def history(
    client: Client, nodes: Mapping[str, ua.NodeId], start: datetime, end: datetime, bounds: bool
) -> dict[str, list[ua.DataValue]]:
    """The stored values of those nodes that have a history. With `bounds`, also the last before the start."""
    details = ua.ReadRawModifiedDetails(False, start, end, 0, bounds)

    async def ask(wanted: list[ua.HistoryReadValueId]) -> list[ua.HistoryReadResult]:
        stamps = ua.TimestampsToReturn.Source
        return await client.uaclient.history_read(ua.HistoryReadParameters(details, stamps, False, wanted))

    found: dict[str, list[ua.DataValue]] = {}
    asking: dict[str, Any] = dict.fromkeys(nodes)  # where each goes on
    while asking:
        wanted = [
            ua.HistoryReadValueId(nodes[name], ContinuationPoint=point) for name, point in asking.items()
        ]
        try:
            results = dict(zip(asking, await in_parts(ask, wanted), strict=True))
        except _NO_HISTORY:
            return found
        for name, result in results.items():
            if not result.StatusCode.is_bad():
                values = getattr(result.HistoryData, "DataValues", None) or ()
                found.setdefault(name, []).extend(v for v in values if v.StatusCode not in _NO_BOUND)
        crowded = [
            name
            for name, r in results.items()
            if r.StatusCode.value == ua.StatusCodes.BadNoContinuationPoints
        ]
        asking = {
            name: result.ContinuationPoint for name, result in results.items() if result.ContinuationPoint
        }
        asking |= dict.fromkeys(crowded if asking else ())  # they get their turn as others finish
    return found
