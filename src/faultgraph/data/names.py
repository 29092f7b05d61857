"""When two spellings are one name, and how names and steps read in messages."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

from faultgraph.data.units import is_unit

_UNSEEN = re.compile(
    r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b\x7f\u200b\ufeff]"
)  # colour codes and control characters
_DIFFERENCE = re.compile(
    r"[δ∆△]|\b(d ?(t|temp|p)|delta ?(t|p|temp\w*)?|lmtd|approach|deviation|deadband|hysteresis)\b|"
    r"(diff|difft|difftemp|differen(ces?|tial|z|s)|spread|spreiz(ung)?|superheat(ing)?|subcool(ing)?)\b|"
    r"écart|afkøling|überhitzung|unterkühlung|verschil|\b(t|temp\w*) (rise|drop|lift)\b"
)
# Beside these, a letter in round brackets is a phase, unless the name also has the letter's own quantity.
_QUANTITY = re.compile(
    r"\b(volt\w*|spannung|current|amps?|strom|power|energy|freq\w*|phase|"
    r"[kmg]?(wh|vah?|varh?)|[km][wv]|pf|d ?b)\b"
)
_OWN_QUANTITY = {"A": r"\b(current|amp\w*|strom|i)\b", "C": r"\bt\b|temp"}


@lru_cache(maxsize=2**14)
def name_key(name: str) -> str:
    """Equal for names that differ only in case or spacing. An underscore counts as a space."""
    spaced = re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).casefold())
    return re.sub(r"(?<!\d) | (?!\d)", "", spaced) or name.strip()  # "1 11" is not "11 1"


@lru_cache(maxsize=2**14)
def split_unit(name: str) -> tuple[str, str]:
    """`T_supply [°C]` as name and unit; the unit is empty where the name ends in none."""
    found = re.fullmatch(r"(.+?)\s*[\[(（]\s*(.+?)\s*[\])）]", name)
    if not found or not is_unit(found[2]) or (name[-1] != "]" and _is_label(found[2], name_words(found[1]))):
        return name, ""
    return found[1], found[2]


def _is_label(letter: str, words: str) -> bool:
    """As in `Wh (A)`, `Current (C)`, `Pump (1)` and `p bar (g)`."""
    if letter in _OWN_QUANTITY:
        return bool(_QUANTITY.search(words)) and not re.search(_OWN_QUANTITY[letter], words)
    return letter == "1" or (letter in ("a", "g") and words.endswith(("bar", "psi", "pa")))


def match_sensors(wanted: Sequence[str], available: Sequence[str]) -> list[int | None]:
    """Where each wanted sensor stands among the available ones, each of which serves once.

    The exact name counts first, then one that differs in case or spacing, then one that differs in its unit
    in brackets. A name that fits several in the same way fits none.
    """
    found: list[int | None] = [None] * len(wanted)
    for key in str, name_key, lambda name: name_key(split_unit(name)[0]):
        taken, sought, spare = set(found), defaultdict(list), defaultdict(list)
        for place, name in enumerate(wanted):
            if found[place] is None:
                sought[key(name)].append(place)
        for column, name in enumerate(available if sought else ()):
            if column not in taken:
                spare[key(name)].append(column)
        for name, places in sought.items():
            if len(places) == len(spare[name]) == 1:
                found[places[0]] = spare[name][0]
    return found


def is_difference(sensor: str) -> bool:
    """Whether a sensor's name says that it is a difference, whose unit is converted without an offset."""
    return bool(_DIFFERENCE.search(name_words(split_unit(sensor)[0])))


def name_words(name: str) -> str:
    """In lower case, with a space between any two: `supplyT_1` is `supply t 1`."""
    return tidy(re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[^\W\d])(?=\d)|[^\w∆△]|_", " ", name)).casefold()


@lru_cache(maxsize=2**14)
def heading_key(name: str) -> str:
    """A column's name in bare letters and digits, to be looked up among the usual words for its role."""
    return re.sub(r"[\W_]+", "", re.sub(r"(?<=.)[\[(].*", "", name_key(name)))


def tidy(cell: object) -> str:
    """A cell's text with single spaces inside and none around it."""
    return " ".join(unicodedata.normalize("NFC", _UNSEEN.sub("", str(cell))).split())


def closest(name: str, candidates: Iterable[str]) -> str:
    """A sentence that offers the candidate most like `name`, after a space; or nothing."""
    by_key = {name_key(candidate): candidate for candidate in candidates}
    matches = get_close_matches(name_key(name), by_key, n=1)
    return f' Closest: "{by_key[matches[0]]}".' if matches else ""


def similar_pairs(names: Sequence[str], cutoff: float = 0.9) -> list[tuple[str, str]]:
    """Names that may be misspellings of each other. Those that differ in a number are meant to."""
    return [
        (name, other)
        for place, name in enumerate(names)
        for other in get_close_matches(name, names[place + 1 :], cutoff=cutoff)
        if re.findall(r"\d+", name) == re.findall(r"\d+", other)
    ]


def listing(names: Iterable[object], most: int = 5) -> str:
    quoted = [f'"{str(name)[:60]}"' for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most} more" if len(quoted) > most else "")


def spell_sensor(name: str) -> str:
    """A sensor in a sentence. One from a file without headings has a number for a name."""
    return f"sensor {name}" if name.isdigit() else name


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def spell_time(seconds: float) -> str:
    """Roughly, in the largest unit that it has two of."""
    units = {"day": 86_400, "hour": 3600, "minute": 60}
    noun, size = next(((noun, size) for noun, size in units.items() if seconds >= 2 * size), ("second", 1))
    return counted(round(seconds / size), noun)


def spell_step(step: "pd.Timedelta") -> str:
    """A duration as `--step` takes it: `90s`, `5min`."""
    for unit in "D", "h", "min", "s", "ms", "us":
        count, rest = divmod(step, type(step)(1, unit))
        if not rest:
            return f"{count}{unit}"
    return f"{step.value}ns"
