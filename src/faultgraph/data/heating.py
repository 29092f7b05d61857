"""Telling a heating plant's chief sensors and the weather by their names and units."""

import re
from collections.abc import Collection, Mapping, Sequence

import pandas as pd

from faultgraph.data.names import name_words, split_unit
from faultgraph.data.recording import Recording

_OUTDOORS = re.compile(
    r"\b(out ?doors?|out ?side|amb(ient)?|au(ss|ß)en|ext[eé]rieur\w*|buiten|u[td]e|oa)(temp\w*)?\b"
)
_DEGREES = re.compile(r"\b(t|°[cf])\b|°[cf]|temp")
_OUTDOOR_TEMPERATURES = {"oat", "tamb", "toutdoor", "toutside", "outdoor"}
_NOT_A_READING = re.compile(r"\b(set ?point|set|sp|soll\w*|limit|lockout|coil|diff\w*)\b")
_OUT, _IN = (
    re.compile(rf"(air )?(t|temp\w*) ?({side})|({side}) (air )?(t|temp\w*)") for side in ("out|ext\\w*", "in")
)
_SUN_OR_WIND = re.compile(
    r"irradia|insolation|pyranomet|\b(ghi|dni|poa)\b|(solar|global) ?rad|einstrahlung|globalstrahl|"
    r"wind ?(speed|spd|vel|geschw)|\bv wind\b"
)

_DRIVEN = re.compile(r"speed|rpm|current|amp|torque|valve|fan|pump|freq|load|duty|drehzahl|strom")
_FLOW = re.compile(r"flow|volum|durchfl|flöde|débit|m3|m³|l/[hs]")
_HEAT = re.compile(r"heat(?!ing)|power|energ|leistung|wärme|effekt|[km]wh?\b|gj")
_TEMPERATURE = re.compile(r"temp|°|^t[_ ]|[_ ]t$")
_RETURN = re.compile(r"retur|retour|r(ü|ue)ckl|(?<![a-z])t?(ret|rl)(?![a-z])")
_NOT_HEATING = re.compile(r"\b(air|luft|fan|damper|chill\w*|chw|cool\w*|kälte\w*)\b")
_SECONDARY = re.compile(r"sec|sek|heating|circuit|radiator|water|dhw|tap")
_SUPPLY = re.compile(r"suppl|vorl|fram|départ|(?<![a-z])t?(sup|vl)(?![a-z])|flow.?temp")
_HOT_WATER = re.compile(r"hot.?water|warmwasser|varm.?vat|(?<![a-z])t?(dhw|tap|t?ww|ecs)(?![a-z])")
_NO_TEMPERATURE = re.compile(r"press|druck|\bbar\b|pa\b|^p[_ ]|flow|valve|%")


def is_outdoor_temperature(name: str) -> bool:
    words = re.sub(
        r"[^\w°]+|_", " ", re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    ).lower()
    if _NOT_A_READING.search(words):
        return False
    bare = {"".join(words.split()), *words.split()} - {"outdoor"} | {words.strip()}
    return bool(bare & _OUTDOOR_TEMPERATURES or (_OUTDOORS.search(words) and _DEGREES.search(words)))


def weather_sensors(recording: Recording) -> tuple[str, ...]:
    """Outdoor temperatures, the sun and the wind."""
    return tuple(
        name
        for column, name in enumerate(recording.sensors)
        if is_outdoor_temperature(name)
        or (_SUN_OR_WIND.search(name_words(name)) and not _NOT_A_READING.search(name_words(name)))
        or (_OUT.fullmatch(name_words(split_unit(name)[0])) and _reads_like_weather(recording, column))
    )


def _reads_like_weather(recording: Recording, column: int) -> bool:
    """For a name such as `T_out`, which may as well be an outlet's."""
    names, readings = recording.sensors, pd.Series(recording.values[:, column], recording.times).dropna()
    low, high = readings.quantile([0.01, 0.99])
    if not -50 < low <= high < (122 if "F" in recording.units.get(names[column], "") else 50):
        return False
    times = readings.index
    if isinstance(times, pd.DatetimeIndex) and times[-1] - times[0] > pd.Timedelta(days=3):
        warmer = (
            readings[times.hour.isin(range(12, 18))].mean() - readings[times.hour.isin(range(2, 8))].mean()
        )
        if warmer > 0.5 and high - low > 4:
            return True
    return not any(_IN.fullmatch(name_words(split_unit(other)[0])) for other in names) and high < 35


def can_stop(name: str) -> bool:
    """Whether it names something that is 0 while a plant rests."""
    return bool(_FLOW.search(text := name.casefold()) or _HEAT.search(text) or _DRIVEN.search(text))


def flow_sensor(names: Sequence[str], units: Mapping[str, str], meters: Collection[str]) -> str | None:
    """None unless there is just one. A cumulative meter goes before a rate."""
    found = [
        name
        for name, text in _described(names, units)
        if _FLOW.search(text) and not _TEMPERATURE.search(text)
    ]
    return _only([name for name in found if name in meters] or found)


def heat_sensor(names: Sequence[str], units: Mapping[str, str], meters: Collection[str]) -> str | None:
    """None unless there is just one. A cumulative meter goes before a rate."""
    found = [
        name
        for name, text in _described(names, units)
        if _HEAT.search(text) and not _TEMPERATURE.search(text) and not _FLOW.search(text)
    ]
    return _only([name for name in found if name in meters] or found)


def return_sensor(names: Sequence[str], units: Mapping[str, str]) -> str | None:
    """The first return temperature, and that of the primary side if names tell the sides apart."""
    found = [
        (name, text)
        for name, text in _described(names, units)
        if _RETURN.search(text) and not _NO_TEMPERATURE.search(text)
    ]
    return min(found, key=lambda pair: bool(_SECONDARY.search(pair[1])))[0] if found else None


def role_of(sensor: str, names: Sequence[str], units: Mapping[str, str]) -> str | None:
    """One of outdoor, return, hot_water, supply, flow and heat, if those sensors are a heating plant's.

    A plant is taken for one if it has a return temperature, and none of its sensors is of air or cooling.
    """
    ((_, text),) = _described([sensor], units)
    cools = any(_NOT_HEATING.search(name_words(name)) for name in names if not is_outdoor_temperature(name))
    if cools or return_sensor(names, units) is None or _NOT_A_READING.search(name_words(sensor)):
        return None
    if is_outdoor_temperature(sensor):
        return "outdoor"
    if _TEMPERATURE.search(text) or not (_NO_TEMPERATURE.search(text) or _FLOW.search(text)):
        roles = {"return": _RETURN, "hot_water": _HOT_WATER, "supply": _SUPPLY}
        if role := next((role for role, pattern in roles.items() if pattern.search(text)), None):
            return role
    return (
        "flow" if flow_sensor([sensor], units, ()) else "heat" if heat_sensor([sensor], units, ()) else None
    )


def _described(names: Sequence[str], units: Mapping[str, str]) -> list[tuple[str, str]]:
    return [(name, f"{name} {units.get(name, '')}".casefold()) for name in names]


def _only(names: list[str]) -> str | None:
    return names[0] if len(names) == 1 else None
