"""`inspect --report`."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from faultgraph.cli import app
from faultgraph.io import write_recordings


def inspect(recordings, folder):
    write_recordings(recordings, folder)
    words = [
        "inspect",
        folder / "recordings",
        "--events",
        folder / "events.csv",
        "--report",
        folder / "data.html",
    ]
    app(list(map(str, words)), standalone_mode=False)
    return folder / "data.html"


def test_it_shows_gaps_modes_logged_events_and_an_unlogged_fault(building, changed, opened, traces, tmp_path):
    history = building(start="2024-10-25", days=150)
    history = changed(history, "2024-11-10", "2024-11-15", "cold_tap", T_tap=lambda t: t - 6)
    history = changed(history, "2025-01-20", "2025-01-30", T_return=lambda t: t + 6 * (t > 25))
    history = changed(history, "2025-03-01", "2025-03-08", T_tap=lambda t: t * np.nan)
    kept = (history.times < "2025-02-10") | (history.times >= "2025-02-13")
    history = replace(history, values=history.values[kept], times=history.times[kept])
    with opened(inspect([history], tmp_path)) as page:
        assert page.inner_text("h1").startswith("1 stretch may hold a fault that nobody logged.")
        start, end, _, sensor = page.inner_text(".list:not(#spells) tbody").strip().split("\t")
        assert abs(pd.Timestamp(start) - pd.Timestamp("2025-01-20")) <= pd.Timedelta(days=2)
        assert abs(pd.Timestamp(end) - pd.Timestamp("2025-01-30")) <= pd.Timedelta(days=2)
        assert sensor == "T_return"
        spells = [line.split("\t") for line in page.inner_text("#spells tbody").strip().splitlines()]
        assert [(pd.Timestamp(line[0]).round("D"), line[3]) for line in spells] == [
            (pd.Timestamp("2025-03-01"), "T_tap gives no readings"),
            (pd.Timestamp("2025-02-10"), "a gap, with no rows"),
        ]
        bars = {trace["text"]: [x[:10] for x in trace["x"][:2]] for trace in traces(page, "Timeline")[::-1]}
        assert (bars["no data"], bars["cold_tap"]) == (
            ["2025-02-10", "2025-02-13"],
            ["2024-11-10", "2024-11-15"],
        )
        (coverage,) = traces(page, "Coverage of each sensor")
        blank = {x[:10] for x, share in zip(coverage["x"], coverage["z"][3], strict=True) if share == 0}
        assert len(blank) == 3 + 7
        modes = traces(page, "Share of each operating mode")
        assert min(abs(np.mean(mode["y"][100:250]) - 7 / 24) for mode in modes) < 0.05  # the night's stop
        chart = page.get_by_role("figure", name="Readings of T_tap")
        assert chart.evaluate("chart => draw(chart).then(() => chart.layout.shapes.length)") == 2

        chart.evaluate(
            "chart => Plotly.relayout(chart, {'xaxis.range': ['2025-01-01', '2025-02-01']}).then(() => {})"
        )
        other = page.get_by_role("figure", name="Readings of flow")
        assert other.evaluate("chart => chart.layout.xaxis.range") == ["2025-01-01", "2025-02-01"]


def test_short_runs_without_times_each_have_a_page(run, opened, traces, tmp_path):
    runs = [replace(run(f"<u>{n}", (0, 100, 200), seed=n), times=None, step=None) for n in range(2)]
    with opened(inspect(runs, tmp_path), phone=True) as page:
        assert re.search(
            "2 recordings have 400 rows of 3 sensors, 0 gaps and 2 logged", page.inner_text(".lead")
        )
        page.get_by_role("link", name="<u>1").click()
        reading = traces(page, f"Readings of {run.sensors[0]}")[-1]
        assert np.allclose(reading["y"], runs[1].values[:, 0], atol=1e-3)
