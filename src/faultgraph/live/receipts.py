"""What a sender is told of its rows. Those that cannot be taken are set aside, and not thrown away."""

from collections import Counter
from dataclasses import dataclass

from faultgraph.data.names import counted
from faultgraph.data.times import DAY
from faultgraph.live.clock import LOCAL
from faultgraph.live.feed import Feed
from faultgraph.live.messages import line_as_json
from faultgraph.live.ordering import Admitted, Row, same
from faultgraph.live.state.rows import KeptRows

OUTCOMES = "accepted", "repeated", "late", "ahead"


@dataclass(slots=True)
class Receipt:
    """What became of one batch of rows."""

    accepted: int
    repeated: int  # rows that were there already
    late: int  # other rows that are no newer than the stream's answers
    notes: list[str]
    ahead: int = 0  # rows that turned out to be dated far ahead; also such as an earlier batch brought

    def add_to(self, counts: Counter[str]) -> None:
        counts["accepted"] += self.accepted
        if self.repeated or self.late or self.ahead:
            counts.update(repeated=self.repeated, late=self.late, ahead=self.ahead)


def receipt_for(feed: Feed, admitted: Admitted, notes: list[str], kept: KeptRows) -> Receipt:
    new, repeated, old, ahead = admitted
    late = _unlike_the_kept(feed, old, kept) if old else []
    if late:
        notes.append(_on_late_rows(feed, late))
    if ahead:
        first = feed.clock.moment(min(time for time, _ in ahead))
        notes.append(
            f"Set aside {counted(len(ahead), 'row')} dated far ahead, {first}. Check the sender's clock."
        )
    if late or ahead:
        names = kept.layout.sensors
        lines = [
            {"time": feed.clock.moment(time), "set_aside": reason}
            | {names[place]: float(value) for place, value in readings.items()}
            for reason, rows in (("late", late), ("ahead", ahead))
            for time, readings in rows
        ]
        kept.set_aside(feed.name, list(map(line_as_json, lines)))
    return Receipt(new, repeated + len(old) - len(late), len(late), notes, len(ahead))


def _unlike_the_kept(feed: Feed, old: list[Row], kept: KeptRows) -> list[Row]:
    """`old` is in order of time."""
    rows = kept.between(feed.name, old[0][0], old[-1][0])
    places = {time: place for place, time in enumerate(rows.times.tolist())}
    return [
        (time, readings)
        for time, readings in old
        if time not in places or not same(dict(enumerate(rows.values[places[time]].tolist())), readings)
    ]


def _on_late_rows(feed: Feed, late: list[Row]) -> str:
    clock, newest = feed.clock, feed.entrance.reached or 0
    final = f"answers are final up to the stream's newest row{f', {clock.moment(newest)}' * clock.timed}"
    note = f"Set aside {counted(len(late), 'late row')}: {final}."
    if clock == LOCAL and DAY / 48 < newest - late[0][0] <= DAY / 24:
        note += " If the clocks were put back, send times with their offset, or serve with --timezone."
    return note
