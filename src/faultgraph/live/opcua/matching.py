"""Which of a server's variables is which sensor of which stream: by their names, or by the user's map."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from faultgraph.data.names import closest, listing, match_sensors, name_key, split_unit
from faultgraph.errors import InputError
from faultgraph.io.options import new_names
from faultgraph.io.yaml_text import read_yaml
from faultgraph.live.service import stream_name
from faultgraph.register.entries import ONLY_PLANT
from faultgraph.runtime.model import Model

Folder = tuple[str, ...]

NODE_ID = re.compile(r"(nsu?=[^;]+;)?[isgb]=.+", re.DOTALL)
_WAY_OUT = "Say which is meant with --opcua-map"


class Variable(NamedTuple):
    path: Folder  # the names from below Objects down to its own
    node: Any


class Feed(NamedTuple):
    """A node that feeds a sensor."""

    node: Any  # or the text of its id, until the server's namespaces are known
    unit: str = ""  # where its name or the map gives one


@dataclass(frozen=True)
class StreamMap:
    folder: Folder | None = None  # where its sensors are found by name
    sensors: Mapping[str, str] = field(default_factory=dict)  # a node's id or path for some or all


def read_map(path: Path, sensors: Sequence[str]) -> dict[str, StreamMap]:
    """Lines of `sensor: node`, `stream: folder`, or `stream:` with lines of the first kind under it."""
    content = read_yaml(path)
    if not isinstance(content, dict) or not content:
        raise InputError(
            f"{path} maps nothing. Write a line such as `{sensors[0]}: ns=2;s=Tag` for a sensor."
        )
    nodes = {name: entry for name, entry in content.items() if _names_a_sensor(name, entry, sensors)}
    streams = {name: entry for name, entry in content.items() if name not in nodes}
    if nodes and streams:
        stranger = next(iter(streams))
        raise InputError(f'{path}: the model has no sensor "{stranger}".{closest(stranger, sensors)}')
    maps = {}
    for name, entry in (streams or {ONLY_PLANT: nodes}).items():
        if isinstance(entry, str) and not NODE_ID.fullmatch(entry):
            maps[name] = StreamMap(_parts(entry))
            continue
        for sensor, node in entry.items() if isinstance(entry, dict) else [(name, entry)]:
            if not _names_a_sensor(sensor, node, sensors):
                raise InputError(f'{path}: "{sensor}" is no sensor with one node.{closest(sensor, sensors)}')
        maps[name] = StreamMap(None, entry)
    return maps


def _names_a_sensor(name: str, node: Any, sensors: Sequence[str]) -> bool:
    return isinstance(node, str) and match_sensors([name], sensors) != [None]


def _parts(text: str) -> Folder:
    """Some servers keep their folders in the variables' names, with dots between."""
    parts = tuple(filter(None, map(str.strip, re.split(r"[./]", text))))
    return parts[parts[:1] == ("Objects",) :]


class Matcher:
    def __init__(self, model: Model, rename: Sequence[str], maps: Mapping[str, StreamMap]) -> None:
        self._model, self._maps, self._sensors = model, maps, model.sensors.names
        self._places: dict[tuple[str, ...], int] = {}  # by the keys of a name's parts
        aliases = {name: name for name in self._sensors} | new_names(rename)
        for alias, name in aliases.items():
            if (place := match_sensors([name], self._sensors)[0]) is not None:
                self._places[_keys(_parts(split_unit(alias)[0]))] = place
        self._longest = max(map(len, self._places))

    @property
    def needs_names(self) -> bool:
        """Whether the server must be browsed, which a map with an id for every sensor saves."""
        return not self._maps or any(
            self.lacking(stream, self._mapped(entry))
            or not all(map(NODE_ID.fullmatch, entry.sensors.values()))
            for stream, entry in self._maps.items()
        )

    def lacking(self, stream: str, fed: Mapping[int, Any]) -> list[str]:
        used = self._model.asset(stream).screen.used
        return [name for place, name in enumerate(self._sensors) if used[place] and place not in fed]

    def streams(self, variables: Sequence[Variable]) -> dict[str, dict[int, Feed]]:
        """Each stream's feeds, by the sensor's place in the model."""
        named = [(place, variable) for variable in variables if (place := self._place(variable)) is not None]
        if not self._maps:
            return self._discovered(named, variables)
        by_path = {_keys(_split(variable.path)): variable for variable in variables}
        by_folder: dict[Folder | str, list[tuple[int, Variable]]] = defaultdict(list)  # by path, and by name
        for place, variable in named:
            for depth in range(len(folders := _split(variable.path))):
                by_folder[_keys(folders[:depth])].append((place, variable))
                by_folder[name_key(folders[depth])].append((place, variable))
        streams = {}
        for stream, entry in self._maps.items():
            feeds = {place: _located(feed, by_path) for place, feed in self._mapped(entry).items()}
            if entry.folder is not None:
                found = by_folder[_keys(entry.folder)]
            else:
                found = by_folder[name_key(stream)] or (named if len(self._maps) == 1 else [])
            streams[stream] = self._feeds([pair for pair in found if pair[0] not in feeds]) | feeds
            if not streams[stream]:
                raise InputError(f'has none of the model\'s sensors for "{stream}" where the map says')
        return streams

    def _mapped(self, entry: StreamMap) -> dict[int, Feed]:
        places = match_sensors(list(entry.sensors), self._sensors)
        pairs = zip(places, entry.sensors.items(), strict=True)
        return {
            place: Feed(node, "" if name in self._sensors else split_unit(name)[1])
            for place, (name, node) in pairs
            if place is not None
        }

    def _place(self, variable: Variable) -> int | None:
        """A sensor is named like the end of a variable's path, or like its id. The longest name counts."""
        path = _keys(_split(variable.path))
        ends = [path[-length:] for length in range(self._longest, 0, -1)]
        ids = (_keys(_parts(text)) for text in (variable.node.to_string(), str(variable.node.Identifier)))
        by_id = ids if isinstance(variable.node.Identifier, str) else [next(ids)]
        return next((self._places[name] for name in (*ends, *by_id) if name in self._places), None)

    def _feeds(self, named: Sequence[tuple[int, Variable]]) -> dict[int, Feed]:
        for place, count in Counter(place for place, _ in named).items():
            if count > 1:
                paths = ("/".join(variable.path) for at, variable in named if at == place)
                raise InputError(
                    f'has several nodes named "{self._sensors[place]}": {listing(paths)}. {_WAY_OUT}'
                )
        return {place: Feed(variable.node, split_unit(variable.path[-1])[1]) for place, variable in named}

    def _discovered(
        self, named: list[tuple[int, Variable]], variables: Sequence[Variable]
    ) -> dict[str, dict[int, Feed]]:
        if not named:
            hint = closest(self._sensors[0], [variable.path[-1] for variable in variables]).rstrip(".")
            raise InputError(
                f"has no node named like {listing(self._sensors)}. Map them with --opcua-map.{hint}"
            )
        folders = list(_assets(named, 0))
        if self._model.fleet:
            streams = {self._asset_of(found): found for found in folders}
            whole = {
                name: found
                for name, found in streams.items()
                if len(found) > len(self.lacking(name, dict(found)))
            }
            if len(streams) < len(folders) or not whole:
                raise InputError(f"has no folder of its own for each asset's sensors. {_WAY_OUT}")
            return {stream_name(name): self._feeds(found) for name, found in whole.items()}
        # A namesake elsewhere, such as another machine's `level`, is passed over.
        whole_plants = [found for found in folders if len({*dict(found)}) == len({*dict(named)})]
        return {ONLY_PLANT: self._feeds(whole_plants[0] if len(whole_plants) == 1 else named)}

    def _asset_of(self, named: Sequence[tuple[int, Variable]]) -> str:
        """Of the folders that hold all these, the one that the model knows, or else the lowest."""
        levels = zip(*(_split(variable.path)[:-1] for _, variable in named), strict=False)
        shared = [names[0] for names in levels if len(set(names)) == 1] or [ONLY_PLANT]
        known = {name_key(asset): asset for asset in self._model.assets if asset}
        return next((known[key] for key in _keys(shared)[::-1] if key in known), shared[-1])


def _assets(named: list[tuple[int, Variable]], depth: int) -> Iterator[list[tuple[int, Variable]]]:
    """The contents of the highest folders in which no sensor comes twice."""
    below = defaultdict(list)
    for place, variable in named:
        below[_split(variable.path)[:-1][depth : depth + 1]].append((place, variable))
    if len(dict(named)) == len(named) or list(below) == [()]:
        yield named
    else:
        for found in below.values():
            yield from _assets(found, depth + 1)


def _located(feed: Feed, by_path: Mapping[tuple[str, ...], Variable]) -> Feed:
    if NODE_ID.fullmatch(feed.node):
        return feed
    if (variable := by_path.get(_keys(_split((feed.node,))))) is None:
        hint = closest(feed.node, ["/".join(variable.path) for variable in by_path.values()]).rstrip(".")
        raise InputError(f'has no variable "{feed.node}", which the map names.{hint}'.rstrip("."))
    return Feed(variable.node, feed.unit or split_unit(variable.path[-1])[1])


def _split(path: Folder) -> Folder:
    return _parts("/".join([*path[:-1], split_unit(path[-1])[0]]))


def _keys(parts: Sequence[str]) -> tuple[str, ...]:
    return tuple(map(name_key, parts))
