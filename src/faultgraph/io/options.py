"""What a user can say about their files, where the files cannot say it themselves."""

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import pandas as pd

from faultgraph.data.names import name_key, split_unit
from faultgraph.data.times import duration
from faultgraph.errors import InputError


@dataclass(frozen=True)
class Options:
    """Each field is a keyword of `read_recordings` and an option of every command that reads data."""

    sensors: Sequence[str] = ()  # names or patterns such as `B1_*`; only these are read
    ignore: Sequence[str] = ()
    time: str | None = None  # the time column
    step: str | pd.Timedelta | None = None  # resample to this
    max_gap: str | pd.Timedelta | None = None  # the longest silence that a reading is held over
    day_first: bool | None = None
    timezone: str | None = None  # of times written without an offset
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    good_quality: Sequence[str] = ()
    missing: Sequence[float] = ()  # numbers that stand for no reading

    def __post_init__(self) -> None:
        for field in "sensors", "ignore", "good_quality", "missing":
            given = getattr(self, field)
            several = [given] if isinstance(given, str | int | float) else () if given is None else given
            object.__setattr__(self, field, tuple(several))
        duration(self.step, "--step")
        duration(self.max_gap, "--max-gap")
        if self.decimal not in (None, ".", ","):
            raise InputError(f'--decimal is "." or ",", not "{self.decimal}".')
        try:
            ZoneInfo(self.timezone or "UTC")
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise InputError(
                f'--timezone "{self.timezone}" is not known. Use a name such as Europe/Berlin or UTC.'
            ) from None
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise InputError(
                f'--encoding "{self.encoding}" is not known. Use a name such as cp1252.'
            ) from None


def matching(patterns: Sequence[str], names: Sequence[str]) -> dict[str, list[str]]:
    """The names that each pattern stands for. Commas part patterns, unless they belong to a name."""
    keys = {name: (name_key(name), name_key(split_unit(name)[0])) for name in names} if patterns else {}

    def find(pattern: str) -> list[str]:
        if pattern in keys:
            return [pattern]
        rule = re.compile(re.escape(name_key(pattern)).replace(r"\*", ".*"))
        return [name for name in names if any(map(rule.fullmatch, keys[name]))]

    parts = [
        part.strip()
        for given in map(str, patterns)
        for part in ([given] if find(given) else given.split(","))
    ]
    return {part: find(part) for part in parts if part}
