"""A table's time column in whole days, by which the database can choose and count rows."""

import datetime as dt
import re
from dataclasses import dataclass
from typing import Any, Self

import pyarrow as pa
import sqlalchemy as sql

from faultgraph.data.names import heading_key
from faultgraph.data.times import DAY
from faultgraph.io.dates import EPOCHS, parse_times
from faultgraph.io.options import Options
from faultgraph.io.tables import Table
from faultgraph.io.time_columns import find_time_columns

_FIRST_DAY = dt.datetime(1970, 1, 1)  # days count from it, on the table's own clock
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class Days:
    place: int  # of the column
    column: Any
    is_text: bool = False
    epoch: tuple[int, int] | None = None  # for numbers: the one at 1970, and how many make a day

    @classmethod
    def of(cls, sample: Table, headings: list[str], options: Options) -> Self | None:
        """None unless the rows have one time, which sorts as it is stored."""
        keys = dict(enumerate(map(heading_key, sample.names)))
        times = find_time_columns(sample, keys, options).times
        if len(times) != 1 or not sample.samples[times[0]]:
            return None
        cells = sample.columns[times[0]].drop_null()
        column: Any = sql.column(headings[times[0]])
        if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
            return cls(times[0], column)
        if cells.type == "string":
            return cls(times[0], column, True) if all(map(_ISO_DAY.match, sample.samples[times[0]])) else None
        stamps = parse_times(cells, sample.place, options)
        for origin, seconds, *_ in EPOCHS.values() if stamps else ():
            per_day = round(86_400 / seconds)
            if stamps and abs((cells[0].as_py() - origin) / per_day - stamps.values[0] / DAY) < 1e-3:
                return cls(times[0], column, epoch=(origin, per_day))
        return None

    def start(self, day: int) -> Any:
        """What the column holds at the start of that day."""
        if self.epoch:
            return self.epoch[0] + day * self.epoch[1]
        midnight = _FIRST_DAY + dt.timedelta(day)
        return midnight.date().isoformat() if self.is_text else midnight

    def grouping(self) -> Any:
        """Equal for the rows of one day. It holds no parameter, which GROUP BY could not repeat."""
        if self.epoch:
            origin, per_day = (sql.text(str(number)) for number in self.epoch)
            return sql.func.floor((self.column - origin).op("/", precedence=8)(per_day))
        if self.is_text:
            return sql.func.substring(self.column, sql.literal_column("1"), sql.literal_column("10"))
        return sql.cast(self.column, sql.Date)

    def day(self, group: Any) -> int | None:
        """From a value of `grouping`. None for one that is no day."""
        try:
            return int(group) if self.epoch else (dt.datetime.fromisoformat(str(group)) - _FIRST_DAY).days
        except (TypeError, ValueError):
            return None
