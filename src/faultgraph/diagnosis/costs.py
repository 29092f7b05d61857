"""What alarms cost, in energy, water and money."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import pandas as pd

from faultgraph.data.units import convert
from faultgraph.errors import InputError
from faultgraph.register.alarm import Alarm
from faultgraph.register.lines import Line
from faultgraph.runtime.explaining.waste import ENERGY, WATER, Waste, metered
from faultgraph.runtime.sensors import Sensors

COST_TYPES = {
    "supply_lost": "bool",
    "wasted_energy": "float64",
    "wasted_energy_a_day": "float64",
    "energy_unit": "str",
    "wasted_water": "float64",
    "wasted_water_a_day": "float64",
    "water_unit": "str",
    "cost": "float64",
    "cost_a_day": "float64",
    "currency": "str",
}
_PRICE = re.compile(r"([^\d/-]*?)\s*(\d*[.,]?\d+)\s*([^\d/]*?)\s*(?:(?:/|\bper\b)\s*(\S+))?")
_THOUSANDS_OR_NOT = re.compile(r"[1-9]\d{0,2},\d{3}")


class Tariff(NamedTuple):
    """What a model's waste is counted in, and its prices. Each is by ENERGY and WATER."""

    units: dict[str, str]
    prices: dict[str, float]
    currency: str = ""

    @classmethod
    def of(cls, sensors: Sensors, given: str | float | Iterable[str] | None = None) -> Self:
        """From prices such as "90 EUR/MWh" and "0.3 EUR/m³". A bare number is for a kWh."""
        counted, prices, currencies = metered(sensors), dict[str, float](), set()
        for text in [str(given)] if isinstance(given, str | float | int) else given or ():
            kind, price, currency = _parsed(text)
            if kind in prices:
                raise InputError(f'--price "{text}" is the second price for a {kind}. Give one.')
            if kind not in counted:
                what = "heat or power" if kind == ENERGY else "flow, and one its heat"
                raise InputError(f'--price "{text}" needs timed rows, and just one sensor that is a {what}.')
            if (sensor := counted[kind]).unit != kind:
                raise InputError(
                    f'--price "{text}" needs the unit of "{sensor.sensor}". Put it in the heading, as in '
                    f'"{sensor.sensor} [{"kW" if kind == ENERGY else "m³/h"}]", and train again.'
                )
            prices[kind] = price
            currencies |= {currency} - {""}
        if len(currencies) > 1:
            raise InputError(f"--price has both {' and '.join(sorted(currencies))}. Keep to one currency.")
        return cls({kind: one.unit for kind, one in counted.items()}, prices, "".join(currencies))

    def line(self, waste: Waste) -> Line:
        """The columns of COST_TYPES."""
        amounts = {ENERGY: waste.energy, WATER: waste.water}
        so_far, a_day = (
            sum(price * amounts[kind][part] for kind, price in self.prices.items())
            if self.prices
            else math.nan
            for part in range(2)
        )
        cells = (
            waste.supply_lost,
            *(*map(_rounded, waste.energy), self.units.get(ENERGY, "")),
            *(*map(_rounded, waste.water), self.units.get(WATER, "")),
            *(_rounded(so_far), _rounded(a_day), self.currency),
        )
        return dict(zip(COST_TYPES, cells, strict=True))


def wasted(line: Mapping[Any, Any], a_day: bool = False) -> str:
    """As in "3,872 kWh and 175 m³ (401 €)", as far as any was. The line has the columns of COST_TYPES."""

    def amount(name: str, unit: str) -> str:
        size = line[name + "_a_day" * a_day]
        number = f"{size:,.0f}" if size >= 10 else f"{float(f'{size:.2g}'):g}"
        return f"{number} {line[unit]}".strip() if size > 0 else ""

    both = amount("wasted_energy", "energy_unit"), amount("wasted_water", "water_unit")
    money = amount("cost", "currency")
    return " and ".join(filter(None, both)) + (money and f" ({money})")


def in_words(line: Mapping[Any, Any]) -> str:
    """Of a line of alarms.csv."""
    sentences = ["Loss of supply."] * line["supply_lost"]
    if so_far := wasted(line):
        sentences.append(f"Wasted{' so far' * line['open']}: {so_far}.")
    if line["open"] and (a_day := wasted(line, a_day=True)):
        sentences.append(f"Each day: {a_day}.")
    return " ".join(sentences)


def by_asset(alarms: Sequence[Alarm], lines: Sequence[Line]) -> dict[str, Line]:
    """The costs of each asset's open alarms. They overlap and count the same meter, so the largest holds."""
    costs: dict[str, Line] = {}
    for alarm, line in zip(alarms, lines, strict=True):
        if alarm.standing:
            known = costs.get(alarm.asset, line)
            costs[alarm.asset] = {
                name: line[name] if pd.isna(known[name]) else max(known[name], line[name])
                for name in COST_TYPES
            }
    return costs


def by_urgency(alarms: Sequence[Alarm], lines: Sequence[Line]) -> list[int]:
    """Their places in the register's order, but that of two open faults the dearer asset's comes first."""
    costs = by_asset(alarms, lines)

    def key(place: int) -> tuple:
        alarm, line = alarms[place], lines[place]
        tier, *rest = alarm.rank
        return (
            tier,
            _dearest_first(costs[alarm.asset]) + _dearest_first(line)[:1] if alarm.standing else (),
            rest,
        )

    return sorted(range(len(alarms)), key=key)


def _dearest_first(line: Line) -> tuple[float, ...]:
    """A loss of supply, and then by a day's money, energy and water."""
    amounts = (line[name] for name in ("cost_a_day", "wasted_energy_a_day", "wasted_water_a_day"))
    return not line["supply_lost"], *(0 if math.isnan(amount) else -amount for amount in amounts)


def _parsed(text: str) -> tuple[str, float, str]:
    """ENERGY or WATER, the price of one, and the currency."""
    found = _PRICE.fullmatch(text.strip())
    if not found or (found[1] and found[3]):
        raise InputError(f'--price "{text}" is no price. Write "90 EUR/MWh" or "0.3 EUR/m³", each by itself.')
    if _THOUSANDS_OR_NOT.fullmatch(found[2]):
        raise InputError(
            f'--price "{text}": the comma may part decimals or thousands. Write a point or none.'
        )
    for kind, like in (ENERGY, ENERGY), (WATER, WATER), (WATER, "t"):
        try:
            size = convert(1.0, found[4] or ENERGY, like)
        except InputError:
            continue
        return kind, float(found[2].replace(",", ".")) / size, found[1] or found[3]
    raise InputError(f'--price "{text}": {found[4]} is no amount of energy or water, such as MWh or m³.')


def _rounded(amount: float) -> float:
    return float(f"{amount:.4g}")
