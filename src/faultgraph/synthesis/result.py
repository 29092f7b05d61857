"""What generation hands back."""

from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from faultgraph.data import Recording
from faultgraph.plant import Plant

# Why an episode is dropped
BREAKS_RULE, UNSEEN, IMPOSSIBLE = "broke a rule", "showed in no sensor", "went out of range"


class RuleCount(NamedTuple):
    matched: int  # episodes in which the rule held
    total: int  # episodes that put it to the test


@dataclass(frozen=True)
class Synthesis:
    method: str
    recordings: list[Recording]
    origins: dict[str, tuple[str, ...]]  # for each generated recording, the real ones that it was built on
    made: int  # episodes, the dropped ones included
    dropped: dict[tuple[str, str], int]  # by state and reason
    warnings: list[str]
    verdicts: dict[str, RuleCount] = field(default_factory=dict)  # by rule, over all that were made
    heat_balance: float | None = None  # the share of readings within 5%, before any were dropped
    losses: pd.DataFrame | None = None  # of a GAN's training, step by step
    collapsed: list[str] = field(default_factory=list)  # states for which a GAN gives too little variety
    plants: dict[str, Plant] = field(default_factory=dict)  # identified, by the name of a real recording
    confidence: dict[str, float] = field(default_factory=dict)  # by rule, where no simulator was used
