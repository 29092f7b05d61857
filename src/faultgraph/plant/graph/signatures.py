"""How each fault of a substation shows: the kinds of rule that it breaks, and what it moves at first hand."""

from faultgraph.plant.topology.installation import Installation

# The first kind that the sensors give is the one that sizes the fault.
BREAKS = {
    "fouling": ("exchanger_ua", "apparent_ua", "valve_law", "primary_return", "excess_flow"),
    "bypass": ("excess_flow", "primary_return", "apparent_ua"),
    "valve_stuck": ("supply_control", "heating_supply", "daily_demand"),
    "valve_leaking": ("standstill", "supply_control", "heating_supply", "valve_law"),
    "valve_hunting": ("hunting",),
    "pump_failure": ("radiator_flow", "daily_demand"),
    "wrong_curve": ("heating_curve", "heating_supply", "daily_demand"),
    "wrong_schedule": ("setback",),
    "outdoor_sensor": ("network_supply", "daily_demand"),
    "hot_water_cold": ("hot_water",),
    "hot_water_hot": ("hot_water",),
    "charging_pump_failure": ("hot_water",),
    "meter_error": ("heat_balance", "radiator_heat", "daily_demand"),
}
# Rules that those faults break on one side only. On the other side a sensor is likelier to be at fault.
SIGNS = {"exchanger_ua": -1, "apparent_ua": -1, "radiator_flow": -1, "primary_return": 1, "excess_flow": 1}
# Rules that other faults may break either way, but this one on one side only: a leaking valve cannot cool.
OWN_SIGNS = {
    "valve_leaking": {"supply_control": 1, "heating_supply": 1, "standstill": 1},
    "pump_failure": {"daily_demand": -1},
}
_CIRCUIT = ("supply_temperature", "return_temperature", "primary_return_temperature", "opening")
_PRIMARY = ("return_temperature", "flow", "heat")
# What a sensor measures at the struck part, and on the substation's primary side.
_MOVES = {
    "fouling": (("primary_return_temperature", "opening"), ("return_temperature", "flow")),
    "bypass": ((), ("return_temperature", "flow")),
    "pump_failure": (("return_temperature", "primary_return_temperature", "flow", "opening"), _PRIMARY),
    "wrong_curve": (("set_point", *_CIRCUIT), _PRIMARY),
    "wrong_schedule": (("set_point", *_CIRCUIT), _PRIMARY),
    "outdoor_sensor": (("set_point", *_CIRCUIT), _PRIMARY),
    "meter_error": ((), ("heat",)),
} | dict.fromkeys(("valve_stuck", "valve_leaking", "valve_hunting"), (_CIRCUIT, _PRIMARY))


def moved_sensors(installation: Installation, mechanism: str, component: str) -> set[str]:
    own, primary = _MOVES.get(mechanism, (("supply_temperature",), ()))  # else it is of the hot water
    parts = installation.circuits if mechanism == "outdoor_sensor" else [component]
    measures = [(part, measure) for part in parts for measure in own] + [
        (installation.name, m) for m in primary
    ]
    return {component, *(name for measure in measures for name in installation.sensors.get(measure, ()))}
