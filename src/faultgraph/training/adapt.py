"""Extending a model's baselines with new healthy data. What it knows of faults stays as it is."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from faultgraph.data import Recording, join_histories
from faultgraph.data.names import counted, listing
from faultgraph.data.windows import FORTNIGHT, healthy_time
from faultgraph.errors import InputError
from faultgraph.parallel import Progress, one_thread_each
from faultgraph.runtime.baseline import Asset, Baseline
from faultgraph.runtime.model import ANY_ASSET, Model
from faultgraph.training.assets import Shared, borrow_asset, fit_asset, see
from faultgraph.training.baselines import fit_coverage
from faultgraph.training.examples import Examples, in_folds, label_windows
from faultgraph.training.health import fit_health
from faultgraph.training.knowledge import fit_plant
from faultgraph.training.layout import fit_layout
from faultgraph.training.samples import SignalReader, quantiles

MOST_BASELINES = 8  # of one asset; each costs as much time as the first
_FEWEST_WINDOWS = 4
_OWN_HISTORY = 12 * FORTNIGHT  # from which a new asset needs no peers


def adapt_model(model: Model, recordings: Sequence[Recording], progress: Progress) -> Model:
    if not model.features.summaries:
        raise InputError("A model trained with --preset paper has no baseline to adapt. Train it again.")
    sensors = model.sensors
    recordings = [
        sensors.with_rates(sensors.conform(own, allow_missing=model.fleet))
        for own in join_histories(recordings)
    ]
    stride = model.window if model.layout.seasonal else max(model.window // 4, 1)
    examples = label_windows(
        [replace(own, generated=False) for own in recordings], model.window, stride, model.fleet
    )
    examples = examples[np.flatnonzero(examples.real_healthy())]
    if examples.column("in_step").sum() < _FEWEST_WINDOWS:
        raise InputError(
            f"The recordings hold {counted(examples.column('in_step').sum(), 'healthy window')} of "
            f"{model.window} "
            f"rows, and adapting needs {_FEWEST_WINDOWS}. Give a longer stretch of healthy time."
        )
    examples = in_folds(examples, model.layout.seasonal, seed=0)
    assets, shared, names = (
        dict(model.assets),
        Shared(sensors, model.features, model.layout),
        set(examples.table["asset"]),
    )
    with one_thread_each(), np.errstate(all="ignore"):
        for done, (name, _, own) in enumerate(examples.by_asset()):
            progress("Adapting", done / len(names))
            known = assets.get(name)
            assets[name] = (
                _extended(model, known, own)
                if known and known.history != "none"
                else _new(model, shared, own)
            )
    whose = f" of {listing(sorted(names))}" if model.fleet else ""
    note = f"Adapted to {counted(examples.column('in_step').sum(), 'healthy window')}{whose}."
    return model.but(assets=assets, notes=(*model.notes, note))


def _new(model: Model, shared: Shared, examples: Examples) -> Asset:
    if plant := model.assets[ANY_ASSET].plant:
        plant = plant.but(content=fit_plant(plant.plant, examples.windows.recordings).model_dump(mode="json"))
    if healthy_time(examples.windows.recordings) >= _OWN_HISTORY:
        return fit_asset(shared, examples, np.arange(len(examples)), plant, False).asset
    return borrow_asset(shared, examples, list(model.assets.values()), plant)


def _extended(model: Model, asset: Asset, examples: Examples) -> Asset:
    """The asset with one more baseline. Weeks of data have their own relations; less shifts the nearest."""
    shared, history = (
        Shared(model.sensors, model.features, model.layout),
        healthy_time(examples.windows.recordings),
    )
    health, new = asset.health, fit_health(examples, model.layout.seasonal)
    may_rest = np.array(
        [np.minimum(health.may_rest[0], new.may_rest[0]), np.maximum(health.may_rest[1], new.may_rest[1])]
    )
    asset = asset.but(health=health.but(may_rest=may_rest))
    if model.layout.seasonal and history >= FORTNIGHT:
        if not model.fleet:
            sample = SignalReader(model.sensors, model.features, asset.health).sample(examples)
            shared = shared._replace(
                layout=fit_layout(model.sensors, [sample], history, True, model.layout.partners)
            )
        (baseline,) = fit_asset(
            shared, examples, np.arange(len(examples)), asset.plant, False
        ).asset.baselines
    else:
        baseline = _shifted(shared, asset, examples)
    first, *later = asset.baselines
    return asset.but(baselines=(first, *later[2 - MOST_BASELINES :], baseline))


def _shifted(shared: Shared, asset: Asset, examples: Examples) -> Baseline:
    nearest = asset.baselines[np.bincount(see(shared, asset, examples).baseline).argmax()]
    reader = SignalReader(shared.sensors, shared.features, asset.health, asset.plant)
    summaries = reader.summaries(nearest.relations, examples)
    low, centre, high = quantiles(summaries, [0.16, 0.5, 0.84])
    return nearest.but(
        centre=np.where(np.isnan(summaries).all(0), nearest.centre, centre),
        scale=np.maximum(nearest.scale, (high - low) / 2),
        coverage=fit_coverage(nearest.relations.terms, reader.sample(examples), len(centre)),
    )
