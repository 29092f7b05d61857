"""The report of a diagnosis: its alarms, a timeline, and the readings behind each alarm."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import plotly.graph_objects as go

from faultgraph.data import NO_DATA, NORMAL, UNKNOWN
from faultgraph.data.names import counted
from faultgraph.report.page import write_page
from faultgraph.report.theme import INK, new_figure, state_colours
from faultgraph.report.timeline import MOST_TIMELINES, Bar, on_axis, timeline
from faultgraph.report.words import lasting, moment, percent
from faultgraph.runtime.alarms import PROBLEMS

if TYPE_CHECKING:
    from faultgraph.diagnosis import Diagnosis

_MOST_LISTED, _MOST_TRACED = 500, 30  # alarms


def write_diagnosis_report(diagnosis: "Diagnosis", path: str | Path) -> None:
    """One HTML file. Alarms that still stand come first."""
    model = diagnosis.model
    colours = state_colours([*model.states, *diagnosis.alarms.fault])
    alarms = diagnosis.alarms.sort_values("open", ascending=False, kind="stable")
    listed = alarms.head(_MOST_LISTED).to_dict("records")
    for number, alarm in zip(alarms.index, listed[:_MOST_TRACED], strict=False):
        alarm["traces"] = {
            f"{sensor}, {unit}" if unit else sensor: _trace(rows, alarm, colours[alarm["fault"]])
            for (sensor, unit), rows in diagnosis.traces(number).groupby(["sensor", "unit"], sort=False)
        }
    answers = diagnosis.windows.fault.value_counts(normalize=True)
    write_page(
        "diagnosis.html",
        path,
        diagnosis=diagnosis,
        model=model,
        headline=_headline(alarms, answers),
        account=_account(diagnosis, answers),
        alarms=listed,
        failed=diagnosis.sensors.head(_MOST_LISTED).to_dict("records"),
        answers=answers.to_dict(),
        timelines=dict(_timelines(diagnosis, colours)),
        colours=colours,
        moment=moment,
        lasting=lasting,
    )


def _headline(alarms: pd.DataFrame, answers: pd.Series) -> str:
    if answers.get(NO_DATA, 0) >= 0.5 and alarms.fault.isin(PROBLEMS).all():
        return "Too many readings are missing to judge these recordings."
    if alarms.empty:
        return "No alarm was raised."
    faults = ["an unknown fault" if f == UNKNOWN else f for f in alarms.fault.value_counts().index]
    *first, last = faults if len(faults) <= 3 else [*faults[:2], counted(len(faults) - 2, "other fault")]
    return f"{counted(len(alarms), 'alarm')}: {', '.join(first)}{' and ' if first else ''}{last}."


def _account(diagnosis: "Diagnosis", answers: pd.Series) -> str:
    recordings, alarms = diagnosis.recordings, diagnosis.alarms
    where = recordings[0].name if len(recordings) == 1 else counted(len(recordings), "recording")
    sentences = [f"In {where}, {percent(answers.get(NORMAL, 0))} of the time looked normal."]
    if alarms.empty and set(answers.index) - {NORMAL, NO_DATA}:
        sentences.append("Nothing else lasted long enough for an alarm.")
    if standing := alarms.open.sum():
        sentences.append(f"When the readings ended, {counted(standing, 'alarm')} still stood.")
    if NO_DATA in answers:
        sentences.append(f"For {percent(answers[NO_DATA])} of the time there were too few readings to tell.")
    if failed := diagnosis.sensors.sensor.nunique():
        sentences.append(f"Check {counted(failed, 'sensor')} that went dead or froze.")
    return " ".join(sentences)


def _timelines(diagnosis: "Diagnosis", colours: Mapping[str, str]) -> Iterator[tuple[str, go.Figure]]:
    """Recordings with an alarm come first."""
    alarmed = set(diagnosis.alarms.recording)
    windows = diagnosis.windows.groupby("recording")
    for recording in sorted(diagnosis.recordings, key=lambda r: r.name not in alarmed)[:MOST_TIMELINES]:
        tables = {
            "Answers": windows.get_group(recording.name),
            "Alarms": diagnosis.alarms[diagnosis.alarms.recording == recording.name],
        }
        lanes = {}
        for lane, table in tables.items():
            first, last = (_rows(recording.times, table[edge]) for edge in ("start", "end"))
            lanes[lane] = list(map(Bar, first, last + 1, table.fault))
        yield recording.name, timeline(recording, lanes, colours)


def _rows(times: pd.DatetimeIndex | None, moments: pd.Series) -> Any:
    return moments.to_numpy(int) if times is None else times.get_indexer(pd.Index(moments))


def _trace(rows: pd.DataFrame, alarm: Mapping[Any, Any], colour: str) -> go.Figure:
    figure = new_figure(190, hovermode="x unified", showlegend=False, margin={"l": 56, "t": 4, "b": 36})
    x = [on_axis(time) for time in rows.time]
    for column, line in (
        ("expected", {"color": "#9aa6b4", "width": 2}),
        ("reading", {"color": INK, "width": 1.2}),
    ):
        figure.add_scatter(x=x, y=rows[column], name=column, mode="lines", line=line, yhoverformat=".5~g")
    edges = on_axis(alarm["start"]), on_axis(alarm["end"])
    figure.add_vrect(*edges, fillcolor=colour, opacity=0.13, line_width=0, layer="below")
    return figure if isinstance(x[0], str) else figure.update_xaxes(tickprefix="row ", tickformat=",d")
