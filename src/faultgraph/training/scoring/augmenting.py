"""More examples from the few real ones, by the generator that the user chose. None needs a simulator."""

import numpy as np
import pandas as pd

from faultgraph.data import NORMAL
from faultgraph.data.windows import BATCH_READINGS
from faultgraph.parallel import Progress
from faultgraph.runtime.baselines.baseline import Layout
from faultgraph.runtime.baselines.features import Features
from faultgraph.runtime.sensors import Sensors
from faultgraph.synthesis.events.baselines import Baselines, by_asset
from faultgraph.synthesis.events.departures import find_departures
from faultgraph.synthesis.events.windows import Transplants, transplant_windows
from faultgraph.training.baselines.assets import FittedAssets
from faultgraph.training.deciding.profiles import fit_profiles
from faultgraph.training.examples import Examples
from faultgraph.training.scoring.mixing import (
    Labelled,
    draw_faults,
    jitter_faults,
    mirror_healthy,
    mix_faults,
)

VISIBLE = 2.0  # healthy spreads: a fault that shows less, as at its slow start, teaches nothing
_MIXED, _MIXED_SEASONAL = (2000, 1000), (4000, 3000)  # windows with one fault, and with two
_FEW_HEALTHY, _MIRRORED = 200, 800  # with fewer healthy windows in step, so many mirrored ones are added
_TRANSPLANTED = 0.5  # of the windows with one fault
_MOST_READINGS = 5_000_000  # in the spans of transplanted windows
_MOST_NODE_WINDOWS = 650_000  # so that a wide plant gets fewer
_MOST_OF_ONE = 15  # transplants of a real window, on average
# Of healthy running. With fewer, the scorers learn to tell those runs from the faults' runs, and no held-out
# window can show that they would take a new healthy run for a fault.
_FEWEST_RUNS = 3


def transplanted(
    generator: str | None,
    sensors: Sensors,
    stage: Features,
    fitted: FittedAssets,
    kept: np.ndarray,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[Labelled, int]:
    """The faults of the `kept` examples, laid on healthy windows' readings; and how many were tried."""
    examples, seasonal, laid, tried = fitted.examples[kept], fitted.layout.seasonal, None, 0
    if generator not in (None, "jitter", "mix"):
        baselines = Baselines(sensors, stage, seasonal, fitted.assets)
        most = int(_TRANSPLANTED * (_MIXED_SEASONAL if seasonal else _MIXED)[0])
        laid, tried = _transplant(baselines, examples, most, generator == "kg-gan", rng, progress)
    if not (laid and len(laid.table)):
        return Labelled(fitted.seen.features[:0], examples.table[:0]), 0
    shown = ~faint(stage, fitted.layout, *laid) if seasonal else slice(None)
    return Labelled(laid.features[shown], laid.table[shown]), tried


def mixed(
    generator: str | None,
    stage: Features,
    layout: Layout,
    real: Labelled,
    laid: int,
    rng: np.random.Generator,
) -> list[Labelled]:
    """Windows made from the features of real ones. The more are `laid` on readings, the fewer."""
    (features, table), (singles, pairs) = real, _MIXED_SEASONAL if layout.seasonal else _MIXED
    if generator is None:
        return []
    share = min(_MOST_NODE_WINDOWS / features.shape[1] / (singles + pairs), 1)
    singles, pairs = round(share * singles), round(share * pairs)
    if generator == "jitter":
        return [jitter_faults(features, table, singles, rng)]
    made = [mix_faults(stage, features, table, max(singles - 3 * laid // 2, 0), pairs, rng)]
    healthy = table["state"] == NORMAL
    scarce = (healthy & table["in_step"]).sum() < _FEW_HEALTHY
    settled = np.flatnonzero(healthy & ~table["recovering"])
    if scarce and len(settled) and not healthy.all() and _varied(table, layout.seasonal):
        made.append(
            mirror_healthy(stage, features[settled], table.iloc[settled], round(share * _MIRRORED), rng)
        )
    return made


def faint(stage: Features, layout: Layout, features: np.ndarray, table: pd.DataFrame) -> np.ndarray:
    """Marks the windows in which a fault barely shows.

    A fault that is faint nearly throughout is left to the scorers, which may see more.
    """
    distance = fit_profiles(stage, layout, features[:1], np.zeros(1, int), 1)(features)
    state = table["state"].to_numpy()
    marked = pd.Series((distance < VISIBLE) & (state != NORMAL))
    return (marked & (marked.groupby(state).transform("mean") <= 0.8)).to_numpy()


def _transplant(
    baselines: Baselines,
    examples: Examples,
    most: int,
    adversarial: bool,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[Labelled | None, int]:
    """Real faults on other healthy windows, and how many were tried. Each is held out with its event's fold
    and with its host's.

    The faults that a simulator has made are left to it, unless the KG-GAN is asked for.
    """
    table, windows, span = examples.table, examples.windows, baselines.features.span
    simulated = [] if adversarial else table["state"][table["generated"]].unique()
    single = (table["state"] != NORMAL) & (table["second"] == NORMAL)
    real = np.flatnonzero(single & ~table["generated"] & ~table["state"].isin(simulated))
    hosts = np.flatnonzero(examples.real_healthy() & ~table["recovering"])
    if not len(real) or not len(hosts):
        return None, 0
    if not (adversarial or _varied(table, baselines.seasonal)):
        return None, 0
    past = (windows.start - windows.earliest)[hosts].clip(max=span - windows.length)
    hosts = hosts[past >= past.max() / 2]
    count = min(most, _MOST_OF_ONE * len(real), _MOST_READINGS // (span * len(baselines.sensors.names)) + 1)
    first = draw_faults(table, real, count, rng)

    progress("Generating faults", 0.0)
    real, drawn = np.unique(first, return_inverse=True)
    source = table.iloc[real].groupby(["event", "fold"]).ngroup().to_numpy()
    state, asset = examples.column("state"), examples.column("asset")
    departures = find_departures(baselines, windows[real], asset[real], state[real], source, span).at(drawn)
    made = transplant_windows(
        baselines, departures, windows[hosts], asset[hosts], rng, progress, adversarial=adversarial
    )
    labels = table.take(first).assign(
        also=examples.column("fold")[hosts[made.host]],
        component=np.where(made.moved, "", examples.column("component")[first]),
        generated=True,
        judged=False,
    )
    return Labelled(_features(baselines, made)[made.visible], labels[made.visible]), count


def _varied(table: pd.DataFrame, seasonal: bool) -> bool:
    """Whether the healthy time is varied enough to make more examples from."""
    run = ((table["state"] != table["state"].shift()) | (table["recording"].diff() != 0)).cumsum()
    return seasonal or run[(table["state"] == NORMAL) & ~table["generated"]].nunique() >= _FEWEST_RUNS


def _features(baselines: Baselines, made: Transplants) -> np.ndarray:
    """As each host's own stages see them."""
    readings, parts, order = made.readings, [], []
    for name, places in by_asset(made.asset):
        asset = baselines.assets[name]
        for part in np.array_split(places, min(readings[places].size // BATCH_READINGS + 1, len(places))):
            rules = asset.rule_residuals(readings[part], baselines.sensors.step_s, made.clock[part])
            signals = baselines.sensors.signals(readings[part])
            parts.append(baselines.features(asset.baselines, signals, rules, made.clock[part]).features)
            order.append(part)
    return np.concatenate(parts)[np.argsort(np.concatenate(order))]
