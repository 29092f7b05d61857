"""What `plant update` finds on the aged two-building network, and what it leaves alone."""

import json
import time
from dataclasses import replace

import numpy as np
from cases import DATA

from faultgraph.data import NORMAL
from faultgraph.io import read_recordings
from faultgraph.plant import KnowledgeGraph, check_plant, load_plant, residuals, tolerances, update_plant
from faultgraph.simulation import simulate

TRAIN = DATA / "heating" / "train"
SEEDS = 10
LAST_ROWS = 30


def found(update):
    plant = update.plant
    return {
        "main_resistance": plant.pipes["main"].resistance_factor,
        "pump_head": plant.pumps["pump"].head_factor,
        "main_loss": plant.pipes["main"].loss_factor,
        "changes": len(update.changes),
        "conflicts": len(update.conflicts),
    }


def unlogged_leaks(plant, recordings):
    """Take each leak out of the log in turn. The plant is up to date, so any change is the leak's doing."""
    leaks = [one for one in recordings if one.events and one.events[0].fault == "leak"]
    reported = learned = 0
    for leak in leaks:
        update = update_plant(plant, [replace(one, events=()) if one is leak else one for one in recordings])
        of_leak = update.conflicts[update.conflicts["recording"] == leak.name]
        reported += any(of_leak["rule"].str.startswith("mass balance"))
        learned += not update.changes.empty
    return {"leaks": len(leaks), "reported": reported, "learned": learned}


def named_by_rules(plant, recordings):
    """How often the rules that are broken at the end of a recording name its fault and component."""
    graph, right = KnowledgeGraph(plant, recordings[0].sensors), 0
    for recording in recordings:
        misfit = (residuals(graph.rules, recording.values) / tolerances(graph.rules, recording.values))[
            -LAST_ROWS:
        ]
        broken = [rule.name for rule, size in zip(graph.rules, misfit.mean(0), strict=True) if abs(size) > 1]
        named = [suspect[:2] for suspect in graph.explain(rules=broken)[:1]]
        right += named == [(event.fault, event.component) for event in recording.events]
    return {"recordings": len(recordings), "right": right}


def main():
    design = load_plant("two-buildings")
    recordings = read_recordings(TRAIN / "recordings", events=TRAIN / "events.csv")
    started = time.perf_counter()
    update = update_plant(design, recordings)
    seconds = time.perf_counter() - started
    print(
        update.changes.iloc[:, :6],
        update.rules,
        check_plant(update.plant, recordings).rules.round(3),
        sep="\n\n",
    )
    blanked = [
        replace(one, values=np.where((one.states() == NORMAL)[:, None], one.values, 0)) for one in recordings
    ]
    unaged = {
        name: [len(update_plant(plant, simulate(plant, 5, seed=seed)).changes) for seed in range(seeds)]
        for name, seeds in {"two-buildings": SEEDS, "ring": 2, "energy-centre": 2}.items()
        for plant in [load_plant(name)]
    }
    results = {
        "as_logged": found(update) | {"seconds": round(seconds, 2)},
        "logged_faults_move_nothing": update_plant(design, blanked).plant == update.plant,
        "without_the_log": found(update_plant(design, [replace(one, events=()) for one in recordings])),
        "unlogged_leaks": unlogged_leaks(update.plant, recordings),
        "changes_to_unaged_plants": unaged,
        "named_by_rules": named_by_rules(update.plant, recordings),
    }
    print(json.dumps(results))


if __name__ == "__main__":
    main()
