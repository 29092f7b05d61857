"""What a sensor did, as a clause that an engineer would say."""

import numpy as np

from faultgraph.data import spell_sensor
from faultgraph.data.names import spell_time
from faultgraph.runtime.alarms.alarm import Suspicion
from faultgraph.runtime.arrays import mean_of_present
from faultgraph.runtime.baselines.bands import FROM_CONTEXT
from faultgraph.runtime.detection.shapes import Shape
from faultgraph.runtime.explaining.blame import Cited, Scene
from faultgraph.runtime.sensors import Sensors

_PERIODIC = 0.4  # of the variance in one wave, from which a sensor swings and is not just noisy
_DAY_S = 86_400


def finding(scene: Scene, alarm: Suspicion, cited: Cited, is_first: bool) -> str:
    tell = {Shape.ON_OFF: _on_or_off, Shape.STARTS: _starts, Shape.SWING: _swing, Shape.RANGE: _beyond}.get(
        cited.shape, _level
    )
    name, clause = spell_sensor(scene.model.sensors.names[cited.sensor]), tell(scene, cited)
    departure, modes = alarm.departure if is_first else None, scene.model.layout.mode_names
    stopped = (
        cited.shape == Shape.ON_OFF
        and not (scene.scored.scores[0, scene.during, cited.shape, cited.sensor] > 0).any()
    )
    if departure and not stopped and (hours := departure.hours()):
        return "{} {}, from {:02}:00 to {:02}:00 each day".format(name, clause, *hours)
    if is_first and cited.shape == Shape.LEVEL and scene.showing.sum() < scene.during.sum() / 2:
        shown_in = set(scene.scored.expected.mode[0, scene.showing].tolist())
        if len(shown_in) == 1 and scene.sign and scene.sign.shape - Shape.MODE_LEVEL in shown_in:
            return f'{name} {clause} in the mode "{modes[shown_in.pop()]}"'
    return f"{name} {clause}"


def setting_finding(scene: Scene, sensor: int, followed: bool) -> str:
    sensors, name = scene.model.sensors, scene.model.sensors.names[sensor]
    old, change, _ = (scene.typical(part)[FROM_CONTEXT, sensor] for part in scene.compared)
    told = f"{spell_sensor(name)} was changed from {_number(old)} to {reading(sensors, name, old + change)}"
    if name not in sensors.follows:
        return told
    return f"{told}, and {spell_sensor(sensors.follows[name])} has {'' if followed else 'not '}followed"


def reading(sensors: Sensors, sensor: str, value: float) -> str:
    return f"{_number(value)} {sensors.unit(sensor)}".strip()


def _number(value: float) -> str:
    digits = max(3, len(f"{abs(value):.0f}"))
    value = value if abs(value) > 1e-9 else 0.0
    return np.format_float_positional(value, digits, fractional=False, trim="-")


def _level(scene: Scene, cited: Cited) -> str:
    sensors, name = scene.model.sensors, scene.model.sensors.names[cited.sensor]
    value, departure, band = (scene.typical(part)[cited.way, cited.sensor] for part in scene.compared)
    if np.isnan(departure):
        return "is out of step with the other sensors"
    told = f"is {sensors.amount(name, departure)} {'above' if departure > 0 else 'below'}"
    told += f" the expected {reading(sensors, name, value)}"
    return told if abs(departure) > band else f"{told} on average"


def _beyond(scene: Scene, cited: Cited) -> str:
    sensors, name = scene.model.sensors, scene.model.sensors.names[cited.sensor]
    terms, read = scene.asset.baselines[0].relations.terms, scene.typical(scene.glimpse.span)[cited.sensor]
    low, high = (scene.asset.shapes.ends * terms.scale + terms.centre)[:, cited.sensor]
    usual = f"above {reading(sensors, name, high)}" if read > high else f"below {reading(sensors, name, low)}"
    return f"has reached {reading(sensors, name, read)}, and is hardly ever {usual}"


def _on_or_off(scene: Scene, cited: Cited) -> str:
    sensors, name = scene.model.sensors, scene.model.sensors.names[cited.sensor]
    read, value = (
        scene.typical(scene.glimpse.span),
        scene.typical(scene.compared.value)[cited.way, cited.sensor],
    )
    weather = [
        f" at {spell_sensor(cause)} {reading(sensors, cause, read[sensors.names.index(cause)])}"
        for cause in sensors.context[:1]
    ]
    now = reading(sensors, name, read[cited.sensor])
    if scene.typical(scene.scored.scores[0])[Shape.ON_OFF, cited.sensor] > 0:
        return f"has run at {now} when it should rest"
    return f"has been {now}{''.join(weather)}, where {reading(sensors, name, value)} is expected"


def _starts(scene: Scene, cited: Cited) -> str:
    gates, expected, step_s = scene.asset.shapes.gates, scene.scored.expected, scene.model.sensors.step_s
    number = [gate.signal for gate in gates].index(cited.sensor)
    side = np.sign(expected.signals[0, :, cited.sensor] - gates[number].level)
    rows, each = (_DAY_S / step_s, "a day") if step_s else (1000, "in 1,000 rows")
    each_row = np.column_stack(
        [np.abs(np.diff(side, prepend=side[0])) / 2, expected.starts[0, :, number].clip(0, 1)]
    )
    seen, usual = mean_of_present(each_row[None, scene.during])[0] * rows / 2  # stops are counted too
    return f"has started {seen:,.0f} times {each}, against the usual {usual:,.0f}"


def _swing(scene: Scene, cited: Cited) -> str:
    """The strongest wave in its residual, or else how much it jumps about."""
    sensors, name, step_s = (
        scene.model.sensors,
        scene.model.sensors.names[cited.sensor],
        scene.model.sensors.step_s,
    )
    mode, departure = scene.scored.expected.mode[0], scene.compared.departure[:, cited.way, cited.sensor]
    chosen = scene.during & ~np.isnan(departure) & (mode == np.bincount(mode[scene.showing]).argmax())
    rows = np.flatnonzero(chosen)
    if len(rows) < 4:
        return "jumps about"
    centred = departure[rows] - np.polyval(np.polyfit(rows, departure[rows], 1), rows)
    size = 1 << int(8 * (rows[-1] - rows[0]) + 1).bit_length()
    amplitude = 2 * np.abs(np.fft.rfft(np.bincount(rows - rows[0], centred), size)) / len(rows)
    amplitude[: 2 * size // (rows[-1] - rows[0])] = 0  # a wave must come twice
    wave = int(amplitude.argmax())
    if amplitude[wave] ** 2 / 2 > (_PERIODIC + 4 / len(rows)) * centred.var():
        period = spell_time(size / wave * step_s) if step_s else f"{size / wave:.0f} rows"
        return f"swings ±{sensors.amount(name, min(amplitude[wave], np.abs(centred).max()))} every {period}"
    # Steps tell noise from a wandering level. Those of white noise are 1.13 standard deviations on average.
    movement = scene.asset.shapes.movement[mode[rows[0]], cited.way, cited.sensor]
    usual = np.median(scene.compared.band[rows, cited.way, cited.sensor]) * movement / 1.13
    scatter = 2 * np.abs(np.diff(centred)).mean() / 1.13
    healthy = f", where ±{sensors.amount(name, usual)} is usual" if usual < scatter else ""
    return f"is noisy, and scatters by ±{sensors.amount(name, scatter)}{healthy}"
