"""What faults make of a substation's duty: the settings that it then runs with."""

import numpy as np

from faultgraph.plant.components import HeatingCircuit
from faultgraph.plant.faults import Effects
from faultgraph.plant.signals.dynamics import first_order_lag
from faultgraph.plant.signals.signal import DAY_S, HOUR_S
from faultgraph.plant.topology.installation import Installation
from faultgraph.simulation.faults import Damage
from faultgraph.simulation.substation.duty import Duty, Traits, is_in_season
from faultgraph.simulation.substation.steady import (
    CircuitSettings,
    HeaterSettings,
    SubstationSettings,
    operate,
)

HUNTING_PERIOD_S = 1500.0  # a little longer than the time that water takes round a circuit
LEAST_SHARE = 0.01  # of a flow or a UA; at 0 the laws have no answer


def settings_of(
    installation: Installation, duty: Duty, damage: Damage, step_s: float, traits: Traits
) -> SubstationSettings:
    heaters = {}
    for name, heater in installation.heaters.items():
        effects = damage.at(name)
        charged = 1 - effects.pumping_lost
        rise_k = heater.set_point_c - heater.cold_water_c
        wanted_k = (rise_k + effects.set_point_k).clip(1)
        stored = first_order_lag(charged, HOUR_S * min(heater.turnover_h(installation.water), 24), step_s)
        share = heater.mean_kw / installation.hot_water_kw if heater.installed else 0.0
        heat_kw = share * duty.hot_water_kw * charged * wanted_k / rise_k
        heaters[name] = HeaterSettings(heater.cold_water_c + (stored * wanted_k).clip(1), heat_kw)
    bypass_kg_s = (
        installation.substation.bypass_kg_h / 3600
        + damage.at(installation.name).bypass * installation.design_flow_kg_s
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
    effects, outdoor_sensor = damage.at(name), next(iter(installation.outdoor_sensors), "")
    if damage.effects.keys().isdisjoint([name, outdoor_sensor]):
        return healthy
    usual = operate(circuit, healthy, duty.primary_c, kj_kg_k)
    believed_c = duty.outdoor_c + damage.at(outdoor_sensor).misleads_k
    faulty = _with_controller(circuit, healthy, duty, believed_c, effects, step_s)
    faulty = _with_valve(installation, name, faulty, usual.primary_kg_s, effects, step_s)
    faulty = faulty._replace(
        ua_share=(1 - effects.ua_lost).clip(LEAST_SHARE),
        flow_factor=healthy.flow_factor * (1 - effects.pumping_lost).clip(LEAST_SHARE),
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
    circuit, asked = installation.circuits[name], duty.circuits[name]
    outdoor_c = first_order_lag(duty.outdoor_c, HOUR_S * circuit.outdoor_lag_h, step_s)
    set_point_c, zero = circuit.curve_c(outdoor_c) + asked.above_curve_k, np.zeros_like(outdoor_c)
    throttling = circuit.throttling_per_k if traits.throttling_per_k is None else traits.throttling_per_k
    return CircuitSettings(
        running=asked.running,
        set_point_c=set_point_c,
        outdoor_c=outdoor_c,
        room_c=zero + circuit.room_c,
        flow_factor=asked.flow_factor,
        heat_factor=asked.heat_factor,
        usual_surplus_k=circuit.surplus_k(outdoor_c, set_point_c),
        extra_throttling_per_k=zero + throttling - circuit.throttling_per_k,
        shutting_per_k=zero + traits.shutting_per_k,
        ua_share=zero + 1,
        swing=zero + 1,
        least_kg_s=zero,
        most_kg_s=zero + traits.valve_size * installation.max_flow_kg_s(name),
        leak_kg_s=zero,
    )


def _with_controller(
    circuit: HeatingCircuit,
    healthy: CircuitSettings,
    duty: Duty,
    believed_c: np.ndarray,
    effects: Effects,
    step_s: float,
) -> CircuitSettings:
    """Its curve and its schedule, at the outdoor temperature that it believes."""
    damped_c = first_order_lag(believed_c, HOUR_S * circuit.outdoor_lag_h, step_s)
    set_back = circuit.is_set_back(duty.hour_of_week)
    set_back_now = circuit.is_set_back(duty.hour_of_week + effects.clock_ahead_h, effects.setback_longer_h)
    due, due_now = (
        is_in_season(circuit, outdoor_c, step_s) & ~(night & circuit.night_stop)
        for outdoor_c, night in ((duty.outdoor_c, set_back), (believed_c, set_back_now))
    )
    error_k = circuit.curve_c(damped_c) - circuit.curve_c(healthy.outdoor_c) + effects.set_point_k
    return healthy._replace(
        running=np.where(due == due_now, healthy.running, due_now),
        set_point_c=healthy.set_point_c + error_k - circuit.setback_k * (1.0 * set_back_now - set_back),
    )


def _with_valve(
    installation: Installation,
    name: str,
    settings: CircuitSettings,
    usual_kg_s: np.ndarray,
    effects: Effects,
    step_s: float,
) -> CircuitSettings:
    progress, kept = effects.seized, effects.seized_at
    rows, onset = np.arange(progress.shape[1]), (progress > 0).argmax(1)[:, None]
    day_before = (rows <= onset) & (rows >= onset - DAY_S / step_s)
    stuck_kg_s = kept * (usual_kg_s * day_before).sum(1, keepdims=True) / day_before.sum(1, keepdims=True)
    held_kg_s = usual_kg_s + progress * (np.minimum(stuck_kg_s, settings.most_kg_s) - usual_kg_s)
    leak_kg_s = effects.valve_leak * installation.circuit_flow_kg_s(name)
    return settings._replace(
        least_kg_s=np.maximum(np.where(progress > 0, held_kg_s, 0.0), leak_kg_s),
        most_kg_s=np.maximum(np.where(progress > 0, held_kg_s, settings.most_kg_s), leak_kg_s),
        leak_kg_s=leak_kg_s,
        swing=1 + effects.swing * np.sin(2 * np.pi * rows * step_s / HUNTING_PERIOD_S),
    )
