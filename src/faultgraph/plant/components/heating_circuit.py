"""A substation's heating circuit: a controller, a valve, a counterflow exchanger, a pump and radiators."""

from typing import Annotated, Literal, Self, get_args

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from faultgraph.plant.arrays import Array, namespace
from faultgraph.plant.components.curve import Curve, on_curve
from faultgraph.plant.components.entry import Celsius, Hours, Identifiable, Name, NonNegative, Positive
from faultgraph.plant.components.heat_transfer import (
    LEAST_LOAD,
    UA_EXPONENT,
    Radiators,
    at_load,
    hot_side_cooling_k,
    log_mean_k,
)

Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
DAYS: tuple[Day, ...] = get_args(Day)
SEASON_LAG_H = 24.0  # the summer stop goes by the weather of about the last day
TYPICAL_LOG_MEAN_K = 12.0  # across an exchanger at its design load
THROTTLED_K = (-8.0, 15.0)  # beyond these departures from the curve, thermostats are at their stops
LEAST_COOLING_K = 0.5


class HeatingCircuit(Identifiable):
    at: Name | None = None
    """Its substation; by default the only one."""
    design_kw: Positive = 100.0
    design_outdoor_c: Celsius = -12.0
    design_drop_k: Positive = 15.0
    """From the circuit's supply to its return, at the design load."""
    curve: Curve = ((-15.0, 68.0), (0.0, 53.0), (15.0, 32.0), (20.0, 25.0))
    """The supply's set point, as [outdoor, supply] points in °C."""
    outdoor_lag_h: Hours = 0.0
    """The time constant with which the controller damps the outdoor temperature."""
    setback_k: NonNegative = 0.0
    """How much lower the set point is during `setback_hours` and on `setback_days`."""
    setback_hours: tuple[Hours, Hours] = (22.0, 6.0)
    """[from, to] on each day's clock."""
    setback_days: Annotated[
        tuple[Day, ...], BeforeValidator(lambda days: [days] if isinstance(days, str) else days)
    ] = ()
    night_stop: bool = False
    """The heat is off altogether at the times of the setback."""
    summer_stop_c: Celsius = 17.0
    """The heat is off while the last day was warmer than this."""
    set_point_shows_stops: bool = True
    """Whether the set point falls to room temperature or below while the heat is off."""
    room_c: Celsius = 20.0
    radiator_exponent: float = Field(default=1.3, ge=0.8, le=2)
    flow_exponent: float = Field(default=0.0, ge=-1, le=2)
    """The radiators' flow goes with this power of the weather's load; 0 is a constant flow."""
    throttling_per_k: float = Field(default=0.02, ge=0, le=0.2)
    """The share of that flow that thermostatic valves shut off for each kelvin above the curve."""
    ua_kw_k: Positive | None = None
    """Of the exchanger, at the design load."""
    ua_exponent: float = Field(default=UA_EXPONENT, ge=0, le=1)
    """UA goes with this power of the load, since slower water passes heat less well."""
    max_flow_kg_h: Positive | None = None
    """The primary flow through the open valve; by default half as much again as the design flow."""
    valve_exponent: float = Field(default=1.0, ge=0.2, le=5)
    """That flow goes with this power of the valve's opening."""

    @model_validator(mode="after")
    def _heats_the_room(self) -> Self:
        if self.design_outdoor_c >= self.room_c:
            raise ValueError("`design_outdoor_c` must be below `room_c`")
        if self.design_supply_c <= self.room_c + 2:
            raise ValueError("`curve` is no warmer than the room. Write each point as [outdoor, supply]")
        if not self.lacks("design_drop_k") and self.design_drop_k >= self.design_supply_c - self.room_c:
            raise ValueError("`design_drop_k` would cool the water below `room_c`")
        return self

    @property
    def design_supply_c(self) -> float:
        return float(np.interp(self.design_outdoor_c, [x for x, _ in self.curve], [y for _, y in self.curve]))

    @property
    def design_return_c(self) -> float:
        return max(self.design_supply_c - self.design_drop_k, self.room_c + 1)

    @property
    def radiators(self) -> Radiators:
        ends_k = np.array([[self.design_supply_c], [self.design_return_c]]) - self.room_c
        return Radiators(self.design_kw, log_mean_k(*ends_k).item(), self.radiator_exponent, self.room_c)

    @property
    def nightly_setback_h(self) -> float:
        return (self.setback_hours[1] - self.setback_hours[0]) % 24

    def curve_c(self, outdoor_c: Array) -> Array:
        return on_curve(self.curve, outdoor_c)

    def is_set_back(self, hour_of_week: np.ndarray, longer_h: np.ndarray | float = 0.0) -> np.ndarray:
        """Hours count from Monday at midnight. The nights may be made `longer_h` longer, or shorter."""
        night = (hour_of_week - self.setback_hours[0]) % 24 < self.nightly_setback_h + longer_h
        return night | np.isin(hour_of_week // 24 % 7, [DAYS.index(day) for day in self.setback_days])

    def weather_load(self, outdoor_c: Array) -> Array:
        """The building's loss, as a share of that in the design weather."""
        return ((self.room_c - outdoor_c) / (self.room_c - self.design_outdoor_c)).clip(LEAST_LOAD, None)

    def surplus_k(self, outdoor_c: Array, supply_c: Array) -> Array:
        """How much warmer than the curve the supply is, as far as the thermostats answer to it."""
        return (supply_c - self.curve_c(outdoor_c)).clip(*THROTTLED_K)

    def capacity_kw_k(self, outdoor_c: Array, surplus_k: Array) -> Array:
        """The radiators' flow times its heat capacity."""
        design_kw_k = self.design_kw / (self.design_supply_c - self.design_return_c)
        throttled = namespace(surplus_k).exp(-self.throttling_per_k * surplus_k)
        return design_kw_k * self.weather_load(outdoor_c) ** self.flow_exponent * throttled

    def opening(self, flow_share: Array) -> Array:
        """The valve's, from 0 to 1, for a share of the most that it passes."""
        return flow_share.clip(1e-9, 1) ** (1 / self.valve_exponent)

    def primary_cooling_k(
        self, heat_kw: Array, primary_c: Array, supply_c: Array, return_c: Array, ua_share: Array = 1.0
    ) -> Array:
        """How far the network's water cools in the exchanger as it heats `return_c` to `supply_c`."""
        design_kw_k = ua_share * (self.ua_kw_k or self.design_kw / TYPICAL_LOG_MEAN_K)
        mean_k = heat_kw / at_load(design_kw_k, heat_kw / self.design_kw, self.ua_exponent)
        return hot_side_cooling_k(mean_k, primary_c, supply_c, return_c).clip(LEAST_COOLING_K, None)
