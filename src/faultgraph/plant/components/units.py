"""Users' units. Inside, everything is in °C, kg/s, kPa, kW, kWh, kV, radians and fractions."""

import math
import unicodedata

VOLUME_FLOWS = {  # m³/s
    "m³/h": 1 / 3600,
    "m³/s": 1.0,
    "l/h": 1 / 3.6e6,
    "l/min": 1 / 6e4,
    "l/s": 1e-3,
    "gpm": 3.785411784e-3 / 60,
}
# The first unit of each dimension is the one used inside.
SCALES: dict[str, dict[str, float]] = {
    "temperature": {"°C": 1.0, "°F": 5 / 9, "K": 1.0},
    "flow": {"kg/s": 1.0, "kg/min": 1 / 60, "kg/h": 1 / 3600, "t/h": 1 / 3.6, "lb/h": 0.45359237 / 3600}
    | VOLUME_FLOWS,
    "pressure": {
        "kPa": 1.0,
        "Pa": 1e-3,
        "MPa": 1e3,
        "bar": 100.0,
        "mbar": 0.1,
        "psi": 6.894757,
        "mH2O": 9.80665,
    },
    "power": {"kW": 1.0, "W": 1e-3, "MW": 1e3, "Btu/h": 2.930711e-4, "MBH": 0.2930711, "GJ/h": 1e3 / 3.6},
    "energy": {"kWh": 1.0, "Wh": 1e-3, "MWh": 1e3, "MJ": 1 / 3.6, "GJ": 1e3 / 3.6},
    "share": {"fraction": 1.0, "%": 0.01},
    "voltage": {"kV": 1.0, "V": 1e-3},
    "angle": {"rad": 1.0, "°": math.pi / 180},
}
ZEROS = {"°F": -160 / 9, "K": -273.15}


def spelled(unit: str, dimension: str) -> str:
    """Our spelling of `unit`, so that `m3/h`, `degC` and `KW` will do."""
    for known in SCALES[dimension]:
        if _plain(known) == _plain(unit):
            return known
    raise ValueError(f'"{unit}" is no unit of {dimension}. Use one of: {", ".join(SCALES[dimension])}')


def conversion(unit: str, dimension: str, density_kg_m3: float) -> tuple[float, float]:
    """The `scale` and `zero` that give the inside value as `scale * reading + zero`."""
    scale = SCALES[dimension][unit] * (density_kg_m3 if unit in VOLUME_FLOWS else 1.0)
    return scale, ZEROS.get(unit, 0.0)


def _plain(unit: str) -> str:
    text = unicodedata.normalize("NFKC", unit.replace("º", "°")).casefold()
    for mark in ("deg", "°", "^", " "):
        text = text.replace(mark, "")
    return text
