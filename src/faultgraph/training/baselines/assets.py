"""Fitting each asset's own stages: its sensors' habits and its baseline."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from faultgraph.data import NORMAL
from faultgraph.data.windows import healthy_time
from faultgraph.errors import InputError
from faultgraph.parallel import Progress, run_all
from faultgraph.runtime.baselines.baseline import Asset, FittedPlant, Layout
from faultgraph.runtime.baselines.features import Features, Seen
from faultgraph.runtime.detection.shapes import Shapes
from faultgraph.runtime.model import ANY_ASSET
from faultgraph.runtime.screening.screen import Screen
from faultgraph.runtime.sensors import Sensors
from faultgraph.training.baselines import peers
from faultgraph.training.baselines.baseline import fit_baseline
from faultgraph.training.baselines.layout import fit_layout
from faultgraph.training.baselines.samples import SignalReader, quantiles
from faultgraph.training.detection.detectors import (
    Calibrated,
    bare_shapes,
    calibrate,
    choose_scales,
    no_detectors,
    within_budget,
)
from faultgraph.training.detection.tails import in_blocks
from faultgraph.training.examples import FOLDS, Examples
from faultgraph.training.pace import Pace

_LAYOUT_ASSETS, _LAYOUT_ROWS = 24, 2000  # that a fleet's layout is fitted on
_MOST_STUDIED = 100  # assets whose healthy windows train the scorers and set the limits
_RULE_MARGIN, _FEWEST_TESTS = 2.0, 20


class Shared(NamedTuple):
    """The stages that all assets have in common."""

    sensors: Sensors
    features: Features
    layout: Layout


class FittedAsset(NamedTuple):
    asset: Asset
    places: np.ndarray  # of the examples in `seen`
    seen: Seen
    suspect: np.ndarray  # the places of those that seem to lie in unlogged faults
    calibrated: Calibrated | None = None


class FittedAssets(NamedTuple):
    layout: Layout
    assets: dict[str, Asset]
    examples: Examples  # those that the scorers and limits may use
    seen: Seen
    suspects: Examples  # supposedly healthy, and set aside
    detector_alarms: int  # that healthy time raised


def fit_assets(
    sensors: Sensors,
    features: Features,
    examples: Examples,
    pace: Pace,
    screens: Mapping[str, Screen],
    plants: Mapping[str, FittedPlant],
    progress: Progress,
    dask: str | None = None,
) -> FittedAssets:
    """Assets with a long history are fitted side by side, and then the others borrow from them."""
    fleet, long = (
        examples.table["asset"].iloc[0] != ANY_ASSET if len(examples) else False,
        _long_histories(examples),
    )
    typical = examples.table["asset"].isin(_some(long, _LAYOUT_ASSETS))
    layout = _layout(sensors, features, examples[np.flatnonzero(typical)], screens, pace.seasonal, fleet)
    scales = choose_scales(_typical_rows(examples), sensors.step, bool(layout.terms.rhythm))
    layout = layout.but(scales=scales if features.summaries else (), rows_per_alarm=pace.rows_per_alarm)
    shared, studied = Shared(sensors, features, layout), _some(long, _MOST_STUDIED)
    tasks = (
        (shared, of_asset, places, screens[name], plants.get(name), name in studied)
        for name, places, of_asset in examples.by_asset(long)
    )
    results = run_all(
        fit_asset, tasks, len(long), lambda done: progress("Learning what is healthy", done), dask
    )
    fitted = dict(zip(long, results, strict=True))
    widening, alarms = within_budget([one.calibrated for one in fitted.values() if one.calibrated], layout)
    assets = {name: widened(one.asset, widening) for name, one in fitted.items()}
    if fleet:
        for name, unlike in peers.unlike_peers(layout, assets, sensors.names).items():
            assets[name] = assets[name].but(unlike_peers=unlike)
        short = [name for name in examples.table["asset"].unique() if name not in assets]
        for name, places, of_asset in examples.by_asset(short):
            asset = assets[name] = borrow_asset(
                shared, of_asset, screens[name], list(assets.values()), plants.get(name)
            )
            # Its healthy windows were fitted on and not held out, so only its faults are learned from.
            if len(faulty := np.flatnonzero(of_asset.column("state") != NORMAL)) and asset.history == "short":
                fitted[name] = FittedAsset(
                    asset, places[faulty], see(shared, asset, of_asset[faulty]), places[:0]
                )
        assets[ANY_ASSET] = borrow_asset(shared, None, None, list(assets.values()), plants.get(ANY_ASSET))
    _, kept, seen, suspect, _ = zip(*fitted.values(), strict=True)
    order = np.argsort(np.concatenate(kept))
    whole = Seen(*(np.concatenate(part)[order] for part in zip(*seen, strict=True)))
    return FittedAssets(
        layout,
        assets,
        examples[np.concatenate(kept)[order]],
        whole,
        examples[np.concatenate(suspect)],
        alarms,
    )


def _long_histories(examples: Examples) -> list[str]:
    """The assets with at least half as much healthy time as most of their fleet."""
    lengths = pd.Series(examples.real_healthy()).groupby(examples.column("asset"), sort=False).sum()
    if not (lengths >= FOLDS).any():
        raise InputError(
            "The recordings hold too little healthy time to learn what is "
            f"normal: {lengths.sum()} windows of "
            f"{examples.windows.length} rows. Add a healthy recording, or use a shorter --window."
        )
    long = lengths >= max(lengths.quantile(0.75) / 2, FOLDS)
    return list(lengths.index[long if long.sum() >= peers.FEWEST_PEERS else lengths >= FOLDS])


def _typical_rows(examples: Examples) -> int:
    """The healthy rows of most assets, and at most a few times those of their longest recording."""
    recordings, by_asset = (
        examples.windows.recordings,
        examples.table[examples.real_healthy()].groupby("asset"),
    )
    rows = [
        [int(recordings[number].healthy().sum()) for number in numbers]
        for numbers in by_asset["recording"].unique()
    ]
    return int(np.quantile([min(sum(each), 4 * max(each)) for each in rows], 0.75))


def widened(asset: Asset, factor: float) -> Asset:
    return asset.but(detectors=asset.detectors.but(limits=asset.detectors.limits * np.float32(factor)))


def _some(names: list[str], most: int) -> set[str]:
    return set(names[:: -(-len(names) // most)])


def fit_asset(
    shared: Shared,
    examples: Examples,
    places: np.ndarray,
    screen: Screen,
    plant: FittedPlant | None,
    studied: bool,
    known: Shapes | None = None,
) -> FittedAsset:
    """One asset from its own history. Only a `studied` one hands back its healthy windows."""
    with np.errstate(all="ignore"):
        reader = SignalReader(shared.sensors, shared.features, screen, plant)
        if not screen.used.any():
            raise InputError("No sensor has readings in even half the rows of a healthy window.")
        sample = reader.sample(examples)
        baseline, seen, suspect, without, shapes = fit_baseline(
            reader, peers.at_its_size(shared.layout, sample), examples, sample, known
        )
        plant = plant and _with_watched_rules(reader, plant, examples[sample.places[~suspect[sample.places]]])
        asset = Asset(
            screen=screen,
            baselines=(baseline,),
            shapes=shapes,
            detectors=no_detectors(shared.layout.terms.signals),
            plant=plant,
        )
        held_out = {block: asset.but(baselines=(other,)) for block, other in without.items()}
        times = in_blocks(examples, suspect)
        calibrated = calibrate(shared.sensors, shared.layout, held_out, times, shared.features.span)
    kept, asset = ~suspect & (studied | ~examples.real_healthy()), asset.but(detectors=calibrated.detectors)
    return FittedAsset(asset, places[kept], Seen(*(part[kept] for part in seen)), places[suspect], calibrated)


def borrow_asset(
    shared: Shared,
    examples: Examples | None,
    screen: Screen | None,
    fleet: list[Asset],
    plant: FittedPlant | None,
) -> Asset:
    """An asset with a short history or none, from its peers."""
    (sensors, features, layout), sample = shared, None
    with np.errstate(all="ignore"):
        if examples and screen and examples.real_healthy().any():
            sample = SignalReader(sensors, features, screen).sample(examples)
            layout = peers.at_its_size(layout, sample)
        screen = screen if sample else None
        alike = peers.choose_peers(fleet, screen.used if screen else None)
        shapes, detectors = peers.borrowed_detectors(alike, bare_shapes(layout, features.window))
        return Asset(
            screen=peers.borrowed_screen(alike, screen, layout),
            baselines=(peers.borrowed_baseline(features, layout, alike, sample),),
            shapes=shapes,
            detectors=detectors,
            plant=plant,
            history="short" if sample else "none",
        )


def see(shared: Shared, asset: Asset, examples: Examples) -> Seen:
    reader = SignalReader(shared.sensors, shared.features, asset.screen, asset.plant)
    with np.errstate(all="ignore"):
        parts = [shared.features(asset.baselines, *batch) for batch in reader.batches(examples)]
    return Seen(*map(np.concatenate, zip(*parts, strict=True)))


def _layout(
    sensors: Sensors,
    features: Features,
    examples: Examples,
    screens: Mapping[str, Screen],
    seasonal: bool,
    fleet: bool,
) -> Layout:
    samples, histories = [], []
    with np.errstate(all="ignore"):
        for name, _, of_asset in examples.by_asset():
            reader = SignalReader(sensors, features, screens[name])
            samples.append(reader.sample(of_asset, _LAYOUT_ROWS) if fleet else reader.sample(of_asset))
            histories.append(healthy_time(of_asset.windows.recordings))
        if not fleet:
            return fit_layout(sensors, samples, histories[0], seasonal)
        sized, means = peers.sized_signals(samples)
        size = np.ones_like(means)
        size[:, sized] = np.where(means > 0, means / quantiles(means, [0.5]), 1)[:, sized]
        samples = [
            sample._replace(signals=sample.signals / factor)
            for sample, factor in zip(samples, size, strict=True)
        ]
        layout = fit_layout(sensors, samples, max(histories), seasonal)
        sums = np.sum([peers.by_mode(layout.terms, sample) for sample in samples], axis=0)
    one = 2 * layout.terms.signals
    return layout.but(sized=sized, moments=sums / sums[:, one, one].sum())


def _with_watched_rules(reader: SignalReader, plant: FittedPlant, healthy: Examples) -> FittedPlant:
    """A derived rule is watched if healthy time tested it often, and is broken well past its strain there."""
    strains, step_s, window = [], reader.sensors.step_s, reader.features.window
    for spans in healthy.spans(reader.sensors, reader.features.span):
        readings, _ = reader.screen.without_failed(spans.readings, window)
        if (residuals := plant.residuals(readings, step_s, spans.clock)) is None:
            return plant
        strains.append(plant.strain(readings, residuals, step_s, window))
    strain = np.concatenate(strains)
    limits = _RULE_MARGIN * quantiles(strain, [0.99])[0].clip(1)
    tested = zip(plant.rule_names, limits.tolist(), np.isfinite(strain).sum(0) >= _FEWEST_TESTS, strict=True)
    return plant.but(
        watched={name: limit for name, limit, often in tested if often and limit < np.inf} | plant.watched
    )
