"""Which of the detectors' signs belong to the alarms that stand, and which are news."""

from dataclasses import dataclass, field

import numpy as np

from faultgraph.runtime.alarms.alarm import Known, Suspicion
from faultgraph.runtime.detection.departures import JUMP, Departure, Footprint, Glimpse, WatchedRows

_LINGERING = 0.85  # of its span, for which a detector still fires once a fault has gone


@dataclass
class Lookout:
    """In each method, `faults` are the alarms that stand, the newest last."""

    known: Known
    footprint: Footprint | None = None
    bars: np.ndarray | float = 1.0  # (scale, signal): the strengths that raise an alarm
    strongest: tuple[Departure, Glimpse] | None = None  # since the last window, if it outdoes a young alarm's
    ends: dict[int, int] = field(default_factory=dict)  # of the last alarm that each signal led

    @property
    def young(self) -> bool:
        """Whether the newest departure may still be unfolding."""
        return self.footprint is not None and self.footprint.young

    def restart(self, rows: WatchedRows, now: int) -> None:
        """A departure has begun. Until its window ends, nothing else is news."""
        if not self.footprint:
            settling = int(self.known.persistence.cycle * self.known.window * rows.step)
            scales = rows.detected.detectors.scales
            self.footprint = Footprint.new(scales, len(self.known.signals), rows.step, settling)
        self.footprint.restart(now)
        self.bars, self.strongest = np.inf, None

    def follow(self, faults: list[Suspicion], rows: WatchedRows, part: slice) -> None:
        if not self.footprint or part.start == part.stop:
            return
        strength, departing = rows.detected.single_strength[part], [a for a in faults if a.departure]
        self.footprint.add(strength)
        for alarm in departing:
            assert alarm.departure
            if (row := alarm.departure.follow(rows, part, 2 * self.known.window)) is not None:
                alarm.end, alarm.latest = max(alarm.end, int(rows.ticks[row])), rows.glimpse(row)
        if departing and (newest := departing[-1]).departure and self.footprint.young and not newest.quiet:
            strength = np.where(self._others_signals(faults, newest), 0, strength)
            if strength.max() > (self.strongest[0] if self.strongest else newest.departure).sign.strength:
                row, scale, signal = map(int, np.unravel_index(strength.argmax(), strength.shape))
                sign = rows.detected.sign(part.start + row, scale, signal)
                self.strongest = Departure.of(rows, sign), rows.glimpse(part.start + row)

    def _others_signals(self, faults: list[Suspicion], alarm: Suspicion) -> np.ndarray:
        """Those that belong to other alarms, and do not lead this one."""
        taken = np.zeros(len(self.known.signals), bool)
        for other in faults:
            if other is not alarm and other.departure:
                taken |= other.departure.signals
        if alarm.departure:
            taken[alarm.departure.sign.signal] = False
        return taken

    def sharpen(self, faults: list[Suspicion]) -> None:
        """While an alarm is young, what is strongest leads it, and what fires with it belongs to it."""
        alarm = next((alarm for alarm in reversed(faults) if alarm.departure), None)
        if alarm and alarm.departure and self.footprint and self.footprint.young:
            fired = (self.footprint.peaks[1:] > 1).any(axis=(0, 1)) & ~self._others_signals(faults, alarm)
            alarm.departure.signals |= fired
            if self.strongest:
                departure, glimpse = self.strongest
                if departure.sign[1:4] == alarm.departure.sign[1:4]:
                    alarm.departure.sign = departure.sign
                else:
                    departure.signals |= alarm.departure.signals
                    alarm.departure = departure
                alarm.peak = max(alarm.peak, departure.sign.strength)
                alarm.clearest = glimpse if alarm.unnamed else alarm.clearest
        self.strongest = None

    def set_bars(self, faults: list[Suspicion], now: int) -> None:
        if not (footprint := self.footprint):
            return
        footprint.turn(now)
        departing = [(alarm, alarm.departure) for alarm in faults if alarm.departure]
        if any(not alarm.quiet for alarm, _ in departing):
            bars = footprint.bars([departure for _, departure in departing])
        else:
            last = max([*self.ends.values(), *(alarm.end for alarm, _ in departing)], default=now)
            lingering = now - last < _LINGERING * footprint.spans
            if not departing and not lingering.any():
                self.footprint, self.bars = None, 1.0
                return
            if not departing:
                footprint.peaks[:] = 0
            bars = np.where(lingering[:, None], np.inf, (JUMP * footprint.peaks.max(axis=0)).clip(1))
            for _, departure in departing:  # if these fire, it is that fault come back
                bars[:, departure.signals] = np.inf
        if departing:  # what the other signals imply for the context is astray as long as they are
            bars[:, self.known.context] = np.inf
        for alarm, departure in departing:
            if not alarm.unnamed:  # the scorers tell whether it has become something else
                bars[:, [departure.sign.signal, *self.known.reach.get(alarm.fault, ())]] = np.inf
        self.bars = bars
