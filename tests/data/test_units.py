"""The units that plants use, against factors from their definitions."""

from itertools import permutations
from math import pi

import pytest

from faultgraph.data.names import is_difference, split_unit
from faultgraph.data.units import convert, is_unit
from faultgraph.errors import InputError

BTU, GALLON, CUBIC_FOOT, PSI, POUND = 1055.056, 3.785411784, 28.316846592, 6894.757293, 0.45359237

# For each quantity, how many of its first unit each spelling is.
QUANTITIES = {
    "volume flow": {
        "l/h|L/hr|LPH|dm³/h|l h-1": 1,
        "m³/h|m3/h|M3/H|m^3 / hr|m³·h⁻¹|m3h-1|cbm/h|CMH": 1e3,
        "m³/s": 3.6e6,
        "l/s|L/S|lps": 3600,
        "l/min|LPM": 60,
        "ml/min|mL/min": 0.06,
        "hl/h": 100,
        "ML/d|Ml/day|MLD": 1e6 / 24,
        "gpm|GPM|gal/min": 60 * GALLON,
        "MGD": 1e6 * GALLON / 24,
        "cfm|ft³/min": 60 * CUBIC_FOOT,
        "bbl/d": 42 * GALLON / 24,
    },
    "gas flow": {"Nm³/h|Nm3/h|NM3/H|m³(n)/h": 1, "Nl/min": 0.06},
    "mass flow": {
        "kg/h|KG/H|Kg/hr": 1,
        "t/h|T/H|Mg/h|tph": 1e3,
        "kg/s": 3600,
        "mg/h": 1e-6,
        "klb/h": 1e3 * POUND,
    },
    "power": {
        "W|J/s": 1,
        "kW|KW|kw|kWh/h": 1e3,
        "MW|mw|Mw": 1e6,
        "mW": 1e-3,
        "kcal/h": 1.163,
        "Mcal/h": 1163,
        "Gcal/h|GCAL/H": 1.163e6,
        "GJ/h": 1e9 / 3600,
        "Btu/h|BTUH": BTU / 3600,
        "kBtu/h|MBH|kBTU/hr": BTU / 3.6,
        "MMBtu/h": 1e3 * BTU / 3.6,
        "hp": 745.69987,
    },
    "energy": {
        "kJ": 1,
        "kWh|KWH|kW·h|kW h": 3600,
        "MWh|MWH|mwh": 3.6e6,
        "GJ|gj": 1e6,
        "Gcal": 4.1868e6,
        "MMBtu|mmBTU": 1e3 * BTU,
        "therm": 100 * BTU,
    },
    "pressure": {
        "Pa|N/m²": 1,
        "hPa|mbar|MBAR|mBar": 100,
        "kPa|KPA|kPag|kPa(g)": 1e3,
        "MPa|mpa|N/mm²": 1e6,
        "bar|barg|bar(g)|bar (ü)|BAR": 1e5,
        "psi|PSIG|psid": PSI,
        "mWS|mH2O|m WC|mCE": 9806.65,
        "mmWS|mmH₂O": 9.80665,
        "inWC|in. w.c.|inH2O": 249.08891,
        "mmHg": 133.322387,
        "kg/cm²|kgf/cm2": 98066.5,
    },
    "absolute pressure": {"kPa(a)|kPaa|kPa abs": 1, "bara|bar(a)|bar (abs)": 100, "psia|PSIA": PSI / 1e3},
    "speed of turning": {"rpm|RPM|1/min|U/min|min⁻¹|min-1|r/min": 1, "Hz|1/s": 60, "rad/s": 30 / pi},
    "speed": {"m/s|m s-1": 1, "km/h|kph": 1 / 3.6, "mph": 0.44704, "fpm|ft/min": 0.00508},
    "share": {"%|%RH|pct": 1, "ppm": 1e-4},
    "concentration": {"mg/l|mg/L|g/m³": 1, "µg/l|ug/L": 1e-3},
    "conductivity": {"µS/cm|uS/cm": 1, "mS/cm": 1e3, "mS/m": 10},
    "current": {"A": 1, "mA|MA": 1e-3, "kA": 1e3},
    "reactive power": {"var": 1, "kvar|kVAr|KVAR": 1e3, "Mvar": 1e6},
    "viscosity": {"cP|mPa·s|mPa s": 1, "Pa s": 1e3},
    "warming": {"K/h|°C/h": 1, "°F/min": 100 / 3},
}


@pytest.mark.parametrize("quantity", QUANTITIES)
def test_every_spelling_converts_to_every_other(quantity):
    sizes = {unit: size for units, size in QUANTITIES[quantity].items() for unit in units.split("|")}
    assert [unit for unit in sizes if not is_unit(unit)] == []
    for source, target in permutations(sizes, 2):
        expected = pytest.approx(7 * sizes[source] / sizes[target], rel=1e-6, abs=0)
        assert convert(7.0, source, target) == expected, (source, target)


@pytest.mark.parametrize(
    ("value", "source", "target", "expected"),
    [
        (212, "Deg F", "℃", 100),
        (20, "C", "K", 293.15),
        (9, "Δ°F", "K", 5),
        (2, "kilowatts", "W", 2000),
        (1, "litres per second", "m³/h", 3.6),
        (7, "-", "kPa", 7),
        (7, "Widgets", "widgets", 7),
        (7, "MG/L", "mg/l", 7),
    ],
)
def test_zero_points_and_words(value, source, target, expected):
    assert convert(value, source, target) == pytest.approx(expected)


@pytest.mark.parametrize(
    "units",
    [
        *("kg/s>m³/h", "Nm³/h>m³/h", "Sm³/h>Nm³/h", "scfm>cfm", "kVA>kW", "kvarh>kWh", "°>%"),
        *("barg>bara", "psia>bar", "kPa>bar(a)", "MBtu>kWh", "ML/D>m³/h", "MG/d>kg/h", "tons>kg"),
        *("(>kW", "widgets>kW", "pH>mH", "Grad>°"),
    ],
)
def test_units_that_do_not_convert(units):
    with pytest.raises(InputError, match="cannot be converted"):
        convert(1.0, *units.split(">"))


def test_a_difference_is_known_by_whole_words():
    differences = (
        "∆T|ΔT_primary|dT|deltaT|Delta T|T_diff|TempDiff|Temperaturdifferenz|Superheat|temp rise [K]"
    )
    others = (
        "Diffuser temp|Superheater outlet|superheated steam|Subcooler inlet|High rise supply|Outdoor T|width"
    )
    assert [name for name in differences.split("|") if not is_difference(name)] == []
    assert [name for name in others.split("|") if is_difference(name)] == []


def test_a_letter_in_brackets_may_be_a_phase():
    labels = (
        "Wh (A)",
        "kWh (C)",
        "Voltage (A)",
        "Current (C)",
        "Pump (1)",
        "Noise dB(A)",
        "T (HP)",
        "p bar (g)",
    )
    assert [split_unit(name) for name in labels] == [(name, "") for name in labels]
    units = {"Current (A)": "A", "Supply (C)": "C", "Power unit temp (C)": "C", "p [bar(a)]": "bar(a)"}
    assert {name: split_unit(name)[1] for name in units} == units
