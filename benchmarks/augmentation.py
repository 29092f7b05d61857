"""What each generator of `train` is worth to the trees without a plant file, on heating episodes.

Each seed draws its own examples, and all generators get the same ones. Prints macro-F1 in percent on the test
episodes, and each generator's paired difference from `transplant` with a 95% interval. The last line is JSON.
"""

import argparse
import json

import cases
import pandas as pd

import faultgraph as fg
from faultgraph.data import NORMAL

GENERATORS = ["none", "jitter", "mix", "transplant", "kg-gan"]


def scores(examples, generators, seeds):
    """By generator and seed, in percent."""
    [(train, test)], window = cases.heating(10)
    _, truth, whole = cases.whole_windows(test, window)
    states, runs = pd.Series([recording.states()[-1] for recording in train]), {}
    for seed in range(seeds):
        drawn = states.sample(frac=1, random_state=seed).groupby(states).cumcount() < examples
        chosen = [train[n] for n in states.index if drawn[n] or states[n] == NORMAL]
        for generator in generators:
            diagnoser = fg.Diagnoser(window, model="trees", generator=generator, seed=seed).fit(chosen)
            runs[generator, seed] = cases.score(truth[whole], diagnoser.diagnose(test).windows.fault[whole])
    return 100 * pd.DataFrame(runs).T


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--examples", type=int, nargs="+", default=[1, 5], help="of each fault")
    parser.add_argument("--generators", nargs="+", default=GENERATORS, choices=GENERATORS)
    parser.add_argument("--seeds", type=int, default=5)
    options, result = parser.parse_args(), {}
    for examples in options.examples:
        table = scores(examples, options.generators, options.seeds)
        f1 = table.macro_f1
        print(f"\n{examples} of each fault")
        for generator in options.generators:
            alarms = table.false_alarms[generator].mean()
            line = f"{generator:11} {f1[generator].mean():5.1f}, false alarms {alarms:.1f}%"
            if generator != "transplant" and "transplant" in f1:
                line += ", {:+.1f} ± {:.1f}".format(*cases.difference(f1[generator], f1["transplant"]))
            print(line, flush=True)
        result[examples] = {generator: f1[generator].round(1).tolist() for generator in options.generators}
    print(json.dumps(result))


if __name__ == "__main__":
    main()
