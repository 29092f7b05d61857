"""Why an alarm was raised: its sensors, its component and the rules that broke, as an engineer would say."""

from typing import NamedTuple

import numpy as np

from faultgraph.data import spell_sensor
from faultgraph.data.names import listing
from faultgraph.runtime.alarms import RULE_BROKEN, SENSOR_DEAD, Alarm, Sighting
from faultgraph.runtime.arrays import mean_of_present, trimmed_mean
from faultgraph.runtime.expected import expected
from faultgraph.runtime.model import Model, Spans
from faultgraph.runtime.relations import CONTEXT
from faultgraph.runtime.summaries import LEVEL, LOOK_BACK, SPREAD, TRIMMED_LEVEL

_MOST_SENSORS, _MOST_RULES = 3, 2
_SUSPECTS = 12  # sensors that are tried by mending them; the others stand too near their healthy values
_WORTH_NAMING = 0.25  # of the first sensor's part
_CONTEXT_LEAVES = 0.4  # of the departure, at most, once a context sensor is mended
_CLEAR = 4.0  # healthy spreads


class Explanation(NamedTuple):
    component: str | None
    sensors: tuple[str, ...]  # the most telling first
    rules: tuple[str, ...]
    findings: tuple[str, ...]  # a clause for each sensor and rule
    baseline: int = 0  # the number of the asset's baseline that it was measured against
    channel: int | None = None  # the relation that the first sensor departs from


class _Window(NamedTuple):
    """One window of an alarm, as the model saw it."""

    model: Model
    asset: str
    clock: float
    readings: np.ndarray  # (span, sensor), the trusted ones
    rules: np.ndarray | None  # (span, rule)
    rows: int  # those that it is judged by, less any from before the alarm began

    @classmethod
    def of(cls, model: Model, asset: str, alarm: Alarm, sighting: Sighting) -> "_Window":
        screened, rules = model.screen(Spans(asset, sighting.span[None], np.array([sighting.clock])))
        lasted = (
            round((sighting.end - alarm.start) / (sighting.end - sighting.start) * (model.window - 1)) + 1
        )
        rows = int(np.clip(lasted, model.window, model.window * (LOOK_BACK if model.layout.seasonal else 1)))
        return cls(
            model, asset, sighting.clock, screened.readings[0], None if rules is None else rules[0], rows
        )

    def against(self, baseline: int) -> tuple[np.ndarray, np.ndarray]:
        """The typical expected value and departure from it, (channel, sensor), where the departure shows."""
        own = self.model.asset(self.asset).baselines[baseline]
        value, departure, _ = expected(self.model, own, self.readings, self.clock, self.rows)
        # A fault that shows only while the plant runs is not to be averaged with its stand-still.
        size = np.abs(departure)
        showing = size >= trimmed_mean(size.reshape(1, self.rows, -1)).reshape(size.shape[1:]) / 2
        typical = (mean_of_present(np.where(showing, part, np.nan)[None])[0] for part in (value, departure))
        return next(typical), next(typical)


def explain(model: Model, asset: str, alarm: Alarm) -> Explanation:
    """Explain an alarm from the window that showed its fault most clearly."""
    with np.errstate(all="ignore"):
        if alarm.subjects:
            return _explain_problem(model, asset, alarm)
        window = _Window.of(model, asset, alarm, alarm.clearest)
        seen = model.see(Spans(asset, window.readings[None], np.array([window.clock])))
        features, baseline = np.nan_to_num(seen.features[0]), int(seen.baseline[0])
        component = _component(model, alarm)
        sensors = _telling_sensors(window, baseline, features, alarm.fault, component)
        rules = _broken_rules(window, baseline, features, component)
        sensors[1:] = [sensor for sensor in sensors[1:] if _stands_out(window, baseline, features, sensor)]
        against = window.against(baseline)
        channels = [_channel(window, baseline, features, sensor) for sensor in sensors]
        findings = [
            _finding(window, baseline, features, against, *pair)
            for pair in zip(sensors, channels, strict=True)
        ]
    names = tuple(model.sensors.names[sensor] for sensor in sensors)
    return Explanation(component, names, tuple(rules), (*findings, *rules.values()), baseline, channels[0])


def severity(model: Model, asset: str, alarm: Alarm, why: Explanation, sighting: Sighting) -> float:
    """How far the first sensor was from its expected value in that window, in its own unit."""
    if why.channel is None:
        return np.nan
    with np.errstate(all="ignore"):
        _, departure = _Window.of(model, asset, alarm, sighting).against(why.baseline)
    return float(f"{departure[why.channel, model.sensors.names.index(why.sensors[0])]:.3g}")


class Assessed(NamedTuple):
    component: str | None
    size: str = ""  # in physical terms, such as "UA down 48%"
    check: str = ""  # what to look at on site
    alike: tuple[str, ...] = ()  # other faults that the sensors cannot tell from it


def assessed(model: Model, asset: str, alarm: Alarm, why: Explanation, sighting: Sighting) -> Assessed:
    """What the plant file, if there is one, makes of a named fault's rows up to that window."""
    plant = model.asset(asset).plant
    if not plant or alarm.fault not in model.states:
        return Assessed(why.component)
    from faultgraph.plant import assess

    window = _Window.of(model, asset, alarm, sighting)
    lasted = int(min(alarm.named * model.window, model.span)) or 1
    rows = lasted if sighting.end == alarm.end else window.rows
    found = assess(
        plant.plant, alarm.fault, window.readings[-rows:], plant.sensors, model.sensors.step_s, why.component
    )
    # Where the size is only a rule's sentence, the findings have it already.
    size = found.size if plant.plant.substations else ""
    return Assessed(
        why.component or found.component, size, found.check, found.alike if plant.plant.substations else ()
    )


def _explain_problem(model: Model, asset: str, alarm: Alarm) -> Explanation:
    names, plant = model.sensors.names, model.asset(asset).plant
    if alarm.fault == RULE_BROKEN and plant:
        residuals = _Window.of(model, asset, alarm, alarm.latest).rules
        assert residuals is not None
        sizes = dict(zip(plant.rule_names, plant.misses(residuals[-model.window :]), strict=True))
        rules = [rule for rule in plant.rules if rule.name in alarm.subjects][:_MOST_RULES]
        sensors = tuple(dict.fromkeys(names[column] for rule in rules for column in rule.columns))
        findings = tuple(rule.sentence(sizes[rule.name]) for rule in rules)
        return Explanation(
            next(iter(rules[0].components), None),
            sensors[:_MOST_SENSORS],
            tuple(rule.name for rule in rules),
            findings,
        )
    if len(alarm.subjects) > _MOST_SENSORS:
        verb = "give no readings" if alarm.fault == SENSOR_DEAD else "are frozen"
        return Explanation(None, alarm.subjects, (), (f"{listing(alarm.subjects, _MOST_SENSORS)} {verb}",))
    found = []
    for name in alarm.subjects:
        level = trimmed_mean(alarm.latest.span[None, -model.window :])[0, names.index(name)]
        state = (
            "gives no readings"
            if alarm.fault == SENSOR_DEAD
            else f"is frozen at {_reading(model, name, level)}"
        )
        found.append(f"{spell_sensor(name)} {state}")
    return Explanation(None, alarm.subjects, (), tuple(found))


def _component(model: Model, alarm: Alarm) -> str | None:
    sites = zip(model.scorers.sites, alarm.sites, strict=True)
    own = {component: share for (fault, component), share in sites if fault == alarm.fault}
    return max(own, key=own.__getitem__, default=None)


def _telling_sensors(
    window: _Window, baseline: int, features: np.ndarray, fault: str, component: str | None
) -> list[int]:
    """Put each sensor's expected values in place of its readings, and see how much of the alarm goes.

    Two things can go: the odds of the fault against `normal`, and the departure from healthy values.
    The faulty sensor takes its traces in all the others' residuals with it, and so outranks them.
    """
    model, asset = window.model, window.model.asset(window.asset)
    present = ~np.isnan(window.readings[-model.window :]).all(0)
    outlying = np.where(present, _departure(features[: len(present)]), -1)
    suspects = np.argsort(-outlying, kind="stable")[: min(_SUSPECTS, max(present.sum(), 1))].tolist()
    trials = np.repeat(window.readings[None], len(suspects) + 1, axis=0)
    own = asset.baselines[baseline]
    mended = expected(model, own, window.readings, window.clock, model.span).value[:, own.relations.best]
    trials[np.arange(1, len(trials)), :, suspects] = (
        mended[:, suspects].T if model.layout.seasonal else np.nan
    )
    rules = asset.rule_residuals(trials, model.sensors.step_s)
    seen = model.features((own,), model.sensors.signals(trials), rules, np.full(len(trials), window.clock))
    left = np.nan_to_num(seen.unwidened)
    if model.layout.seasonal and (profiles := model.decision.profiles):
        measures = [np.sqrt(_departure(profiles.spreads(left) / profiles.spread[0]))]
    else:
        measures = [_departure(left).sum(1)]
    if fault in model.states:
        odds = np.log(model.decision.blend(model.scorers(seen.features)))
        measures.append(odds[:, model.states.index(fault)] - odds[:, 0])
    parts = np.sum([(m[0] - m[1:]) / max(abs(m[0]), 1) for m in measures], axis=0)
    # Most faults look a little like other weather, so a context sensor must account for nearly all.
    excused = np.isin(suspects, own.relations.terms.context) & (
        measures[0][1:] > _CONTEXT_LEAVES * measures[0][0]
    )
    excused |= np.isin(suspects, _cleared_by_plant(window, component))
    parts[excused] = np.minimum(parts[excused], 0.5 * np.max(parts[~excused], initial=0))
    first, *others = np.argsort(-parts, kind="stable")[:_MOST_SENSORS].tolist()
    return [
        suspects[n] for n in [first, *(n for n in others if parts[n] > _WORTH_NAMING * abs(parts[first]))]
    ]


def _cleared_by_plant(window: _Window, component: str | None) -> list[int]:
    """The sensors on which the plant's rules show that the fault does not lie, unless it is named at one."""
    model, plant = window.model, window.model.asset(window.asset).plant
    if not plant or window.rules is None or not plant.plant.substations:
        return []
    from faultgraph.plant.graph.assessment import sound_inputs

    strain = plant.strain(window.readings[None], window.rules[None], model.sensors.step_s, window.rows)[0]
    return sound_inputs(plant.plant, plant.sensors, dict(zip(plant.rules, strain, strict=True)), component)


def _departure(features: np.ndarray) -> np.ndarray:
    """How far the features along the last axis lie outside the healthy scatter."""
    return np.square((np.abs(features) - 1).clip(0)).sum(-1)


def _broken_rules(
    window: _Window, baseline: int, features: np.ndarray, component: str | None
) -> dict[str, str]:
    """The rules that are far from their healthy values and outside their tolerance, each with its sentence.

    Those at the component come first.
    """
    model, asset = window.model, window.model.asset(window.asset)
    if not asset.plant or window.rules is None:
        return {}
    first, level, rules = len(model.sensors.signal_names), model.features.place(0, LEVEL), asset.plant.rules
    sizes = np.abs(np.sinh(features[first:, level]))
    excess = (
        asset.plant.misses(window.rules[-model.window :]) - asset.baselines[baseline].centre[first:, level]
    )
    strain = asset.plant.strain(
        window.readings[None], window.rules[None], model.sensors.step_s, model.window
    )[0]
    broken = sorted(
        np.flatnonzero((sizes > _CLEAR) & (strain > 1)),
        key=lambda n: (component not in (*rules[n].components, *rules[n].sensors), -sizes[n]),
    )
    return {rules[n].name: rules[n].sentence(excess[n]) for n in broken[:_MOST_RULES]}


def _channel(window: _Window, baseline: int, features: np.ndarray, sensor: int) -> int:
    """The relation with the other sensors, unless the sensor keeps to it and departs from its context."""
    model, best = window.model, window.model.asset(window.asset).baselines[baseline].relations.best
    if not model.features.summaries:
        return best
    summary = TRIMMED_LEVEL if model.layout.seasonal else LEVEL
    context, others = (
        abs(np.sinh(features[sensor, model.features.place(n, summary)])) for n in (CONTEXT, best)
    )
    return CONTEXT if others < min(_CLEAR, context) else best


def _stands_out(window: _Window, baseline: int, features: np.ndarray, sensor: int) -> bool:
    """Whether the sensor itself is outside its healthy scatter, and not just part of another's relation."""
    stage, channel = window.model.features, _channel(window, baseline, features, sensor)
    told = [name for name in stage.summaries if name in (LEVEL, TRIMMED_LEVEL, SPREAD)]
    return not told or any(
        abs(np.sinh(features[sensor, stage.place(channel, name)])) > _CLEAR / 2 for name in told
    )


def _finding(
    window: _Window,
    baseline: int,
    features: np.ndarray,
    against: tuple[np.ndarray, np.ndarray],
    sensor: int,
    channel: int,
) -> str:
    """What stands out most about a sensor: its level or its swing."""
    model, name = window.model, window.model.sensors.names[sensor]
    if model.features.summaries:
        level, spread = (model.features.place(channel, summary) for summary in (LEVEL, SPREAD))
        own = np.abs(np.sinh(features[sensor]))
        if own[level] < min(_CLEAR, own[spread]) and own[spread] > _CLEAR / 2:
            scale = model.asset(window.asset).baselines[baseline].scale[sensor, spread]
            times = np.exp(np.sinh(features[sensor, spread]) * scale)
            swing = "hardly moves" if times < 0.2 else f"swings {times:.1f} times as much as in healthy time"
            return f"{spell_sensor(name)} {swing}"
    value, departure = (part[channel, sensor] for part in against)
    side = "above" if departure > 0 else "below"
    amount = model.sensors.amount(name, departure)
    return f"{spell_sensor(name)} is {amount} {side} the expected {_reading(model, name, value)}"


def _reading(model: Model, sensor: str, value: float) -> str:
    digits = max(3, len(f"{abs(value):.0f}"))
    number = np.format_float_positional(value, digits, fractional=False, trim="-")
    return f"{number} {model.sensors.unit(sensor)}".strip()
