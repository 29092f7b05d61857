"""Extending a model: new healthy time goes to its baselines and limits, and new events to its scorers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from faultgraph.data import Recording, join_histories
from faultgraph.data.names import counted, listing
from faultgraph.data.windows import FORTNIGHT, healthy_time
from faultgraph.errors import InputError
from faultgraph.parallel import Progress, one_thread_each
from faultgraph.runtime.baselines.baseline import Asset, Baseline
from faultgraph.runtime.model import ANY_ASSET, Answers, Model, asset_of
from faultgraph.runtime.screening.screen import Screen
from faultgraph.training.baselines.assets import Shared, borrow_asset, fit_asset, see
from faultgraph.training.baselines.bands import shifted_bands
from faultgraph.training.baselines.baseline import fit_coverage
from faultgraph.training.baselines.layout import fit_layout
from faultgraph.training.baselines.samples import Sample, SignalReader, quantiles
from faultgraph.training.changed_sensors import with_changed_sensors
from faultgraph.training.dating.review import as_logged, review_by_model
from faultgraph.training.dating.settling import after_repairs
from faultgraph.training.deciding.limits import limits_anew
from faultgraph.training.detection.detectors import quiet_on
from faultgraph.training.detection.tails import HealthyTime
from faultgraph.training.examples import Examples, in_folds, label_windows
from faultgraph.training.knowledge import fit_plant
from faultgraph.training.notes import logged_remarks, spell_notes
from faultgraph.training.pace import Pace, pace_of
from faultgraph.training.scoring.mixing import Labelled, together
from faultgraph.training.screening.screen import screen_history

MOST_BASELINES = 8  # of one asset; each costs as much time as the first
_FEWEST_WINDOWS = 4
_OWN_HISTORY = 12 * FORTNIGHT  # from which a new asset needs no peers
_SURE = 0.9
_FAULTY_DAYS = pd.Timedelta(days=3)


def adapt_model(
    model: Model,
    recordings: Sequence[Recording],
    progress: Progress,
    *,
    healthy: bool = False,
    exact_log: bool = False,
) -> Model:
    """Time outside events that the model calls a known fault is refused, unless it is known to be
    `healthy`.
    """
    if not model.features.summaries:
        raise InputError("A model trained with --preset paper has no baseline to adapt. Train it again.")
    with one_thread_each(), np.errstate(all="ignore"):
        model, changes = with_changed_sensors(model, given := join_histories(recordings))
    sensors, pace = model.sensors, pace_of(model)
    rates = [replace(sensors.with_rates(sensors.conform(part, True)), generated=False) for part in given]
    known = {name: asset.screen for name, asset in model.assets.items() if asset.history != "none"}
    history = screen_history(sensors, rates, model.window, model.fleet, known)
    reviewed = (
        as_logged(history.recordings) if exact_log else review_by_model(model, history.recordings, progress)
    )
    screens, believed = history.screens, reviewed.recordings
    notes = [*changes, *spell_notes(sensors, rates, history), *reviewed.notes]
    examples = label_windows(believed, model.window, pace.stride(model.fleet), model.fleet)
    well, faulty = (examples[np.flatnonzero(examples.real_healthy() == is_well)] for is_well in (True, False))
    windows = int(well.column("in_step").sum())
    if windows < _FEWEST_WINDOWS and not (healthy or len(faulty)):
        raise InputError(
            f"The recordings hold {counted(windows, 'healthy window')} of {model.window} rows, and adapting "
            f"needs {_FEWEST_WINDOWS}. Give a longer stretch of healthy time."
        )
    with one_thread_each(), np.errstate(all="ignore"):
        if not healthy:
            _check_healthy(model, well, pace)
        unrepaired, model = model, after_repairs(model, reviewed.since_repairs)
        old = {
            name: was.baselines for name, was in unrepaired.assets.items() if was is not model.assets[name]
        }
        if len(well):
            model = _with_healthy(model, in_folds(well, pace.seasonal, seed=0), screens, pace, progress)
            whose = f" of {listing(sorted(set(well.table['asset'])))}" if model.fleet else ""
            notes.append(f"Adapted to {counted(windows, 'healthy window')}{whose}.")
        if len(faulty) and not model.kept:
            notes.append(
                "The events are left out: this model keeps no examples. Train it again to add faults."
            )
        elif len(faulty):
            from faultgraph.training.scoring.relearning import learned_note, relearned

            # A fault from before a repair is measured against what was normal then.
            both = {
                name: model.assets[name].but(baselines=model.assets[name].baselines + old[name])
                for name in old
            }
            model = relearned(
                model, _labelled(model.but(assets=model.assets | both), examples), pace, progress
            )
            notes.append(learned_note(faulty.table))
    if healthy:  # also those rows that fill no window
        model = model.but(assets=model.assets | _quiet_assets(model, believed))
    remarks = logged_remarks(given, model.remarks)
    return model.but(notes=(*model.notes, *notes), log=(*model.log, *reviewed.findings), remarks=remarks)


def _answers(model: Model, examples: Examples) -> Answers:
    batches = (asset.spans(model.sensors, model.span) for _, _, asset in examples.by_asset())
    parts = [model.answer([spans]) for batch in batches for spans in batch]
    return Answers(*map(np.concatenate, zip(model.no_answers(), *parts, strict=True)))


def _check_healthy(model: Model, examples: Examples, pace: Pace) -> None:
    """At a new operating point the scorers may name anything, so only a fault that looks like itself
    counts: in most of the data or, where there are weeks of history, for days on end.
    """
    for name, _, of_asset in examples.by_asset() if len(model.states) > 1 else ():
        answers, windows = _answers(model, of_asset), of_asset.windows
        for fault in model.states[1:]:
            sure, which = (answers.fault == fault) & (answers.confidence > _SURE), ""
            if sure.mean() > 0.5:
                which = f"{sure.mean():.0%} of {name or 'this'} data"
            elif pace.seasonal and pace.length:
                in_days = max(_FAULTY_DAYS * pace.window // (pace.length * pace.stride(model.fleet)), 3)
                for first in np.flatnonzero(np.convolve(sure, np.ones(in_days), "valid") > 0.8 * in_days)[:1]:
                    recording = windows.recordings[windows.recording[first]]
                    since = pd.Timestamp(recording.ticks()[windows.start[first]])
                    which = f"days of {recording.name} from about {since:%Y-%m-%d}"
            if which:
                raise InputError(
                    f'The model calls {which} "{fault}", and would learn that as healthy. Log the fault '
                    "with --events, or say with --healthy that the plant was well."
                )


def _labelled(model: Model, examples: Examples) -> Labelled:
    shared = Shared(model.sensors, model.features, model.layout)
    return together(
        [
            Labelled(see(shared, model.asset(name), part).features, part.table)
            for name, _, part in examples.by_asset()
        ]
    )


def _with_healthy(
    model: Model, examples: Examples, screens: dict[str, Screen], pace: Pace, progress: Progress
) -> Model:
    assets, names = dict(model.assets), set(examples.table["asset"])
    for done, (name, _, of_asset) in enumerate(examples.by_asset()):
        progress("Adapting", done / len(names))
        if of_asset.column("in_step").sum() < _FEWEST_WINDOWS:
            continue
        if name in assets:
            assets[name] = _extended(model, assets[name].but(screen=screens[name]), of_asset)
        else:
            assets[name] = _new(model, of_asset, screens[name])
    model = model.but(assets=assets)
    if (limits := model.decision.limits) and not model.fleet:  # a fleet's are set on all its assets
        answers = _answers(model, examples)
        limits = limits_anew(limits, answers.probabilities, answers.size, examples.table, pace)
        model = model.but(decision=model.decision.but(limits=limits))
    return model


def _quiet_assets(model: Model, recordings: Sequence[Recording]) -> dict[str, Asset]:
    """Each with limits under which its detectors are silent in that healthy time."""
    assets: dict[str, Asset] = {}
    for recording in recordings:
        name = asset_of(recording, model.fleet)
        if asset := assets.get(name) or model.assets.get(name):
            times = [HealthyTime.of(recording, model.window)]
            assets[name] = asset.but(detectors=quiet_on(model.sensors, asset, times, model.span, sure=True))
    return assets


def _new(model: Model, examples: Examples, screen: Screen) -> Asset:
    shared = Shared(model.sensors, model.features, model.layout)
    if plant := model.assets[ANY_ASSET].plant:
        plant = plant.but(content=fit_plant(plant.plant, examples.windows.recordings).model_dump(mode="json"))
    if healthy_time(examples.windows.recordings) >= _OWN_HISTORY:
        return fit_asset(shared, examples, np.arange(len(examples)), screen, plant, False).asset
    return borrow_asset(shared, examples, screen, list(model.assets.values()), plant)


def _extended(model: Model, asset: Asset, examples: Examples) -> Asset:
    """The asset with one more baseline. Weeks of data have their own relations; less shifts the nearest.

    Each limit is the wider of the old one and that which the new data asks for.
    """
    shared, history = (
        Shared(model.sensors, model.features, model.layout),
        healthy_time(examples.windows.recordings),
    )
    first = asset.baselines[0].relations.terms.but(unknown=())
    sample = SignalReader(model.sensors, model.features, asset.screen).sample(examples)
    if first.rhythm and history >= FORTNIGHT:
        earlier = model.layout.but(terms=first)
        terms = first if model.fleet else fit_layout(model.sensors, [sample], history, True, earlier).terms
        shared = shared._replace(layout=model.layout.but(terms=terms, sized=()))
        places = np.arange(len(examples))
        (baseline,) = fit_asset(
            shared, examples, places, asset.screen, asset.plant, False, asset.shapes
        ).asset.baselines
    else:
        baseline = _shifted(shared, asset, examples)
    low, high = quantiles(first.scaled(sample.rows), [0.001, 0.999])
    shapes = asset.shapes.but(
        ends=np.array([np.fmin(low, asset.shapes.ends[0]), np.fmax(high, asset.shapes.ends[1])])
    )
    oldest, *later = asset.baselines
    wider = np.delete(np.log(baseline.scale / oldest.scale), list(oldest.relations.terms.unknown), axis=0)
    baseline = baseline.but(vagueness=max(float(wider.mean()), 0))
    asset = asset.but(baselines=(oldest, *later[2 - MOST_BASELINES :], baseline), shapes=shapes)
    times = [HealthyTime.of(recording, model.window) for recording in examples.windows.recordings]
    return asset.but(detectors=quiet_on(model.sensors, asset, times, model.span, sure=False))


def _shifted(shared: Shared, asset: Asset, examples: Examples) -> Baseline:
    nearest = asset.baselines[np.bincount(see(shared, asset, examples).baseline).argmax()]
    reader = SignalReader(shared.sensors, shared.features, asset.screen, asset.plant)
    return _centred(reader, nearest, examples, reader.sample(examples))


def _centred(reader: SignalReader, baseline: Baseline, examples: Examples, sample: Sample) -> Baseline:
    summaries = reader.summaries(baseline.relations, examples)
    low, centre, high = quantiles(summaries, [0.16, 0.5, 0.84])
    return baseline.but(
        bands=shifted_bands(baseline, sample),
        centre=np.where(np.isnan(summaries).all(0), baseline.centre, centre),
        scale=np.maximum(baseline.scale, (high - low) / 2),
        coverage=fit_coverage(baseline.relations.terms, sample, len(centre)),
        later=baseline.later and _centred(reader, baseline.later, examples, sample),
    )
