"""How well each rule holds on recordings."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from faultgraph.data import Recording
from faultgraph.plant.fitting.conflicts import conflict_table
from faultgraph.plant.fitting.identification.steps import identify
from faultgraph.plant.fitting.samples import HealthySamples, healthy_samples
from faultgraph.plant.graph.knowledge import KnowledgeGraph
from faultgraph.plant.recorded import by_asset, recorded_sensors
from faultgraph.plant.rules.confidence import standing
from faultgraph.plant.schema import Plant


@dataclass(frozen=True)
class Check:
    rules: pd.DataFrame  # rule, unit, bias, scatter, tolerance, matched, total, confidence, standing
    conflicts: pd.DataFrame  # recording, start, end, rule, residual, unit, tolerances, finding, suspect
    absent: list[str]  # the plant's sensors that no recording has
    hours: float  # of healthy time


def check_plant(plant: Plant, recordings: Sequence[Recording]) -> Check:
    """Test the rules on the time that is logged as healthy. Each asset's substation is identified first."""
    assets = list(by_asset(recordings).values()) if plant.substations and recordings else [recordings]
    checks = [check_samples(*take_samples(identify(plant, of_asset), of_asset)) for of_asset in assets]
    if len(checks) == 1:
        return checks[0]
    pooled = dict.fromkeys(("bias", "scatter", "tolerance"), "median") | {"matched": "sum", "total": "sum"}
    rules = (
        pd.concat(one.rules for one in checks)
        .groupby(["rule", "unit"], sort=False, as_index=False)
        .agg(pooled)
    )
    absent = [name for name in plant.sensors if all(name in one.absent for one in checks)]
    conflicts = pd.concat([one.conflicts for one in checks], ignore_index=True)
    return Check(_with_standing(rules), conflicts, absent, sum(one.hours for one in checks))


def take_samples(plant: Plant, recordings: Sequence[Recording]) -> tuple[KnowledgeGraph, HealthySamples]:
    """The plant as seen through the recordings' sensors, and their healthy time."""
    graph = KnowledgeGraph(plant, recorded_sensors(plant, recordings) if recordings else None)
    return graph, healthy_samples(recordings, plant, graph.sensors, graph.rules)


def check_samples(graph: KnowledgeGraph, samples: HealthySamples) -> Check:
    residuals, allowed = samples.residuals(graph.rules), samples.tolerances(graph.rules)
    tested = np.isfinite(residuals + allowed)
    seen = pd.DataFrame(np.where(tested, residuals, np.nan))
    table = pd.DataFrame(
        {
            "rule": [rule.name for rule in graph.rules],
            "unit": [rule.unit for rule in graph.rules],
            "bias": seen.mean(),
            "scatter": seen.std(),
            "tolerance": pd.DataFrame(allowed).mean(),
            "matched": (abs(residuals) <= allowed).sum(0),
            "total": tested.sum(0),
        }
    )
    absent = [name for name in graph.plant.sensors if name not in samples.sensors]
    return Check(
        _with_standing(table),
        conflict_table(samples, graph, residuals, allowed),
        absent,
        float(samples.table["hours"].sum()),
    )


def _with_standing(rules: pd.DataFrame) -> pd.DataFrame:
    confidence = rules["matched"] / rules["total"]
    return rules.assign(
        confidence=confidence, standing=[standing(None if np.isnan(one) else one) for one in confidence]
    )
