"""Giving an asset with local times the zone that --timezone names."""

from zoneinfo import ZoneInfo

import numpy as np

from faultgraph.data.clock import zoned
from faultgraph.data.times import NO_TIME, as_index, nanoseconds
from faultgraph.register.entries import AssetEntry
from faultgraph.register.state import Register


def in_zone(times: np.ndarray, zone: str) -> np.ndarray:
    """Local times in UTC. Of an hour that comes twice it is the first, and a skipped hour is moved on."""
    local = as_index(np.asarray(times, np.int64), None)
    return nanoseconds(local.tz_localize(ZoneInfo(zone), np.ones(len(local), bool), "shift_forward"))


def place_in_zone(register: Register, asset: AssetEntry, zone: str) -> None:
    """Rewrite all its times. The engine's memory of it is then made anew."""

    def moved(record: object, *names: str) -> dict[str, int]:
        known = {name: tick for name in names if (tick := getattr(record, name)) is not None}
        return dict(zip(known, in_zone(np.array([*known.values()]), zone).tolist(), strict=True))

    readings = register.rows.between(asset)
    readings, _ = readings._replace(times=in_zone(readings.times, zone)).distinct()
    register.rows.replace_from(asset, NO_TIME, readings)
    register.windows.move(asset.name, lambda ticks: in_zone(np.array(ticks), zone).tolist())
    for alarm in register.alarms.where("asset = ?", asset.name):
        said, verdict = alarm.statement, alarm.verdict
        said = said.model_copy(update=moved(said, "start", "raised", "end", "explained"))
        register.alarms.store(
            alarm.but(
                **moved(alarm, "closed"),
                statement=said,
                verdict=verdict and verdict.but(**moved(verdict, "until")),
            )
        )
    vars(asset).update(moved(asset, "front", "doubted", "resumed", "dropped", "answered", "changed"))
    asset.clock, asset.made_with = zoned(0, zone), ""
