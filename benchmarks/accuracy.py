"""The default diagnoser on recordings that it has never seen, beside its peers. The last line is JSON.

python benchmarks/accuracy.py cranfield --peers --sensor-loss
python benchmarks/accuracy.py tennessee-eastman --without idv06
python benchmarks/accuracy.py heating --examples 1 --plant two-buildings
"""

import argparse
import json
import time
from dataclasses import replace

import cases
import numpy as np
import pandas as pd
from peers import PEERS

import faultgraph as fg
from faultgraph.plant import load_plant
from faultgraph.simulation import simulate
from faultgraph.training.deciding.trust import calibration_error

SENSORS_LOST = 8  # evenly spread over the columns, one at a time


def simulated(examples, plant, seed):
    """The KG-GAN paper's experiment: training and test episodes both come from our simulator."""
    faults, plant = (
        ["valve_stuck", "pump_failure", "leak", "sensor_drift"],
        load_plant(plant or "two-buildings"),
    )
    train, test = (simulate(plant, n, faults=faults, seed=2 * seed + k) for k, n in enumerate([examples, 40]))
    return cases.Case([(train, test)], 30)


def without_sensor(recording, column):
    return replace(
        recording, values=np.where(np.arange(len(recording.sensors)) == column, np.nan, recording.values)
    )


def located(alarms, recordings):
    """For each event that an alarm of its own fault overlaps, whether the alarm names its component."""
    for recording in recordings:
        of_recording = alarms[alarms["recording"] == recording.name]
        for event in (event for event in recording.events if event.component):
            caught = of_recording[
                (of_recording["fault"] == event.fault) & (of_recording["end"] >= recording.times[event.first])
            ]
            if len(caught):
                yield caught["component"].iloc[0] == event.component


def run_ours(case, seed, options):
    tables, components, train_s = [], [], 0.0
    for train, test in case.folds:
        began = time.perf_counter()
        chosen = {"generator": options.generator} if options.generator else {}
        diagnoser = fg.Diagnoser(case.window, plant=options.plant, seed=seed, **chosen).fit(train)
        train_s += (time.perf_counter() - began) / len(case.folds)
        diagnosis, (_, truth, whole) = diagnoser.diagnose(test), cases.whole_windows(test, case.window)
        probabilities = diagnosis.windows.filter(regex="^p_").rename(columns=lambda name: name[2:])
        table = diagnosis.windows[["fault"]].assign(
            truth=truth, likeliest=probabilities.idxmax(axis=1), probability=probabilities.max(axis=1)
        )
        for column in np.linspace(0, len(test[0].sensors) - 1, SENSORS_LOST * options.sensor_loss, dtype=int):
            table[f"lost {column}"] = diagnoser.diagnose([without_sensor(r, column) for r in test]).windows[
                "fault"
            ]
        tables.append(table[whole])
        components += located(diagnosis.alarms, test)
    table = pd.concat(tables)
    known = table[table["truth"] != options.without]
    scores = cases.score(known["truth"], known["fault"]) | {
        "calibration_error": calibration_error(
            known["probability"].to_numpy(), (known["likeliest"] == known["truth"]).to_numpy()
        ),
        "known_called_unknown": (known["fault"] == "unknown").mean(),
        "train_s": train_s,
    }
    if options.without:
        scores["unseen_called_unknown"] = (
            table["fault"][table["truth"] == options.without] == "unknown"
        ).mean()
    if options.plant:
        scores["component_right"] = np.mean(components)
    if options.sensor_loss:
        lost = pd.DataFrame([cases.score(known["truth"], known[name]) for name in known.filter(like="lost")])
        scores |= lost.mean().add_prefix("lost_sensor_").to_dict() | {
            "lost_sensor_worst_f1": lost["macro_f1"].min()
        }
    return scores


def run_peer(case, peer):
    truths, answers = [], []
    for train, test in case.folds:
        windows, states, whole = cases.whole_windows(train, case.window, case.window // 2)
        fitted = peer.fit(windows[whole], states[whole].astype(str))
        windows, states, whole = cases.whole_windows(test, case.window)
        truths.append(states[whole])
        answers.append(fitted.predict(windows[whole]))
    return cases.score(np.concatenate(truths), np.concatenate(answers))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("case", choices=["cranfield", "tennessee-eastman", "heating", "simulated"])
    parser.add_argument("--examples", type=int, default=5, help="heating, simulated: episodes of each fault")
    parser.add_argument(
        "--without", metavar="FAULT", help="tennessee-eastman: keep this fault out of training"
    )
    parser.add_argument("--plant")
    parser.add_argument("--generator")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--peers", action="store_true", help="needs benchmarks/requirements.txt")
    parser.add_argument("--sensor-loss", action="store_true", help="also score with one sensor blank")
    options, runs = parser.parse_args(), []
    for seed in options.seeds:
        case = {
            "cranfield": cases.cranfield,
            "tennessee-eastman": lambda: cases.tennessee_eastman(options.without),
            "heating": lambda: cases.heating(options.examples),
            "simulated": lambda seed=seed: simulated(options.examples, options.plant, seed),
        }[options.case]()
        runs.append({"model": "faultgraph", "seed": seed} | run_ours(case, seed, options))
        for name, peer in PEERS.items() if options.peers else ():
            runs.append({"model": name, "seed": seed} | run_peer(case, peer(seed)))
    table = pd.DataFrame(runs).set_index(["model", "seed"])
    print(table.round(3).to_string())
    for name in table.index.unique("model")[1:] if len(options.seeds) > 1 else ():
        lead = cases.difference(table.macro_f1["faultgraph"], table.macro_f1[name])
        print("faultgraph's macro-F1 leads {} by {:+.3f} ± {:.3f}".format(name, *lead))
    means = table.groupby("model", sort=False).mean().round(3)
    print(json.dumps({model: scores.dropna().to_dict() for model, scores in means.iterrows()}))


if __name__ == "__main__":
    main()
