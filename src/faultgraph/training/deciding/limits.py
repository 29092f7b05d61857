"""Setting the limits within the false alarm budget, on windows that baselines and scorers had not seen."""

from itertools import takewhile
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit, stdtrit

from faultgraph.errors import InputError
from faultgraph.runtime.alarms.evidence import Evidence, Persistence
from faultgraph.runtime.scoring.decision import Distances, Limits, likeliest_fault
from faultgraph.training.pace import Pace

_KNOWN_KEPT = 0.975  # of the held-out windows given their own fault, the share that is not called unknown
_LEAST_NOVELTY = 0.25  # so that a known fault may come stronger than any example
_LENIENCY = 0.25  # with more, a gross new fault passes for a known one
# On the healthy distance, whose tail is estimated from few windows. It is wider where it overrules scorers.
_MARGIN_ALONE, _MARGIN = 1.1, 2.0
# Held-out weeks are more like the rest of their history than next year is, so the distance has a floor.
_LEAST_DISTANCE, _USUAL = 3.0, 0.98  # healthy spreads, and the share of healthy windows within them
_SCORERS_SHARE = 0.5  # of the false alarms a year
_ENOUGH_RECORDINGS = 20  # real ones; generated ones repeat their oddities, and would count them many times
# Of the faulty windows that a limit finds, the share that it still finds when it is extrapolated. No vote is
# ever 0, so a limit that reached too far would find none.
_FOUND_KEPT = 0.8
_OWN_PART = 1 / 3  # what a fault's own limit counts for beside the common one, as it rests on few runs
_HIGHEST_LIMIT = 0.8  # on the probability of `normal`
# Of the variance within a run. Scorers know the few runs that they saw better than the next.
_BETWEEN_RUNS = 0.5


class HeldOut(NamedTuple):
    """Windows in order of time, as stages that were fitted without them saw them."""

    table: pd.DataFrame  # with the columns of `Examples`
    labels: np.ndarray
    probabilities: np.ndarray
    distances: Distances

    def of(self, chosen: np.ndarray) -> "HeldOut":
        apart = Distances(*(distance[chosen] for distance in self.distances))
        return HeldOut(self.table[chosen], self.labels[chosen], self.probabilities[chosen], apart)

    def healthy(self, generated: bool = False) -> np.ndarray:
        """Those that look back on an event count only if there are few others."""
        chosen = (self.labels == 0) & (
            self.table["judged"] & (self.table["generated"] == generated)
        ).to_numpy()
        settled = chosen & ~self.table["recovering"].to_numpy()
        return settled if 2 * settled.sum() >= chosen.sum() else chosen

    def in_step(self) -> np.ndarray:
        """The real healthy windows that `diagnose` would cut."""
        return self.healthy() & self.table["in_step"].to_numpy()


def fit_limits(held: HeldOut, pace: Pace, rng: np.random.Generator, normal_bias: float = 0.0) -> Limits:
    if pace.budget.a_year:
        limits = _within_rate(held.of(held.in_step()), pace.budget.a_year, pace)
    else:
        limits = _within_share(held, pace.budget.share or 0.0, normal_bias, rng)
    right = (likeliest_fault(held.probabilities) == held.labels) & held.table["judged"].to_numpy()
    limits = limits.but(leniency=_LENIENCY)
    novelty = np.append(limits.novelty_of(held.distances)[right & (held.labels > 0)], 0)
    return limits.but(novelty=max(float(np.quantile(novelty, _KNOWN_KEPT)), _LEAST_NOVELTY))


def limits_anew(
    limits: Limits, probabilities: np.ndarray, distance: np.ndarray, table: pd.DataFrame, pace: Pace
) -> Limits:
    """No tighter than before, and wide enough for the healthy windows that these are of."""
    normal = limits.normal(probabilities)
    judged, share = ~np.isnan(normal) & table["in_step"].to_numpy(), pace.budget.share
    if not share or judged.sum() < 2:
        return limits
    probability = _extrapolated(normal[judged], table[judged], share) if limits.normal_probability else 0
    return limits.but(
        normal_probability=min(limits.normal_probability, probability),
        healthy_distance=max(
            limits.healthy_distance, _MARGIN_ALONE * float(np.quantile(distance[judged], 1 - share))
        ),
    )


def count_alarms(strength: np.ndarray, persistence: Persistence) -> int:
    """The alarms that windows of these strengths raise, one after the other."""
    alarms, reached = 0, 0
    for first in np.flatnonzero(strength > 1).tolist():
        if first >= reached:
            evidence, raised, reached = Evidence(), False, first
            while reached < len(strength) and (evidence.level or reached == first):
                evidence.add(float(strength[reached]), 1, persistence)
                raised, reached = raised or evidence.raised, reached + 1
            alarms += raised
    return alarms


def _within_rate(healthy: HeldOut, a_year: float, pace: Pace) -> Limits:
    """The tightest limits at which the scorers raise no more than their part of those alarms."""
    normal, distance = healthy.probabilities[:, 0], healthy.distances.healthy
    usual = float(np.quantile(np.append(distance, 0), _USUAL))
    limits = Limits(normal_probability=0, healthy_distance=max(usual, _LEAST_DISTANCE), novelty=1)
    if healthy.probabilities.shape[1] == 1:
        return limits

    def alarms(probability: float) -> int:
        strength = limits.but(normal_probability=probability).strength(normal, distance)
        return count_alarms(strength * (normal < probability), pace.persistence)

    chosen, *tighter = np.geomspace(1e-3, 0.5, 30).tolist()
    # Alarms that even the widest limit raises are too plain to be false: they are faults that nobody logged.
    allowed = alarms(chosen) + max(_SCORERS_SHARE * a_year * pace.years(len(normal)), 0.5)
    for probability in takewhile(lambda probability: alarms(probability) <= allowed, tighter):
        chosen = probability
    return limits.but(normal_probability=chosen)


def _within_share(held: HeldOut, rate: float, normal_bias: float, rng: np.random.Generator) -> Limits:
    """Limits under which at most about `rate` of the healthy windows are called faulty: of the real ones,
    and if those are few, of the generated ones too, which cover more kinds of weather and load.
    """
    distance, recording = held.distances.healthy, held.table["recording"].to_numpy()
    groups = [
        _Group(rows, np.unique(recording[rows], return_inverse=True)[1])
        for rows in map(held.healthy, (False, True))
        if rows.any()
    ]
    if not groups:
        raise InputError(
            "The recordings hold too little healthy time to learn what is normal: all its windows overlap. "
            "Add a healthy recording, or use a shorter --window."
        )
    if groups[0].recording.max() + 1 >= _ENOUGH_RECORDINGS:
        groups = groups[:1]
    if held.probabilities.shape[1] == 1:
        limit = max([1, *(_MARGIN_ALONE * group.quantile(distance, 1 - rate) for group in groups)])
        return Limits(normal_probability=0, healthy_distance=limit, novelty=1)
    limit = max([1, *(_MARGIN * group.quantile(distance, 1 - rate / 10) for group in groups)])
    normal = np.where(distance > limit, 0, held.probabilities[:, 0])  # those past it use up some of the rate
    common = [group.low_limit(normal, rate, rng) for group in groups]
    probability = min([0.5, *common])
    limits = Limits(normal_probability=probability, healthy_distance=limit, novelty=1)
    if len(apart := held.probabilities[held.in_step(), 0]) >= 1 / rate:
        of_groups = [
            _fault_limits(held.probabilities, *pair, rate, rng) for pair in zip(groups, common, strict=True)
        ]
        # Where the blend leans to `normal`, the odds are even at a higher probability.
        most = np.clip(expit(normal_bias), 0.5, _HIGHEST_LIMIT)
        return limits.but(fault_factors=np.min(of_groups, axis=0).clip(max=most) / (probability + 1e-9))
    if len(apart) > 1:
        found = np.append(held.probabilities[held.labels > 0, 0], 0)
        least = float(np.quantile(found[found <= probability], _FOUND_KEPT))
        probability = min(probability, max(_extrapolated(apart, held.table[held.in_step()], rate), least))
    return limits.but(normal_probability=probability)


def _fault_limits(
    probabilities: np.ndarray, group: "_Group", common: float, rate: float, rng: np.random.Generator
) -> np.ndarray:
    """Each fault's limit (state,): the `common` one, drawn to that of the windows that look most like it.

    Under one limit for all, a run that looks like one fault would hide the slight cases of every other.
    Seldom do all faults use up their part of the rate, so each gets more than an even part.
    """
    likeliest, states = likeliest_fault(probabilities), probabilities.shape[1]
    of_faults = (np.where(likeliest == state, probabilities[:, 0], 1) for state in range(states))
    own = [group.low_limit(normal, rate / (states - 1) ** 0.5, rng) for normal in of_faults]
    shared, *odds = logit(np.clip([common, *own], 1e-9, 0.99))
    return expit(shared + _OWN_PART * (np.array(odds) - shared))


def _extrapolated(probabilities: np.ndarray, table: pd.DataFrame, rate: float) -> float:
    """What a new healthy window falls below at that rate, by Student's prediction bound on the log odds.

    It serves where the windows are so few that even their lowest is not rare enough.
    """
    odds, count = logit(probabilities.clip(1e-6, 1 - 1e-6)), len(probabilities)
    variance = odds.var(ddof=1) * (1 + 1 / count + _BETWEEN_RUNS / table["recording"].nunique())
    return float(expit(odds.mean() + stdtrit(count - 1, rate) * np.sqrt(variance)))


class _Group(NamedTuple):
    """Healthy windows that a limit is set on."""

    rows: np.ndarray
    recording: np.ndarray  # of each, numbered from 0

    def quantile(self, values: np.ndarray, share: float) -> float:
        return float(self._quantiles(values, share, np.ones((1, self.recording.max() + 1)))[0])

    def low_limit(self, values: np.ndarray, rate: float, rng: np.random.Generator) -> float:
        """A value that about `rate` of new healthy windows fall below.

        Few windows understate a tail, so the share is lowered as in conformal prediction. Among few
        recordings the oddest would settle the quantile alone, so its geometric mean over resamples is taken.
        """
        share, count = max(rate - (1 - rate) / len(self.recording), 1e-9), self.recording.max() + 1
        resampled = self._quantiles(values, share, rng.multinomial(count, np.full(count, 1 / count), 200))
        typical = float(np.exp(np.log(resampled + 1e-9).mean()))
        return min(typical, self.quantile(values, 2 * share if share < 0.5 else 1))

    def _quantiles(self, values: np.ndarray, share: float, drawn: np.ndarray) -> np.ndarray:
        """One for each row of `drawn`, which says how often each recording counts, whatever its length."""
        order = np.argsort(healthy := values[self.rows])
        weights = np.cumsum((drawn / np.bincount(self.recording))[:, self.recording[order]], axis=1)
        return healthy[order][(weights >= share * weights[:, -1:] - 1e-12).argmax(1)]
