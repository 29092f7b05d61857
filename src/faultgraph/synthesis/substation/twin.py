"""One asset's substation beside its real readings, on whose healthy stretches it lays simulated faults."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import uniform_filter1d

from faultgraph.data import Event, Recording
from faultgraph.plant import KnowledgeGraph, Plant, derive_rules, residuals, tolerances
from faultgraph.plant.estimates.asset_readings import AssetReadings
from faultgraph.plant.recorded import healthy_runs, readings_of
from faultgraph.plant.signals.dynamics import first_order_lag
from faultgraph.plant.signals.signal import DAY_S, HOUR_S
from faultgraph.plant.topology.installation import installations
from faultgraph.simulation import Conditions, Fault
from faultgraph.simulation.simulator import Simulator
from faultgraph.simulation.substation.duty import Traits, measured_duty
from faultgraph.simulation.substation.steady import PLANT_ROOM_C
from faultgraph.synthesis.hosts import host_starts, share_marked
from faultgraph.synthesis.laying import scaled_like
from faultgraph.synthesis.rule_set import RuleSet
from faultgraph.synthesis.screening import shown_rows
from faultgraph.synthesis.source import EpisodeDraft

RECOVERY_S = 2 * DAY_S  # after a logged fault, the rooms are not yet as warm as before
LEAST_COMPLETE = 0.7  # the share of its rows in which a stretch must have readings
SUSPECT = 0.6  # of a rule's tolerance; a day's mean beyond it may be a fault that nobody logged
# A fault shows where a day's mean departure is beyond one of these: kelvin, or a share of the usual reading.
SHOWS_K, SHOWS_SHARE = 1.0, 0.1
THROTTLING_PER_K, VALVE_SIZE, ROOM_LAG_H = (0.0, 0.06), (0.75, 1.5), (15.0, 80.0)  # of buildings at large
SHUTTING_PER_K = (0.0, 0.04)  # at the upper end, the radiators give no more heat for a warmer supply
TRICKLE = 0.02  # of a meter's mean reading
STANDING_S, STANDING_SHARE = 4 * HOUR_S, 0.05  # water stands below this share of its flow, over this time
STIRRED = ("supply_temperature", "return_temperature", "primary_return_temperature", "flow", "heat")
Faults = Sequence[Sequence[Fault]]  # those of each episode


class SubstationTwin:
    """`plant` is identified from the `recording`. Episodes have `rows` rows, or all that one stretch has."""

    def __init__(self, plant: Plant, recording: Recording, rows: int) -> None:
        self.plant, self.recording = plant, recording
        history = AssetReadings.of(plant, [recording], thinned=False)
        self.step_s = history.readings.step_s
        self._simulator = Simulator(plant, self.step_s)
        self._meters = meters = self._simulator.meters
        self._real = meters.to_values(readings_of(plant, recording, meters.sensors))  # (row, sensor)
        self._duties = {
            name: measured_duty(installation, history)
            for name, installation in installations(self.plant).items()
        }
        self._day_rows = history.day_rows
        self._by_ratio = np.isin(meters.quantities, ("flow", "heat"))
        seen = np.isfinite(self._real)
        self._usual = np.array(
            [
                np.mean(abs(read[has])) if has.any() else 0.0
                for read, has in zip(self._real.T, seen.T, strict=True)
            ]
        )
        self.rows, self.starts = self._healthy_starts(rows)

    def draft(
        self, starts: np.ndarray, faults: Faults, wear: Faults, rng: np.random.Generator, *, on_real: bool
    ) -> list[EpisodeDraft]:
        """An episode from each start, in the simulator's sensors. `wear` is not logged."""
        rows, traits = starts[:, None] + np.arange(self.rows), _draw_traits(len(starts), rng)
        real, meters = self._real[rows], self._meters
        struck = [[*first, *second] for first, second in zip(wear, faults, strict=True)]
        healthy, faulty = self._run(rows, [[]] * len(starts), traits), self._run(rows, struck, traits)
        faulty[np.isnan(real)] = np.nan
        laid = (
            self._stopped_or_started(self._laid(real, healthy, faulty), healthy, faulty)
            if on_real
            else faulty
        )
        damage = self._simulator.damage(struck, self.rows)
        laid, faulty = (damage.misread(meters.sensors, run) for run in (laid, faulty))
        hosts, readings = meters.to_readings(real), meters.to_readings(laid)
        if not on_real:
            readings = meters.noisy(readings, rng.standard_normal(readings.shape))
        events, name = self._events(rows, faults, wear, traits, faulty), self.recording.name
        return [
            EpisodeDraft(
                hosts[n],
                np.nan_to_num(readings[n] - hosts[n]),
                events[n],
                (name,),
                visible=bool(events[n]),
                host=self.recording[start : start + self.rows],
                family=faults[n][0].name,
                asset=name,
            )
            for n, start in enumerate(starts.tolist())
        ]

    def rules(self) -> RuleSet:
        sensors = self._meters.sensors
        healthy = self._meters.to_readings(self._real[self.recording.healthy()])
        return RuleSet.of_plant(KnowledgeGraph(self.plant, sensors), sensors, healthy, self.step_s)

    def _run(self, rows: np.ndarray, faults: Faults, traits: Traits) -> np.ndarray:
        duties = {name: duty[rows] for name, duty in self._duties.items()}
        return self._simulator.true_values(Conditions.measured(duties, traits), faults)

    def _laid(self, real: np.ndarray, healthy: np.ndarray, faulty: np.ndarray) -> np.ndarray:
        """Temperatures move by the difference, and meters by the ratio, so that they never run backwards."""
        least = TRICKLE * self._usual + 1e-9
        values = np.where(self._by_ratio, scaled_like(real, healthy, faulty, least), real + faulty - healthy)
        for installation in installations(self.plant).values():
            measures = "heat", "flow", "supply_temperature", "return_temperature"
            if all(
                sensors := [installation.sensors.get((installation.name, measure)) for measure in measures]
            ):
                heat, flow, supply, back = (
                    self._meters.sensors.index(names[0]) for names in sensors if names
                )
                # The heat meter keeps the error that it really had against its own flow and temperatures.
                before, after = (
                    installation.water.kj_kg_k * v[..., flow] * (v[..., supply] - v[..., back])
                    for v in (real, values)
                )
                kept = after * (real[..., heat] + least[heat]) / (before + least[heat]).clip(least[heat] / 2)
                kept = np.where(after == before, real[..., heat], kept.clip(0))
                values[..., heat] = np.where(np.isnan(kept), values[..., heat], kept)
        return values

    def _stopped_or_started(self, values: np.ndarray, healthy: np.ndarray, faulty: np.ndarray) -> np.ndarray:
        """Where a fault stops all flow, the water at every thermometer stands and cools, the supply's too.

        The simulator has only steady states, so it would leave the real readings' stored heat in them.
        Where a fault starts a flow, the real readings are of standing water, and only the simulator's tell.
        """
        for installation in installations(self.plant).values():
            if not (meters := installation.sensors_of([installation.name], ("flow", "heat"))):
                continue
            meter = self._meters.sensors.index(meters[0])
            due, passed = (
                first_order_lag(run[..., meter], STANDING_S, self.step_s) + 1e-9 for run in (healthy, faulty)
            )
            # A night without demand leaves the share as it was, since both fade alike.
            warmth = (passed / due / STANDING_SHARE).clip(0, 1)[..., None]
            water = [
                self._meters.sensors.index(name)
                for (at, measure), names in installation.sensors.items()
                for name in names
                if at and measure.endswith("_temperature")
            ]
            values[..., water] -= (1 - warmth) * (values[..., water] - PLANT_ROOM_C)
            trickle = TRICKLE * self._usual[meter] + 1e-9
            started = (healthy[..., meter] < trickle) & (faulty[..., meter] > trickle + healthy[..., meter])
            stirred = started[..., None] & np.isin(
                self._meters.sensors, installation.sensors_of(installation.components, STIRRED)
            )
            values = np.where(stirred, faulty, values)
        return values

    def _events(
        self, rows: np.ndarray, faults: Faults, wear: Faults, traits: Traits, faulty: np.ndarray
    ) -> list[tuple[Event, ...]]:
        """Each fault is logged where the readings differ from those with all else but it."""
        spans: list[list[list[Event]]] = [[] for _ in faults]
        for place in range(max(map(len, faults))):
            having = [episode for episode, given in enumerate(faults) if len(given) > place]
            others = [[*wear[k], *faults[k][:place], *faults[k][place + 1 :]] for k in having]
            without = self._run(rows[having], others, traits.of_episodes(np.array(having)))
            without = self._simulator.damage(others, self.rows).misread(self._meters.sensors, without)
            for episode, departure, usual in zip(having, faulty[having] - without, without, strict=True):
                fault = faults[episode][place]
                shown = shown_rows(departure, fault.onset, self._threshold(usual), self._day_rows)
                spans[episode].append(_spans(fault, shown, self._day_rows))
        return [tuple(event for part in parts for event in part) if all(parts) else () for parts in spans]

    def _threshold(self, usual: np.ndarray) -> np.ndarray:
        """(sensor,): by how much a day's mean must depart from a run (row, sensor) to show."""
        of_meters = SHOWS_SHARE * np.fmax(abs(usual).mean(0), 0.2 * self._usual)
        threshold = np.where(self._by_ratio, of_meters, SHOWS_K)
        return np.where(self._meters.quantities == "opening", SHOWS_SHARE / 2, threshold)

    def _healthy_starts(self, rows: int) -> tuple[int, np.ndarray]:
        """The length of an episode, and the rows from which one is healthy, and as little suspect as most."""
        runs = list(healthy_runs(self.recording, round(RECOVERY_S / self.step_s), unbroken=False))
        rows = min(rows, max((end - first for first, end in runs), default=0))
        starts = host_starts(self.recording, runs, rows, LEAST_COMPLETE) if rows else np.zeros(0, dtype=int)
        if not len(starts):
            return rows, starts
        given = (
            derive_rules(self.plant, self._meters.sensors),
            self._meters.to_readings(self._real),
            self.step_s,
        )
        strain = np.nan_to_num(residuals(*given) / tolerances(*given)).clip(-3, 3)
        suspect = share_marked(
            (abs(uniform_filter1d(strain, self._day_rows, axis=0)) > SUSPECT).any(1), starts, rows
        )
        return rows, starts[suspect <= max(np.median(suspect), 0.1)]


def _draw_traits(episodes: int, rng: np.random.Generator) -> Traits:
    """Half the buildings' thermostats throttle the flow, and half shut radiators off a steady one."""
    shape = episodes, 1
    throttles = rng.random(shape) < 0.5
    return Traits(
        throttling_per_k=throttles * rng.uniform(*THROTTLING_PER_K, shape),
        shutting_per_k=~throttles * rng.uniform(*SHUTTING_PER_K, shape),
        valve_size=rng.uniform(*VALVE_SIZE, shape),
        room_lag_h=rng.uniform(*ROOM_LAG_H),
    )


def _spans(fault: Fault, shown: np.ndarray, day_rows: int) -> list[Event]:
    """The events over the rows in which a fault shows. A pause of under two days does not end one."""
    runs = np.split(shown, np.flatnonzero(np.diff(shown) > 2 * day_rows) + 1)
    return [Event(int(run[0]), int(run[-1]), fault.name, fault.component) for run in runs if len(run)]
