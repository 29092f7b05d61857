"""The failed sensors that no alarm tells of, in a sentence for those that failed together."""

from collections import defaultdict
from collections.abc import Sequence

from faultgraph.data import spell_sensor
from faultgraph.data.names import counted, listing
from faultgraph.register.alarm import Alarm
from faultgraph.runtime.alarms.statement import Statement
from faultgraph.runtime.streams.follow import Failure, Followed


def failure_notes(assets: Sequence[Followed], alarms: Sequence[Alarm]) -> list[str]:
    """Each names the longest spell of its sensors, and counts their others. The longest comes first."""
    statements = defaultdict(list)
    for alarm in alarms:
        statements[alarm.asset].append(alarm.statement)
    spells = defaultdict(list)
    for asset in assets:
        together = defaultdict(list)
        for failure in asset.failures:
            if not any(_tells_of(said, failure) for said in statements[asset.name]):
                together[failure.problem, failure.start, failure.end].append(failure.sensor)
        for (problem, start, end), names in together.items():
            spells[problem, tuple(names)].append((end - start, start, end, asset))
    notes = []
    for (problem, sensors), found in spells.items():
        length, start, end, asset = max(found, key=lambda spell: spell[0])
        who, them = (
            (f"{listing(sensors)} were", "them") if sensors[1:] else (f"{spell_sensor(sensors[0])} was", "it")
        )
        when = (
            f"{'' if asset.clock.timed else 'row '}{asset.clock.moment(start)} to {asset.clock.moment(end)}"
        )
        others = f", and in {counted(len(found) - 1, 'more spell')}" if found[1:] else ""
        note = f"{who} {problem} in {asset.file_at(start)} from {when}{others}."
        notes.append((length, f"{note} Those windows were answered without {them}."))
    return [note for _, note in sorted(notes, key=lambda pair: -pair[0])]


def _tells_of(said: Statement, failure: Failure) -> bool:
    during = said.start <= failure.end and failure.start <= said.end
    return during and said.fault == f"sensor_{failure.problem}" and failure.sensor in said.sensors
