"""Rules of control. A stuck valve breaks no law of physics: it shows in what the building gets."""

from collections.abc import Iterator

from faultgraph.plant.estimates.network import NetworkEstimates
from faultgraph.plant.estimates.temperatures import Temperatures
from faultgraph.plant.rules.rule import Rule, draft
from faultgraph.plant.rules.thermal import carried_heat
from faultgraph.plant.signals.dynamics import earlier, lagged
from faultgraph.plant.signals.signal import Signal, constant, presence, total
from faultgraph.plant.topology.network import Point

LEAST_LOAD = 0.15  # of the design load; a smaller demand is too uncertain to divide by
RHYTHM = 0.1  # the share by which the time of day may move a demand
STILL = 0.005  # of the stroke; a valve that moves less is at rest
LOOK_S, LOOKS, SMOOTHING_S = 300.0, 9, 120.0
ALLOWED_REST_MIN, ALLOWED_MISS_K = 30.0, 5.0


def demand_rules(survey: NetworkEstimates, temperatures: Temperatures) -> Iterator[Rule]:
    """Each building gets about the heat that the weather asks for (Eq. 16)."""
    if survey.outdoor is None:
        return
    for name, building in survey.plant.buildings.items():
        number = survey.network.index[name]
        heat = survey.at(Point("heat", branch=number)) or carried_heat(survey, temperatures, number)
        if heat is None:
            continue
        demand = Signal(building.demand_kw, survey.outdoor)
        excess = 100 * (heat - demand) / demand.clip(LEAST_LOAD * building.design_kw, None)
        served = _with_valve(survey, name)
        yield draft(
            "demand",
            name,
            served,
            "%",
            excess.given(*(("control", component) for component in served)),
            constant(100 * (building.variation + RHYTHM)),
            f"{name} gets {{}} <more|less> heat than the weather asks for",
        )


def exchanger_rules(survey: NetworkEstimates, temperatures: Temperatures) -> Iterator[Rule]:
    """An exchanger's valve holds the secondary supply near its set point."""
    for name, number in survey.network.secondaries.items():
        measured, wanted = survey.at(Point("temperature", branch=number)), temperatures.set_point(number)
        if measured and wanted:
            served = _with_valve(survey, name)
            miss = (measured - wanted).given(*(("control", component) for component in served))
            wording = f"{name} supplies water {{}} <above|below> its set point"
            yield draft("supply_control", name, served, "K", miss, constant(ALLOWED_MISS_K), wording)


def _with_valve(survey: NetworkEstimates, consumer: str) -> list[str]:
    return [consumer, *(name for name, valve in survey.plant.valves.items() if valve.at == consumer)]


def travel_rules(survey: NetworkEstimates) -> Iterator[Rule]:
    """A valve that follows a demand keeps moving, unless it is shut or wide open."""
    for number in survey.network.controls:
        for sensor in survey.sensors_at.get(Point("opening", branch=number), [])[:1]:
            name = survey.branches[number].component
            rest = _minutes_at_rest(survey.readings[sensor], presence(survey.columns[sensor]))
            allowed = constant(ALLOWED_REST_MIN)
            yield draft(
                "valve_travel",
                name,
                [name],
                "min",
                rest.given(("control", name)),
                allowed,
                f"{name} has not moved for {{}}",
            )


def _minutes_at_rest(opening: Signal, present: Signal) -> Signal:
    """How far back the opening was seen where it is now, counted smoothly so that it has a gradient."""
    now = lagged(opening, SMOOTHING_S)
    resting = ((0.48 - abs(now - 0.5)) / 0.02).clip(0, 1)
    looks = []
    for look in range(1, LOOKS + 1):
        moved = (now - earlier(now, look * LOOK_S)) / STILL
        near = Signal(lambda distance: 1 / (1 + (distance.clip(-100, 100) ** 2) ** 2), moved)
        resting = resting * near * earlier(present, look * LOOK_S, before_start=0.0)
        looks.append(resting)
    return total(looks) * (LOOK_S / 60)
