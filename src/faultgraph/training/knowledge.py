"""What a plant file adds to training: a plant fitted to each asset, its rules, and generated faults."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from faultgraph.data import Recording
from faultgraph.parallel import Progress, run_all
from faultgraph.runtime.baselines.baseline import FittedPlant
from faultgraph.runtime.model import ANY_ASSET
from faultgraph.runtime.sensors import Sensors
from faultgraph.training.settings import Settings

if TYPE_CHECKING:
    from faultgraph.plant import Plant

EPISODES = 200  # of each state


@dataclass(frozen=True)
class Knowledge:
    plants: Mapping[str, FittedPlant] = field(default_factory=dict)  # by asset
    generated: Sequence[Recording] = ()
    origins: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # the real recordings behind each
    edges: np.ndarray | None = None  # bool (node, node)
    memory: int = 0  # earlier rows that the rules read
    timed_rules: tuple[str, ...] = ()  # those that say themselves how long they may be broken
    notes: Sequence[str] = ()


def apply_plant(
    sensors: Sensors,
    recordings: Sequence[Recording],
    settings: Settings,
    progress: Progress,
    with_rules: bool = True,
) -> Knowledge:
    """Faults are generated where the plant has a heating network or a substation."""
    if settings.plant is None:
        return Knowledge()
    from faultgraph.plant import derive_rules, memory, sensor_edges
    from faultgraph.plant.recorded import in_recorded_units

    notes: list[str] = []
    if settings.fleet:
        tasks = ((settings.plant, [recording]) for recording in recordings)
        fitted = run_all(fit_plant, tasks, len(recordings), lambda done: progress("Fitting the plant", done))
        plants = {recording.name: plant for recording, plant in zip(recordings, fitted, strict=True)}
        plants[ANY_ASSET] = in_recorded_units(settings.plant, recordings)
    else:
        plant, notes = _fitted_with_notes(settings.plant, recordings)
        plants = {ANY_ASSET: plant}
    knowledge = Knowledge(notes=notes)
    if settings.simulated_method:
        knowledge, plants = _with_generated(knowledge, plants, recordings, settings, progress)
    derived = {
        name: derive_rules(plant, sensors.names) if with_rules else [] for name, plant in plants.items()
    }
    rules = next(iter(derived.values()))
    count, signals = len(sensors.names), len(sensors.signal_names)
    edges = np.zeros((signals + len(rules),) * 2, bool)
    edges[:count, :count] = sensor_edges(next(iter(plants.values())), sensors.names)
    for node, rule in enumerate(rules, signals):
        edges[node, list(rule.columns)] = True
    names = tuple(rule.name for rule in rules)
    # The user's rules are always watched.
    watched = {name: 1.0 for name in names if name in settings.plant.rules}
    return replace(
        knowledge,
        plants={
            name: FittedPlant(
                content=plant.model_dump(mode="json"),
                sensors=sensors.names,
                rule_names=names,
                watched=watched,
            )
            for name, plant in plants.items()
        },
        edges=edges | edges.T,
        memory=max(memory(of_asset, sensors.step_s) for of_asset in derived.values()),
        timed_rules=tuple(rule.name for rule in rules if rule.duration_s),
    )


def fit_plant(plant: "Plant", recordings: Sequence[Recording]) -> "Plant":
    """The plant with the numbers that one asset's healthy time shows."""
    from faultgraph.plant import identify, update_plant

    return identify(plant, recordings) if plant.stands_alone else update_plant(plant, recordings).plant


def _fitted_with_notes(plant: "Plant", recordings: Sequence[Recording]) -> tuple["Plant", list[str]]:
    from faultgraph.plant import update_plant

    if plant.stands_alone:
        return fit_plant(plant, recordings), [
            "Identified the plant's numbers; `faultgraph plant update` lists them."
        ]
    update = update_plant(plant, recordings)
    notes = [
        f"{change.component}: {change.parameter} is fitted as {change.after:.3g} (the plant file gives "
        f"{change.before:.3g})."
        for change in update.changes.dropna(subset=["before"]).itertuples()
    ]
    if len(update.conflicts):
        notes.append(
            f"{len(update.conflicts)} stretches of supposedly healthy time break the plant's rules. "
            "`faultgraph plant check` lists them; log them if they are faults."
        )
    return update.plant, notes


def _with_generated(
    knowledge: Knowledge,
    plants: dict[str, "Plant"],
    recordings: Sequence[Recording],
    settings: Settings,
    progress: Progress,
) -> tuple[Knowledge, dict[str, "Plant"]]:
    """Of a fleet of networks, the first stands for all. How often each rule held goes into its plant."""
    from faultgraph.plant import update_plant
    from faultgraph.synthesis import synthesize

    first, plant = next(iter(plants.items()))
    identified = {recording.name: plants.get(recording.name, plant) for recording in recordings}
    if settings.fleet and plant.stands_alone:
        plant = plants[ANY_ASSET]
    elif settings.fleet:
        recordings = recordings[:1]
    made = synthesize(
        plant,
        recordings,
        method=settings.simulated_method,
        episodes=EPISODES,
        seed=settings.seed,
        progress=progress,
        identified=identified,
    )
    if counts := {rule: (count.matched, count.total) for rule, count in made.verdicts.items()}:
        plants = plants | {first: update_plant(plant, [], counts).plant}
    generated = [
        replace(episode, asset=made.origins.get(episode.name, (first,))[0]) for episode in made.recordings
    ]
    notes = [
        *knowledge.notes,
        f"Generated {len(generated):,} episodes ({made.method}), and dropped "
        f"{sum(made.dropped.values()):,} more that showed in no sensor or broke the rules.",
        *made.warnings,
    ]
    return replace(knowledge, generated=generated, origins=made.origins, notes=notes), plants
