"""What a user can say about their files, where the files cannot say it themselves."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import pandas as pd

from faultgraph.data.names import closest, listing, match_sensors, name_key, spell_step, split_unit
from faultgraph.data.times import Moment, duration, period
from faultgraph.errors import InputError

_ONE_OFF = (
    "table",
    "query",  # a model file must hold nothing that is run
    "log_query",
    "since",
    "until",
    "log_columns",
    "log_faults",
    "as_logged",
    "remembered",
)  # these say nothing of an export's form


@dataclass(frozen=True)
class Options:
    """The keywords of `read_recordings`, and the options of every command that reads data."""

    table: str | None = None  # of a database
    query: str | None = None
    rename: Sequence[str] = ()  # as old=new; or a mapping
    sensors: Sequence[str] = ()  # names or patterns such as `B1_*`; only these are read
    ignore: Sequence[str] = ()
    time: str | None = None  # the time column
    tag: Sequence[str] = ()  # the columns that together name a series
    value: Sequence[str] = ()
    quality: Sequence[str] = ()
    asset: str | None = None  # the column that says which asset a row is of
    join: bool | None = None  # the files are the sensors of one recording
    meters: Sequence[str] = ()
    angles: Sequence[str] = ()
    step: str | pd.Timedelta | None = None  # resample to this
    max_gap: str | pd.Timedelta | None = None  # the longest silence that a reading is held over
    since: Moment = None
    until: Moment = None
    date_format: str | None = None
    day_first: bool | None = None
    timezone: str | None = None  # of times written without an offset
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    good_quality: Sequence[str] = ()
    missing: Sequence[float] = ()  # numbers that stand for no reading
    log_columns: Mapping[str, str | Sequence[str]] | None = None  # or as text: "start=A+B,end=C"
    log_faults: Sequence[str] = ()
    log_query: str | None = None
    as_logged: bool | None = None  # keep `Recording.logged` in any case, for rows that others will follow
    # The options that come from a model, and so count only where they fit the file. None without a model.
    remembered: frozenset[str] | None = field(default=None, kw_only=True)

    @classmethod
    def of(cls, given: Mapping[str, Any], remembered: Mapping[str, Any] | None = None) -> "Options":
        known = {each.name for each in fields(cls)} - {"remembered"}
        for name in given.keys() - known:
            raise TypeError(f'read_recordings has no option "{name}".{closest(name, known)}')
        stated = cls(**given)
        if remembered is None:
            return stated
        given = {name: value for name, value in vars(stated).items() if value not in (None, ())}
        if stated.rename:  # they add to those that are remembered
            given["rename"] = [
                *(p for p in remembered.get("rename", ()) if p not in stated.rename),
                *stated.rename,
            ]
        spare = {name: remembered[name] for name in (remembered.keys() & known) - {*given, *_ONE_OFF}}
        return cls(**given, **spare, remembered=frozenset(spare))

    def __post_init__(self) -> None:
        if isinstance(self.rename, Mapping):
            object.__setattr__(self, "rename", [f"{old}={new}" for old, new in self.rename.items()])
        for each in fields(self):
            if each.default == ():
                given = getattr(self, each.name)
                several = [given] if isinstance(given, str | int | float) else () if given is None else given
                object.__setattr__(
                    self, each.name, tuple(map(float if each.name == "missing" else str, several))
                )
        if isinstance(self.log_columns, str):
            pairs = (part.partition("=") for part in re.split(r",(?=\s*\w+\s*=)", self.log_columns))
            object.__setattr__(
                self, "log_columns", {name.strip(): column.strip() for name, _, column in pairs}
            )
        new_names(self.rename)
        duration(self.step, "--step")
        duration(self.max_gap, "--max-gap")
        period(self.since, self.until, None)
        if self.decimal not in (None, ".", ","):
            raise InputError(f'--decimal is "." or ",", not "{self.decimal}".')
        try:
            ZoneInfo(self.timezone or "UTC")
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise InputError(
                f'--timezone "{self.timezone}" is not known. Use a name such as Europe/Berlin or UTC.'
            ) from None
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f'--encoding "{self.encoding}" is not known. Use one such as cp1252.') from None

    def stated(self, name: str) -> Any:
        """An option's value if the user gave it for these very files, and None if a model remembered it."""
        return None if name in (self.remembered or ()) else getattr(self, name)

    def form(self) -> dict[str, Any]:
        """The options that describe the export, as JSON holds them."""
        form = {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in vars(self).items()
            if name not in _ONE_OFF and value not in (None, ())
        }
        steps = {name: duration(getattr(self, name), name) for name in ("step", "max_gap")}
        return form | {name: spell_step(step) for name, step in steps.items() if step is not None}


def new_names(rename: Sequence[str]) -> dict[str, str]:
    """Each old name's new one, from `old=new` or `a=b,c=d`. Of two for one name, the later counts."""
    pairs = {}
    for given in rename:
        for part in given.split(",") if given.count("=") > 1 and "," in given else [given]:
            # The tags of OPC UA have = in them, and then the one between the names has spaces around it.
            old, _, new = map(str.strip, part.partition(" = " if " = " in part else "="))
            if not old or not new or (" = " not in part and "=" in new):
                raise InputError(f'--rename takes old=new, or "old = new" for names with =; not "{part}".')
            pairs[old] = new
    return pairs


def under_new_names(names: Sequence[str], pairs: Mapping[str, str]) -> list[str]:
    news = list(pairs.values())
    return [
        name if at is None else news[at]
        for name, at in zip(names, match_sensors(names, [*pairs]), strict=True)
    ]


def towards(sensors: Sequence[str], options: Mapping[str, Any]) -> dict[str, Any]:
    """The options with each renaming turned so that it ends in a model's name, whichever was given first."""
    turned = []
    for pair in new_names(Options(rename=options.get("rename") or ()).rename).items():
        old, new = (match_sensors([name], sensors)[0] is not None for name in pair)
        if not old and not new:
            raise InputError(
                f"--rename names {listing(pair)}, and the model has neither.{closest(pair[1], sensors)}"
            )
        turned.append(" = ".join(pair if new else pair[::-1]))
    return {**options, "rename": turned}


def matching(patterns: Sequence[str], names: Sequence[str]) -> dict[str, list[str]]:
    """The names that each pattern stands for. Commas part patterns, unless they belong to a name."""

    def find(pattern: str) -> list[str]:
        if pattern in names:
            return [pattern]
        if "*" not in pattern:
            return [names[place] for place in match_sensors([pattern], names) if place is not None]
        fits = re.compile(re.escape(name_key(pattern)).replace(r"\*", ".*")).fullmatch
        return [name for name in names if fits(name_key(name)) or fits(name_key(split_unit(name)[0]))]

    names = list(dict.fromkeys(names)) if patterns else []
    parts = [part.strip() for given in patterns for part in ([given] if find(given) else given.split(","))]
    return {part: find(part) for part in parts if part}


def matched(patterns: Sequence[str], names: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(name for found in matching(patterns, names).values() for name in found))
