import numpy as np
import pandas as pd
import pytest

import faultgraph as fg
from faultgraph.data.heating import weather_sensors
from faultgraph.data.holidays import holiday_days
from faultgraph.data.kinds import is_thermometer, signal_kinds

TIMES = pd.date_range("2026-01-20", periods=24 * 20, freq="h")
ROWS, NOISE = np.arange(len(TIMES)), np.random.default_rng(0).normal(size=len(TIMES))
DAILY = np.sin((TIMES.hour.to_numpy() - 9) / 24 * 2 * np.pi)


def recording(**columns):
    frame = pd.DataFrame(columns, TIMES).astype(float)
    return fg.Recording("site", tuple(frame), frame.to_numpy(), TIMES, pd.Timedelta("1h"))


@pytest.mark.parametrize(
    ("name", "readings", "kind"),
    [
        ("T_supply", 60 + NOISE, "measurement"),
        ("ID fan speed", (900 + 10 * NOISE).round(), "measurement"),
        ("level", np.round(5 + 3 * DAILY), "measurement"),
        ("T_supply_SP", 60, "setpoint"),
        ("Vorlauf Sollwert", 60 + DAILY, "setpoint"),
        ("valve cmd", 50 + NOISE, "command"),
        ("P1", NOISE > 0, "switch"),
        ("burner stage", ROWS // 7 % 4, "switch"),
        ("x", np.abs(NOISE).cumsum(), "counter"),
        ("compressor starts", 4100 + ROWS // 100, "counter"),
        ("error count", 0, "counter"),
        ("x", 17 + ROWS // 50, "counter"),
        ("x", TIMES.strftime("%Y%m%d"), "id"),
        ("x", TIMES.strftime("%d%m%y"), "id"),
        ("x", TIMES.hour, "id"),
        ("x", TIMES.day_of_week + 1, "id"),
        ("x", 46_042 + ROWS / 24, "id"),
        ("watchdog", ROWS % 256, "id"),
        ("Batch No", 7000 + ROWS // 90 * 13, "id"),
    ],
)
def test_each_signal_is_known_for_what_it_is(name, readings, kind):
    assert signal_kinds([recording(**{name: readings})]) == {name: kind}


def test_the_user_overrules_it():
    site = recording(T_ref=60 + NOISE, x=NOISE)
    assert signal_kinds([site], {"t_ref": "measurement", "x": "set point"}) == {
        "T_ref": "measurement",
        "x": "setpoint",
    }
    with pytest.raises(fg.InputError, match='Closest: "T_ref"'):
        signal_kinds([site], {"T_rf": "switch"})
    with pytest.raises(fg.InputError, match="Use one of measurement, setpoint"):
        signal_kinds([site], {"x": "knob"})


def test_thermometers_are_told_by_name_or_unit():
    assert all(map(is_thermometer, ["t_sup_prim", "Flow temp", "Vorlauftemperatur", "BT1 [°C]", "TT101"]))
    assert not any(map(is_thermometer, ["flow", "dT", "heat [kW]", "PT312", "pump speed", "temp valve [%]"]))


@pytest.mark.parametrize(
    ("columns", "context"),
    [
        (
            {"GHI": DAILY.clip(0), "Amb_WindSpeed_Avg": 5 + NOISE, "power": NOISE},
            ("GHI", "Amb_WindSpeed_Avg"),
        ),
        ({"T_out": 3 + 4 * DAILY + NOISE, "T_in": 21 + NOISE / 5}, ("T_out",)),
        ({"T_ext": 3 + NOISE}, ("T_ext",)),
        ({"T_out": 7 + NOISE / 5, "T_in": 12 + NOISE / 5}, ()),
        ({"T_out": 70 + 4 * DAILY}, ()),
    ],
)
def test_the_weather_is_context_and_an_outlet_is_not(columns, context):
    assert weather_sensors(recording(**columns)) == context


def test_holidays_are_a_regions_or_given_dates():
    def dates(given):
        return set(holiday_days(given, 2026).astype("datetime64[D]").astype(str))

    assert "2026-01-06" in dates("de-by") - dates("DE")  # Epiphany
    assert "2046-12-25" in dates("DE")
    assert dates(["2026-12-24", pd.Timestamp("2026-12-31 08:00")]) == {"2026-12-24", "2026-12-31"}
    with pytest.raises(fg.InputError, match=r"DE has .*BY"):
        dates("DE-XX")
