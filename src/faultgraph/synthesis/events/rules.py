"""One asset's knowledge graph: its baseline's relations as rules, and those of its plant file, if any."""

import numpy as np

from faultgraph.runtime.baselines.relations import DENSE, SPARSE
from faultgraph.runtime.baselines.summaries import LEVEL, SPREAD
from faultgraph.synthesis.events.baselines import Baselines
from faultgraph.synthesis.rule_set import RuleSet


def learned_rules(baselines: Baselines, name: str) -> RuleSet:
    """Each signal has two rules, its sparse relation and its dense one.

    A learned rule's confidence is the share of its signal's healthy variance that it explains in time that it
    was not fitted on.
    """
    asset, sensors, place = baselines.assets[name], baselines.sensors, baselines.features.place
    baseline, terms = asset.baselines[0], baselines.terms(name)
    relations, count, names = baseline.relations, terms.signals, sensors.signal_names
    sparse, dense = relations.weights[SPARSE], relations.weights[DENSE]

    def of_rules(table: np.ndarray, summary: str) -> np.ndarray:
        return np.concatenate([table[:count, place(channel, summary)] for channel in (SPARSE, DENSE)])

    wander, swing = of_rules(baseline.scale, LEVEL), np.exp(of_rules(baseline.centre, SPREAD))
    present = asset.screen.used[list(map(sensors.names.index, names))]
    tolerance = wander * relations.spread[:, [SPARSE, DENSE]].reshape(len(sparse), -1)
    confidence = np.nan_to_num(1 - wander**2 - swing**2).clip(0) * np.tile(present, 2)
    partners = (sparse[:, count : 2 * count] != 0).any(0) & ~np.eye(count, dtype=bool)
    from_partners = [
        f"{signal} from {', '.join(np.array(names)[read]) or 'its mean'}"
        for signal, read in zip(names, partners.T, strict=True)
    ]
    from_all = [f"{signal} from all other sensors" for signal in names]

    # A plant's rules read degrees, where the signals hold an angle's sine.
    written, edges = asset.plant.rules if asset.plant and not sensors.angles else [], partners | partners.T
    for rule in written:
        edges[np.ix_(rule.columns, rule.columns)] = True
    written_tolerance = baseline.scale[count : count + len(written), place(0, LEVEL)]
    return RuleSet(
        names=from_partners + from_all + [rule.name for rule in written],
        confidence=np.append(confidence, [rule.confidence for rule in written]),
        tolerance=np.hstack([tolerance, np.tile(written_tolerance, (len(sparse), 1))]),
        weights=np.concatenate([sparse, np.pad(dense, ((0, 0), (count, 0), (0, 0)))], axis=2),
        edges=edges,
        centre=terms.centre,
        scale=terms.scale,
        wander=baseline.scale[:count, place(0, LEVEL)],  # about what the context says
        context=terms.context,
        implied=terms.implied,
        written=written,
        plant=asset.plant.plant if asset.plant else None,
        sensors=sensors.names,
        step_s=sensors.step_s,
    )
