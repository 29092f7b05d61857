"""Each network and the trees alone, on held-out data. The last line is JSON.

scorers.py                                                     which takes about an hour
scorers.py --cases heating-1 --models congt gtransformer --layers 4

Within a seed, all get the same baselines, examples and folds, and the limits are set as `train` sets them.
Prints macro-F1 and false alarms in percent, and by how much the first model leads, with a 95% interval.
"""

import argparse
import json
from dataclasses import replace

import cases
import numpy as np
import pandas as pd

from faultgraph.diagnosis.diagnose import diagnose
from faultgraph.parallel import no_progress, one_thread_each
from faultgraph.runtime.scoring.decision import OTHER_ANSWERS
from faultgraph.training.baselines.assets import Shared
from faultgraph.training.fit import model_from, training_inputs
from faultgraph.training.scoring.recipes import MODELS, recipe_for
from faultgraph.training.settings import Settings

CASES = {
    "cranfield": cases.cranfield,
    "tennessee-eastman": cases.tennessee_eastman,
    "fleet": cases.fleet,
    "heating-1": lambda: cases.heating(1),
    "heating-5": cases.heating,
}


def answered(train, test, settings, recipes):
    """A table of the test windows, with the truth and each model's answer."""
    rng = np.random.default_rng(settings.seed)
    inputs = training_inputs(train, settings, recipe_for("default"), rng, no_progress)
    models = {
        name: model_from(inputs, settings, recipe, np.random.default_rng(settings.seed), no_progress)
        for name, recipe in recipes.items()
    }
    if not settings.fleet:
        _, truth, whole = cases.whole_windows(test, settings.window)
        answers = {name: diagnose(model, test).windows["fault"] for name, model in models.items()}
        return pd.DataFrame(answers).assign(truth=truth)[whole]
    shared = Shared(inputs.sensors, inputs.features, inputs.fitted.layout)
    seen, truth = cases.watched_windows(test, shared, inputs.fitted.assets)
    names = np.array([*inputs.data.states, *OTHER_ANSWERS])
    answers = {
        name: names[own.decision(seen, own.scorers(seen.features)).state] for name, own in models.items()
    }
    return pd.DataFrame(answers).assign(truth=truth)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cases", nargs="+", default=list(CASES)[:3], choices=list(CASES))
    parser.add_argument("--models", nargs="+", default=[*MODELS[1:], "default"], choices=MODELS)
    parser.add_argument("--layers", type=int, help="of each network but iagnn, which has 2")
    parser.add_argument("--seeds", type=int, default=5)
    options, result = parser.parse_args(), {}
    recipes = {name: recipe_for(name) for name in options.models}
    if options.layers:
        depth = {"layers": options.layers}
        recipes = {
            name: replace(own, network=own.network and own.network | depth) for name, own in recipes.items()
        }
    for title in options.cases:
        case, scores = CASES[title](), {}
        for seed in range(options.seeds):
            settings = Settings(case.window, fleet=title == "fleet", seed=seed)
            with one_thread_each(), np.errstate(all="ignore"):
                table = pd.concat(answered(*fold, settings, recipes) for fold in case.folds)
            scores |= {(name, seed): cases.score(table["truth"], table[name]) for name in recipes}
        table = 100 * pd.DataFrame(scores).T
        f1, first = table.macro_f1, options.models[0]
        print(f"\n{title}")
        for name in recipes:
            line = f"{name:13} {f1[name].mean():5.1f}, false alarms {table.false_alarms[name].mean():.1f}%"
            lead = ", {} leads by {:+.1f} ± {:.1f}".format(first, *cases.difference(f1[first], f1[name]))
            print(line + lead * (name != first), flush=True)
        result[title] = {name: f1[name].round(1).tolist() for name in recipes}
    print(json.dumps(result))


if __name__ == "__main__":
    main()
