"""An evaluation in plain words, for the top of its report and for the terminal."""

from typing import TYPE_CHECKING, Any, NamedTuple

from faultgraph.data import NORMAL, UNKNOWN
from faultgraph.data.names import counted, listing
from faultgraph.report.words import percent, rough, span

if TYPE_CHECKING:
    from faultgraph.evaluation import Evaluation, ModelResult

UNSEEN = {
    "assets": "On assets it had never seen",
    "time": "In the time after its training",
    "recordings": "On recordings it had never seen",
    "events": "On events kept out of its training",
    "blocks": "On blocks of time kept out of its training",
}
METHODS = {
    "assets": "Whole assets were held out. Each joined by `adapt`, with the first sixth of its rows.",
    "time": "Each fold trained on the past alone and was tested on what followed, as in use.",
    "recordings": "Whole recordings were held out, so no model was tested on a run that it had learned from.",
    "events": "Too few faults appear in more than one recording, so whole events were held out, with the "
    "healthy time around them and a gap. The model has seen other parts of the same recordings: "
    "expect somewhat less on a new one.",
    "blocks": "Most faults were logged only once, so blocks of time were held out, with a gap on each side. "
    "The model has seen other parts of the same events: expect less on a new one.",
    "windows": "This test flatters the model. A random tenth of the windows was held out, as in the paper, "
    "so their neighbours were in training and a model can score by recognising the run. "
    "To learn how it will do on new data, use --split recordings.",
}


class Conclusion(NamedTuple):
    headline: str
    account: str
    method: str
    cautions: list[str]


def verdict(evaluation: "Evaluation") -> Conclusion:
    """Of the first model: naming the best one after the fact would flatter it."""
    name, model = next(iter(evaluation.models.items()))
    subject = "the model" if len(evaluation.models) == 1 else f"the {name} model"
    kind, metrics = evaluation.split.kind, model.metrics
    right, scored = f"{percent(metrics['accuracy'])} of", "its windows"
    if left_out := metrics["windows_left_out"]:
        scored = (
            f"the {counted(metrics['windows'], 'window')} that could be scored, which leaves out {left_out:,}"
        )
    if (counts := metrics["operator"]) and not counts["events"]:
        headline = f"{UNSEEN[kind]}, {_false_alarms(counts, subject, evaluation.fleet)}"
        sentences = ["In that time no fault was logged, so every alarm counts as false."]
        sentences.append(_sensor_alarms(counts))
        if counts["false_alarms"] > counts["sensor_alarms"]:
            sentences.append("Some may be faults that nobody logged.")
    elif counts:
        headline = (
            f"{UNSEEN[kind]}, {subject} caught {counts['events_caught']} of "
            f"{counted(counts['events'], 'fault event')} and gave {counts['events_named']} the right name."
        )
        sentences = [
            _false_alarms(counts, "It", evaluation.fleet),
            _sensor_alarms(counts),
            _delay(counts),
            f"It was right on {right} {scored}.",
        ]
    else:
        headline = f"On random windows {subject} was right {right} the time, but this test flatters it."
        sentences = []
    account = " ".join(filter(None, [*sentences, _weakest(metrics["states"])]))
    return Conclusion(headline, account, METHODS[kind], _cautions(evaluation, model))


def healthy_time(counts: dict[str, Any]) -> str:
    return span(counts["healthy_days"] * 86_400, counts["healthy_rows"])


def _false_alarms(counts: dict[str, Any], subject: str, fleet: bool) -> str:
    if not counts["healthy_rows"]:
        return f"{subject} had no healthy running to count false alarms in."
    number = counted(counts["false_alarms"], "false alarm") if counts["false_alarms"] else "no false alarm"
    unit = "year" if counts["healthy_days"] >= 14 else "day"
    summed, each = (", summed over the assets", " for each asset") if fleet else ("", "")
    rate = f", or {rough(rate)} a {unit}{each}" if (rate := counts[f"false_alarms_per_{unit}"]) > 0 else ""
    return f"{subject} raised {number} in {healthy_time(counts)} of healthy running{summed}{rate}."


def _sensor_alarms(counts: dict[str, Any]) -> str:
    number = counts["sensor_alarms"]
    return f"{number:,} of them told of a failed sensor or logger." if number else ""


def _delay(counts: dict[str, Any]) -> str:
    delay = span(counts["median_delay_s"], counts["median_delay_rows"])
    return f"A typical alarm came {delay} after the fault began." if counts["events_caught"] else ""


def _weakest(states: dict[str, Any]) -> str:
    recalls = {state: scores["recall"] for state, scores in states.items() if state != NORMAL}
    if len(recalls) < 2 or min(recalls.values()) == 1:
        return ""
    fault = min(recalls, key=recalls.__getitem__)
    return f'The hardest fault was "{fault}", recognised in {percent(recalls[fault])} of its windows.'


def _cautions(evaluation: "Evaluation", model: "ModelResult") -> list[str]:
    cautions = []
    if model.unjudged:
        cautions.append(
            f"Too few examples to both learn and test: {listing(model.unjudged)}. "
            "Their windows are left out of the scores, but their events are counted."
        )
    unscored = model.answers["truth"][~model.answers["scored"]]
    unlearned = unscored.dropna()[lambda truths: ~truths.isin([*model.unjudged, UNKNOWN])]
    if len(unlearned):
        cautions.append(
            f"The scores leave out {counted(len(unlearned), 'window')} of {listing(sorted(set(unlearned)))}, "
            "since the fold that tested them had no example to learn from. Their events are counted."
        )
    made = sum(recording.generated for recording in evaluation.recordings)
    if made == len(evaluation.recordings):
        cautions.append("All these recordings are simulated or generated. Expect less on a real plant.")
    elif made:
        cautions.append(
            f"Every fold also trained on {counted(made, 'generated recording')}. Any that were made from "
            "the tested recordings carry something of them into training; --plant avoids that."
        )
    return cautions
