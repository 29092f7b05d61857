"""A diagnosis in a headline and a few sentences."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from faultgraph.data import NO_DATA, NORMAL, UNFAMILIAR, UNKNOWN
from faultgraph.data.names import counted
from faultgraph.diagnosis.costs import wasted
from faultgraph.register.alarm import ALL_ASSETS
from faultgraph.register.lines import UNLIKE_PEERS
from faultgraph.report.alarms import ShownAlarm
from faultgraph.report.news import news_of
from faultgraph.report.words import in_words, moment, percent, span
from faultgraph.runtime.alarms.statement import PROBLEMS

if TYPE_CHECKING:
    from faultgraph.diagnosis.result import Diagnosis

_NOT_FAULTY = NORMAL, NO_DATA, UNFAMILIAR
_CHANCE = 0.02  # of healthy windows may look faulty, or twice as many as did in training


def headline(diagnosis: "Diagnosis", alarms: Sequence[ShownAlarm]) -> str:
    answers = diagnosis.windows["fault"].value_counts(normalize=True)
    standing = [alarm for alarm in alarms if alarm.record.standing and alarm.record.event is None]
    if diagnosis.daily and (told := _news(diagnosis, alarms)):
        return told
    if all(alarm.line["fault"] in PROBLEMS for alarm in alarms):
        if answers.get(NO_DATA, 0) >= 0.5 or (answers.empty and not alarms):
            return "Too many readings are missing to judge these recordings."
        if answers.get(NO_DATA, 0) + answers.get(UNFAMILIAR, 0) >= 0.5:
            return "Most of this time could not be judged: the model has not seen such conditions."
    if diagnosis.model.fleet and (assets := {alarm.asset for alarm in standing} - {ALL_ASSETS}):
        need = f"{len(assets):,} of {counted(len(diagnosis.ranking), 'asset')} need{'s' * (len(assets) == 1)}"
        return f"{need} a visit. {_start_with(diagnosis, standing)}"
    if standing:
        verb = "is" if len(standing) == 1 else "are"
        return (
            f"{counted(len(standing), 'alarm')} {verb} open: {in_words(alarm.title for alarm in standing)}."
        )
    if unseen := diagnosis.unseen if diagnosis.model.fleet or diagnosis.daily else None:
        return f"No alarm is open, but nothing is known of {in_words(unseen)}."
    if signs := _signs(diagnosis, bool(alarms)):
        return signs
    if alarms:
        faults = Counter(alarm.title for alarm in alarms)
        commonest = sorted(faults.elements(), key=lambda fault: -faults[fault])
        return f"No alarm is open. {len(alarms):,} came and went: {in_words(commonest)}."
    return "No alarm was raised."


def account(diagnosis: "Diagnosis", alarms: Sequence[ShownAlarm]) -> str:
    windows, names = diagnosis.windows, [asset.name for asset in diagnosis.assets]
    wasting = _wasting(diagnosis)
    if windows.empty:
        return " ".join([*wasting, "There were no new readings that fill a window."])
    answers, noun = (
        windows["fault"].value_counts(normalize=True),
        "asset" if diagnosis.model.fleet else "recording",
    )
    where = counted(len(names), noun) if names[1:] else names[0]
    if not names[1:] and (files := windows["recording"].nunique()) > 1:
        where = f"{files:,} files that follow on from each other"
    period = f"from {moment(windows['start'].min())} to {moment(windows['end'].max())}"
    sentences = [
        *wasting,
        f"In {where}, {period}, {percent(answers.get(NORMAL, 0))} of the time looked normal.",
    ]
    if gaps := [
        own.times[row] - own.times[row - 1] - own.step
        for own in diagnosis.recordings
        for row, _ in own.stretches()[1:]
        if own.times is not None and own.step
    ]:
        lasting = span(sum(gap.total_seconds() for gap in gaps))
        sentences.append(f"That leaves out {counted(len(gaps), 'gap')} in the readings, of {lasting} in all.")
    if NO_DATA in answers:
        sentences.append(f"For {percent(answers[NO_DATA])} of the time there were too few readings to tell.")
    if not alarms and set(answers.index) - {*_NOT_FAULTY}:
        sentences.append("No sign of a fault lasted long enough for an alarm.")
    if not diagnosis.daily and 0 < (ended := sum(not alarm.line["open"] for alarm in alarms)) < len(alarms):
        sentences.append(f"{counted(ended, 'earlier alarm')} {'has' if ended == 1 else 'have'} ended.")
    if diagnosis.model.fleet and (unlike := (diagnosis.ranking["fault"] == UNLIKE_PEERS).sum()):
        sentences.append(
            f"{counted(unlike, 'asset')} {'has' if unlike == 1 else 'have'} always been unlike the others."
        )
    return " ".join(sentences)


def _news(diagnosis: "Diagnosis", alarms: Sequence[ShownAlarm]) -> str:
    new, ended, standing = map(len, news_of(alarms))
    if not (new or ended or standing):
        return ""
    parts = [
        f"{counted(new, 'new alarm')}" if new else "No new alarm",
        *[f"{ended:,} ended"] * bool(ended),
        *[f"{standing:,} still open"] * bool(standing),
        *[counted(len(diagnosis.unseen), "silent asset")] * bool(diagnosis.unseen),
    ]
    is_open = [alarm for alarm in alarms if alarm.record.standing and alarm.record.event is None]
    return f"{', '.join(parts)}. {_start_with(diagnosis, is_open) if is_open else ''}".strip()


def _start_with(diagnosis: "Diagnosis", standing: Sequence[ShownAlarm]) -> str:
    first = standing[0]
    if first.asset == ALL_ASSETS or not diagnosis.model.fleet:
        return f"Start with the {first.title}." if first.asset == ALL_ASSETS else f"Start with {first.title}."
    return f"Start with {first.asset}: {first.title}."


def _wasting(diagnosis: "Diagnosis") -> list[str]:
    """Of a fleet's open alarms together. A single plant's cards say it."""
    if not diagnosis.model.fleet:
        return []
    ranking, lost = diagnosis.ranking, int(diagnosis.ranking["supply_lost"].sum())
    total = {**ranking.iloc[0], **ranking.filter(like="_a_day").sum()}
    sentences = [f"{counted(lost, 'asset')} {'has' if lost == 1 else 'have'} a loss of supply."] * bool(lost)
    if a_day := wasted(total, a_day=True):
        sentences.append(f"The open faults waste {a_day} a day.")
    return sentences


def _signs(diagnosis: "Diagnosis", had_alarms: bool) -> str:
    """Faulty windows that raised no alarm: at the very end, or too many to be chance."""
    faults = diagnosis.windows["fault"]
    faulty, assets = ~faults.isin(_NOT_FAULTY), diagnosis.window_details["asset"]
    if diagnosis.pending and not diagnosis.model.fleet:  # in a fleet, some asset always ends so
        last = faults[faulty & assets.isin(diagnosis.pending)].groupby(assets, observed=True).last()
        if len(last):
            suspects = in_words(map(_a_fault, last.unique()))
            return f"No alarm is open yet, but the last readings look like {suspects}."
    if not had_alarms and faulty.mean() > max(_CHANCE, 2 * diagnosis.model.trust.false_alarms):
        likeliest = _a_fault(faults[faulty].mode()[0])
        return f"Nothing lasted long enough for an alarm, but there were signs of {likeliest}."
    return ""


def _a_fault(fault: str) -> str:
    return "an unknown fault" if fault == UNKNOWN else fault
