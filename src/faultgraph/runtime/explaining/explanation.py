"""Why an alarm was raised: its sensors, its component and the rules that broke, as an engineer would say."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from faultgraph.runtime.alarms.alarm import RULE_BROKEN, SETTING_CHANGED, Suspicion
from faultgraph.runtime.arrays import mean_of_present
from faultgraph.runtime.baselines.bands import FROM_CONTEXT
from faultgraph.runtime.baselines.summaries import LEVEL, LOOK_BACK
from faultgraph.runtime.detection.departures import Glimpse
from faultgraph.runtime.detection.shapes import Shape
from faultgraph.runtime.explaining.blame import Cited, Scene, changed_setting, cite
from faultgraph.runtime.explaining.wording import finding, reading, setting_finding
from faultgraph.runtime.model import Model, Spans
from faultgraph.runtime.screening.spells import trouble_in_words

_MOST_SENSORS, _MOST_RULES = 3, 2
_CLEAR = 4.0  # healthy spreads
_SHAPES = {
    Shape.LEVEL: "level",
    Shape.SWING: "swing",
    Shape.ON_OFF: "on_off",
    Shape.STARTS: "starts",
    Shape.RANGE: "range",
}


class Explanation(NamedTuple):
    fault: str
    component: str | None
    sensors: tuple[str, ...]  # the most telling first
    rules: tuple[str, ...]
    findings: tuple[str, ...]  # a clause for each sensor and rule
    cited: tuple[Cited, ...] = ()
    departure: float = np.nan  # of the first sensor, as its finding has it

    @property
    def first(self) -> Cited | None:
        return self.cited[0] if self.cited else None

    @property
    def shape(self) -> str:
        return _SHAPES[self.first.shape] if self.first else ""


class _Trusted(NamedTuple):
    """A glimpse as the plant's rules saw it."""

    spans: Spans
    readings: np.ndarray  # (span, sensor), without failed sensors
    rules: np.ndarray | None  # (span, rule)
    rows: int  # of the look-back, less any from before the alarm began

    @classmethod
    def of(cls, model: Model, asset: str, alarm: Suspicion, glimpse: Glimpse) -> "_Trusted":
        spans = Spans(asset, glimpse.span[None], np.array([glimpse.clock]))
        readings, _, rules = model.trusted(spans)
        lasted = (glimpse.end - alarm.start) // (model.sensors.step_ns or 1) + 1
        rows = int(np.clip(lasted, model.window, LOOK_BACK * model.window))
        return cls(spans, readings[0], None if rules is None else rules[0], rows)


def explain(model: Model, asset: str, alarm: Suspicion) -> Explanation:
    """Explain an alarm from the rows that showed its fault most clearly."""
    with np.errstate(all="ignore"):
        if alarm.problems:
            return _explain_problem(model, asset, alarm)
        scene, component = Scene.of(model, asset, alarm, alarm.clearest), _component(model, alarm)
        if alarm.unnamed and (setting := changed_setting(scene, alarm)):
            return _explain_setting(scene, alarm, *setting)
        trusted = _Trusted.of(model, asset, alarm, alarm.clearest)
        cited = cite(
            scene, alarm, [component] if component else [], _cleared_by_plant(model, trusted, component)
        )
        rules = _broken_rules(model, trusted, component)
        findings = [finding(scene, alarm, one, one is cited[0]) for one in cited]
        departure = float(scene.typical(scene.compared.departure)[cited[0].way, cited[0].sensor])
    names, findings = tuple(model.sensors.names[one.sensor] for one in cited), [*findings, *rules.values()]
    return Explanation(alarm.fault, component, names, tuple(rules), tuple(findings), tuple(cited), departure)


def severity(
    model: Model, asset: str, alarm: Suspicion, why: Explanation, glimpse: Glimpse, now: bool
) -> float:
    """How far the first sensor was from its expected value in those rows, in its own unit; for a swing, its
    size. The departure `now` is that of the last window's worth of rows that show it.
    """
    if why.first is None:
        return np.nan
    with np.errstate(all="ignore"):
        scene = Scene.of(model, asset, alarm, glimpse)
        departure = scene.compared.departure[:, why.first.way, why.first.sensor]
        if why.first.shape in (Shape.SWING, Shape.STARTS):
            rows = departure[None, scene.during, None]
            return float(f"{np.sqrt(2 * mean_of_present((rows - mean_of_present(rows)) ** 2))[0, 0]:.3g}")
        if now:
            scene = scene._replace(
                showing=scene.showing & (scene.showing[::-1].cumsum()[::-1] <= model.window)
            )
        return float(f"{scene.typical(departure[:, None])[0]:.3g}")


class Assessed(NamedTuple):
    component: str | None
    size: str = ""  # in physical terms, such as "UA down 48%"
    check: str = ""  # what to look at on site
    alike: tuple[str, ...] = ()  # other faults that the sensors cannot tell from it


def assessed(model: Model, asset: str, alarm: Suspicion, why: Explanation, glimpse: Glimpse) -> Assessed:
    """What the plant file, if there is one, makes of a named fault's rows up to that window."""
    plant = model.asset(asset).plant
    if not plant or alarm.fault not in model.states:
        return Assessed(why.component)
    from faultgraph.plant import assess

    window = _Trusted.of(model, asset, alarm, glimpse)
    lasted = int(min(alarm.named * model.window, model.span)) or 1
    rows = lasted if glimpse is alarm.latest else window.rows
    found = assess(
        plant.plant,
        alarm.fault,
        window.readings[-rows:],
        plant.sensors,
        model.sensors.step_s,
        why.component,
        glimpse.clock,
    )
    # Where the size is only a rule's sentence, the findings have it already.
    size = found.size if plant.plant.substations else ""
    return Assessed(
        why.component or found.component, size, found.check, found.alike if plant.plant.substations else ()
    )


def _explain_setting(scene: Scene, alarm: Suspicion, sensor: int, followed: bool) -> Explanation:
    sensors = scene.model.sensors
    name, told = sensors.names[sensor], (setting_finding(scene, sensor, followed),)
    cited = (Cited(sensor, Shape.LEVEL, FROM_CONTEXT),)
    if followed:
        return Explanation(SETTING_CHANGED, None, (name,), (), told, cited)
    return Explanation(alarm.fault, None, (name, sensors.follows[name]), (), told, cited)


def _explain_problem(model: Model, asset: str, alarm: Suspicion) -> Explanation:
    names, plant = model.sensors.names, model.asset(asset).plant
    if alarm.fault == RULE_BROKEN and plant:
        residuals = _Trusted.of(model, asset, alarm, alarm.latest).rules
        assert residuals is not None
        sizes = dict(zip(plant.rule_names, plant.misses(residuals[-model.window :]), strict=True))
        rules = [rule for rule in plant.rules if rule.name in alarm.subjects][:_MOST_RULES]
        sensors = tuple(dict.fromkeys(names[column] for rule in rules for column in rule.columns))
        findings = tuple(rule.sentence(sizes[rule.name]) for rule in rules)
        return Explanation(
            alarm.fault,
            next(iter(rules[0].components), None),
            sensors[:_MOST_SENSORS],
            tuple(rule.name for rule in rules),
            findings,
        )
    found: list[str] = []
    for trouble, group in groupby(sorted(alarm.problems, key=lambda p: p.trouble), lambda p: p.trouble):
        problems = list(group)
        read = [reading(model.sensors, problem.subject, problem.reading) for problem in problems]
        found += trouble_in_words(trouble, [problem.subject for problem in problems], read)
    return Explanation(alarm.fault, None, alarm.subjects, (), tuple(found))


def _component(model: Model, alarm: Suspicion) -> str | None:
    sites = zip(model.scorers.sites, alarm.sites, strict=True)
    shares = {component: share for (fault, component), share in sites if fault == alarm.fault}
    return max(shares, key=shares.__getitem__, default=None)


def _cleared_by_plant(model: Model, window: _Trusted, component: str | None) -> list[int]:
    """The sensors on which the plant's rules show that the fault does not lie, unless it is named at one."""
    plant = model.asset(window.spans.asset).plant
    if not plant or window.rules is None or not plant.plant.substations:
        return []
    from faultgraph.plant.graph.assessment import sound_inputs

    strain = plant.strain(window.readings[None], window.rules[None], model.sensors.step_s, window.rows)[0]
    return sound_inputs(plant.plant, plant.sensors, dict(zip(plant.rules, strain, strict=True)), component)


def _broken_rules(model: Model, window: _Trusted, component: str | None) -> dict[str, str]:
    """The rules that are far from their healthy values and outside their tolerance, each with its sentence.

    Those at the component come first.
    """
    asset = model.asset(window.spans.asset)
    if not asset.plant or window.rules is None:
        return {}
    seen = model.see(window.spans)
    features, baseline = np.nan_to_num(seen.features[0]), int(seen.baseline[0])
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
