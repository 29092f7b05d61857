"""Telling a heating plant's chief sensors by their names and units."""

import re
from collections.abc import Collection, Mapping, Sequence

_OUTDOORS = re.compile(
    r"\b(out ?doors?|out ?side|amb(ient)?|au(ss|ß)en|ext[eé]rieur\w*|buiten|u[td]e|oa)(temp\w*)?\b"
)
_DEGREES = re.compile(r"\b(t|°[cf])\b|°[cf]|temp")
_OUTDOOR_TEMPERATURES = {"oat", "tamb", "toutdoor", "toutside", "outdoor"}
_NOT_A_READING = re.compile(r"\b(set ?point|set|sp|soll\w*|limit|lockout|coil|diff\w*)\b")

_FLOW = re.compile(r"flow|volum|durchfl|flöde|débit|m3|m³|l/[hs]")
_HEAT = re.compile(r"heat(?!ing)|power|energ|leistung|wärme|effekt|[km]wh?\b|gj")
_TEMPERATURE = re.compile(r"temp|°|^t[_ ]|[_ ]t$")
_RETURN = re.compile(r"retur|retour|r(ü|ue)ckl|(?<![a-z])t?(ret|rl)(?![a-z])")
_SECONDARY = re.compile(r"sec|sek|heating|circuit|radiator|water|dhw|tap")
_NO_TEMPERATURE = re.compile(r"press|druck|\bbar\b|pa\b|^p[_ ]|flow|valve|%")


def is_outdoor_temperature(name: str) -> bool:
    words = re.sub(
        r"[^\w°]+|_", " ", re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    ).lower()
    if _NOT_A_READING.search(words):
        return False
    bare = {"".join(words.split()), *words.split()} - {"outdoor"} | {words.strip()}
    return bool(bare & _OUTDOOR_TEMPERATURES or (_OUTDOORS.search(words) and _DEGREES.search(words)))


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


def _described(names: Sequence[str], units: Mapping[str, str]) -> list[tuple[str, str]]:
    return [(name, f"{name} {units.get(name, '')}".casefold()) for name in names]


def _only(names: list[str]) -> str | None:
    return names[0] if len(names) == 1 else None
