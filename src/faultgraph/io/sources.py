"""Finding what there is to read in files, folders, archives and databases, without reading it."""

import glob
import gzip
import io
import os
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path, PurePath
from typing import IO, Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa

from faultgraph.data.limits import check_size, unpacked_limit
from faultgraph.data.names import name_key, tidy
from faultgraph.data.recording import Recording
from faultgraph.errors import InputError
from faultgraph.io.database import Database
from faultgraph.io.options import Options

Bookmark = list[list[int]]  # of a database's last days, each one's number since 1970 and its rows

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
PARQUET = {".parquet", ".pq"}
SUFFIXES = {".csv", ".tsv", ".tab", ".txt", ".dat", ".gz", ".mat"} | WORKBOOKS | PARQUET
DAMAGE = OSError, EOFError, zlib.error, zipfile.BadZipFile, RuntimeError, UnicodeError  # met in unpacking
_PART = re.compile(
    r"part-|(part|chunk)[._]\d|[0-9a-f-]{32}|0000\d+(_\d+)?$"
)  # as Spark, Dask, Arrow and Polars name them


@dataclass(frozen=True, eq=False)
class Source:
    """What can be read by itself: a file, an archive's member, a partition, a DataFrame or SQL's rows."""

    name: str
    origin: str  # what messages call it
    file: Path | None = None
    member: str | None = None
    content: pd.DataFrame | Recording | None = None
    in_folder: bool = False  # found rather than named, so that it may turn out to hold no readings
    parts: tuple["Source", ...] = ()  # the files that --join makes one recording of
    pieces: tuple["Source", ...] = ()  # the files of a Parquet folder
    fetch: Callable[[], pa.Table] | None = field(default=None, repr=False)  # the rows of a database
    of_asset: str | None = None  # where those are all of one
    bookmark: Bookmark | None = None  # what a later run needs, to fetch only what has come since

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def path(self) -> Path:
        """An archive counts as a folder."""
        return self.file.absolute() / (self.member or "").lstrip("/") if self.file else Path()

    @property
    def keys(self) -> dict[str, str | None]:
        """The columns that folders such as `site=north` give to the files in them."""
        pairs = [name.split("=", 1) for name in takewhile(lambda name: "=" in name, self.path.parts[-2::-1])]
        return {
            key: None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, value in pairs
        }

    def asset(self, column: str | None) -> str | None:
        """The one that all its rows are of, if a folder or a database says so."""
        return self.of_asset or next(
            (name for key, name in self.keys.items() if name_key(key) == name_key(column or "")), None
        )

    @property
    def key(self) -> object:
        """Equal for one file by whatever path."""
        return (self.file.resolve(), self.member) if self.file else self

    @property
    def unknown(self) -> bool:
        """Whether it was found among the recordings, and is of a kind that holds none."""
        return self.in_folder and self.suffix not in SUFFIXES

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The file's bytes, unpacked."""
        path = self.file or Path()
        if not path.is_file():
            raise InputError(f"{path} is not a file." if path.exists() else f"{path} does not exist.")
        check_size(self.origin, path.stat().st_size)
        limit = unpacked_limit(path.stat().st_size)
        with path.open("rb") as file:
            content: IO[bytes] = file
            try:
                if self.member or self.suffix == ".zip":
                    with zipfile.ZipFile(file) as archive:
                        content = self._unpacked(archive.open(self.member or ""), limit)
                if self.suffix == ".gz":
                    with gzip.GzipFile(fileobj=content) as packed:
                        content = self._unpacked(packed, limit)
            except DAMAGE as error:
                raise damaged(self.origin, error) from error
            yield content

    def _unpacked(self, packed: Any, limit: int) -> IO[bytes]:
        content = io.BytesIO()
        while content.write(packed.read(2**24)):
            check_size(self.origin, content.tell(), limit)
        content.seek(0)
        return content


def list_sources(
    data: Any,
    *,
    remembered: Mapping[str, Any] | None = None,
    bookmarks: Mapping[str, Bookmark] | None = None,
    **options: Any,
) -> list[Source]:
    """The files and partitions in `data`, unread. `read_recordings` takes each by itself.

    One that was found in a folder and holds no readings, such as a fault log, then raises `NoReadings`.
    With an earlier run's `bookmarks`, by their sources' origins, a database gives only what has come since.
    """
    sources = find_sources(data, Options.of(options, remembered), bookmarks)
    return [source for source in sources if not source.unknown]


def find_sources(
    data: Any, options: Options, bookmarks: Mapping[str, Bookmark] | None = None
) -> list[Source]:
    if isinstance(data, Mapping):
        named = {str(name): given for name, given in data.items()}
    elif isinstance(data, Iterable) and not isinstance(data, str | pd.DataFrame | pd.Series | np.ndarray):
        several = list(data)
        named = {f"data_{n}" if several[1:] else "data": given for n, given in enumerate(several, 1)}
    else:
        named = {"data": data}
    found: dict[object, Source] = {}
    for name, given in named.items():
        if database := Database.at(given):
            database.require_drivers()
            from faultgraph.io.database.reading import database_sources

            of_input = database_sources(database, options, bookmarks)
        else:
            of_input = _sources(name, given, options)
        for source in of_input:
            found.setdefault(source.key, source)
    sources = list(found.values())
    if options.join and sources and all(source.file for source in sources):
        folder = Path(os.path.commonpath([source.file.resolve().parent for source in sources if source.file]))
        return [Source(folder.name, f"the files in {folder.name}", parts=tuple(sources))]
    return sources


def damaged(origin: str, error: Exception) -> InputError:
    cause = tidy(error)[:200].rstrip(".")
    return InputError(f"{origin} is damaged, cut short or not what its name says ({cause}). Export it again.")


def _sources(name: str, given: Any, options: Options) -> list[Source]:
    if isinstance(given, Source):
        return [given]
    if isinstance(given, pd.DataFrame | Recording):
        return [Source(name, name, content=given)]
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"A recording is a file, a folder or a DataFrame, not a {type(given).__name__}.")
    return [source for path in expand(given) for source in _at_path(path, options)]


def expand(given: str | os.PathLike) -> list[Path]:
    """The paths that `exports/*.csv` stands for. No shell of Windows lists them."""
    path = Path(given).expanduser()
    found = [] if path.exists() else glob.glob(str(path), recursive=True)  # noqa: PTH207 (it may be absolute)
    return sorted(map(Path, found)) or [path]


def _at_path(folder: Path, options: Options) -> list[Source]:
    if not folder.is_dir():
        return _as_tables(_in_file(folder, False), options)
    paths = [path for path in sorted(folder.rglob("*")) if not _is_hidden(path.relative_to(folder))]
    sources = [source for path in paths if path.is_file() for source in _in_file(path, True)]
    if all(source.unknown for source in sources):
        raise InputError(f"{folder} holds no recordings: no CSV, text, Excel, Parquet, .mat or .zip file.")
    return _as_tables(sources, options)


def _as_tables(files: list[Source], options: Options) -> list[Source]:
    """With the parts of each Parquet table as one source, or one for each asset that their folders name."""
    sources, tables = [], defaultdict(list)
    for source in files:
        keys, is_part = source.keys, _PART.match(source.name)
        root = source.path.parents[len(keys)]
        if source.in_folder and source.suffix in PARQUET and (keys or is_part or root.suffix in PARQUET):
            tables[root, source.asset(options.asset)].append(source)
        else:
            sources.append(
                replace(source, name=" ".join([*filter(None, keys.values()), source.name]))
                if is_part and source.in_folder
                else source
            )
    for (root, asset), parts in tables.items():
        origin = root.name if asset is None else f"{root.name}, {options.asset}={asset}"
        parts.sort(key=lambda part: re.sub(r"\d+", lambda digits: digits[0].zfill(12), str(part.path)))
        name = root.stem if root.suffix in {*PARQUET, ".zip"} else root.name
        sources.append(replace(parts[0], name=name, origin=origin, in_folder=False, pieces=tuple(parts)))
    return sources


def _in_file(path: Path, in_folder: bool) -> list[Source]:
    def stem(name: str) -> str:
        return PurePath(name[:-3] if name.lower().endswith(".gz") else name).stem

    if path.suffix.lower() != ".zip":
        return [Source(stem(path.name), path.name, path, in_folder=in_folder)]
    try:
        with zipfile.ZipFile(path) as archive:
            members = sorted(member.filename for member in archive.infolist() if not member.is_dir())
    except DAMAGE:  # reading it will say why
        return [Source(path.stem, path.name, path)]
    return [
        Source(stem(member), f"{path.name}, {member}", path, member, in_folder=True)
        for member in members
        if not _is_hidden(PurePath(member))
    ]


def _is_hidden(path: PurePath) -> bool:
    """Also what Spark and macOS leave: `_temporary/`, `_SUCCESS` and `__MACOSX/`."""
    internal = path.parts if not path.suffix else path.parts[:-1]
    return any(part.startswith((".", "~$")) for part in path.parts) or any(
        part.startswith("_") and "=" not in part for part in internal
    )
