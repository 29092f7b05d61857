"""From the user's recordings to labelled examples, and a model that knows what healthy looks like."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from faultgraph.data import NORMAL, UNKNOWN, Recording, conform, cumulative_sensors, leaking_columns, unify
from faultgraph.data.windows import choose_window
from faultgraph.diagnosis import health
from faultgraph.diagnosis.card import Card
from faultgraph.diagnosis.examples import FOLDS, Examples
from faultgraph.diagnosis.expectation import LAGS, fit_expectation
from faultgraph.diagnosis.inputs import SummaryInputs
from faultgraph.diagnosis.model import Model, as_rates
from faultgraph.errors import InputError

_HEALTHY_SAMPLES = 6000
_STILL_SHARE = 0.02  # of one state's windows: a sensor that stands still more often does so by nature


def prepare(recordings: Sequence[Recording], window: int | None) -> tuple[list[Recording], Card]:
    """The recordings as the model will read them, and the card that says how."""
    recordings = unify(recordings)
    giveaways = leaking_columns(recordings)
    notes = [
        f"{name} is left out: {reason}. Name it in --sensors to keep it."
        for name, reason in giveaways.items()
    ]
    sensors = tuple(sensor for sensor in recordings[0].sensors if sensor not in giveaways)
    step = next((recording.step for recording in recordings if recording.step is not None), None)
    if not sensors:
        raise InputError(f"No sensor is left to learn from. {' '.join(notes)}")
    recordings = [conform(recording, sensors, step) for recording in recordings]
    if all(recording.generated for recording in recordings):
        recordings = [replace(recording, generated=False) for recording in recordings]
        notes.append("All recordings are generated, so the figures below hold for generated data only.")
    meters = cumulative_sensors(recordings)
    notes += [f"{meter} is a cumulative meter, and is read as its rise in each step." for meter in meters]
    if window is None:
        window = choose_window(recordings)
        notes.append(f"Chose windows of {window} rows; --window sets another length.")
    units = {name: unit for recording in recordings for name, unit in recording.units.items()}
    card = Card(
        sensors=sensors,
        units={s: f"{units[s]} a step" if s in meters else units[s] for s in sensors if s in units},
        meters=meters,
        step_ns=step.as_unit("ns").value if step else None,
        window=window,
        notes=tuple(notes),
    )
    return [as_rates(recording, meters) for recording in recordings], card


def name_states(card: Card, examples: Examples) -> None:
    """Put the states that have examples on the card, and a note for each logged fault that has none."""
    table, window = examples.table, card.window
    healthy = ((table["state"] == NORMAL) & ~table["generated"]).sum()
    if healthy < FOLDS:
        raise InputError(
            f"The recordings hold too little healthy time to learn what is normal: {healthy} windows of "
            f"{window} rows. Add a healthy recording, or use a shorter --window."
        )
    faults = sorted(set(table["state"]) - {NORMAL})
    logged = {event.fault for recording in examples.windows.recordings for event in recording.events}
    too_short = sorted(logged - {*faults, UNKNOWN})
    if too_short and not faults:
        raise InputError(
            f"No logged event lasts a whole window of {window} rows, so no fault can be learned. "
            "Use a shorter --window."
        )
    card.states = (NORMAL, *faults)
    card.notes += tuple(
        f"{fault} is not learned: none of its events lasts a whole window." for fault in too_short
    )


def survey_sensors(model: Model, examples: Examples) -> None:
    """Find the sensors that have readings in healthy time, and those that never stand still."""
    still, dead = [], []
    for batch in examples.windows.batches(model.card.window):
        still.append(health.flat(torch.from_numpy(batch)))
        dead.append(health.dead(torch.from_numpy(batch)))
    flat, groups = torch.cat(still).float(), examples.table.groupby(["state", "component"]).indices.values()
    model.used = ~torch.cat(dead)[_real_healthy(examples)].all(0)
    model.lively = model.used & (
        torch.stack([flat[np.asarray(group)].mean(0) for group in groups]).amax(0) <= _STILL_SHARE
    )
    if not model.used.any():
        raise InputError("No sensor has readings in even half the rows of a healthy window.")
    unused = [sensor for sensor, used in zip(model.card.sensors, model.used, strict=True) if not used]
    model.card.notes += tuple(
        f"{sensor} is not used: it has too few readings in healthy time." for sensor in unused
    )


def fit_inputs(model: Model, examples: Examples, rng: np.random.Generator) -> Tensor:
    """Fit the model's healthy relations and scales, and return the examples' inputs.

    Each example's residuals come from relations that were fitted without its fold. They are then as large
    as those of a new run, and the learners do not mistake every new run for a fault.
    """
    healthy = _real_healthy(examples)
    samples, fold_of_sample = _healthy_samples(model, examples[healthy], rng)
    centre, scale = _centre_and_scale(model, samples[:, -1], examples)
    inputs = model.inputs
    inputs.expectation = fit_expectation(samples, centre, scale)
    if not isinstance(inputs, SummaryInputs):
        return torch.cat([model.inputs_of(batch) for batch in examples.windows.batches(model.span)])
    summaries, folds = torch.empty(len(examples), *inputs.shape, dtype=torch.float64), examples.column("fold")
    for fold in np.unique(folds):
        expectation, parts = fit_expectation(samples[fold_of_sample != fold], centre, scale), []
        for batch in examples.windows[folds == fold].batches(model.span):
            trusted = model.trusted(torch.from_numpy(batch))
            parts.append(inputs.summaries(trusted, model.residuals(trusted), expectation))
        summaries[folds == fold] = torch.cat(parts)
    inputs.fit_scale(summaries[healthy])
    return inputs.squash(summaries)


def _real_healthy(examples: Examples) -> np.ndarray:
    return np.flatnonzero((examples.column("state") == NORMAL) & ~examples.column("generated"))


def _healthy_samples(
    model: Model, healthy: Examples, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Short runs of rows from the healthy windows, (sample, row, sensor), and the fold of each."""
    window, samples = model.card.window, []
    each = int(np.clip(_HEALTHY_SAMPLES // len(healthy), 1, window))
    for batch in healthy.windows.batches(window):
        trusted = model.trusted(torch.from_numpy(batch)).numpy()
        last = rng.integers(min(LAGS, window - 1), window, (len(batch), each, 1))
        rows = (last + np.arange(-LAGS, 1)).clip(0)
        samples.append(
            trusted[np.arange(len(batch))[:, None, None], rows].reshape(-1, LAGS + 1, batch.shape[2])
        )
    return np.concatenate(samples), np.repeat(healthy.column("fold"), each)


def _centre_and_scale(model: Model, healthy: np.ndarray, examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """The healthy mean and spread. The paper's model, and a sensor that health leaves flat, use all time."""
    everything = np.ma.masked_invalid(examples.windows.spans(1)[:, 0])
    rows = everything if model.card.raw_inputs else np.ma.masked_invalid(healthy)
    centre, scale = rows.mean(0).filled(0), rows.std(0).filled(0)
    rounding = 1e-9 * np.abs(centre)
    scale = np.where(scale > rounding, scale, everything.std(0).filled(0))
    return centre, np.where(scale > rounding, scale, 1.0)
