"""From a table to the readings of each asset in it: which rows and columns make which sensor."""

from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np

from faultgraph.data.limits import check_sensors
from faultgraph.data.names import closest, counted, listing
from faultgraph.data.recording import TEXT, Recording
from faultgraph.data.times import NO_TIME
from faultgraph.errors import InputError
from faultgraph.io.columns import Roles
from faultgraph.io.options import Options, matched, matching, new_names, under_new_names
from faultgraph.io.series import Block, Draft, drafted
from faultgraph.io.tables import NoReadings, Table, encode
from faultgraph.io.tags import series_codes
from faultgraph.io.timeline import Timeline
from faultgraph.io.values import Series, read_values

Sensors = dict[str, dict[int, str]]  # by tag and column, the name of each sensor that is read


def assemble(table: Table, label: str | None, options: Options) -> list[Draft]:
    """A draft for each asset in the table, or one for the whole of it."""
    roles = Roles(table, label, options) if table.length else None
    if roles is None or not roles.rows.any():
        raise NoReadings(f"{table.origin} has no rows of readings.")
    rows, series = _by_series(table, roles)
    sensors = _chosen(table, roles, {each.tag for each in series}, options)
    roles.values = [column for column in roles.values if any(column in chosen for chosen in sensors.values())]
    series = [each for each in series if sensors[each.tag]]
    check_sensors(table.origin, len(roles.values))
    values = read_values(table, roles, rows, series, options) if series else np.empty(0)
    times = {column: stamps.values[rows] for column, stamps in roles.stamps.items()}
    labels = [(codes[rows], texts) for codes, texts in (encode(table.columns[c]) for c in roles.label)]
    settled = {name: value for name, value in table.form.items() if value and not options.stated(name)}
    drafts = []
    for _, group in groupby(series, lambda each: each.asset):
        of_asset = list(group)
        recording, blocks = _one_asset(table, roles, of_asset, sensors, times, values)
        if recording.sensors:
            at = slice(of_asset[0].rows.start, of_asset[-1].rows.stop)
            stamps, first_times = next(iter(roles.stamps.values()), None), next(iter(times.values()), None)
            timeline = Timeline(stamps, options.timezone, recording.origin) if stamps else None
            states = [(None if first_times is None else first_times[at], c[at], t) for c, t in labels]
            recording = replace(recording, reading=options.form() | settled, generated=roles.generated)
            drafts.append(drafted(recording, blocks, timeline, *states))
    if not drafts:
        others = f" Left out: {listing(roles.left_out)}." if roles.left_out else ""
        raise NoReadings(f"{table.origin} has no column of numbers that could be a sensor.{others}")
    return drafts


def _by_series(table: Table, roles: Roles) -> tuple[np.ndarray | slice, list[Series]]:
    """The rows that hold data, sorted by asset and tag, and the series that they make."""
    if not roles.asset and not roles.tags:
        rows = slice(None) if roles.rows.all() else np.flatnonzero(roles.rows)
        return rows, [Series("", "", slice(0, int(np.count_nonzero(roles.rows))))]
    assets, asset_names = series_codes(table, roles.asset, roles.rows)
    tags, tag_names = series_codes(table, roles.tags, roles.rows)
    order = np.lexsort([codes for codes, columns in ((tags, roles.tags), (assets, roles.asset)) if columns])
    assets, tags = assets[order], tags[order]
    edges = np.flatnonzero((assets[1:] != assets[:-1]) | (tags[1:] != tags[:-1])) + 1
    series = [
        Series(asset_names[assets[first]], tag_names[tags[first]], slice(first, end))
        for first, end in pairwise([0, *edges.tolist(), len(order)])
    ]
    named = [each for each in series if (each.asset or not roles.asset) and (each.tag or not roles.tags)]
    if nameless := len(order) - sum(each.rows.stop - each.rows.start for each in named):
        table.notes.append(f"Left out {counted(nameless, 'row')} without the name of a sensor or asset.")
    return order if len(order) == table.length else np.flatnonzero(roles.rows)[order], named


def _chosen(table: Table, roles: Roles, tags: set[str], options: Options) -> Sensors:
    """A device's sensor may be chosen by its whole name, by the device or by the column."""
    names = {
        (tag, column): [tag]
        if roles.long
        else [f"{tag} {table.names[column]}".strip(), tag, table.names[column]]
        for tag in tags
        for column in roles.values
    }
    news = under_new_names([aliases[0] for aliases in names.values()], new_names(options.rename))
    names = {
        key: [*aliases, new] for (key, aliases), new in zip(names.items(), news, strict=True)
    }  # or by its new name
    known = [name for aliases in names.values() for name in aliases if name]
    for option in "sensors", "ignore":
        for pattern, found in matching(options.stated(option) or (), [*known, *table.names]).items():
            if not found:
                problem = f'no sensor "{pattern}", which --{option} names.{closest(pattern, known)}'
                if option == "sensors":
                    raise InputError(f"{table.origin} has {problem}")
                table.notes.append(f"Has {problem}")
    wanted, unwanted = set(matched(options.sensors, known) or known), set(matched(options.ignore, known))
    sensors: Sensors = {tag: {} for tag in tags}
    for (tag, column), aliases in names.items():
        if not wanted.isdisjoint(aliases) and unwanted.isdisjoint(aliases):
            sensors[tag][column] = aliases[0]
    return sensors


def _one_asset(
    table: Table, roles: Roles, series: list[Series], names: Sensors, times: dict, values: np.ndarray
) -> tuple[Recording, list[Block]]:
    """An asset's recording, as yet without rows, and its readings in blocks that share their times."""
    units: dict[str, str] = {}  # of every sensor, in order
    blocks, left_out = [], dict(roles.left_out)
    for each in series:
        columns = {place: column for place, column in enumerate(roles.values) if column in names[each.tag]}
        block = values[:, each.rows] if len(columns) == len(values) else values[list(columns), each.rows]
        if roles.long and not np.isfinite(block).any():
            left_out[each.tag] = TEXT
            continue
        units |= {names[each.tag][column]: each.units[column] for column in columns.values()}
        if len(times) > 1:  # each sensor's times stand before it
            for column, readings in zip(columns.values(), block, strict=True):
                stamps = times[max((c for c in times if c < column), default=min(times))][each.rows]
                blocks.append(Block(stamps[stamps != NO_TIME], readings[None, stamps != NO_TIME]))
        elif columns:
            blocks.append(
                Block(next((stamps[each.rows] for stamps in times.values()), None), block, not roles.long)
            )
    asset, sensors = series[0].asset or None, tuple(units)
    origin = f"{table.origin}, {asset}" if asset and not table.origin.endswith(f"={asset}") else table.origin
    if len(sensors) < sum(len(block.values) for block in blocks):
        raise InputError(f"{origin} has two sensors of one name. Choose other columns with --tag or --value.")
    check_sensors(origin, len(sensors))
    notes = list(table.notes)
    if described := [f'"{name}" ({reason})' for name, reason in left_out.items()]:
        notes.append(f"Left out, as no sensors: {', '.join(described)}.")
    if not times and len(sensors) > max(50, table.length):
        notes.append("Has more sensors than rows. If each line holds one sensor, transpose the file.")
    recording = Recording(
        asset or table.name, sensors, values[:0], file=origin, left_out=left_out, asset=asset
    )
    return replace(
        recording, units={n: unit for n, unit in units.items() if unit}, notes=tuple(notes)
    ), blocks
