"""A rule: something that holds between sensors while the plant is healthy."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from faultgraph.plant.arrays import Array, like, namespace, plain
from faultgraph.plant.rules.confidence import UNTESTED_WEIGHT
from faultgraph.plant.signals.signal import (
    HOUR_S,
    UNTIMED_STEP_S,
    Premise,
    Readings,
    Signal,
    rows_needed,
    work_out,
)

SETTLING_S = 2700.0  # in this time a network's pipes and radiators forget what came before the first row
ALLOWED_K = 0.8  # between two sound thermometers


@dataclass(frozen=True, eq=False)
class Rule:
    """Its residual is near zero on a healthy plant, in `unit`, and within `allowed` while the rule holds."""

    name: str
    kind: str
    components: tuple[str, ...]
    unit: str
    signal: Signal = field(repr=False)
    allowed: Signal = field(repr=False)
    wording: tuple[str, str] = field(repr=False)  # above zero and below; "{}" stands for the amount
    sensors: tuple[str, ...] = ()
    columns: tuple[int, ...] = field(default=(), repr=False)
    confidence: float = UNTESTED_WEIGHT
    standing: str = "untested"
    # A rule with a duration has as its residual only what has lasted that long. So a row beyond the
    # tolerance says that the rule has been broken since `duration_s` before it.
    duration_s: float = 0.0

    @property
    def premises(self) -> frozenset[Premise]:
        return self.signal.premises

    def memory(self, step_s: float | None = None) -> int:
        """How many earlier rows can bear on a row's residual."""
        return memory([self], step_s)

    def residual(self, values: Array, step_s: float | None = None) -> Array:
        """(..., row, sensor) to (..., row); see `residuals`."""
        return residuals([self], values, step_s)[..., 0]

    def sentence(self, residual: float) -> str:
        """What a residual of this size means, in an engineer's words."""
        size = np.format_float_positional(abs(residual), precision=2, fractional=False, trim="-")
        return self.wording[int(residual < 0)].replace("{}", f"{size} {self.unit}".strip(), 1)


def named_rule(
    kind: str,
    subject: str,
    components: Sequence[str],
    unit: str,
    signal: Signal,
    allowed: Signal,
    wording: str,
) -> Rule:
    """A rule named for its kind and subject. In `wording`, "<more|less>" goes by the residual's sign."""
    before, _, rest = wording.partition("<")
    choice, _, after = rest.partition(">")
    above, _, below = choice.partition("|")
    name = f"{kind.replace('_', ' ')} at {subject}"
    sentences = before + above + after, before + below + after
    return Rule(name, kind, tuple(dict.fromkeys(components)), unit, signal, allowed, sentences)


def memory(rules: Sequence[Rule], step_s: float | None = None) -> int:
    """How many earlier rows can bear on any of the rules' residuals."""
    return max(rows_needed([rule.signal for rule in rules], step_s or UNTIMED_STEP_S), default=0)


def residuals(
    rules: Sequence[Rule],
    values: Array,
    step_s: float | None = None,
    *,
    skip_start: bool = False,
    clock: np.ndarray | float | None = None,
) -> Array:
    """All residuals, (..., row, rule), of an array or tensor (..., row, sensor) in the users' units.

    The columns are those given to `derive_rules`, and the rows are `step_s` apart. A residual is NaN in a
    row where one of its sensors is. The plant is taken to have been steady before the first row, which
    can put a rule that remembers off by a few kelvin. With `skip_start` it is NaN instead, for up to 45
    minutes after the first row or a long gap. `clock` (...) is the hour of the week at the last row, from
    Monday at midnight. Without it, the rule on the hours of a setback has no residual.
    """
    found = _stacked(rules, [rule.signal for rule in rules], values, step_s, clock)
    if not skip_start or 0 in found.shape:
        return found
    present, step_s = np.isfinite(plain(values)), step_s or UNTIMED_STEP_S
    remembered = zip(rules, rows_needed([rule.signal for rule in rules], step_s), strict=True)
    settled = np.stack([_is_settled(rule, rows, present, step_s) for rule, rows in remembered], -1)
    return namespace(found).where(like(settled, found) > 0, found, np.nan)


def _is_settled(rule: Rule, remembered: int, present: np.ndarray, step_s: float) -> np.ndarray:
    """(..., row): whether the rule's sensors were read at least the settling time ago, within its memory."""
    settling = min(remembered, int(SETTLING_S / step_s))
    rows = np.arange(present.shape[-2])
    latest = np.maximum.accumulate(np.where(present[..., list(rule.columns)].all(-1), rows, -1), axis=-1)
    latest = latest[..., (rows - settling).clip(0)]
    return (rows >= settling) & (latest >= (rows - remembered).clip(0))


def tolerances(rules: Sequence[Rule], values: Array, step_s: float | None = None) -> Array:
    """How large each residual may be, once its noise is averaged out, before its rule is broken."""
    return _stacked(rules, [rule.allowed for rule in rules], values, step_s)


def _stacked(
    rules: Sequence[Rule], signals: list[Signal], values: Array, step_s: float | None, clock: Any = None
) -> Array:
    xp = namespace(values)
    values = values * 1.0  # whole numbers become floats
    if not rules or 0 in values.shape:
        return like(np.zeros((*values.shape[:-1], len(rules))), values)
    step_s, hours = step_s or UNTIMED_STEP_S, np.array(np.nan)
    if clock is not None:
        hours = np.add.outer(clock, np.arange(1 - values.shape[-2], 1) * step_s / HOUR_S).round(6) % 168
    readings = Readings.of(values, step_s, hours)
    with np.errstate(all="ignore"):  # absurd readings may overflow
        stacked = xp.stack(work_out(signals, readings), -1)
    if readings.present.all():
        return stacked
    known = np.stack([readings.present[list(rule.columns)].all(0) for rule in rules], -1)
    return xp.where(like(known, stacked) > 0, stacked, np.nan)
