"""The report of an evaluation."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from faultgraph.data import NO_DATA, NORMAL
from faultgraph.data.splits import runs
from faultgraph.report import figures
from faultgraph.report.charts import Chart
from faultgraph.report.page import write_page
from faultgraph.report.theme import state_colours
from faultgraph.report.timeline import Bar, timeline
from faultgraph.report.verdict import healthy_time, verdict

if TYPE_CHECKING:
    from faultgraph.evaluation import Evaluation, ModelResult


def write_evaluation_report(evaluation: "Evaluation", path: str | Path) -> None:
    """One HTML file. It leads with the first model and compares the others with it."""
    name, model = next(iter(evaluation.models.items()))
    faults = {event.fault for recording in evaluation.recordings for event in recording.events}
    learned = {s for other in evaluation.models.values() for trial in other.trials for s in trial.learned}
    colours = state_colours(faults | learned)
    counts, said = model.metrics["operator"], {*model.answers.answer, *(a.fault for a in model.alarms)}
    if any(recording.stretches()[1:] for recording in evaluation.recordings):
        said.add(NO_DATA)
    write_page(
        "evaluation.html",
        path,
        evaluation=evaluation,
        name=name,
        model=model,
        verdict=verdict(evaluation),
        healthy_time=healthy_time(counts) if counts else None,
        states=list(_state_rows(model)),
        states_by_model={name: other.metrics["states"] for name, other in evaluation.models.items()},
        timelines=dict(_timelines(model, colours)),
        shown_states=[state for state in colours if state in {NORMAL, *faults, *said}],
        colours=colours,
        figures=figures,
    )


def _state_rows(model: "ModelResult") -> Iterator[dict[str, Any]]:
    confusion = model.metrics["confusion"]
    for state, counts in zip(confusion["states"], confusion["counts"], strict=True):
        if scores := model.metrics["states"].get(state):
            wrong = {
                other: n for other, n in zip(confusion["states"], counts, strict=True) if other != state and n
            }
            events = model.events[model.events.fault == state]
            yield scores | {
                "state": state,
                "mistaken_for": max(wrong, key=wrong.__getitem__, default=None),
                "events": len(events),
                "caught": events.answer.count(),
                "named": (events.answer == state).sum(),
                "delay_s": events.delay_s.dropna().median(),
                "delay_rows": events.delay_rows.dropna().median(),
            }


def _timelines(model: "ModelResult", colours: Mapping[str, str]) -> Iterator[tuple[str, Chart]]:
    answers = model.answers.drop_duplicates(["recording", "first"])  # the paper's folds share a test set
    for place, own in answers.groupby("recording"):
        recording = model.recordings[own.recording.iloc[0]]
        lanes = {
            "Log": [Bar(*run) for run in runs(recording)],
            "Answers": [
                Bar(row, row + model.window, answer)
                for row, answer in zip(own["first"], own.answer, strict=True)
            ],
        }
        if model.metrics["operator"]:
            lanes["Alarms"] = [
                Bar(a.raised, a.last + 1, a.fault) for a in model.alarms if a.recording == place
            ]
        yield recording.name, timeline(recording, lanes, colours)
