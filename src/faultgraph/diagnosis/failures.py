"""The spells in which sensors failed: one for a logger or a device, however many sensors it has."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from faultgraph.data import spell_sensor
from faultgraph.data.names import counted, listing
from faultgraph.register.alarm import Alarm
from faultgraph.register.lines import OF_LOGGER
from faultgraph.runtime.alarms.alarm import PROBLEM_OF
from faultgraph.runtime.alarms.statement import Statement
from faultgraph.runtime.screening.screen import Trouble
from faultgraph.runtime.streams.follow import Followed

_OF_DEVICE = Trouble.DROPOUT, Trouble.FROZEN
# Of one sensor, and of several
_NAMES = {
    Trouble.MISSING: ("no readings",) * 2,
    Trouble.DROPOUT: ("dead sensor", "dead device"),
    Trouble.FROZEN: ("frozen sensor", "frozen device"),
    Trouble.IMPLAUSIBLE: ("implausible readings",) * 2,
}
_CLAUSES = {
    Trouble.MISSING: ("{} gave no readings",) * 2,
    Trouble.DROPOUT: ("{} was dead", "The device with {} was dead"),
    Trouble.LOGGER_DOWN: ("The logger wrote 0 for every sensor",) * 2,
    Trouble.LOGGER_STUCK: ("The logger repeated the same row",) * 2,
    Trouble.FROZEN: ("{} was frozen", "The device with {} was frozen"),
    Trouble.IMPLAUSIBLE: ("{} gave implausible readings",) * 2,
}


class FailedSpell(NamedTuple):
    asset: Followed
    trouble: Trouble
    sensors: tuple[str, ...]  # those that failed together
    start: int  # ticks
    end: int

    @property
    def name(self) -> str:
        return OF_LOGGER.get(self.trouble) or _NAMES[self.trouble][len(self.sensors) > 1]

    @property
    def of_logger(self) -> bool:
        return self.trouble in OF_LOGGER

    def is_told_by(self, said: Statement) -> bool:
        during = said.start <= self.end and self.start <= said.end
        return during and said.fault == PROBLEM_OF[self.trouble] and set(self.sensors) <= set(said.sensors)


def failed_spells(assets: Sequence[Followed]) -> list[FailedSpell]:
    """The longest first."""
    return sorted((spell for asset in assets for spell in _spells(asset)), key=lambda s: s.start - s.end)


def failure_notes(assets: Sequence[Followed], told: Sequence[Alarm]) -> list[str]:
    """Of the spells that those alarms leave untold. A sentence dates the longest of a kind."""
    spells, alike = failed_spells(assets), defaultdict(list)
    devices = _devices(spells)
    for spell in spells:
        if not any(alarm.asset == spell.asset.name and spell.is_told_by(alarm.statement) for alarm in told):
            device = _device_of(spell.sensors, devices) if spell.sensors[1:] else None
            alike[spell.trouble, () if spell.of_logger else device or spell.sensors].append(spell)
    return [_sentence(*of_a_kind) for of_a_kind in alike.values()]


def _spells(asset: Followed) -> list[FailedSpell]:
    """A sensor at rest shows its device's failure only in part, so its spells join the device's."""
    together = defaultdict(list)
    for failure in asset.failures:
        together[failure.start, failure.end, failure.trouble].append(failure.sensor)
    found = [
        FailedSpell(asset, trouble, (*dict.fromkeys(sensors),), start, end)
        for (start, end, trouble), sensors in sorted(together.items())
    ]
    devices, over, current = _devices(found), list[FailedSpell](), list[FailedSpell]()
    for spell in found:
        over += [other for other in current if other.end < spell.start]
        earlier, current = [other for other in current if other.end >= spell.start], []
        for other in earlier:
            part, whole = sorted([spell, other], key=lambda one: (len(one.sensors), one.end - one.start))
            if _belongs_to(part, whole, devices):
                sensors = (*dict.fromkeys(whole.sensors + part.sensors),)
                start, end = min(part.start, whole.start), max(part.end, whole.end)
                spell = whole._replace(sensors=sensors, start=start, end=end)
            elif _rested_during(part, whole):
                spell = whole
            else:
                current.append(other)
        current.append(spell)
    return over + current


def _devices(spells: Sequence[FailedSpell]) -> list[frozenset[str]]:
    """The sets of sensors that have failed together, the largest first. Blanks may come from the export."""
    sets = (frozenset(spell.sensors) for spell in spells if spell.trouble in _OF_DEVICE and spell.sensors[1:])
    return sorted(dict.fromkeys(sets), key=len, reverse=True)


def _device_of(sensors: Sequence[str], devices: Sequence[frozenset[str]]) -> frozenset[str] | None:
    return next((device for device in devices if device.issuperset(sensors)), None)


def _belongs_to(part: FailedSpell, whole: FailedSpell, devices: Sequence[frozenset[str]]) -> bool:
    if part.of_logger or whole.of_logger:
        return part.trouble == whole.trouble
    overlap = min(part.end, whole.end) - max(part.start, whole.start)
    return (
        len(whole.sensors) > 1
        and PROBLEM_OF[part.trouble] == PROBLEM_OF[whole.trouble]
        and 2 * overlap >= part.end - part.start
        and _device_of(part.sensors + whole.sensors, devices) is not None
    )


def _rested_during(part: FailedSpell, whole: FailedSpell) -> bool:
    """While a device reads 0, the screen doubts the zeros of other sensors too, such as a night's stop."""
    within = whole.start <= part.start and part.end <= whole.end
    return within and len(whole.sensors) > 1 and part.trouble == whole.trouble == Trouble.DROPOUT


def _sentence(longest: FailedSpell, *others: FailedSpell) -> str:
    asset, trouble, sensors, start, end = longest
    what = _CLAUSES[trouble][len(sensors) > 1].format(
        listing(sensors) if sensors[1:] else spell_sensor(sensors[0])
    )
    when = f"{'' if asset.clock.timed else 'row '}{asset.clock.moment(start)} to {asset.clock.moment(end)}"
    more = f", and in {counted(len(others), 'more spell')}" if others else ""
    if (places := list(dict.fromkeys(spell.asset.name for spell in others))) not in ([], [asset.name]):
        more += f" in {listing(places)}"
    return f"{what} in {asset.file_at(start)} from {when}{more}."
