"""How far each rule is trusted (Eqs. 21 to 23)."""

from datetime import datetime

from faultgraph.plant.schema import RuleRecord

STABLE, DOUBTFUL = 0.9, 0.6
UNTESTED_WEIGHT = (STABLE + DOUBTFUL) / 2


def standing(confidence: float | None) -> str:
    """`stable` rules guide in full, `weighted` ones by their confidence, `doubtful` ones want an update."""
    if confidence is None:
        return "untested"
    return "stable" if confidence > STABLE else "doubtful" if confidence < DOUBTFUL else "weighted"


def weigh(
    old: RuleRecord, matched: float, total: float, now: datetime | None, half_life_days: float
) -> RuleRecord:
    """Add new samples to the evidence. `now` is the time of the newest data, never the clock."""
    days = max((now - old.updated).total_seconds(), 0) / 86400 if now and old.updated else 0.0
    decay = 0.5 ** (days / half_life_days)
    if total == 0:
        faded = round(decay * old.matched / old.total, 4) if old.total else None
        return old.model_copy(update={"confidence": faded})
    matched, total = matched + decay * old.matched, total + decay * old.total
    updated = max(filter(None, (now, old.updated)), default=None)
    return RuleRecord(
        matched=round(matched, 2),
        total=round(total, 2),
        updated=updated,
        confidence=round(matched / total, 4),
    )
