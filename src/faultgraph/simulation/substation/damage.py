"""What faults make of a substation's duty: the settings that it then runs with."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from faultgraph.plant import Plant
from faultgraph.plant.signals.dynamics import first_order_lag
from faultgraph.plant.signals.signal import DAY_S, HOUR_S
from faultgraph.plant.topology.installation import OUTDOOR, Installation
from faultgraph.simulation.faults import Fault, mechanism
from faultgraph.simulation.substation.duty import Duty, is_in_season
from faultgraph.simulation.substation.steady import (
    CircuitSettings,
    HeaterSettings,
    SubstationSettings,
    operate,
)

HUNTING_PERIOD_S = 1500.0  # a little longer than the time that water takes round a circuit
LEAST_SHARE = 0.01  # of a flow or a UA; at 0 the laws have no answer


class Traits(NamedTuple):
    """What healthy readings do not tell of a building, since only a fault brings it out; (episode, 1)."""

    throttling_per_k: np.ndarray | None = None  # of its thermostats, when the supply stays wrong for days
    valve_size: np.ndarray | float = 1.0  # over the plant file's
    room_lag_h: float = 30.0

    def of_episodes(self, episodes: np.ndarray) -> "Traits":
        return Traits._make(value[episodes] if isinstance(value, np.ndarray) else value for value in self)


class Damage:
    """The faults of a batch of episodes. Each episode may have several."""

    def __init__(self, plant: Plant, faults: Sequence[Sequence[Fault]], rows: int) -> None:
        self._nothing = np.zeros((len(faults), rows)), np.zeros((len(faults), 1))
        self._struck: dict[tuple[str, str | None], tuple[np.ndarray, np.ndarray]] = {}
        for episode, own in enumerate(faults):
            for fault in own:
                site = mechanism(plant, fault), fault.component
                if site not in self._struck:
                    self._struck[site] = self._nothing[0].copy(), self._nothing[1].copy()
                progress, severity = self._struck[site]
                progress[episode], severity[episode] = fault.progress(rows), fault.severity

    def __bool__(self) -> bool:
        return bool(self._struck)

    def of(self, like: str, component: str | None) -> tuple[np.ndarray, np.ndarray]:
        """How far the fault has grown, (episode, row), and its severity, (episode, 1)."""
        return self._struck.get((like, component), self._nothing)

    def grown(self, like: str, component: str | None) -> np.ndarray:
        progress, severity = self.of(like, component)
        return progress * severity

    def left(self, like: str, component: str) -> np.ndarray:
        """For a severity that is the share left: from 1 in health down to it."""
        progress, severity = self.of(like, component)
        return 1 - progress * (1 - severity)


def settings_of(
    installation: Installation, duty: Duty, damage: Damage, step_s: float, traits: Traits
) -> SubstationSettings:
    heaters = {}
    for name, heater in installation.heaters.items():
        charged = damage.left("charging_pump_failure", name)
        rise_k = heater.set_point_c - heater.cold_water_c
        wanted_k = (rise_k + damage.grown("hot_water_hot", name) - damage.grown("hot_water_cold", name)).clip(
            1
        )
        stored = first_order_lag(charged, HOUR_S * min(heater.turnover_h(installation.water), 24), step_s)
        share = heater.mean_kw / installation.hot_water_kw if heater.installed else 0.0
        heat_kw = share * duty.hot_water_kw * charged * wanted_k / rise_k
        heaters[name] = HeaterSettings(heater.cold_water_c + (stored * wanted_k).clip(1), heat_kw)
    bypass_kg_s = (
        installation.substation.bypass_kg_h / 3600
        + damage.grown("bypass", installation.name) * installation.design_flow_kg_s
    )
    circuits = {
        name: _circuit(installation, name, duty, damage, step_s, traits) for name in installation.circuits
    }
    return SubstationSettings(circuits, heaters, bypass_kg_s)


def _circuit(
    installation: Installation, name: str, duty: Duty, damage: Damage, step_s: float, traits: Traits
) -> CircuitSettings:
    circuit, kj_kg_k = installation.circuits[name], installation.water.kj_kg_k
    healthy = _healthy(installation, name, duty, step_s, traits)
    if not damage:
        return healthy
    usual = operate(circuit, healthy, duty.primary_c, kj_kg_k)
    faulty = _with_valve(
        installation,
        name,
        _with_controller(installation, name, healthy, duty, damage, step_s),
        usual.primary_kg_s,
        damage,
        step_s,
    )
    faulty = faulty._replace(
        ua_share=(1 - damage.grown("fouling", name)).clip(LEAST_SHARE),
        flow_factor=healthy.flow_factor * damage.left("pump_failure", name).clip(LEAST_SHARE),
    )
    # The room cools or warms until its loss, and the radiators' answer to it, make up for the change in heat.
    struck = operate(circuit, faulty, duty.primary_c, kj_kg_k)
    loss_kw_k = circuit.design_kw / (circuit.room_c - circuit.design_outdoor_c)
    answer_kw_k = struck.heat_kw / (struck.supply_c - circuit.room_c).clip(1)
    drift_k = (struck.heat_kw - usual.heat_kw) / (loss_kw_k + answer_kw_k)
    return faulty._replace(
        room_c=circuit.room_c + first_order_lag(drift_k, HOUR_S * traits.room_lag_h, step_s)
    )


def _healthy(
    installation: Installation, name: str, duty: Duty, step_s: float, traits: Traits
) -> CircuitSettings:
    circuit, own = installation.circuits[name], duty.circuits[name]
    outdoor_c = first_order_lag(duty.outdoor_c, HOUR_S * circuit.outdoor_lag_h, step_s)
    set_point_c, zero = circuit.curve_c(outdoor_c) + own.above_curve_k, np.zeros_like(outdoor_c)
    throttling = circuit.throttling_per_k if traits.throttling_per_k is None else traits.throttling_per_k
    return CircuitSettings(
        running=own.running,
        set_point_c=set_point_c,
        outdoor_c=outdoor_c,
        room_c=zero + circuit.room_c,
        flow_factor=own.flow_factor,
        heat_factor=own.heat_factor,
        usual_surplus_k=circuit.surplus_k(outdoor_c, set_point_c),
        extra_throttling_per_k=zero + throttling - circuit.throttling_per_k,
        ua_share=zero + 1,
        swing=zero + 1,
        least_kg_s=zero,
        most_kg_s=zero + traits.valve_size * installation.max_flow_kg_s(name),
        leak_kg_s=zero,
    )


def _with_controller(
    installation: Installation, name: str, healthy: CircuitSettings, duty: Duty, damage: Damage, step_s: float
) -> CircuitSettings:
    """A wrong curve, a wrong schedule, and a wrong outdoor sensor that the controller believes."""
    circuit = installation.circuits[name]
    believed_c = duty.outdoor_c + damage.grown("outdoor_sensor", installation.sensors.get(OUTDOOR, [None])[0])
    damped_c = first_order_lag(believed_c, HOUR_S * circuit.outdoor_lag_h, step_s)
    set_back = circuit.is_set_back(duty.hour_of_week)
    set_back_now = circuit.is_set_back(duty.hour_of_week, damage.grown("wrong_schedule", name))
    due, due_now = (
        is_in_season(circuit, outdoor_c, step_s) & ~(night & circuit.night_stop)
        for outdoor_c, night in ((duty.outdoor_c, set_back), (believed_c, set_back_now))
    )
    error_k = (
        circuit.curve_c(damped_c) - circuit.curve_c(healthy.outdoor_c) + damage.grown("wrong_curve", name)
    )
    return healthy._replace(
        running=np.where(due == due_now, healthy.running, due_now),
        set_point_c=healthy.set_point_c + error_k - circuit.setback_k * (1.0 * set_back_now - set_back),
    )


def _with_valve(
    installation: Installation,
    name: str,
    settings: CircuitSettings,
    usual_kg_s: np.ndarray,
    damage: Damage,
    step_s: float,
) -> CircuitSettings:
    progress, kept = damage.of("valve_stuck", name)
    rows, onset = np.arange(progress.shape[1]), (progress > 0).argmax(1)[:, None]
    day_before = (rows <= onset) & (rows >= onset - DAY_S / step_s)
    stuck_kg_s = kept * (usual_kg_s * day_before).sum(1, keepdims=True) / day_before.sum(1, keepdims=True)
    held_kg_s = usual_kg_s + progress * (np.minimum(stuck_kg_s, settings.most_kg_s) - usual_kg_s)
    leak_kg_s = damage.grown("valve_leaking", name) * installation.circuit_flow_kg_s(name)
    return settings._replace(
        least_kg_s=np.maximum(np.where(progress > 0, held_kg_s, 0.0), leak_kg_s),
        most_kg_s=np.maximum(np.where(progress > 0, held_kg_s, settings.most_kg_s), leak_kg_s),
        leak_kg_s=leak_kg_s,
        swing=1 + damage.grown("valve_hunting", name) * np.sin(2 * np.pi * rows * step_s / HUNTING_PERIOD_S),
    )
