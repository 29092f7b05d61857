"""What a plant file adds to training: a plant fitted to the healthy data, its rules, and generated faults."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from faultgraph.data import Recording
from faultgraph.runtime.baseline import FittedPlant
from faultgraph.runtime.model import ANY_ASSET
from faultgraph.runtime.sensors import Sensors
from faultgraph.training.settings import Progress, Settings

EPISODES = 200  # of each state


class Knowledge(NamedTuple):
    plants: dict[str, FittedPlant] = {}  # noqa: RUF012 (never changed)
    generated: Sequence[Recording] = ()
    origins: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    edges: np.ndarray | None = None  # bool (node, node)
    memory: int = 0  # earlier rows that the rules read
    notes: Sequence[str] = ()


def apply_plant(
    sensors: Sensors, recordings: Sequence[Recording], settings: Settings, progress: Progress
) -> Knowledge:
    """Faults are generated where the plant has a heating network."""
    if settings.plant is None:
        return Knowledge()
    from faultgraph.plant import derive_rules, memory, sensor_edges, update_plant
    from faultgraph.synthesis import synthesize

    update = update_plant(settings.plant, recordings)
    plant, generated, origins = update.plant, [], {}
    notes = [
        f"{change.component}: {change.parameter} is fitted as {change.after:.3g} (the plant file gives "
        f"{change.before:.3g})."
        for change in update.changes.itertuples()
    ]
    if len(update.conflicts):
        notes.append(
            f"{len(update.conflicts)} stretches of supposedly healthy time break the plant's rules. "
            "`faultgraph plant check` lists them; log them if they are faults."
        )
    if settings.generator and plant.buildings:
        made = synthesize(
            plant,
            recordings,
            method=settings.generator,
            episodes=EPISODES,
            seed=settings.seed,
            progress=progress,
        )
        verdicts = {rule: (verdict.matched, verdict.total) for rule, verdict in made.verdicts.items()}
        plant, generated, origins = update_plant(plant, [], verdicts).plant, made.recordings, made.origins
        notes += [
            f"Generated {len(generated):,} episodes ({settings.generator}), and dropped "
            f"{sum(made.dropped.values()):,} more that broke the rules.",
            *made.warnings,
        ]
    rules = [] if settings.preset else derive_rules(plant, sensors.names)
    fitted = FittedPlant(
        content=plant.model_dump(mode="json"),
        sensors=sensors.names,
        rule_names=tuple(rule.name for rule in rules),
    )
    count, signals = len(sensors.names), len(sensors.signal_names)
    edges = np.zeros((signals + len(rules),) * 2, bool)
    edges[:count, :count] = sensor_edges(plant, sensors.names)
    for node, rule in enumerate(rules, signals):
        edges[node, list(rule.columns)] = True
    return Knowledge(
        {ANY_ASSET: fitted}, generated, origins, edges | edges.T, memory(rules, sensors.step_s), notes
    )
