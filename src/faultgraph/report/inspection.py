"""The report on data before any training: coverage, gaps, modes, and the logged events over the readings."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from faultgraph.data import NO_DATA, NORMAL, UNKNOWN, Recording, to_rates
from faultgraph.data.binning import Bins
from faultgraph.data.findings import Outcome
from faultgraph.data.inspection import Inspection, SpellSummary
from faultgraph.data.names import counted
from faultgraph.report.charts import Chart, averaged, coverage_chart, readings_chart, shares_chart
from faultgraph.report.findings import found_bars, shown_lines
from faultgraph.report.heating import HeatingPlots, heating_plots, heating_sensors
from faultgraph.report.page import write_page
from faultgraph.report.theme import state_colours
from faultgraph.report.timeline import Bar, timeline
from faultgraph.report.words import with_unit

if TYPE_CHECKING:
    from faultgraph.training.screening.survey import Survey

MODE_COLOURS = "#b9c4d0", "#3f78b5", "#e0b25c", "#6aa99a"
_MOST_SENSORS, _MOST_CHARTS = 100, 3000  # that are drawn of a recording, and of all
_MOST_POINTS, _POINTS_IN_ALL, _COVERAGE_POINTS = 2000, 500_000, 400
_MOST_DAYS, _DAYS_IN_ALL = 3700, 30_000
_MOST_SPELLS = 5000


class ShownSpell(NamedTuple):
    """Of readings that cannot be believed, or a gap."""

    recording: str
    start: pd.Timestamp | int
    end: pd.Timestamp | int
    seconds: float
    rows: int
    what: str
    sensors: Sequence[str] = ()


@dataclass(frozen=True)
class ShownRecording:
    recording: Recording
    times: pd.Index  # or its rows
    began: float  # to sort by
    suspected: bool
    gaps: int
    missing: float  # the share of its readings
    timeline: Chart
    # Those below are left out of a page that would grow too large.
    coverage: Chart | None = None
    modes: Chart | None = None
    readings: Mapping[str, Chart] | None = None
    averaged: str = ""
    heating: HeatingPlots | None = None


def write_inspection_report(
    found: Inspection,
    survey: "Survey",
    notes: Sequence[str],
    path: str | Path,
) -> None:
    recordings = found.screening.believed
    colours = state_colours(fault.name for fault in found.faults)
    meters = [sensor.name for sensor in found.sensors if sensor.cumulative]
    each = min(len(found.sensors), _MOST_SENSORS)
    drawn = min(len(recordings), _MOST_CHARTS // each)
    suspected = {suspect.recording for suspect in survey.suspects}
    chosen = set(sorted(recordings, key=lambda own: (own.name not in suspected, not own.events))[:drawn])
    points = min(_POINTS_IN_ALL // (drawn * each), _MOST_POINTS)
    shown, spells = [], defaultdict(list)
    for spell in found.screening.spells:
        spells[spell.recording.name].append(spell)
    for recording in recordings:
        logged = [Bar(event.first, event.last + 1, event.fault) for event in recording.events]
        suspects = _suspect_bars(recording, survey)
        learned = found_bars(recording, survey.log)
        own = _outline(recording, logged, learned, suspects, spells[recording.name], colours)
        if recording in chosen:
            days = min(_DAYS_IN_ALL // drawn, _MOST_DAYS)
            own = _with_charts(own, meters, suspects + (learned or logged), survey, colours, points, days)
        shown.append(own)
    listed = [*map(_shown_spell, found.screening.spells), *(gap for own in recordings for gap in _gaps(own))]
    listed.sort(key=lambda spell: -spell.rows)
    write_page(
        "inspection.html",
        path,
        headline=_headline(found, survey),
        found=found,
        survey=survey,
        notes=notes,
        shown=shown,
        log_lines=shown_lines(survey.log),
        spells=listed[:_MOST_SPELLS],
        unlisted=len(listed[_MOST_SPELLS:]),
        numbers={own.recording.name: number for number, own in enumerate(shown, 1)},
        colours=colours,
        mode_colours=MODE_COLOURS,
    )


def _headline(found: Inspection, survey: "Survey") -> str:
    parts = []
    if count := len(
        {(line.recording, line.logged) for line in survey.log if line.outcome == Outcome.LEFT_OUT}
    ):
        parts.append(f"The readings do not bear out {counted(count, 'line')} of the log.")
    if count := len(survey.suspects):
        parts.append(
            f"{count:,} {'stretch' if count == 1 else 'stretches'} may hold a fault that nobody logged."
        )
    if found.concerns:
        parts.append(f"{counted(len(found.concerns), 'thing')} to know before training.")
    return " ".join(parts) or "Nothing was found that will hurt training."


def _shown_spell(spell: SpellSummary) -> ShownSpell:
    """Its length takes in the gaps within it."""
    name, times, step = spell.recording.name, spell.recording.times, spell.recording.step
    if times is None or step is None:
        return ShownSpell(name, spell.first, spell.last, np.nan, spell.rows, spell.trouble, spell.sensors)
    start, end = times[spell.first], times[spell.last]
    seconds = end.timestamp() - start.timestamp() + step.total_seconds()
    rows = round(seconds / step.total_seconds())
    return ShownSpell(name, start, end, seconds, rows, spell.trouble, spell.sensors)


def _gaps(recording: Recording) -> Iterator[ShownSpell]:
    for row, _ in recording.stretches()[1:]:
        assert recording.times is not None and recording.step is not None
        start, end = recording.times[row - 1], recording.times[row]
        seconds = end.timestamp() - start.timestamp()
        rows = round(seconds / recording.step.total_seconds())
        yield ShownSpell(recording.name, start, end, seconds, rows, "a gap, with no rows")


def _suspect_bars(recording: Recording, survey: "Survey") -> list[Bar]:
    times = recording.times
    return [
        Bar(int(times.searchsorted(own.start)), int(times.searchsorted(own.end, "right")), UNKNOWN)
        for own in survey.suspects
        if own.recording == recording.name and times is not None
    ]


def _outline(
    recording: Recording,
    logged: list[Bar],
    learned: list[Bar],
    suspects: list[Bar],
    spells: list[SpellSummary],
    colours: Mapping[str, str],
) -> ShownRecording:
    lanes = {"Readings": [Bar(0, len(recording), NORMAL)]}
    for spell in sorted(spells, key=lambda spell: spell.problem):
        bars = lanes.setdefault(spell.problem.capitalize(), [])
        last = max(spell.last + 1, bars[-1].stop if bars else 0)  # one may lie within another
        bars.append(Bar(spell.first, last, NO_DATA))
    for bar in logged:
        lanes.setdefault(f"⚑ {bar.state}", []).append(bar)
    if learned:
        lanes["As learned"] = learned
    return ShownRecording(
        recording,
        pd.RangeIndex(len(recording)) if recording.times is None else recording.times,
        0 if recording.times is None else recording.times[0].timestamp(),
        bool(suspects),
        len(recording.stretches()) - 1,
        float(np.isnan(recording.values).mean()),
        timeline(recording, lanes | ({"Suspect": suspects} if suspects else {}), colours),
    )


def _with_charts(
    shown: ShownRecording,
    meters: list[str],
    bars: list[Bar],
    survey: "Survey",
    colours: Mapping[str, str],
    points: int,
    days: int,
) -> ShownRecording:
    recording, times = shown.recording, shown.times
    meters = [name for name in meters if name in recording.sensors]
    columns = [recording.sensors.index(name) for name in meters]
    rates = np.concatenate(
        [to_rates(recording.values[first:stop], columns) for first, stop in recording.stretches()]
    )
    units = {**recording.units} | {name: f"{recording.units.get(name, 'rise')} a step" for name in meters}
    bins, coarse = (Bins.over(times, recording.step, n) for n in (points, min(points, _COVERAGE_POINTS)))
    shades = [(times[bar.first], times[bar.stop - 1], colours[bar.state]) for bar in bars]
    readings, present = {}, {}
    for column, name in enumerate(recording.sensors[:_MOST_SENSORS]):
        own = rates[:, column]
        band = bins.extremes(own) if averaged(bins) else None
        chart = readings_chart(bins, bins.means(own), band, shades, expected=False, height=140)
        readings[with_unit(name, units)] = chart
        present[name] = coarse.coverage(~np.isnan(recording.values[:, column]))
    modes = None
    if (mode := survey.mode_of_row.get(recording.name)) is not None:
        own_bins = Bins.over(mode.index, recording.step, min(points, _COVERAGE_POINTS))
        shares = [own_bins.means(np.where(mode.isna(), np.nan, mode == n)) for n in range(len(survey.modes))]
        modes = shares_chart(own_bins, shares, MODE_COLOURS)
    chief = heating_sensors(recording.sensors, recording.units, meters)
    return replace(
        shown,
        coverage=coverage_chart(coarse, present),
        modes=modes,
        readings=readings,
        averaged=averaged(bins),
        heating=heating_plots(replace(recording, values=rates), chief, units, bars, colours, days),
    )
