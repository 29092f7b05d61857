"""The ConGTransformer paper's tables on the Cranfield rig, under its own split and on held-out runs.

    paper_tables.py                               every table
    paper_tables.py recordings windows --folds 3
    paper_tables.py ablation --seeds 5

Finished folds are kept in --store, so a run that is stopped goes on from there. The last line is JSON.
"""

import argparse
import json
import sys
from functools import partial

import numpy as np
from cases import DATA
from scipy import stats

from faultgraph.diagnosis import Diagnoser
from faultgraph.evaluation import evaluate
from faultgraph.io import read_recordings
from faultgraph.training.presets import PRESETS

CRANFIELD = DATA / "cranfield"
PARTS = ["recordings", "windows", "test-sets", "ablation"]
TEST_SETS = 10
MODELS = ["default", "congt", "gtransformer", "gcn", "gat", "sage", "iagnn", "trees", *PRESETS]
SCORES = {
    "accuracy": "Accuracy",
    "macro_recall": "Recall",
    "macro_precision": "Precision",
    "macro_f1": "Macro-F1",
}
PUBLISHED = ["96.83 ± 1.09", "94.74 ± 1.82", "95.25 ± 2.58", "94.56 ± 1.91"]


def run(
    recordings: list, options: argparse.Namespace, split: str, models: dict, folds: int | None, seed=0
) -> dict:
    diagnosers = {
        name: Diagnoser(window=50, seed=100 * seed, epochs=options.epochs, **settings)
        for name, settings in models.items()
    }
    evaluation = evaluate(
        recordings,
        diagnosers,
        split=split,
        folds=folds,
        seed=seed,
        store=options.store,
        jobs=options.jobs,
        progress=lambda stage, _: print(f"{split}, seed {seed}: {stage}", file=sys.stderr),
    )
    return evaluation.metrics["models"]


def print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    print(f"\n{title}\n")
    for row in header, ["---"] * len(header), *rows:
        print("|", " | ".join(row), "|", flush=True)


def spread(metrics: dict, key: str) -> str:
    deviation = metrics["std"][key]
    return f"{100 * metrics[key]:.2f}" + ("" if deviation is None else f" ± {100 * deviation:.2f}")


def chosen(options: argparse.Namespace) -> dict:
    return {name: {"preset" if name in PRESETS else "model": name} for name in options.models}


def comparison(recordings: list, options: argparse.Namespace, split: str) -> dict:
    models = run(recordings, options, split, chosen(options), options.folds if split == "windows" else None)
    header, rows = ["Model", *SCORES.values(), "Healthy windows flagged"], []
    for name, metrics in models.items():
        label = f"`--preset {name}`" if name in PRESETS else f"`{name}`"
        rows.append([label, *(spread(metrics, key) for key in [*SCORES, "false_alarm_rate"])])
        if counts := metrics["operator"]:
            rows[-1] += [f"{counts['events_caught']} of {counts['events']}", str(counts["false_alarms"])]
    if split == "windows":
        rows.append(["Published", *PUBLISHED, "–"])
    else:
        header += ["Events caught", "False alarms"]
    print_table(f"--split {split}, {len(metrics['folds'])} folds", header, rows)
    return {name: {key: round(metrics[key], 4) for key in SCORES} for name, metrics in models.items()}


def other_test_sets(recordings: list, options: argparse.Namespace) -> dict:
    """The paper's split again and again, since its one test set is small enough for luck to count."""
    runs = [run(recordings, options, "windows", chosen(options), 1, seed) for seed in range(TEST_SETS)]
    rows, result = [], {}
    for name in options.models:
        scores = {key: 100 * np.array([models[name][key] for models in runs]) for key in SCORES}
        rows.append(
            [f"`{name}`", *(f"{values.mean():.2f} ± {values.std(ddof=1):.2f}" for values in scores.values())]
        )
        result[name] = {key: round(values.mean() / 100, 4) for key, values in scores.items()}
    print_table(f"{TEST_SETS} test sets", ["Model", *SCORES.values()], [*rows, ["Published", *PUBLISHED]])
    return result


def ablation(recordings: list, options: argparse.Namespace) -> dict:
    """Pairs that differ in the loss alone. Each seed draws its own folds and first weights."""
    pair = {name: {"model": name, "preset": options.ablation_preset} for name in ("congt", "gtransformer")}
    rows, result = [], {}
    for split in options.ablation_splits:
        folds = 1 if split == "windows" else None
        runs = [run(recordings, options, split, pair, folds, seed) for seed in range(options.seeds)]
        for key, label in (
            ("accuracy", "Accuracy"),
            ("macro_f1", "Macro-F1"),
            ("rank_agreement", "Rank agreement"),
        ):
            kept, dropped = (100 * np.array([models[name][key] for models in runs]) for name in pair)
            gain, (low, high) = (kept - dropped).mean(), stats.ttest_rel(kept, dropped).confidence_interval()
            means = [f"{kept.mean():.2f}", f"{dropped.mean():.2f}"]
            rows.append([split, label, *means, f"{gain:+.2f} ({low:+.2f} to {high:+.2f})"])
            result[f"{split}_{key}_gain"] = [round(float(points), 2) for points in (gain, low, high)]
    header = ["Split", "Measure", "With the loss", "Without", "Gain (95% interval)"]
    print_table(f"The consistency loss, {options.seeds} seeds", header, rows)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; all by default")
    parser.add_argument("--models", nargs="+", default=MODELS, choices=MODELS)
    parser.add_argument("--folds", type=int, help="of the windows table; the paper has 10")
    parser.add_argument("--seeds", type=int, default=5, help="of the ablation")
    parser.add_argument("--ablation-splits", nargs="+", default=PARTS[:2], choices=PARTS[:2])
    parser.add_argument("--ablation-preset", choices=list(PRESETS))
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--store", default="build/paper-tables")
    options = parser.parse_args()
    if set(options.parts) - set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    recordings = read_recordings(sorted(CRANFIELD.glob("*.mat")), events=CRANFIELD / "events.csv")
    tables = {split: partial(comparison, split=split) for split in PARTS[:2]}
    tables |= {"test-sets": other_test_sets, "ablation": ablation}
    print(json.dumps({part: tables[part](recordings, options) for part in options.parts or PARTS}))


if __name__ == "__main__":
    main()
