"""Which sensors an alarm is laid on, and in what shape: those that are themselves wrong come first."""

from collections.abc import Collection
from typing import NamedTuple, Self

import numpy as np

from faultgraph.data.kinds import Kind
from faultgraph.runtime.alarms.alarm import Suspicion
from faultgraph.runtime.arrays import mean_of_present, trimmed_mean
from faultgraph.runtime.baselines.bands import FROM_CONTEXT, FROM_OTHERS
from faultgraph.runtime.baselines.baseline import Asset
from faultgraph.runtime.baselines.expected import BY_TIMETABLE, Compared, compared, scored
from faultgraph.runtime.baselines.summaries import LOOK_BACK
from faultgraph.runtime.detection.departures import Glimpse
from faultgraph.runtime.detection.detectors import Sign
from faultgraph.runtime.detection.shapes import SHAPES, Scored, Shape, in_spreads
from faultgraph.runtime.model import Model

MOVEMENTS = Shape.CONTEXT_ROUGHNESS, Shape.ROUGHNESS, Shape.CONTEXT_SWING, Shape.SWING
_USUAL_LIMIT = 3.0  # healthy spreads, for a shape that no detector watches
_PLAIN = 0.6  # of a detector's limit: a departure that is worth telling
_CONTEXT_LEAVES = 0.2  # of the squared departure, at most, once a context sensor is mended
_MOST_SENSORS = 3


class Cited(NamedTuple):
    sensor: int
    shape: Shape
    way: int  # that its expected value is found in


class Scene(NamedTuple):
    """The rows of one glimpse that show an alarm's fault."""

    model: Model
    name: str  # of the asset
    glimpse: Glimpse
    scored: Scored
    compared: Compared
    sign: Sign | None  # what the detectors saw
    during: np.ndarray  # bool (row,): since the alarm began
    showing: np.ndarray  # bool (row,): those of them in which the fault shows

    @classmethod
    def of(cls, model: Model, name: str, alarm: Suspicion, glimpse: Glimpse) -> Self:
        found, rows = scored(model, name, glimpse), len(glimpse.span)
        lasted = (glimpse.end - alarm.start) // (model.sensors.step_ns or 1) + 1
        most = rows if alarm.departure else LOOK_BACK * model.window
        during = np.arange(rows) >= rows - np.clip(lasted, 1 if alarm.departure else model.window, most)
        level = np.abs(found.scores[0, :, : Shape.ON_OFF]).reshape(rows, -1)
        size = np.nan_to_num(level[:, np.nan_to_num(mean_of_present(level[None, during])[0]).argmax()])
        sign = alarm.departure.sign if alarm.departure else None
        if sign and sign.shape in MOVEMENTS:
            sign = _as_level(sign, found.scores[0, during])
        if sign:
            size = np.nan_to_num(sign.side * found.scores[0, :, sign.shape, sign.signal])
        # A fault that shows only while the plant runs is not to be averaged with its stand-still.
        showing = during & (size >= np.quantile(size[during], 0.9, method="lower") / 2)
        against = compared(model, model.asset(name), found.expected, glimpse.span)
        return cls(model, name, glimpse, found, against, sign, during, showing if showing.any() else during)

    @property
    def asset(self) -> Asset:
        return self.model.asset(self.name)

    def typical(self, rows: np.ndarray) -> np.ndarray:
        """(row, ...) to its trimmed mean where the fault shows."""
        chosen = rows[self.showing]
        return trimmed_mean(chosen.reshape(1, len(chosen), -1), 0.15).reshape(rows.shape[1:])

    def strengths(self) -> np.ndarray:
        """Each shape's mean score over its calmest detector's limit, with its sign: (shape, signal)."""
        scores = self.scored.scores[0]
        means = mean_of_present(scores[None, self.during])[0]
        quick = slice(Shape.CONTEXT_ROUGHNESS)
        means[quick] = self.typical(scores[:, quick])
        return np.nan_to_num(in_spreads(means) / self.limits())

    def limits(self) -> np.ndarray:
        limits = self.asset.detectors.limits.min(axis=(0, 1), initial=np.inf)
        return np.where(limits < 1e6, limits, np.full((SHAPES, 1), _USUAL_LIMIT))


def _as_level(sign: Sign, scores: np.ndarray) -> Sign:
    """A level that comes and goes moves a signal too, but to one side only."""
    way = (sign.shape - Shape.CONTEXT_ROUGHNESS) % 2
    level = np.nan_to_num(scores[:, way, sign.signal])
    far = level[np.abs(level) > np.abs(level).max() / 2]
    one_sided = len(far) > 2 and abs(np.sign(far).mean()) == 1
    return sign._replace(shape=way, side=int(np.sign(far[0]))) if one_sided else sign


def cite(
    scene: Scene, alarm: Suspicion, first: Collection[str] = (), cleared: Collection[int] = ()
) -> list[Cited]:
    """The most telling first. The plant file may know sensors to come `first`, and others that are
    `cleared`.
    """
    sensors, strengths = scene.model.sensors, scene.strengths()
    if alarm.before:  # what another fault had moved already is not this one's
        before = Scene.of(scene.model, scene.name, alarm, alarm.before)
        rows = np.arange(len(before.during)) >= len(before.during) - LOOK_BACK * scene.model.window
        strengths[: Shape.ON_OFF] -= before._replace(during=rows, showing=rows).strengths()[: Shape.ON_OFF]
    weights = _level_weights(scene, strengths)
    movement = _movement(strengths)
    for ranked in weights, movement:
        ranked[list(cleared)] = np.minimum(
            ranked[list(cleared)], np.delete(ranked, list(cleared)).max(initial=0) / 2
        )
        ranked[np.isin(sensors.signal_names, list(first))] = 2 * ranked.max() + 1e-9
    found = _leading(scene, strengths, weights, int(movement.argmax()))
    for signal in np.argsort(-weights, kind="stable").tolist():
        sensor = sensors.names.index(sensors.signal_names[signal])
        way = _way(scene, strengths, signal)
        if not found:
            found.append(Cited(sensor, Shape.LEVEL, way))
        elif len(found) == _MOST_SENSORS or weights[signal] < max(weights.max() / 4, _PLAIN):
            break
        elif sensor not in [cited.sensor for cited in found] and _is_itself_off(scene, sensor, way):
            found.append(Cited(sensor, Shape.LEVEL, way))
    return found


def changed_setting(scene: Scene, alarm: Suspicion) -> tuple[int, bool] | None:
    """A set point that is not where its history has it, and whether the plant has followed it there."""
    sensors, (_, departure, band) = scene.model.sensors, map(scene.typical, scene.compared)
    strengths = scene.strengths()
    for name in (name for name, kind in sensors.kinds.items() if kind == Kind.SET_POINT):
        sensor = sensors.names.index(name)
        change, strength = departure[FROM_CONTEXT, sensor], abs(strengths[FROM_CONTEXT, sensor])
        if (
            strength < _PLAIN
            or abs(change) < band[FROM_CONTEXT, sensor]
            or _stood_before(scene, alarm, sensor, change)
        ):
            continue
        governed, weights = (
            sensors.names.index(sensors.follows.get(name, name)),
            _level_weights(scene, strengths),
        )
        if weights.argmax() in scene.model.layout.terms.context:
            return None
        # It accounts for what its own sensor does, and not for something larger elsewhere.
        if np.delete(weights, [sensor, governed]).max(initial=0) < 2 * strength:
            lagging = abs(departure[FROM_CONTEXT, governed] - change)
            return sensor, not lagging > max(abs(change) / 2, band[FROM_CONTEXT, governed])
    return None


def _stood_before(scene: Scene, alarm: Suspicion, sensor: int, change: float) -> bool:
    if not alarm.before:
        return False
    earlier = Scene.of(scene.model, scene.name, alarm, alarm.before)
    return bool(
        abs(earlier.typical(earlier.compared.departure)[FROM_CONTEXT, sensor] - change) < abs(change) / 2
    )


def _movement(strengths: np.ndarray) -> np.ndarray:
    """How plainly each signal swings or is noisy."""
    moving = strengths[list(MOVEMENTS)].clip(0)
    return np.sqrt(moving[::2].max(axis=0) ** 2 + moving[1::2].max(axis=0) ** 2)


def _leading(scene: Scene, strengths: np.ndarray, weights: np.ndarray, restless: int) -> list[Cited]:
    """The first sensor, where what stands out is no level. A stop explains every level that goes with it.

    If it is a swing, it is laid on the `restless` signal.
    """
    sensors, sign = scene.model.sensors, scene.sign
    if weights.argmax() in scene.model.layout.terms.context and weights.max():
        return []
    sensor_of = [sensors.names.index(name) for name in sensors.signal_names]
    if (
        sign
        and sign.shape in (Shape.ON_OFF, Shape.STARTS)
        and sensors.signal_names[sign.signal] in sensors.meters
    ):
        # A power that has stopped with its meter tells more than the meter's rise in a step.
        alike = sign.side * strengths[sign.shape] * ~np.isin(sensors.signal_names, sensors.meters)
        if alike.max() > abs(strengths[sign.shape, sign.signal]) / 2:
            sign = sign._replace(signal=int(alike.argmax()))
    if sign and sign.shape in (Shape.ON_OFF, Shape.STARTS, Shape.RANGE):
        return [Cited(sensor_of[sign.signal], Shape(sign.shape), BY_TIMETABLE)]
    if (starts := np.abs(strengths[Shape.STARTS])).max() > 1:
        return [Cited(sensor_of[starts.argmax()], Shape.STARTS, BY_TIMETABLE)]
    if (gates := np.abs(strengths[Shape.ON_OFF])).max() > max(1, weights.max() / 2):
        return [Cited(sensor_of[gates.argmax()], Shape.ON_OFF, BY_TIMETABLE)]
    level = np.abs(in_spreads(np.nan_to_num(mean_of_present(scene.scored.scores[:, scene.during])[0])))
    steady = (level / scene.limits())[: Shape.ON_OFF].max()
    if (sign and sign.shape in MOVEMENTS) or _movement(strengths)[restless] > max(2 * steady, _PLAIN):
        way = FROM_OTHERS if restless in scene.model.layout.terms.context else FROM_CONTEXT
        return [Cited(sensor_of[restless], Shape.SWING, way)]
    return []


def _level_weights(scene: Scene, strengths: np.ndarray) -> np.ndarray:
    """How well each signal's being wrong would account for the levels, (signal,).

    A wrong sensor breaks its relation with the others, and is off by as much from what the context expects.
    Its partners show the first and not the second. Where no relation is broken the plant has moved as a
    whole.
    """
    sensors, context = scene.model.sensors, scene.model.layout.terms.is_context
    from_context, from_others = strengths[: Shape.ON_OFF]
    spread = np.nan_to_num(scene.typical(scene.scored.expected.spread[0]), nan=1)
    seen, would_be = (
        strengths[: Shape.ON_OFF] * scene.limits()[: Shape.ON_OFF] * spread / spread[FROM_CONTEXT]
    )
    borne_out = np.tanh((seen**2 - (seen - would_be) ** 2) / 4)  # half the log likelihood ratio
    weights = np.maximum(np.abs(from_others) * (0.65 + 0.35 * borne_out), np.abs(from_context) / 2)
    weights[[not sensors.is_measurement(name) for name in sensors.signal_names]] *= 0.7
    weights[context] = 0
    excusable = not scene.sign or (
        scene.sign.shape not in MOVEMENTS and scene.sign[1::2] != (Shape.ON_OFF, -1)
    )
    for signal in np.flatnonzero(
        excusable & context & (np.abs(from_others) > max(weights.max(), _PLAIN))
    ).tolist():
        if _accounts_for_all(scene, strengths, signal):
            weights[signal] = 1.1 * weights.max()
    return weights


def _accounts_for_all(scene: Scene, strengths: np.ndarray, signal: int) -> bool:
    """Whether the other signals are well once a context sensor reads what they imply. Most faults look a
    little like other weather.
    """
    before = np.delete(strengths[: Shape.RANGE], signal, axis=1)
    if signal >= scene.glimpse.span.shape[1] or np.count_nonzero(np.abs(before) > _PLAIN / 2) < 2:
        return False
    for times in 1, 1.6:  # a regression understates its own input's error
        span = scene.glimpse.span.copy()
        span[scene.during, signal] -= times * scene.typical(scene.compared.departure)[FROM_OTHERS, signal]
        mended = scene._replace(scored=scored(scene.model, scene.name, scene.glimpse._replace(span=span)))
        after = np.delete(mended.strengths()[: Shape.RANGE], signal, axis=1)
        no_worse = (np.abs(after) - np.abs(before) < _PLAIN / 2).all()
        if no_worse and np.square(after).sum() < _CONTEXT_LEAVES * np.square(before).sum():
            return True
    return False


def _way(scene: Scene, strengths: np.ndarray, signal: int) -> int:
    """From the other sensors, unless it keeps to them, or they are so far off that they tell nothing of
    it.
    """
    from_context, from_others = strengths[: Shape.ON_OFF, signal]
    if signal in scene.model.layout.terms.context or signal >= len(scene.model.sensors.names):
        return FROM_OTHERS
    value, (low, high) = (
        scene.typical(scene.compared.value)[FROM_OTHERS, signal],
        scene.asset.screen.usual[:, signal],
    )
    keeps = abs(from_others) < min(1, abs(from_context)) or from_context * from_others < -_PLAIN
    return FROM_CONTEXT if keeps or not low <= value <= high else FROM_OTHERS


def _is_itself_off(scene: Scene, sensor: int, way: int) -> bool:
    """Outside its band, and on the side on which the context has it too."""
    _, departure, band = (scene.typical(part)[:, sensor] for part in scene.compared)
    return bool(abs(departure[way]) > band[way] and departure[FROM_CONTEXT] / departure[way] > 0.3)
