"""Each reading beside its expected value, as a table and in a notebook."""

from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import faultgraph as fg
from faultgraph.diagnosis import expected


@pytest.fixture(scope="module")
def result(rig, rig_diagnoser):
    return rig_diagnoser.diagnose(rig.day())


def test_the_band_holds_healthy_readings_and_shows_a_faults_size(rig, result):
    day, table = rig.day(), result.expected
    assert list(table) == ["recording", "time", "sensor", "unit", "reading", "expected", "low", "high"]
    wide = table.pivot(index="time", columns="sensor", values="reading")
    np.testing.assert_array_equal(wide[["flow", "pressure"]], day[["flow", "pressure"]])
    np.testing.assert_allclose(wide["energy_kwh"][1:], day["energy_kwh"].diff()[1:])
    healthy = table[table.time.isin(day.time[5:40])]
    assert 0.85 < healthy.reading.between(healthy.low, healthy.high).mean() < 1
    leaking = table[table.time.isin(day.time[45:100]) & (table.sensor == "pressure")]
    assert (leaking.reading - leaking.expected).median() == pytest.approx(-2, abs=0.2)


def test_daily_runs_and_pieces_give_the_table_of_one_run(rig, rig_diagnoser, result, tmp_path, monkeypatch):
    day = rig.day()
    runs = [rig_diagnoser.diagnose(part, state=tmp_path).expected for part in (day[:70], day[70:])]
    monkeypatch.setattr(expected, "_READINGS_AT_ONCE", 300)
    for table in pd.concat(runs), rig_diagnoser.diagnose(day).expected:
        tables = (
            one.set_index(["sensor", "time"]).sort_index().iloc[:, 1:] for one in (table, result.expected)
        )
        pd.testing.assert_frame_equal(*tables, atol=1e-4)


def test_a_fleets_table_has_only_what_each_asset_has(six_buildings):
    diagnoser, days = six_buildings
    table = diagnoser.diagnose(fg.read_recordings({name: days[name][:48] for name in ("S4", "S5")})).expected
    assert table.groupby("recording").sensor.nunique().to_dict() == {"S4": 5, "S5": 6}
    assert set(table.sensor[table.expected.isna()]) == {"T_outdoor"}


def test_a_plot_has_the_readings_and_the_alarms(rig, result):
    figure = result.plot(sensors=["Pressure"])
    (readings,) = figure.select_traces({"name": "reading"})
    np.testing.assert_array_equal(readings.y, rig.day().pressure)
    assert {(shape.name, shape.x0) for shape in figure.layout.shapes} == {
        *zip(result.alarms.fault, result.alarms.start, strict=True)
    }
    figure = result.plot(alarm=1)
    assert (figure.layout.title.text[-4:], figure.layout.annotations[0].text) == ("leak", "pressure")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"alarm": 9}, "no alarm with the id 9"),
        ({"asset": "x"}, '"x"'),
        ({"sensors": "flw"}, 'Closest: "flow"'),
    ],
)
def test_what_cannot_be_drawn_is_named(result, given, message):
    with pytest.raises(fg.InputError, match=message):
        result.plot(**given)


class Shown(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, text):
        self.text += text


def test_a_notebook_shows_names_as_text(rig, rig_diagnoser):
    result = rig_diagnoser.diagnose(fg.read_recordings({"<script>": rig.day()}))
    shown = Shown(result._repr_html_())
    assert "2 alarms in 1 recording, 1 open" in shown.text
    assert ("<script>" in shown.text, "script" in shown.tags) == (True, False)
    assert "<" not in result.plot().layout.title.text
    assert "one plant, which knows 2 faults" in Shown(rig_diagnoser._repr_mimebundle_()["text/html"]).text
    assert "Diagnoser" in fg.Diagnoser()._repr_html_()
