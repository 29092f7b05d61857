"""Units as plants write them, and converting between them. Pint is loaded only once two units differ."""

import re
import unicodedata
from functools import cache, lru_cache
from typing import Any, TypeVar

import numpy as np

from faultgraph.errors import InputError

Values = TypeVar("Values", np.ndarray, float)

_NO_UNIT = {"", "-", "1", "none", "n/a"}
# What Pint lacks. A dimension of its own keeps a unit from those that only look alike, as kVA from kW.
_DEFINITIONS = """
    share = [share]; per_cent = share / 100; per_mille = share / 1e3; per_million = share / 1e6
    apparent = [apparent]; reactive = [reactive]; normal = [normal]; standard = [standard]
    turn_degree = 1 / 360; turn_radian = 1 / 2 / pi
"""
# A symbol, the prefixes that plants give it, and Pint's name. Where case is lost, the later prefix counts.
_PREFIXED = (
    ("W", "mkMG", "watt"),
    ("Wh", "mkMGT", "watt_hour"),
    ("J", "mkMGT", "joule"),
    ("cal", "kMG", "international_calorie"),
    ("VA", "kM", "watt*apparent"),
    ("VAh", "kM", "watt_hour*apparent"),
    ("var", "kM", "watt*reactive"),
    ("varh", "kM", "watt_hour*reactive"),
    ("V", "μumk", "volt"),
    ("A", "μumk", "ampere"),
    ("Hz", "mkM", "hertz"),
    ("Pa", "mhkM", "pascal"),
    ("Pas", "m", "pascal*second"),
    ("bar", "m", "bar"),
    ("N", "k", "newton"),
    ("Nm", "k", "newton*meter"),
    ("m", "μumcdk", "meter"),
    ("s", "μum", "second"),
    ("g", "μuMmk", "gram"),
    ("l", "Mmhk", "liter"),
    ("L", "MmhkG", "liter"),
    ("Btu", "k", "Btu"),
    ("lb", "k", "pound"),
    ("gal", "k", "gallon"),
)
_PREFIXES = {"": "", "μ": "micro", "u": "micro", "m": "milli", "c": "centi", "d": "deci", "h": "hecto"}
_PREFIXES |= {"k": "kilo", "M": "mega", "G": "giga", "T": "tera"}
_SYMBOLS = {
    prefix + symbol: _PREFIXES[prefix] + name
    for symbol, prefixes, name in _PREFIXED
    for prefix in ("", *prefixes)
}
# Pint's name, and the words for it in any case.
_WORDS = {
    "degC": "c °c degc gradc degreec degreesc celsius °celsius degreescelsius",
    "degF": "f °f degf degreef degreesf fahrenheit °fahrenheit degreesfahrenheit",
    "kelvin": "k °k degk",
    "per_cent": "% %rh %rf pct percent",
    "per_mille": "‰",
    "per_million": "ppm",
    "turn_degree": "° deg degree degrees",
    "turn_radian": "rad",
    "dimensionless": "1 -",
    "1/minute": "rpm upm",  # and 60 of them are 1 Hz. Pint counts 2π to a turn
    "second": "sec",
    "minute": "min",
    "hour": "h hr hrs",
    "day": "d day",
    "foot": "ft",
    "inch": "in",
    "mile/hour": "mph",
    "kilometer/hour": "kph kmh",
    "foot/minute": "fpm",
    "metric_ton": "t",
    "metric_ton/hour": "tph",
    "pound": "lbs",
    "liter": "ltr",
    "meter**3": "cbm",
    "foot**3": "cf cuft",
    "oil_barrel": "bbl",
    "liter/second": "lps",
    "liter/minute": "lpm",
    "liter/hour": "lph",
    "megaliter/day": "mld",
    "meter**3/hour": "cmh m3h",
    "gallon/minute": "gpm usgpm",
    "gallon/hour": "gph",
    "megagallon/day": "mgd",
    "foot**3/second": "cfs",
    "foot**3/minute": "cfm acfm",
    "foot**3/hour": "cfh",
    "normal*meter**3": "nm3 m3n m3(n)",
    "normal*liter": "nl",
    "standard*meter**3": "sm3",
    "standard*foot**3": "scf",
    "standard*foot**3/minute": "scfm",
    "standard*foot**3/hour": "scfh",
    "megaBtu": "mmbtu",
    "Btu/hour": "btuh",
    "kiloBtu/hour": "mbh kbtuh",
    "therm": "therm therms",
    "psi": "psi psid",
    "atm": "atm",
    "torr": "torr",
    "inHg": "inhg",
    "mmHg": "mmhg",
    "force_kilogram": "kgf",
} | {
    f"{length}*cmH2O/cm": " ".join(length + water for water in ("h2o", "wc", "ws", "wg", "ce", "vp"))
    for length in ("mm", "cm", "m", "in", "ft")
}
_CASELESS = {symbol.casefold(): name for symbol, name in _SYMBOLS.items()}
_CASELESS |= {word: name for name, words in _WORDS.items() for word in words.split()}
_SYMBOLS |= {"hp": "horsepower", "cP": "centipoise"}  # HP is a heat pump
_RESPELLED = {
    "−": "-",
    r"(?i) per ": "/",
    r"(?i)^(u|r|rev|tr)(?=/)": "1",  # turns, as in U/min
    r"(?i)^kg/cm(?=\^?2)": "kgf/cm",
    r"\*\*|\^": "",
}
_TWO_WAYS = re.compile(
    r"MG\b|ML(?=/[A-Z])|(?i:\b(mbtu|mlbs?|mgal|tons?)\b)"
)  # milli, a thousand or a million?
_REFERENCE = re.compile(r"(?i)(bar|psi|pa|cm2) ?[(,_]?(?:(a|abs|absolute?)|g|gauge|ü|e|rel)\.?\)?$")
_DIFFERENCE = re.compile(r"(?i)^(δ|∆|delta)[ _]?")
_AMOUNT = re.compile(
    r"[a-z]*(watt_hour|joule|calorie|Btu|therm|liter|gallon|gram|_ton|pound)|.*(meter|foot)\*\*3"
)


def convert(values: Values, from_unit: str, to_unit: str, difference: bool = False) -> Values:
    """The values in another unit. A `difference` has no zero point to shift. A blank unit fits any."""
    scale, zero = _conversion(from_unit.strip(), to_unit.strip(), difference)
    return values if scale == 1 and not zero else values * scale + zero


@lru_cache(maxsize=2**12)
def is_unit(text: str) -> bool:
    bare = text.strip("[]() ")
    bare += ")" * (bare.count("(") - bare.count(")"))
    if not 0 < len(bare) < 40 or "_" in bare or bare.casefold() == "n/a":  # not newtons per ampere
        return False
    return all(_name(word) or _TWO_WAYS.fullmatch(word) for word, _ in _factors(bare))


def is_amount(unit: str) -> bool:
    """Whether the unit is an energy, a volume or a mass, and no rate."""
    (word, power), *others = _factors(unit)
    return not others and bool(_AMOUNT.fullmatch(f"{_name(word)}**{power}".removesuffix("**1")))


@lru_cache(maxsize=256)
def _conversion(from_unit: str, to_unit: str, difference: bool) -> tuple[float, float]:
    units = from_unit, to_unit
    if from_unit == to_unit or {unit.casefold() for unit in units} & _NO_UNIT:
        return 1.0, 0.0
    refusal = f"{from_unit} cannot be converted to {to_unit}"
    difference = difference or any(map(_DIFFERENCE.match, units))
    # A pressure that does not say so is not absolute, as most gauges read against the air.
    absolute = {bool((found := _REFERENCE.search(_plain(unit))) and found[2]) for unit in units}
    if len(absolute) > 1 and not difference:
        raise InputError(f"{refusal} without the air's pressure.")
    source, target = ([(_name(w) or w.casefold(), power) for w, power in _factors(unit)] for unit in units)
    doubtful = [found[0] for found in map(_TWO_WAYS.search, units) if found]
    if source == target or (doubtful and from_unit.casefold() == to_unit.casefold()):
        return 1.0, 0.0
    if doubtful:
        raise InputError(f'{refusal}, as "{doubtful[0]}" has several meanings.')
    try:
        zero, far = _registry().Quantity(np.array([0.0, 1e6]), _for_pint(from_unit)).m_as(_for_pint(to_unit))
    except Exception as error:  # Pint's parser raises errors of many types
        raise InputError(f"{refusal}.") from error
    return float(f"{(far - zero) / 1e6:.13g}"), 0.0 if difference else float(f"{zero:.13g}")


def _plain(unit: str) -> str:
    plain = unicodedata.normalize("NFKC", re.sub("º|˚", "°", unit))
    for pattern, spelled in _RESPELLED.items():
        plain = re.sub(pattern, spelled, plain)
    return plain


def _factors(unit: str) -> list[tuple[str, int]]:
    """Each word with its power. `m³/h`, `m^3 / h` and `m3 h-1` are alike."""
    plain = _REFERENCE.sub(r"\1", _DIFFERENCE.sub("", _plain(unit[:60])))
    between = r"[·⋅*\s.]+|(?<=\d)(?=[a-z])" if re.search(r"[a-zA-Z]-\d", plain) else "[·⋅*]"
    factors = []
    for place, part in enumerate(plain.split("/")):
        for word in re.split(between, part.strip()):
            word, power = re.sub(r"[\s_.]", "", word), 1
            if not _name(word) and (found := re.fullmatch(r"(\D+?)(-[123]|[23])", word)):
                word, power = found[1], int(found[2])
            factors.append((word, -power if place else power))
    return factors


def _name(word: str) -> str | None:
    """A symbol counts in its own case first, since ML is a billion ml."""
    return _SYMBOLS.get(word) or _CASELESS.get(word.casefold())


def _for_pint(unit: str) -> str:
    def written_out(word: str) -> str:
        """Such as `kilowatts`. Pint would find some unit in most short words, as picohenries in pH."""
        word = re.sub("(?<=met|lit)re", "er", word.casefold()).replace("tonne", "metric_ton")
        if (name := _registry().get_name(word)) not in (word, word.removesuffix("s")):
            raise ValueError(word)
        return name

    return "*".join(f"({_name(word) or written_out(word)})**{power}" for word, power in _factors(unit))


@cache
def _registry() -> Any:
    import pint

    registry: Any = pint.UnitRegistry()
    for definition in re.split(r"\s*[;\n]\s*", _DEFINITIONS.strip()):
        registry.define(definition)
    return registry
