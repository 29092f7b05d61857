"""How often generated episodes keep the rules that their real fault kept."""

from collections import Counter

import numpy as np

from faultgraph.synthesis.learned.rules import excess
from faultgraph.synthesis.learned.stretches import Stretches, by_asset
from faultgraph.synthesis.learned.transplanting import Change, Transplanter
from faultgraph.synthesis.result import RuleCount

TRUSTED = 0.6  # the confidence from which a rule judges (Eq. 23)


class Verdicts:
    def __init__(self, transplanter: Transplanter) -> None:
        self._transplanter, self._matched, self._total = transplanter, Counter[str](), Counter[str]()

    def add(self, laid: Stretches, real: Stretches, change: Change, *others: Change) -> None:
        """Judge the last window of each stretch that has one fault, in the place where it really was."""
        alone = np.all(
            [change.source >= 0, *(np.isnan(other.values).all((1, 2)) for other in others)], axis=0
        )
        expected = np.empty((len(alone), len(self._transplanter.rules(laid.asset[0]).names)))
        for name, places in by_asset(real.asset):
            expected[places] = change.size[places, None] * self._residuals(real.at(places), name)[0]
        for name, places in by_asset(laid.asset):
            if len(judged := places[alone[places]]):
                found, tolerance = self._residuals(laid.at(judged), name)
                held = (excess(found / tolerance, expected[judged] / tolerance) == 0).sum(0)
                rules = self._transplanter.rules(name)
                for rule in np.flatnonzero(rules.confidence >= TRUSTED):
                    self._matched[rules.names[rule]] += int(held[rule])
                    self._total[rules.names[rule]] += len(judged)

    def by_rule(self) -> dict[str, RuleCount]:
        return {rule: RuleCount(self._matched[rule], total) for rule, total in self._total.items()}

    def _residuals(self, stretches: Stretches, asset: str) -> tuple[np.ndarray, np.ndarray]:
        """And their tolerances."""
        baselines, rules = self._transplanter.baselines, self._transplanter.rules(asset)
        levels, mode = baselines.levels(stretches.signals)[:, -1], baselines.modes(stretches)[:, -1]
        return rules.residuals(rules.completed(levels), mode), rules.tolerance[mode]
