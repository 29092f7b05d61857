"""A diagnosis and a model as a notebook shows them, and the figure of an asset or an alarm."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from faultgraph.data.binning import Bins
from faultgraph.data.names import closest, listing, match_sensors
from faultgraph.errors import InputError
from faultgraph.register.alarm import Alarm
from faultgraph.register.lines import how_sure
from faultgraph.report.alarms import heading, size
from faultgraph.report.charts import averaged
from faultgraph.report.page import render_page
from faultgraph.report.theme import plain, state_colours
from faultgraph.report.words import false_alarms, with_unit
from faultgraph.runtime.model import Model

if TYPE_CHECKING:
    from faultgraph.diagnosis.result import Diagnosis

_MOST_ALARMS, _MOST_SENSORS, _MOST_SHADES, _MOST_POINTS = 10, 8, 100, 1500
_READING, _EXPECTED, _BAND = "#17212b", "#3f9a80", "rgba(23,121,94,0.2)"


def diagnosis_html(diagnosis: "Diagnosis") -> str:
    alarms = [diagnosis.records[row] for row in diagnosis.worst_first]
    return render_page(
        "notebook_diagnosis.html",
        diagnosis=diagnosis,
        answers=diagnosis.tally.groupby("fault")["windows"].sum().sort_values(ascending=False),
        open=sum(alarm.standing for alarm in alarms),
        alarms=len(alarms),
        shown=[
            (
                alarm,
                diagnosis.clock_of(alarm),
                heading(alarm.statement),
                size(alarm.statement),
                how_sure(alarm.statement),
            )
            for alarm in alarms[:_MOST_ALARMS]
        ],
    )


def model_html(model: Model) -> str:
    return render_page(
        "notebook_model.html",
        model=model,
        assets=len(model.assets) - 1,
        sensors=listing(model.sensors.names, 12),
        context=listing(model.sensors.context),
        false_alarms=false_alarms(model),
    )


def plot(
    diagnosis: "Diagnosis", asset: str | None, alarm: int | None, sensors: Sequence[str] | None
) -> go.Figure:
    if alarm is not None:
        if asset is not None or sensors is not None:
            raise InputError("An alarm is drawn with its own asset and sensors. Give `alarm` alone.")
        rows = {record.id: row for row, record in enumerate(diagnosis.records)}
        if alarm not in rows:
            raise InputError(f"There is no alarm with the id {alarm}. `alarms` lists them.")
        record, table = diagnosis.records[rows[alarm]], diagnosis.traces(rows[alarm])
        return _figure(
            diagnosis, table, [record], f"Alarm {alarm}, {record.asset}: {heading(record.statement)}"
        )
    known = diagnosis.by_name
    asset = (
        next((name for name in diagnosis.ranking["asset"] if name in known), "") if asset is None else asset
    )
    if asset not in known:
        raise InputError(f'There are no readings of "{asset}".{closest(str(asset), known)}')
    alarms = sorted((record for record in diagnosis.records if record.asset == asset), key=lambda a: a.rank)
    table = diagnosis.expected_of(asset, _chosen(diagnosis, asset, alarms, sensors))
    return _figure(diagnosis, table, alarms[:_MOST_SHADES], asset)


def _chosen(
    diagnosis: "Diagnosis", asset: str, alarms: list[Alarm], wanted: Sequence[str] | None
) -> list[str]:
    """By default those of its alarms come first."""
    names = diagnosis.sensors_of(asset)
    if wanted is None:
        telling = [sensor for alarm in alarms for sensor in alarm.statement.sensors[:1] if sensor in names]
        return list(dict.fromkeys([*telling, *names]))[:_MOST_SENSORS]
    wanted = [wanted] if isinstance(wanted, str) else wanted
    places = match_sensors(wanted, names)
    for sensor in (sensor for sensor, place in zip(wanted, places, strict=True) if place is None):
        raise InputError(f'"{asset}" has no sensor "{sensor}".{closest(sensor, names)}')
    return [names[place] for place in places if place is not None]


def _figure(diagnosis: "Diagnosis", table: pd.DataFrame, alarms: Sequence[Alarm], title: str) -> go.Figure:
    if table.empty:
        raise InputError(f"{title}: this diagnosis has no readings to draw for it.")
    sensors = list(table.groupby(["sensor", "unit"], sort=False))
    bins = Bins.over(pd.Index(sensors[0][1]["time"]), diagnosis.model.sensors.step, _MOST_POINTS)
    labels = [plain(with_unit(str(sensor), {str(sensor): str(unit)})) for (sensor, unit), _ in sensors]
    height, times = 130 + 150 * len(sensors), _on_its_clock(bins.middles())
    figure = make_subplots(
        len(sensors), shared_xaxes=True, subplot_titles=labels, vertical_spacing=40 / height
    )
    figure.update_annotations(x=0, xanchor="left", font_size=13)
    for row, (_, rows) in enumerate(sensors, 1):
        # A mean of readings is set against that of the same rows.
        reading, expected, low, high = (
            bins.means(rows[column].where(rows["reading"].notna()).to_numpy())
            for column in ("reading", "expected", "low", "high")
        )
        figure.update_yaxes(range=_range(np.append(reading, expected), high - low), row=row)
        outline = _outline(times, low, high)
        for trace in (
            go.Scatter(
                outline, name="healthy band", fill="toself", fillcolor=_BAND, line_width=0, hoverinfo="skip"
            ),
            go.Scatter(x=times, y=expected, name="expected", line={"color": _EXPECTED, "width": 1}),
            go.Scatter(x=times, y=reading, name="reading", line={"color": _READING, "width": 1.3}),
        ):
            figure.add_trace(trace.update(mode="lines", legendgroup=trace.name, showlegend=row == 1), row, 1)
    return figure.update_layout(
        template="plotly_white",
        title={"text": plain(title), "subtitle_text": averaged(bins), "x": 0.01},
        height=height,
        margin={"l": 50, "r": 20, "t": 90, "b": 40},
        hovermode="x unified",
        legend={"orientation": "h", "x": 1, "xanchor": "right", "y": 1 + 20 / height, "yanchor": "bottom"},
        shapes=_shades(diagnosis, alarms),
    ).update_xaxes(range=[times[0], times[-1]])


def _range(lines: np.ndarray, widths: np.ndarray) -> list[float] | None:
    """Room for the lines and the usual band. Where the band is wide, it would flatten them."""
    lines, widths = lines[np.isfinite(lines)], widths[np.isfinite(widths)]
    margin = len(lines) and max(0.1 * np.ptp(lines), np.median(widths) / 2 if len(widths) else 0)
    return [lines.min() - margin, lines.max() + margin] if margin else None


def _outline(times: pd.Index, low: np.ndarray, high: np.ndarray) -> dict[str, list]:
    """A closed shape for each stretch without a gap, since Plotly would fill across one."""
    edges = np.flatnonzero(np.diff(np.isfinite(low + high), prepend=False, append=False))
    outline: dict[str, list] = {"x": [], "y": []}
    for first, end in edges.reshape(-1, 2):
        outline["x"] += [*times[first:end], *times[first:end][::-1], None]
        outline["y"] += [*low[first:end], *high[first:end][::-1], None]
    return outline


def _shades(diagnosis: "Diagnosis", alarms: Sequence[Alarm]) -> list[dict[str, Any]]:
    colours = state_colours([*diagnosis.model.states, *diagnosis.alarms["fault"]])
    shades, named = [], set[str]()
    for alarm in alarms:
        said, name = alarm.statement, plain(heading(alarm.statement))
        start, end = _on_its_clock(diagnosis.clock_of(alarm).moments(np.array([said.start, said.end])))
        place = {"type": "rect", "x0": start, "x1": end, "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
        look = {"fillcolor": colours[said.fault], "opacity": 0.18, "line_width": 0}
        shades.append(place | look | {"name": name, "legendgroup": name, "showlegend": name not in named})
        named.add(name)
    return shades


def _on_its_clock(times: pd.Index) -> pd.Index:
    """Plotly knows no time zones."""
    return times.tz_localize(None) if isinstance(times, pd.DatetimeIndex) else times
