"""Which column of a recording is which sensor of a substation, by the columns' names and their readings."""

import math
import re
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import yaml
from scipy.optimize import linear_sum_assignment

from faultgraph.data import Recording, cumulative_sensors
from faultgraph.errors import InputError
from faultgraph.plant.components import Water
from faultgraph.plant.components.sensor import Sensor
from faultgraph.plant.components.units import spelled
from faultgraph.plant.file.reading import built_in_text, load_plant

# In English, German, Danish and Swedish, and as tags abbreviate them.
WORDS = {
    "outdoor": r"out(door|side)|\bamb|\bext|\boat?\b|au(ss|ß)en|\bude|\bute",
    "supply": r"\bsup|forward|flow temp|vorlauf|\bvl\b|\bfrem|\bfram",
    "return": r"\bret|r(ü|ue)cklauf|\brl\b",
    "primary": r"\bprim?\b|prim(ary|är)|\bnet|district|\bdh\b|\bfw\b|fern|fjern|fjärr",
    "circuit": r"\bsec|\bsek|heating|radiator|\brad\b|\bhc\d?\b|\bhk\d?\b|heizk",
    "set": r"\bset|\bsp\b|\bref\b|soll|target|\bbör",
    "water": r"hot water|\bdhw|\btap\b|\bt?ww\b|warmwasser|brugsvand|varmvatten",
    "flow": r"flow(?! temp)|volum|durchfluss|flöde",
    "heat": r"\bheat\b|power|\bkw\b|leistung|effekt",
}
# For each sensor of the built-in substation: the words that its name has, and those that it has not.
NAMED = {
    "outdoor": ("outdoor", "set"),
    "primary_supply": ("supply", "circuit set water"),
    "primary_return": ("return", "circuit set water"),
    "primary_flow": ("flow", "circuit water"),
    "heat": ("heat", "flow supply return set"),
    "heating_set_point": ("set", "water primary"),
    "heating_supply": ("supply circuit", "set water"),
    "heating_return": ("return circuit", "set water"),
    "hot_water_supply": ("water", "set return flow"),
}
FLOW_UNITS, HEAT_UNITS = ("l/h", "m³/h", "kg/s", "l/min"), ("kW", "W", "MW")
LEAST_ROWS = 24


def propose_sensors(recording: Recording) -> str:
    """The built-in substation's file with the recording's columns as its sensors, and why."""
    table = recording.to_frame().drop(columns=list(cumulative_sensors([recording])))
    telling = table.loc[:, (table.count() >= LEAST_ROWS) & (table.nunique() > 1)]
    by_readings = _by_readings(_without_dropouts(telling)) if telling.shape[1] else {}
    named = np.array([[_is_named(role, column) for column in table.columns] for role in NAMED], dtype=float)
    reads = np.array(
        [[by_readings.get(role) == column for column in table.columns] for role in NAMED], dtype=float
    )
    scores = (1.5 * named + reads).reshape(len(NAMED), -1)
    pairs = [pair for pair in zip(*linear_sum_assignment(scores, maximize=True), strict=True) if scores[pair]]
    if not pairs:
        raise InputError(
            f"No column of {recording.origin} looks like a substation's, by its name or by {LEAST_ROWS} "
            "readings. Leave --data out, and name the sensors in the file."
        )
    columns = {list(NAMED)[role]: str(table.columns[column]) for role, column in pairs}
    sensors, units = load_plant("substation").sensors, _units(table, columns, recording)
    lines = []
    for pair, (role, column) in zip(pairs, columns.items(), strict=True):
        grounds = {1: "by its readings alone: check it", 1.5: "by its name alone: check it"}.get(
            scores[pair], "by its name and its readings"
        )
        entry = sensors[role].model_dump(include={"measures", "at"}, exclude_none=True)
        if sensors[role].dimension != "temperature" or role in units:
            entry["unit"] = units.get(role, sensors[role].unit)
            grounds += "" if role in units else "; the unit is a guess"
        lines.append(f"  {_as_yaml({column: entry})}  # {grounds}")
    lines += [
        f"  # {_as_yaml({name: {}})} was not placed"
        for name in recording.sensors
        if name not in columns.values()
    ]
    text = re.sub(
        r"(?m)^sensors:\n(?:  .*\n)+",
        lambda _: "\n".join(["sensors:", *lines, ""]),
        built_in_text("substation"),
    )
    return (
        text
        if "hot_water_supply" in columns
        else re.sub(r"(?m)^(water_heaters:\n)(  .*\n)", r"# \1# \2", text)
    )


def _as_yaml(entry: dict) -> str:
    return yaml.safe_dump(
        entry, default_flow_style=True, allow_unicode=True, sort_keys=False, width=math.inf
    ).strip()[1:-1]


def _is_named(role: str, column: str) -> bool:
    spaced = re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column)).casefold()
    has, has_not = ([bool(re.search(WORDS[word], spaced)) for word in words.split()] for words in NAMED[role])
    return all(has) and not any(has_not)


def _without_dropouts(table: pd.DataFrame) -> pd.DataFrame:
    """A thermometer that often drops out to 0 would pass for a meter. Its name tells that it is none."""
    roles = NAMED.keys() - {"outdoor", "primary_flow", "heat"}
    thermometers = [column for column in table.columns if any(_is_named(role, column) for role in roles)]
    sound = (table[thermometers] != 0).all(axis=1)
    return table[sound] if sound.sum() >= LEAST_ROWS else table


def _by_readings(table: pd.DataFrame) -> dict[str, str]:
    """In °C. The weather dips lowest, the network is hottest, and a supply follows its set point."""
    low, high = table.quantile(0.1), table.quantile(0.98)  # thermometers that drop out read 0
    table = table.clip(upper=high, axis=1)
    found: dict[str, Any] = {}
    weather = low[(low < 14) & (low > -45) & (high < 45) & (table.median() != low) & (high - low > 3)]
    below_zero = weather[weather < 0]
    if len(weather):  # a small meter may lie in the same range, but is far less smooth
        candidates = below_zero.index if len(below_zero) else weather.index
        found["outdoor"] = (table[candidates].diff().abs().mean() / table[candidates].std()).idxmin()
        table = table[table[found["outdoor"]] <= table[found["outdoor"]].quantile(0.4)]
    others = [name for name in table.columns if name not in found.values()]
    meters = [name for name in others if low[name] >= 0 and (low[name] < 10 or high[name] > 135)]
    water = table[[name for name in others if name not in meters and low[name] >= 5]]
    if meters:  # only the rows in which the substation runs
        table = table[table[meters[0]] >= table[meters[0]].quantile(0.5)]
    found |= _thermometers(table[water.columns], high - low)
    if len(meters) > 1 and {"primary_supply", "primary_return"} <= found.keys():
        cooling_k = table[found["primary_supply"]] - table[found["primary_return"]]
        ratios = {
            (heat, flow): table[heat] / table[flow] / cooling_k
            for heat in meters
            for flow in meters
            if heat != flow
        }
        scatters = {pair: (ratio / ratio.median() - 1).abs().median() for pair, ratio in ratios.items()}
        found["heat"], found["primary_flow"] = min(scatters, key=scatters.__getitem__)
    elif meters:
        found["heat"] = meters[0]
    return found


def _thermometers(table: pd.DataFrame, span_k: pd.Series) -> dict[str, str]:
    """`table` has the rows of cold weather, and `span_k` each column's range over all."""
    left, found = list(table.median().sort_values(ascending=False).index), {}
    if left:
        found["primary_supply"] = left.pop(0)
    steady = [name for name in left if span_k[name] < 8 and 40 < table[name].median() < 70]
    if steady and len(left) > 1:
        found["hot_water_supply"] = span_k[steady].idxmin()
        left.remove(found["hot_water_supply"])
    if len(left) >= 4:
        pair = table[left[:2]]
        found["heating_set_point"] = pair.diff().diff().abs().mean().idxmin()  # the smoother of the two
        left.remove(found["heating_set_point"])
    if len(left) >= 3:
        found["heating_supply"] = left.pop(0)
        # The exchanger leaves the primary return the warmer one, unless draws of hot water shake it.
        following = table[left[:2]].corrwith(table[found["heating_supply"]]).fillna(0).idxmax()
        found["heating_return"] = following if "hot_water_supply" in found else left[1]
        left.remove(found["heating_return"])
    return found | ({"primary_return": left[0]} if left else {})


def _units(table: pd.DataFrame, columns: dict[str, str], recording: Recording) -> dict[str, str]:
    """Those that the recording states, or else those in which the heat agrees with the flow."""
    sensors, units = load_plant("substation").sensors, {}
    for role, column in columns.items():
        with suppress(KeyError, ValueError):
            units[role] = spelled(recording.units[column], str(sensors[role].dimension))
    roles = "heat", "primary_flow", "primary_supply", "primary_return"
    if not set(roles) <= columns.keys():
        return units
    heat, flow, supply, back = (table[columns[role]] for role in roles)
    water, ratio = Water(), (heat / (flow * (supply - back)))[flow > flow.median()].median()
    for heat_unit in [units["heat"]] if "heat" in units else HEAT_UNITS:
        for flow_unit in [units["primary_flow"]] if "primary_flow" in units else FLOW_UNITS:
            kw = Sensor(measures="heat", unit=heat_unit).to_inside(ratio, water)
            if abs(kw / Sensor(measures="flow", unit=flow_unit).to_inside(water.kj_kg_k, water) - 1) < 0.15:
                return units | {"heat": heat_unit, "primary_flow": flow_unit}
    return units
