"""What each way of generating faults with a plant file is worth to one classifier, on heating episodes.

    simulated_faults.py                                every method and every part left out
    simulated_faults.py --methods kg-gan transplant --examples 1

The classifier is extra trees on each window's level, spread and trend, with and without the plant's rule
residuals. Finished runs are kept in --store, so a run that is stopped goes on. The last line is JSON.
"""

import argparse
import json
from itertools import product

import cases
import numpy as np
import pandas as pd
import torch
from joblib import Memory, Parallel, delayed
from sklearn.ensemble import ExtraTreesClassifier

from faultgraph.plant import derive_rules, load_plant, residuals, update_plant
from faultgraph.synthesis import PARTS, synthesize

METHODS = ["none", "jitter", "cgan", "simulator", "transplant", "kg-gan"]
METHODS += [f"kg-gan less {part}" for part in PARTS]
EPISODES, WINDOW = 100, 30


def summarised(recordings, rules):
    """(window, signal, summary) of the readings and then the residuals, and each window's state."""
    values = np.stack([recording.values for recording in recordings])
    signals = np.concatenate([values, residuals(rules, values, 60.0)], axis=2)
    windows = torch.from_numpy(signals).reshape(-1, WINDOW, signals.shape[2])
    level = windows.nanmean(1)
    spread = (windows - level[:, None]).square().nanmean(1).sqrt()
    trend = windows[:, WINDOW // 2 :].nanmean(1) - windows[:, : WINDOW // 2].nanmean(1)
    states = np.concatenate([recording.states() for recording in recordings]).reshape(-1, WINDOW)
    whole = (states == states[:, :1]).all(axis=1)
    return torch.stack([level, spread, trend], 2).nan_to_num().numpy()[whole], states[whole, 0].astype(str)


def run(method, examples, seed):
    ((train, test),) = cases.heating(examples).folds
    plant, generated, about = update_plant(load_plant("two-buildings"), train).plant, [], {}
    if method != "none":
        name, *without = method.split(" less ")
        synthesis = synthesize(plant, train, method=name, without=without, episodes=EPISODES, seed=seed)
        generated = synthesis.recordings
        about = {
            "heat_balance": synthesis.heat_balance,
            "dropped": sum(synthesis.dropped.values()) / synthesis.made,
        }
    rules = derive_rules(plant, train[0].sensors)
    (known, states), (new, truth) = summarised([*train, *generated], rules), summarised(test, rules)
    rows = []
    for inputs, signals in {"readings": len(train[0].sensors), "with rules": known.shape[1]}.items():
        trees = ExtraTreesClassifier(100, min_samples_leaf=2, class_weight="balanced", random_state=seed)
        trees.fit(known[:, :signals].reshape(len(known), -1), states)
        scores = cases.score(truth, trees.predict(new[:, :signals].reshape(len(new), -1)))
        rows.append({"method": method, "examples": examples, "seed": seed, "inputs": inputs} | scores | about)
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--methods", nargs="+", default=METHODS, choices=METHODS, metavar="METHOD")
    parser.add_argument("--examples", type=int, nargs="+", default=[1, 5, 10])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument(
        "--paired", action="store_true", help="each seed with one number of examples, not with all"
    )
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument(
        "--store", default="build/simulated_faults", help="delete it after changing the source"
    )
    options = parser.parse_args()
    stored = delayed(Memory(options.store, verbose=0).cache(run))
    trials = list((zip if options.paired else product)(options.examples, options.seeds))
    runs = Parallel(options.jobs)(stored(method, *trial) for trial in trials for method in options.methods)
    table = pd.DataFrame([row for rows in runs for row in rows])
    for score in "accuracy", "macro_f1":
        cells = (100 * table.set_index(["method", "inputs", "examples"])[score]).groupby(
            level=[0, 1, 2], sort=False
        )
        text = cells.mean().map("{:.1f}".format) + cells.std().map(" ± {:.1f}".format).replace(" ± nan", "")
        print(f"\n{score}\n{text.unstack([1, 2]).sort_index(axis=1).loc[options.methods].to_string()}")
    means = table.drop(columns=["examples", "seed"]).groupby(["inputs", "method"], sort=False).mean().round(4)
    print(f"\nMeans over all runs\n{means.to_string()}")
    print(json.dumps({", ".join(key): scores.dropna().to_dict() for key, scores in means.iterrows()}))


if __name__ == "__main__":
    main()
