"""When two spellings are one name, and how names and steps read in messages."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches

import pandas as pd


def name_key(name: str) -> str:
    """Equal for names that differ only in case or spacing. An underscore counts as a space."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold()) or name.strip()


def tidy(cell: object) -> str:
    """A cell's text with single spaces inside and none around it."""
    return " ".join(unicodedata.normalize("NFC", str(cell)).split())


def closest(name: str, candidates: Iterable[str]) -> str:
    """A sentence that offers the candidate most like `name`, after a space; or nothing."""
    by_key = {name_key(candidate): candidate for candidate in candidates}
    matches = get_close_matches(name_key(name), by_key, n=1)
    return f' Closest: "{by_key[matches[0]]}".' if matches else ""


def listing(names: Iterable[object], most: int = 5) -> str:
    quoted = [f'"{str(name)[:60]}"' for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most} more" if len(quoted) > most else "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def spell_step(step: pd.Timedelta) -> str:
    """A duration as `--step` takes it: `90s`, `5min`."""
    for unit in "D", "h", "min", "s", "ms", "us":
        count, rest = divmod(step, pd.Timedelta(1, unit))
        if not rest:
            return f"{count}{unit}"
    return f"{step.value}ns"
