"""What the `faultgraph plant` commands print."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.table import Column, Table

from faultgraph.cli.console import count, err
from faultgraph.cli.console import out as console

if TYPE_CHECKING:
    import pandas as pd

    from faultgraph.plant import Plant, PlantUpdate

MOST_LISTED = 12


def warn_if_untested(hours: float) -> None:
    if not hours:
        err.print("The recordings hold no quarter of an hour without a logged fault, so nothing was tested.")


def print_description(plant: "Plant") -> None:
    from faultgraph.plant import KnowledgeGraph
    from faultgraph.plant.graph.separability import separability_in

    graph = KnowledgeGraph(plant)
    console.print(f"{plant.name} is sound: {len(plant.sensors)} sensors give {len(graph.rules)} rules.")
    for name, pipe in plant.pipes.items():
        if pipe.inherited_from:
            console.print(f"{name} takes its diameter, {pipe.diameter_mm:g} mm, from {pipe.inherited_from}.")
    for name, valve in plant.valves.items():
        if valve.inherited_from:
            console.print(f"{name} is sized after {valve.inherited_from}: Kvs {valve.kvs_m3_h:g} m³/h.")
    print_table(
        ["Rule", "Unit", "Standing", "Sensors"],
        [(r.name, r.unit, r.standing, some(r.sensors, 3)) for r in graph.rules],
    )
    found = separability_in(graph)
    detected = len(found.told_apart) + sum(map(len, found.alike))
    if graph.sites:
        console.print(
            f"Of {count(len(graph.sites), 'possible fault')}, {detected:,} would break a rule, and "
            f"{len(found.told_apart):,} would break rules in a way that no other does."
        )
    if found.undetected:
        console.print(f"No rule would show: {_sites(found.undetected)}.")
    for group in found.alike[:MOST_LISTED]:
        console.print(f"These break the same rules, so an alarm may name them all: {_sites(group)}.")
    if further := found.further:
        gains = [f"show {_sites(further.detects, 4)}"] * bool(further.detects)
        gains += [f"tell {_sites(further.separates, 4)} from the others"] * bool(further.separates)
        where = f", at: {further.at}" if further.at else ""
        console.print(
            f"One more sensor would help most as {{measures: {further.measures}{where}}}. "
            f"It would {', and '.join(gains)}."
        )


def _sites(sites: Sequence[tuple[str, str]], most: int = MOST_LISTED) -> str:
    return some([f"{fault} at {component}" for fault, component in sites], most)


def print_update(result: "PlantUpdate") -> None:
    warn_if_untested(result.hours)
    console.print(f"Learned from {result.hours:,.1f} hours of healthy time.")
    rows = [
        (
            row.component,
            row.parameter,
            as_number(row.before),
            as_number(row.after),
            as_number(row.standard_error, 2),
            row.note,
        )
        for row in rows_of(result.changes)
    ]
    print_table(
        ["Component", "Parameter", ">Before", ">After", ">±", "Note"],
        rows,
        "No parameter has moved beyond noise.",
    )
    notable = result.rules[
        ((result.rules["after"] - result.rules["before"]).abs() >= 0.01)
        | (result.rules["standing"] != "stable")
    ]
    shares = [(row.rule, as_share(row.before), as_share(row.after), row.standing) for row in rows_of(notable)]
    print_table(["Rule", ">Confidence before", ">After", "Standing"], shares, "Every rule is stable.")
    for (parameter, reason), group in result.unidentified.groupby(["parameter", "reason"]):
        console.print(f"Cannot identify {parameter} of {some(list(group['component']))}: {reason}.")
    print_conflicts(result.conflicts, ", from which nothing was learned")


def print_conflicts(conflicts: "pd.DataFrame", aside: str = "") -> None:
    """The worst first, and at most two of a rule, so that a pipe that has aged hides no leak."""
    if conflicts.empty:
        return
    console.print(f"Conflicts with time that is logged as healthy{aside}: {len(conflicts):,}. The largest:")
    largest = conflicts.sort_values("tolerances", ascending=False).groupby("rule").head(2).head(8)
    for row in rows_of(largest):
        suspect = f" Like {row.suspect}." if row.suspect else ""
        console.print(f"  {row.recording}, {row.start} to {row.end}: {row.finding}.{suspect}")


def print_rule_alarms(alarms: "pd.DataFrame") -> None:
    """Those that are open first, and then the latest."""
    console.print(f"Your own rules raise {count(len(alarms), 'alarm')}.", style="bold")
    for row in rows_of(alarms[::-1].sort_values("open", ascending=False, kind="stable").head(MOST_LISTED)):
        size = f"off by {as_number(row.severity)} {row.unit}".strip()
        console.print(
            f"  {row.rules}: {row.recording}, {row.start} to {'the end' if row.open else row.end}, {size}."
        )
    if len(alarms) > MOST_LISTED:
        console.print(f"  ... and {len(alarms) - MOST_LISTED:,} more. --alarms lists them all.")


def print_table(headers: list[str], rows: Iterable[Sequence[str]], otherwise: str = "") -> None:
    """A header that starts with ">" heads a column of numbers."""
    columns = [
        Column(h.lstrip(">"), justify="right" if h[0] == ">" else "left", overflow="fold") for h in headers
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    console.print(table if table.row_count else otherwise, soft_wrap=False)


def rows_of(frame: "pd.DataFrame") -> Iterable[Any]:
    return frame.itertuples()


def some(names: Sequence[str], most: int = MOST_LISTED) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def as_number(value: float, digits: int = 3) -> str:
    return "" if math.isnan(value) else f"{float(f'{value:.{digits}g}'):g}"


def as_share(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.0%}"
