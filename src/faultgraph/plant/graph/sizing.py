"""The sizes of a substation's faults that no one rule gives, and the test of fouling against a bypass."""

from collections.abc import Sequence

import numpy as np

from faultgraph.plant.estimates.sensors import SensorSignals
from faultgraph.plant.estimates.substation import CircuitEstimates, SubstationEstimates
from faultgraph.plant.schema import Plant
from faultgraph.plant.signals.dynamics import lagged
from faultgraph.plant.signals.signal import HOUR_S, Readings, Signal, evaluate
from faultgraph.plant.topology.installation import OUTDOOR, installations

OUTDOOR_ERRORS_K = np.arange(-25.0, 25.5, 0.5)
UA_SHARES = (0.05, 0.12, 0.2, 0.3, 0.45, 0.65, 1.0)
ALIKE_S = 3 * HOUR_S  # errors last about this long
DECISIVE = 6.0  # twice the log of the odds, so about 20 to 1


class Sizer:
    """One alarm's readings, (row, sensor)."""

    def __init__(self, plant: Plant, values: np.ndarray, sensors: Sequence[str], step_s: float) -> None:
        self._sensors, self._readings = SensorSignals(plant, sensors), Readings.of(values, step_s)
        self._installations = {
            name: installation
            for installation in installations(plant).values()
            for name in (*installation.components, *installation.sensors.get(OUTDOOR, ()))
        }

    def size(self, mechanism: str, component: str) -> str:
        if component not in self._installations:
            return ""
        known = SubstationEstimates(self._installations[component], self._sensors)
        match mechanism:
            case "bypass":
                return self._bypass(known)
            case "outdoor_sensor":
                return self._outdoor_error(known)
            case "fouling":
                return self._fouling(known, known.circuits[component])
            case "pump_failure":
                return self._lost_flow(known, known.circuits[component])
        return ""

    def rules_out(self, other: str | None, mechanism: str, component: str) -> bool:
        """A bypass passes the same flow at any load, and a fouled exchanger needs more at a higher one."""
        if {other, mechanism} != {"fouling", "bypass"}:
            return False
        known = SubstationEstimates(self._installations[component], self._sensors)
        flow, *fouled, sound = self._while_drawing(known, known.flow_kg_s, *map(known.needed_kg_s, UA_SHARES))
        if len(flow) < 2:
            return False
        excess, shapes = flow - sound, np.array(fouled) - sound
        shape = shapes[abs(shapes.mean(1) - excess.mean()).argmin()]
        misfits = {
            "bypass": abs(excess - np.median(excess)).mean(),
            "fouling": abs(excess - shape * excess.mean() / max(shape.mean(), 1e-12)).mean(),
        }
        independent = len(flow) * min(self._readings.step_s / ALIKE_S, 1)
        return (
            2 * independent * np.log((misfits[str(other)] + 1e-12) / (misfits[mechanism] + 1e-12)) > DECISIVE
        )

    def _bypass(self, known: SubstationEstimates) -> str:
        installation = known.installation
        flow, needed = self._values(
            known.measured(installation.name, "flow") or known.flow_kg_s, known.needed_kg_s()
        )
        if not len(flow) or (passing := np.median(flow - needed)) <= 0:
            return ""
        kg_h = float(f"{3600 * passing:.2g}")
        return f"{kg_h:,g} kg/h, {passing / installation.design_flow_kg_s:.0%} of the design flow"

    def _fouling(self, known: SubstationEstimates, circuit: CircuitEstimates) -> str:
        """The share of its UA at which the exchanger would cool the network's water as little as it does."""
        primary_c, steady = known.primary_supply_c, circuit.is_steady
        found = primary_c and circuit.outlet_c and steady and (primary_c - circuit.outlet_c).where(steady)
        weight_kw, found_k, *cooling_k = self._values(
            circuit.heat_kw, found, *map(circuit.cooling_k, UA_SHARES)
        )
        share = np.interp(
            found_k @ weight_kw, [installation @ weight_kw for installation in cooling_k], UA_SHARES
        )
        return f"UA down {1 - share:.0%}" if weight_kw.sum() and share < 0.95 else ""

    def _lost_flow(self, known: SubstationEstimates, circuit: CircuitEstimates) -> str:
        """By the heat meter, since water that returns at room temperature does not tell its flow."""
        supply_c, return_c, steady = circuit.measured_supply_c, circuit.measured_return_c, circuit.is_steady
        if len(known.circuits) > 1 or circuit.measured("flow") or not (supply_c and return_c and steady):
            return ""
        drop_k = (supply_c - return_c).where(steady)
        heat_kw, due_kw = self._values(
            known.heat_kw, circuit.expected_kw_k and circuit.expected_kw_k * drop_k
        )
        share = max((heat_kw - known.installation.hot_water_kw).sum(), 0) / max(due_kw.sum(), 1e-9)
        return f"flow down {1 - share:.0%}" if len(heat_kw) and share < 0.95 else ""

    def _outdoor_error(self, known: SubstationEstimates) -> str:
        """The network sets its supply by the true weather."""
        substation = known.installation.substation
        damped = known.outdoor_c and lagged(known.outdoor_c, HOUR_S * substation.supply_lag_h)
        outdoor_c, supply_c = self._while_drawing(known, damped, known.primary_supply_c)
        if not len(supply_c):
            return ""
        misfits = abs(supply_c - substation.supply_c(outdoor_c - OUTDOOR_ERRORS_K[:, None])).mean(1)
        if min(misfits[0], misfits[-1]) < 1.2 * misfits.min():  # the curve is level there, and does not tell
            return ""
        error_k = OUTDOOR_ERRORS_K[misfits.argmin()]
        return f"reads {abs(error_k):g} K {'high' if error_k > 0 else 'low'}" if error_k else ""

    def _while_drawing(self, known: SubstationEstimates, *signals: Signal | None) -> list[np.ndarray]:
        drawing = known.is_drawing
        return self._values(*(signal and drawing and signal.where(drawing) for signal in signals))

    def _values(self, *signals: Signal | None) -> list[np.ndarray]:
        """Each signal in the rows in which all are known."""
        if not all(signals):
            return [np.zeros(0)] * len(signals)
        found = np.array(
            evaluate(
                [installation for installation in signals if installation],
                self._readings,
                self._sensors.columns,
            )
        )
        return list(found[:, np.isfinite(found).all(0)])
