"""What each generator of `train` is worth without a plant file, to the trees, on data that they never saw.

Each seed draws its own examples, and all generators get the same ones.

heating   `Diagnoser(model="trees")` on so many episodes of each fault, scored on the test episodes.
fleet     One logged event of each fault, scored on the watched months' windows. To save time the baselines
          are fitted once, and one forest is grown, with its limit at 0.5% of unused healthy history.

Prints macro-F1 in percent, and each generator's paired difference from `mix` and `transplant` with a 95%
interval. The last line is JSON.
"""

import argparse
import json

import cases
import numpy as np
import pandas as pd
from cases import difference

import faultgraph as fg
from faultgraph.data import NORMAL
from faultgraph.parallel import no_progress
from faultgraph.training.baselines.assets import Shared, fit_assets
from faultgraph.training.baselines.layout import choose_features
from faultgraph.training.examples import balanced, in_folds, label_windows
from faultgraph.training.preparing import prepare, screened_at_pace
from faultgraph.training.scoring.augmenting import faint, mixed, transplanted
from faultgraph.training.scoring.mixing import Labelled, together
from faultgraph.training.scoring.trees import TreeRows, grow_forest
from faultgraph.training.settings import Settings

GENERATORS = ["none", "jitter", "mix", "transplant", "kg-gan"]
HEALTHY, TREES, FALSE_ALARMS = 5000, 40, 0.005  # the fleet's healthy windows: to train, and to set the limit


def heating(examples, generators, seeds):
    ((train, test),) = cases.heating(10).folds
    _, truth, whole = cases.whole_windows(test, 30)
    states = pd.Series([recording.states()[-1] for recording in train])
    for seed in seeds:
        drawn = states.sample(frac=1, random_state=seed).groupby(states).cumcount() < examples
        chosen = [train[n] for n in states.index if drawn[n] or states[n] == NORMAL]
        for generator in generators:
            diagnoser = fg.Diagnoser(30, model="trees", generator=generator, seed=seed).fit(chosen)
            yield generator, seed, cases.score(truth[whole], diagnoser.diagnose(test).windows.fault[whole])


def fleet_windows():
    """The fitted history, and the features and states of the watched windows that have one state."""
    ((history, watched),), settings = cases.fleet().folds, Settings(fleet=True)
    sensors, history, _ = prepare(history, settings)
    pace, screened = screened_at_pace(sensors, history, settings)
    stage = choose_features(pace, False, 0)
    examples = in_folds(label_windows(screened.recordings, pace.window, pace.window, True), True, 0)
    fitted = fit_assets(sensors, stage, examples, pace, screened.screens, {}, no_progress)
    shared = Shared(sensors, stage, fitted.layout)
    seen, truth = cases.watched_windows(watched, shared, fitted.assets)
    return shared, fitted, seen.features, truth


def fleet(generators, seeds):
    shared, fitted, new, truth = fleet_windows()
    features, table = fitted.seen.features, fitted.examples.table
    states = pd.Index([NORMAL, *sorted(set(table.state) - {NORMAL})])
    shown = ~faint(shared.features, fitted.layout, features, table)
    for seed in seeds:
        rng = np.random.default_rng(seed)
        events = [
            rng.choice(logged) for logged in table[table.state != NORMAL].groupby("state").event.unique()
        ]
        healthy = rng.permutation(np.flatnonzero((table.state == NORMAL) & ~table.recovering))
        kept = np.union1d(healthy[:HEALTHY], np.flatnonzero(table.event.isin(events) & shown))
        real = Labelled(features[kept], table.iloc[kept].reset_index(drop=True))
        for generator in generators:
            method, rng = Settings(generator=generator).method, np.random.default_rng(seed)
            laid, tried = transplanted(
                method, shared.sensors, shared.features, fitted, kept, rng, no_progress
            )
            known, labels = together(
                [real, laid, *mixed(method, shared.features, fitted.layout, real, tried, rng)]
            )
            first, second = states.get_indexer(labels.state), states.get_indexer(labels.second)
            forest = grow_forest(
                TreeRows.of(np.nan_to_num(known), first, second), balanced(labels), len(states), TREES, seed
            )
            unused, votes = (
                forest(np.nan_to_num(part))[:, : len(states)]
                for part in (features[healthy[HEALTHY : 2 * HEALTHY]], new)
            )
            faulty = votes[:, 0] < np.quantile(unused[:, 0], FALSE_ALARMS)
            yield generator, seed, cases.score(truth, states[faulty * (1 + votes[:, 1:].argmax(1))])


def main():
    studies = {
        "heating-1": lambda *given: heating(1, *given),
        "heating-5": lambda *given: heating(5, *given),
        "fleet": fleet,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cases", nargs="+", default=list(studies), choices=list(studies))
    parser.add_argument("--generators", nargs="+", default=GENERATORS, choices=GENERATORS)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    result = {}
    for case in options.cases:
        with np.errstate(all="ignore"):
            runs = studies[case](options.generators, range(options.seeds))
            table = 100 * pd.DataFrame({(generator, seed): scores for generator, seed, scores in runs}).T
        f1 = table.macro_f1
        print(f"\n{case}")
        for generator in options.generators:
            alarms = table.false_alarms[generator].mean()
            line = f"{generator:11} {f1[generator].mean():5.1f}, false alarms {alarms:.1f}%"
            for other in [name for name in ("mix", "transplant") if name != generator and name in f1]:
                line += ", {:+.1f} ± {:.1f} on ".format(*difference(f1[generator], f1[other])) + other
            print(line, flush=True)
        result[case] = {generator: f1[generator].round(1).tolist() for generator in options.generators}
    print(json.dumps(result))


if __name__ == "__main__":
    main()
