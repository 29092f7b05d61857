"""Converting readings between units. Pint does it, and is loaded only once two units differ."""

import re
import unicodedata
from functools import cache, lru_cache
from typing import Any, TypeVar

import numpy as np

from faultgraph.errors import InputError

Values = TypeVar("Values", np.ndarray, float)

_NO_UNIT = {"", "-", "1", "none", "n/a"}
# Plants' spellings, in lower case, that Pint does not know or takes for something else.
_SPELLINGS = (
    dict.fromkeys(["c", "°c", "degc", "gradc", "celsius"], "degC")
    | dict.fromkeys(["f", "°f", "degf", "fahrenheit"], "degF")
    | dict.fromkeys(["%", "%rh", "pct"], "percent")
    | dict.fromkeys(["°", "deg"], "degree")
    | dict.fromkeys(["mw", "mwh", "mj", "mpa"], "M")  # no plant meters milliwatts or millipascals
    | {"k": "K", "°k": "K", "hr": "h", "sec": "s", "lbs": "lb", "btu": "Btu", "mbh": "(kBtu/h)"}
    | {"gpm": "(gallon/min)", "lpm": "(l/min)", "cfm": "(ft**3/min)", "inhg": "inHg", "mmhg": "mmHg"}
)
_SYMBOLS = {symbol.lower(): symbol for symbol in ("Pa", "Wh", "W", "J", "VA", "V", "A", "Hz")}
_PREFIXED = re.compile(rf"([kmg]?)({'|'.join(_SYMBOLS)})")
_REFERENCE = re.compile(r"(bar|psi|pa) ?\(?([ag])\)?$", re.IGNORECASE)  # gauge or absolute pressure


def convert(values: Values, from_unit: str, to_unit: str, difference: bool = False) -> Values:
    """The values in another unit. A `difference` of temperatures is only scaled. A blank unit fits any."""
    scale, zero = _conversion(from_unit.strip(), to_unit.strip())
    if scale == 1 and (difference or not zero):
        return values
    return values * scale + (0.0 if difference else zero)


@lru_cache(maxsize=256)
def _conversion(from_unit: str, to_unit: str) -> tuple[float, float]:
    if {from_unit.casefold(), to_unit.casefold()} & _NO_UNIT:
        return 1.0, 0.0
    references = {found[2].lower() for found in map(_REFERENCE.search, (from_unit, to_unit)) if found}
    if len(references) > 1:
        raise InputError(f"{from_unit} cannot be converted to {to_unit} without the air's pressure.")
    source, target = _for_pint(from_unit), _for_pint(to_unit)
    if source == target:
        return 1.0, 0.0
    try:
        zero, far = _registry().Quantity(np.array([0.0, 1e6]), source).m_as(target)
    except Exception as error:  # Pint's parser raises errors of many types
        raise InputError(f"{from_unit} cannot be converted to {to_unit}.") from error
    return float(f"{(far - zero) / 1e6:.13g}"), float(f"{zero:.13g}")


def _for_pint(unit: str) -> str:
    def symbol(found: re.Match) -> str:
        word, power = found[1].lower(), f"**{found[2]}" if found[2] else ""
        if prefixed := _PREFIXED.fullmatch(word):
            written = found[1][: len(prefixed[1])]
            prefix = _SPELLINGS.get(word) or {"K": "k", "g": "G"}.get(written, written)
            return prefix + _SYMBOLS[prefixed[2]] + power
        if water := re.fullmatch("(in|mm|m)(h2o|wc|ws)", word):
            return f"({water[1]}*cmH2O/cm)"
        return _SPELLINGS.get(word, word) + power

    plain = unicodedata.normalize("NFKC", _REFERENCE.sub(r"\1", unit).replace("º", "°")).replace("·", "*")
    return re.sub(r"([^*/]+?)\^?([23]?)(?![^*/])", symbol, re.sub(r"[\s_.]", "", plain)[:40])


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()
