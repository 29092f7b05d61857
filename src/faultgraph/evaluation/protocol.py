"""Running every model on every fold: here, in parallel, or on a Dask cluster."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from faultgraph.data import NORMAL, Recording, join_histories, unify
from faultgraph.data.findings import require_spans
from faultgraph.data.matching import common_step
from faultgraph.data.splits import Fold, split_assets, split_recordings, split_time, split_windows
from faultgraph.data.windows import choose_window, cut_windows, window_rows
from faultgraph.diagnosis import Diagnoser
from faultgraph.errors import InputError
from faultgraph.evaluation.fitting import differ_in_scorers_alone
from faultgraph.evaluation.result import Evaluation, ModelResult
from faultgraph.evaluation.store import TrialStore
from faultgraph.evaluation.trial import Trial, run_trials
from faultgraph.io import read_holidays, read_recordings
from faultgraph.parallel import cores, no_progress, run_all
from faultgraph.plant import load_plant
from faultgraph.training.presets import recipe_under

SPLITS = {
    "recordings": split_recordings,
    "assets": split_assets,
    "time": split_time,
    "windows": split_windows,
}
PAPER_WINDOW = 50
_MOST_JOBS = 4  # by default; each holds a copy of the recordings and of PyTorch


class _Task(NamedTuple):
    diagnoser: Diagnoser
    fold: Fold
    number: int


_Tasks = dict[tuple[str, int], _Task]  # by the model's name and the fold's number


def evaluate(
    recordings: Sequence[Recording],
    diagnosers: Diagnoser | Mapping[str, Diagnoser] | None = None,
    *,
    split: str | None = None,
    folds: int | None = None,
    seed: int = 0,
    store: str | Path | None = None,
    jobs: int | None = None,
    dask: str | None = None,
    progress: Callable[[str, float], None] | None = None,
) -> Evaluation:
    """Fit a fresh copy of each diagnoser in each fold, and score it on the rows held out.

    The default `split` is by recordings, or by time if no fault is logged.
    `seed` draws the folds. Finished trials are kept in the folder `store`, and a later call with the same
    recordings and settings takes them from there. `dask` is the address of a scheduler.
    """
    if split is not None and split not in SPLITS:
        raise InputError(f'There is no split "{split}". Use {", ".join(SPLITS)}.')
    if seed < 0:
        raise InputError(f"The seed is a whole number from 0 up, not {seed}.")
    if not isinstance(diagnosers, Mapping):
        diagnoser = diagnosers or Diagnoser()
        diagnosers = {diagnoser.model: diagnoser}
    fleet = all(diagnoser.fleet for diagnoser in diagnosers.values())
    if split == "assets" and not fleet:
        raise InputError("To hold out assets, give models with fleet=True.")
    recordings = unify(join_histories(read_recordings(recordings)), same_sensors=not fleet)
    if not all(diagnoser.exact_log for diagnoser in diagnosers.values()):
        require_spans(recordings, "scoring")
    split = split or _usual_split(recordings)
    default = PAPER_WINDOW if split == "windows" else choose_window(recordings)
    window = _shared_window(diagnosers, default, common_step(recordings))
    cut_windows(recordings, window)  # refuses a short recording before any training
    plan = SPLITS[split](recordings, window, folds, seed)
    tasks = {
        (name, number): _Task(_for_fold(diagnoser, recordings, window, number), fold, number)
        for number, fold in enumerate(plan.folds)
        for name, diagnoser in diagnosers.items()
    }

    saved = TrialStore(store, recordings)
    trials = {key: trial for key, task in tasks.items() if (trial := saved.load(*task))}
    reused, tell = len(trials), progress or no_progress
    if waiting := [key for key in tasks if key not in trials]:
        tell(f"Trained {reused} of {len(tasks)}", reused / len(tasks))
        jobs = jobs or min(cores(), _MOST_JOBS)
        groups = _groups({key: tasks[key] for key in waiting}, len(waiting) if dask else jobs)
        work = ((recordings, group, plan.raises_alarms) for group in groups)
        for finished in run_all(_run, work, len(groups), lambda done: None, dask, jobs):
            for key, trial in finished.items():
                saved.save(*tasks[key], trial)
            trials |= finished
            tell(f"Trained {len(trials)} of {len(tasks)}", len(trials) / len(tasks))

    numbers = range(len(plan.folds))
    models = {
        name: ModelResult(recordings, window, plan, [trials[name, n] for n in numbers]) for name in diagnosers
    }
    if split not in ("time", "assets") and any(
        set(model.windows.truth) <= {NORMAL} for model in models.values()
    ):
        raise InputError(
            "No fault has enough windows to both learn and test. Add recordings, or use a shorter --window."
        )
    return Evaluation(recordings, window, seed, plan, models, reused, fleet)


def _usual_split(recordings: Sequence[Recording]) -> str:
    in_order = len(recordings) == 1 or all(recording.times is not None for recording in recordings)
    return "time" if in_order and not any(recording.events for recording in recordings) else "recordings"


def _shared_window(diagnosers: Mapping[str, Diagnoser], default: int, step: pd.Timedelta | None) -> int:
    windows = {
        default if diagnoser.window is None else window_rows(diagnoser.window, step)
        for diagnoser in diagnosers.values()
    }
    if len(windows) != 1:
        raise InputError("Give one or more models, all with the same window.")
    return windows.pop()


def _for_fold(diagnoser: Diagnoser, recordings: Sequence[Recording], window: int, number: int) -> Diagnoser:
    """An unfitted copy. It holds its plant and holidays, as a file may change, or be out of reach."""
    recipe_under(diagnoser.preset, diagnoser.model, diagnoser.epochs)  # refuses a wrong name at once
    plant = None if diagnoser.plant is None else load_plant(diagnoser.plant)
    from_files = {"plant": plant, "holidays": read_holidays(diagnoser.holidays, recordings)}
    return Diagnoser(
        **diagnoser.get_params() | from_files | {"window": window, "seed": diagnoser.seed + number}
    )


def _groups(tasks: _Tasks, workers: int) -> list[_Tasks]:
    """The tasks that can share their fold's training inputs, unless that would leave workers idle."""
    groups: list[_Tasks] = []
    for key, task in tasks.items():
        for group in groups:
            other = next(iter(group.values()))
            has_room = len(group) < -(-len(tasks) // workers)
            if (
                has_room
                and other.number == task.number
                and differ_in_scorers_alone(other.diagnoser, task.diagnoser)
            ):
                group[key] = task
                break
        else:
            groups.append({key: task})
    return groups


def _run(recordings: Sequence[Recording], tasks: _Tasks, with_alarms: bool) -> dict[tuple[str, int], Trial]:
    _, fold, number = next(iter(tasks.values()))
    diagnosers = [task.diagnoser for task in tasks.values()]
    try:
        return dict(
            zip(tasks, run_trials(recordings, diagnosers, fold, number == 0, with_alarms), strict=True)
        )
    except InputError as error:
        raise InputError(f"Fold {number + 1} cannot be run. {error}") from error
