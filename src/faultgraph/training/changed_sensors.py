"""Sensors that a plant has gained or lost since its model was trained.

An asset's old baselines go on judging the sensors that they know. For one that it has gained, each refers to
a later baseline, which is fitted on the new data and is as unsure as that is short.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from faultgraph.data import Recording, match_sensors
from faultgraph.data.names import listing
from faultgraph.data.windows import FORTNIGHT, healthy_time
from faultgraph.runtime.baselines.baseline import Asset, Baseline
from faultgraph.runtime.detection.shapes import Shape
from faultgraph.runtime.model import Model, asset_of
from faultgraph.runtime.screening.screen import Screen
from faultgraph.runtime.sensors import Sensors
from faultgraph.runtime.stage import UNBOUNDED
from faultgraph.training.baselines.assets import Shared, fit_asset, widened
from faultgraph.training.baselines.layout import centre_and_scale, find_partners
from faultgraph.training.baselines.samples import SignalReader
from faultgraph.training.detection.detectors import OFF, within_budget
from faultgraph.training.examples import Examples, in_folds, label_windows
from faultgraph.training.pace import pace_of
from faultgraph.training.padding import with_room
from faultgraph.training.preparing import prepare
from faultgraph.training.screening.screen import screen_history
from faultgraph.training.settings import Settings

_FEWEST_ROWS, _FEWEST_WINDOWS = 200, 10  # of healthy time


class _Gain(NamedTuple):
    """Of one asset."""

    sensors: np.ndarray  # bool (sensor,)
    screen: Screen  # from the new data alone
    examples: Examples  # the healthy ones


def with_changed_sensors(model: Model, recordings: Sequence[Recording]) -> tuple[Model, list[str]]:
    """The model as it reads the sensors of those recordings, and notes on what has changed."""
    given = list(dict.fromkeys(name for recording in recordings for name in recording.sensors))
    places = match_sensors(model.sensors.names, given)
    absent = [name for name, place in zip(model.sensors.names, places, strict=True) if place is None]
    further = len(given) > len(places) - len(absent)
    if len(absent) > len(places) / 2 or (absent and further and not model.fleet):
        model.sensors.conform(recordings[0])  # more likely another plant or a new name, which this tells
    model, notes = _without_lost(model, recordings)
    lacking = {name for name, asset in model.assets.items() if not asset.screen.used.all()}
    long = _long_enough(
        model, [part for part in recordings if further or asset_of(part, model.fleet) in lacking]
    )
    sensors = _all_sensors(model, long) if further and long else model.sensors
    model, gained = _with_gained(model, sensors, long)
    read = set(match_sensors(model.sensors.names, given))
    if unread := [name for place, name in enumerate(given) if place not in read]:
        gained.append(f"The model does not read {listing(unread)}. {_why_unread(model, bool(long))}")
    return model, [*notes, *gained]


def _of_assets(model: Model, assets: Sequence[str]) -> str:
    return f" of {listing(assets)}" if model.fleet else ""


def _without_lost(model: Model, recordings: Sequence[Recording]) -> tuple[Model, list[str]]:
    """An asset has lost a sensor if none of its recordings has a column for it."""
    names, assets, lost = model.sensors.names, dict(model.assets), dict[str, list[str]]()
    present: dict[str, np.ndarray] = {}
    for recording in recordings:
        has = np.array([place is not None for place in match_sensors(names, recording.sensors)])
        asset = asset_of(recording, model.fleet)
        present[asset] = has | present.get(asset, False)
    for asset in (name for name in present if name in assets):
        screen = assets[asset].screen
        # Nothing can be judged without the context, so a lack of that goes on being told.
        gone = screen.used & ~present[asset] & ~np.isin(names, model.sensors.context)
        if gone.any():
            assets[asset] = assets[asset].but(screen=screen.but(used=screen.used & ~gone))
        for sensor in np.flatnonzero(gone):
            lost.setdefault(names[sensor], []).append(asset)
    notes = [
        f"There is no {sensor}{_of_assets(model, whose)} now, and the model does without."
        for sensor, whose in lost.items()
    ]
    return model.but(assets=assets), notes


def _long_enough(model: Model, recordings: Sequence[Recording]) -> list[Recording]:
    """Those of the assets that have enough healthy time to learn a sensor from."""
    by_asset: dict[str, list[Recording]] = {}
    for recording in recordings if model.layout.scales else ():
        by_asset.setdefault(asset_of(recording, model.fleet), []).append(recording)
    return [
        part
        for parts in by_asset.values()
        if sum(model.sensors.conform(part, True).healthy().sum() for part in parts) >= _least_rows(model)
        and (healthy_time(parts) >= FORTNIGHT or not model.layout.seasonal)
        for part in parts
    ]


def _least_rows(model: Model) -> int:
    return max(_FEWEST_ROWS, _FEWEST_WINDOWS * model.window)


def _why_unread(model: Model, long: bool) -> str:
    if not model.layout.scales:
        return "It has no detectors to watch a further sensor. Train it again."
    if long:
        return "It adds sensors that move in healthy time, and no context, date or id."
    weeks = "two weeks and " * model.layout.seasonal
    return f"To add a sensor, give at least {weeks}{_least_rows(model):,} rows of healthy time."


def _all_sensors(model: Model, recordings: Sequence[Recording]) -> Sensors:
    """The model's, and then those further ones that a baseline can learn."""
    old, (found, prepared, _) = model.sensors, prepare(recordings, Settings(fleet=True))
    known = set(match_sensors(old.names, found.names))
    healthy = pd.DataFrame(np.concatenate([part.values[part.healthy()] for part in prepared]))
    added = [
        name
        for place, name in enumerate(found.names)
        if place not in known and name not in found.context and healthy[place].min() < healthy[place].max()
    ]
    names = (*old.names, *added)
    return old.but(
        names=names,
        meters=(*old.meters, *(name for name in found.meters if name in added)),
        angles=(*old.angles, *(name for name in found.angles if name in added)),
        units=old.units | {name: unit for name, unit in found.units.items() if name in added},
        kinds=old.kinds | {name: kind for name, kind in found.kinds.items() if name in added},
        follows=old.follows
        | {name: to for name, to in found.follows.items() if name in added and to in names},
    )


def _with_gained(model: Model, sensors: Sensors, recordings: Sequence[Recording]) -> tuple[Model, list[str]]:
    """An asset has gained a sensor that it did not read, and that moves in its new healthy time."""
    further = np.ones(len(sensors.names) - len(model.sensors.names), bool)
    unread = {
        name: np.append(~asset.screen.used, further)
        for name, asset in model.assets.items()
        if asset.detectors.scales and asset.history != "none"
    }
    if not (
        chosen := [part for part in recordings if np.any(unread.get(asset_of(part, model.fleet), False))]
    ):
        return model, []
    rates = [replace(sensors.with_rates(sensors.conform(part, True)), generated=False) for part in chosen]
    history = screen_history(sensors, rates, model.window, model.fleet)
    examples = label_windows(
        history.recordings, model.window, pace_of(model).stride(model.fleet), model.fleet
    )
    gains, rows = dict[str, _Gain](), dict[str | None, np.ndarray]()
    for name, _, healthy in examples[np.flatnonzero(examples.real_healthy())].by_asset():
        screen = history.screens[name]
        if (gained := unread[name] & screen.used & (screen.usual[0] < screen.usual[1])).any():
            gains[name] = _Gain(gained, screen, in_folds(healthy, model.layout.seasonal, seed=0))
            rows[name] = SignalReader(sensors, model.features, screen).sample(healthy).rows
    if gains and len(further):
        of_all = centre_and_scale(np.concatenate(list(rows.values())))
        model = with_room(
            model, sensors, lambda name: centre_and_scale(rows[name]) if name in rows else of_all
        )
    assets = {name: _gaining(model, model.assets[name], gain) for name, gain in gains.items()}
    notes = [
        f"{sensor}{_of_assets(model, whose)} is watched from now on."
        for place, sensor in enumerate(sensors.names)
        if (whose := [name for name, gain in gains.items() if gain.sensors[place]])
    ]
    return model.but(assets=model.assets | assets), notes


def _gaining(model: Model, asset: Asset, gain: _Gain) -> Asset:
    """The later baseline keeps the first one's scale and modes, so that the detectors' limits fit both."""
    sensors, screen = model.sensors, _joined(asset.screen, gain.screen, gain.sensors)
    is_new = np.isin(sensors.signal_names, np.array(sensors.names)[gain.sensors])
    layout = model.layout.but(terms=asset.baselines[0].relations.terms.but(unknown=()), sized=())
    sample = SignalReader(sensors, model.features, screen).sample(gain.examples)
    layout = layout.but(partners=find_partners(layout, [sample.terms(layout.terms)]))
    places, shared = np.arange(len(gain.examples)), Shared(sensors, model.features, layout)
    fitted = fit_asset(shared, gain.examples, places, screen, asset.plant, False, asset.shapes)
    assert fitted.calibrated
    new = widened(fitted.asset, within_budget([fitted.calibrated], layout)[0])
    signals = np.flatnonzero(is_new).tolist()
    shapes = {
        name: np.where(is_new, getattr(new.shapes, name), getattr(asset.shapes, name))
        for name in ("movement", "ends", "taper")
    }
    # Its joint score reads no partner, whose limit rests on another history.
    limits = np.where(is_new, new.detectors.limits, asset.detectors.limits)
    limits[:, :, Shape.JOINT, is_new] = OFF
    return asset.but(
        screen=screen,
        baselines=tuple(_referring(old, signals, new.baselines[0]) for old in asset.baselines),
        shapes=asset.shapes.but(**shapes),
        detectors=asset.detectors.but(limits=limits),
    )


def _referring(baseline: Baseline, signals: list[int], later: Baseline) -> Baseline:
    """For those signals, to the `later` baseline."""
    terms = baseline.relations.terms
    relations = baseline.relations.but(terms=terms.but(unknown=tuple(sorted({*terms.unknown, *signals}))))
    later = _referring(baseline.later, signals, later) if baseline.later else later
    return baseline.but(relations=relations, later=later)


def _joined(old: Screen, new: Screen, gained: np.ndarray) -> Screen:
    """The `old` one, with what the `new` one knows of the `gained` sensors."""
    codes = [np.where(chosen, s.dropouts, UNBOUNDED) for s, chosen in ((old, ~gained), (new, gained))]
    names = old.arrays.keys() - {"dropouts"}
    habits = {name: np.where(gained, new.arrays[name], old.arrays[name]) for name in names}
    return old.but(dropouts=np.vstack(codes), **habits)
