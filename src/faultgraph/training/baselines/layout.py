"""What all baselines of a model share: the signals' scale, the context's curves, the modes and partners."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from faultgraph.data.windows import FORTNIGHT
from faultgraph.errors import InputError
from faultgraph.runtime.baselines.baseline import Layout
from faultgraph.runtime.baselines.features import Features
from faultgraph.runtime.baselines.summaries import BASIC, FALL, LOOK_BACK, RISE, ROBUST
from faultgraph.runtime.baselines.terms import Terms
from faultgraph.runtime.sensors import Sensors
from faultgraph.training.baselines.groups import each_group, find_groups
from faultgraph.training.baselines.modes import find_switches, name_modes
from faultgraph.training.baselines.regression import (
    choose_partners,
    fit_fill,
    mean_and_covariance,
    moments,
    twins,
)
from faultgraph.training.baselines.samples import Sample, quantiles
from faultgraph.training.baselines.timetable import empty_timetable
from faultgraph.training.pace import Pace

_DAY = pd.Timedelta(days=1)
_SUMMARIES = (*BASIC, RISE, FALL)
_BENDS = [0.2, 0.4, 0.6, 0.8]  # quantiles of the context


def choose_features(pace: Pace, rule_memory: int = 0) -> Features:
    """A span is whole look-backs. A seasonal one has another, for the context's trailing mean."""
    look_back = LOOK_BACK * pace.window
    rows = max(look_back * (2 if pace.seasonal else 1), pace.window + rule_memory)
    summaries = ROBUST if pace.seasonal else _SUMMARIES
    return Features(window=pace.window, span=math.ceil(rows / look_back) * look_back, summaries=summaries)


def fit_layout(
    sensors: Sensors,
    samples: Sequence[Sample],
    history: pd.Timedelta,
    seasonal: bool,
    earlier: Layout | None = None,
) -> Layout:
    """From samples of one or several assets of the same size, with so much healthy `history`.

    The scale and the partners of an `earlier` layout are kept.
    """
    rows, window = np.concatenate([sample.rows for sample in samples]), samples[0].window
    centre, scale = (earlier.terms.centre, earlier.terms.scale) if earlier else centre_and_scale(rows)
    context = tuple(n for n, name in enumerate(sensors.signal_names) if name in sensors.context)
    scaled = (rows - centre) / scale
    step = sensors.step or _DAY
    terms = Terms(
        centre=centre,
        scale=scale,
        fill=fit_fill(scaled.clip(-10, 10)),
        context=context,
        knots=quantiles(scaled[:, list(context)], _BENDS if history >= 4 * FORTNIGHT else []).astype(
            np.float32
        ),
        memory=int(np.clip(_DAY // step, 2, LOOK_BACK * window)) if seasonal else 0,
        rhythm=None
        if not seasonal or history < FORTNIGHT
        else "weekly"
        if history >= 1.4 * FORTNIGHT
        else "daily",
        step_h=(sensors.step_s or 0) / 3600,
    )
    if terms.rhythm == "weekly":
        terms = terms.but(timetable=empty_timetable(terms.step_h))
    found = [sample.terms(terms) for sample in samples]
    pooled = np.concatenate([rows[weights == weights.max()] for rows, weights in found])
    pooled = pooled[:: len(pooled) // 20_000 + 1]
    angles = tuple(map(sensors.names.index, sensors.angles))
    if seasonal:
        terms = terms.but(switches=find_switches(terms, pooled, angles))
    layout = Layout(
        terms=terms,
        partners=earlier.partners if earlier else ((),) * terms.signals,
        groups=earlier.groups if earlier else find_groups(pooled[:, terms.signals : 2 * terms.signals]),
        seasonal=seasonal,
        angles=angles,
        mode_names=name_modes(sensors, terms, pooled),
    )
    return layout if earlier else layout.but(partners=find_partners(layout, found))


def partner_edges(layout: Layout) -> np.ndarray:
    """Joins each signal to those in its sparse relation: bool (signal, signal)."""
    edges = np.zeros((len(layout.partners),) * 2, bool)
    for signal, partners in enumerate(layout.partners):
        edges[signal, list(partners)] = True
    return edges | edges.T


def centre_and_scale(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation, with spikes cut off."""
    known = np.ma.masked_invalid(rows.clip(*quantiles(rows, [0.002, 0.998])))
    centre, scale = known.mean(0).filled(0), known.std(0).filled(0)
    # A standby pump is off in nearly all rows, and its few hours of work are no spikes.
    lowest, usual, highest = quantiles(rows, [0.5 / len(rows) ** 0.75, 0.9, 1 - 0.5 / len(rows) ** 0.75])
    scale = np.where(usual == lowest, np.maximum(scale, (highest - lowest) / 5), scale)
    moving = scale > 1e-9 * np.abs(centre)
    if not moving.any():
        raise InputError(
            "No sensor ever moves in healthy time, so there is nothing to learn. Check that the export holds "
            "measured readings."
        )
    # A sensor that health leaves flat is measured against its own size.
    return centre, np.where(moving, scale, np.where(centre == 0, 1.0, 0.1 * np.abs(centre)))


def find_partners(layout: Layout, found: list[tuple[np.ndarray, np.ndarray]]) -> tuple[tuple[int, ...], ...]:
    """Chosen by the covariance of the signals and their squares within one asset and mode."""
    partners, modes = list(layout.partners), [layout.terms.modes(rows) for rows, _ in found]
    for group in each_group(layout, found[0][0].shape[1]):
        count, covariances, sizes = len(group.signals), [], []
        for (rows, weights), mode in zip(found, modes, strict=True):
            read = rows[:, group.terms][:, : 2 * count + 1]
            for chosen in (mode == number for number in np.unique(mode)):
                sums = moments(read[chosen], weights[chosen] + 1e-9)
                covariances.append(mean_and_covariance(sums, count)[1])
                sizes.append(sums[-1, -1])
        covariance = np.average(covariances, axis=0, weights=sizes)
        best = choose_partners(covariance, twins(count, group.layout.angles))
        for place in np.flatnonzero(group.explained):
            partners[group.signals[place]] = tuple(group.signals[list(best[place])].tolist())
    return tuple(partners)
