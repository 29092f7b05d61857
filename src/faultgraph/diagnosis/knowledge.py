"""What a plant file adds to training: a plant fitted to the healthy data, and generated faults."""

from collections.abc import Sequence

import numpy as np

from faultgraph.data import Recording
from faultgraph.diagnosis.card import Card
from faultgraph.diagnosis.training import Progress
from faultgraph.plant import Plant, derive_rules, update_plant
from faultgraph.synthesis import Synthesis, synthesize

DEFAULT_GENERATOR = "transplant"
EPISODES = 200  # of each state


def apply_plant(
    card: Card,
    plant: Plant,
    recordings: Sequence[Recording],
    generator: str | None,
    seed: int,
    progress: Progress,
) -> Synthesis | None:
    """Put the fitted plant and its rules on the card. Faults are generated where it has a heating network."""
    update = update_plant(plant, recordings)
    card.plant = update.plant
    card.notes += tuple(
        f"{change.component}: {change.parameter} is fitted as {change.after:.3g} (the plant file gives "
        f"{change.before:.3g})."
        for change in update.changes.itertuples()
    )
    if len(update.conflicts):
        card.notes += (
            f"{len(update.conflicts)} stretches of supposedly healthy time break the plant's rules. "
            "`faultgraph plant check` lists them; log them if they are faults.",
        )
    synthesis = None
    if generator and (plant.buildings or plant.substations):
        synthesis = synthesize(
            update.plant, recordings, method=generator, episodes=EPISODES, seed=seed, progress=progress
        )
        verdicts = {rule: (verdict.matched, verdict.total) for rule, verdict in synthesis.verdicts.items()}
        card.plant = update_plant(update.plant, [], verdicts).plant
        card.notes += (
            f"Generated {len(synthesis.recordings):,} episodes ({generator}), and dropped "
            f"{sum(synthesis.dropped.values()):,} more that broke the rules.",
            *synthesis.warnings,
        )
    card.rules = (
        () if card.raw_inputs else tuple(rule.name for rule in derive_rules(card.plant, card.sensors))
    )
    return synthesis


def fold_of_generated(synthesis: Synthesis, real: Sequence[Recording], folds: np.ndarray) -> np.ndarray:
    """A generated recording is held out together with the real one that it was built on."""
    fold_of = dict(zip((recording.name for recording in real), folds, strict=True))
    origins = (synthesis.origins.get(recording.name) for recording in synthesis.recordings)
    return np.array(
        [fold_of[names[0]] if names else folds[n % len(folds)] for n, names in enumerate(origins)], int
    )
