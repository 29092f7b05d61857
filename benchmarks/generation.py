"""Each method's generated episodes against real ones that it never saw. The last line is JSON.

A method gets the first five healthy recordings of heating/train and the first two of each fault, and
is measured on the other 37. With --no-plant it gets no plant file, and windows are compared by the
features of a model trained on what it got.
"""

import argparse
import json
import time
from collections import Counter

import pandas as pd
from cases import DATA

from faultgraph.data import NORMAL
from faultgraph.diagnosis import Diagnoser
from faultgraph.io import read_recordings
from faultgraph.plant import load_plant, update_plant
from faultgraph.synthesis import METHODS, PARTS, Synthesizer, measure, synthesize_from_events

HEALTHY, EXAMPLES, EPISODES = 5, 2, 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["kg-gan", "transplant"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-plant", action="store_true")
    parser.add_argument("--without", nargs="+", default=(), choices=PARTS)
    options = parser.parse_args()

    folder = DATA / "heating" / "train"
    given, unseen, seen = [], [], Counter()
    for recording in read_recordings(folder / "recordings", folder / "events.csv"):
        state = recording.states()[-1]
        seen[state] += 1
        (given if seen[state] <= (HEALTHY if state == NORMAL else EXAMPLES) else unseen).append(recording)
    if options.no_plant:
        known = Diagnoser(30, model="trees", generator=None).fit(given).fitted
    else:
        known = update_plant(load_plant("two-buildings"), given).plant

    result = {}
    for method in options.methods:
        began = time.process_time()
        choices = {"method": method, "without": options.without, "seed": options.seed}
        if options.no_plant:
            synthesis = synthesize_from_events(known, given, episodes=EPISODES, **choices)
            training_cpu_s = time.process_time() - began  # with the episodes, which take little
        else:
            synthesizer = Synthesizer(known, given, **choices)
            training_cpu_s = time.process_time() - began
            synthesis = synthesizer.sample(EPISODES)
        measures = measure(known, synthesis, unseen, options.seed)
        result[method] = {
            "macro_f1": measures.macro_f1,
            **measures.by_state[["two_sample_auc", "diversity", "nearest_real"]].mean(),
            "heat_balance": synthesis.heat_balance,
            "rule_violations": measures.rule_violations,
            "dropped": sum(synthesis.dropped.values()) / synthesis.made,
            "collapsed": len(synthesis.collapsed),
            "training_cpu_s": training_cpu_s,
        }
    print(pd.DataFrame(result, dtype=float).round(4).to_string())
    print(json.dumps(result))


if __name__ == "__main__":
    main()
