"""What to check on site where no plant file says so: from the first sensor, its shape, and the fault log."""

from faultgraph.data import spell_sensor
from faultgraph.data.heating import role_of
from faultgraph.runtime.alarms.alarm import (
    RULE_BROKEN,
    SENSOR_DEAD,
    SENSOR_FROZEN,
    SENSOR_IMPLAUSIBLE,
    SETTING_CHANGED,
)
from faultgraph.runtime.model import Model
from faultgraph.runtime.sensors import Sensors

BY_FAULT = {
    SENSOR_DEAD: "Check the sensor, its wiring and the logger.",
    SENSOR_FROZEN: "Check the sensor, and whether the logger repeats its last reading.",
    SENSOR_IMPLAUSIBLE: "Check the sensor and its wiring for a break or a short circuit.",
    SETTING_CHANGED: "Ask who changed it. If it was meant, `faultgraph adapt` makes it the new normal.",
    RULE_BROKEN: "Check the sensors that the rule reads, and then the plant between them.",
}
# In a heating plant, by a sensor's role: what to check when it is too low, and when it is too high
_BY_ROLE = {
    "return": (
        "the pump, the strainer and air in the circuit, as little water may be moving",
        "for an open bypass, a valve that does not shut, and a fouled exchanger",
    ),
    "supply": (
        "the control valve and its actuator, the heating curve, and the temperature that the network gives",
        "whether the control valve shuts, and the heating curve",
    ),
    "hot_water": (
        "the hot water's set point, valve and circulation pump, as lukewarm water breeds legionella",
        "the hot water's set point and whether its valve shuts, as it may scald",
    ),
    "flow": (
        "the strainer, the control valve and the differential pressure",
        "for an open bypass, a valve that does not shut, and a leak",
    ),
    "heat": (
        "that the pump runs and the control valve opens, and then the heat meter",
        "the heating curve and the time programme, and for a valve that does not shut",
    ),
    "outdoor": ("the outdoor sensor and its cable", "the outdoor sensor for sun and warm air, and its cable"),
}
_BY_SHAPE = {
    "swing": "whether the controller behind {} hunts or its valve sticks, and then the sensor's wiring",
    "starts": "what starts and stops {}: the switch's dead band, and a limit that keeps tripping",
}
_STOPPED = "why {} has stopped: the power, a tripped fuse or limit, and the time programme"
_RUNNING = "why {} runs when it should rest: the time programme, the clock, and a switch left on manual"
_ANY = "{} against a reference. If it reads true, look for what makes it {}"


def advice(model: Model, fault: str, sensor: str | None, shape: str, departure: float) -> str:
    """`departure` is the sensor's reading less its expected value, or NaN."""
    if fault in BY_FAULT:
        return BY_FAULT[fault]
    sentences = [f"Check {_suggested(model.sensors, sensor, shape, departure)}."] if sensor else []
    if remarks := model.remarks.get(fault):
        sentences.append(f"The log says of earlier cases: {'; '.join(f'“{text}”' for text in remarks)}.")
    return " ".join(sentences)


def _suggested(sensors: Sensors, sensor: str, shape: str, departure: float) -> str:
    name, low, high = spell_sensor(sensor), departure < 0, departure > 0
    if shape in _BY_SHAPE:
        return _BY_SHAPE[shape].format(name)
    if not (low or high):
        return _ANY.format(name, "stray")
    if shape == "on_off":
        return (_RUNNING if high else _STOPPED).format(name)
    if role := role_of(sensor, sensors.names, sensors.units):
        return _BY_ROLE[role][high]
    return _ANY.format(name, "high" if high else "low")
