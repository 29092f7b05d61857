"""Reading a fleet's files one at a time, so that one that cannot be read holds up no other."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from faultgraph.data import Recording
from faultgraph.errors import InputError
from faultgraph.io import OnlyFaultLogs, Source, list_sources, read_recordings
from faultgraph.io.options import Options, towards
from faultgraph.runtime.model import Model


@dataclass(frozen=True)
class Reading:
    """How to read. What a model remembers of its own files fills the gaps in the `options`."""

    options: Mapping[str, Any] = field(default_factory=dict)  # those of `read_recordings`
    tell: Callable[[list[Recording]], None] = lambda recordings: None  # sees all that is read, for its notes

    def whole(self, model: Model, data: Any, **more: Any) -> list[Recording]:
        recordings = read_recordings(data, remembered=model.sensors.reading, **self._for(model), **more)
        self.tell(recordings)
        return recordings

    def sources(self, model: Model, data: Any, **more: Any) -> list[Source]:
        return list_sources(data, remembered=model.sensors.reading, **self._for(model), **more)

    def each(self, model: Model, sources: Sequence[Source], **more: Any) -> tuple[list[Recording], list[str]]:
        """The recordings, and why some sources gave none. A fault log among a folder's files is no error."""
        recordings, errors = [], []
        for source in sources:
            try:
                recordings += self.whole(model, source, **more)
            except OnlyFaultLogs as error:
                errors += [] if source.in_folder else [str(error)]
            except (InputError, OSError) as error:
                errors.append(str(error))
        return recordings, errors

    def by_asset(self, model: Model, sources: Sequence[Source]) -> list[list[Source]] | None:
        """Each asset's files or partitions. None if only reading can tell whose rows they hold."""
        column = self.options.get("asset") or model.sensors.reading.get("asset")
        groups = defaultdict(list)
        for source in sources:
            asset = source.asset(column)
            if source.content is not None or (column and not asset):
                return None
            groups[asset or source.name].append(source)
        return list(groups.values())

    def _for(self, model: Model) -> dict[str, Any]:
        return towards(model.sensors.names, self.options)


def remembering(model: Model, rename: Sequence[str]) -> Model:
    """The model, which from now on applies these renamings to all that it reads."""
    if not rename:
        return model
    reading = model.sensors.reading
    merged = Options.of({"rename": rename}, reading).rename
    return model.but(sensors=model.sensors.but(reading=reading | {"rename": list(merged)}))
