"""What is news in one run of a daily job. An alarm is new, and has ended, in one run each.

A run that reaches the same time as an earlier one is that run again, and reports all that it did. News count
as reported only once the run's outputs are written, so those of a run that failed come with the next.
"""

import json
from typing import NamedTuple

from faultgraph.register.alarm import Alarm, Status
from faultgraph.register.schema import one
from faultgraph.register.state import Register


class News(NamedTuple):
    run: int
    alarms: list[tuple[Alarm, Status]]
    windows: dict[str, list[int]]  # the ids of each asset's blocks
    last_block: int


def gather_news(register: Register, reached: int | None, step: int) -> News:
    """For the run whose files `reached` that time, or that could read nothing."""
    db = register.db
    run = one(db, "SELECT max(id) FROM runs WHERE abs(reached - ?) < ?", reached, step)
    run = run or db.execute("INSERT INTO runs VALUES (NULL, ?)", (reached,)).lastrowid or 0
    # One that was withdrawn before any run had reported it is no news at all.
    news = (
        "(open OR coalesce(ended_in, ?1) = ?1 OR raised_in = ?1) "
        "AND NOT (withdrawn AND coalesce(raised_in, ?1) = ?1)"
    )
    new = dict(
        db.execute(f"SELECT id, coalesce(raised_in, ?1) = ?1 FROM alarms WHERE {news}", (run,)).fetchall()
    )
    alarms: list[tuple[Alarm, Status]] = [
        (alarm, "new" if new[alarm.id] else "standing" if alarm.statement.open else "ended")
        for alarm in register.alarms.where(news, run)
    ]
    windows, last_block = register.windows.of_run(run)
    return News(run, alarms, dict(windows), last_block)


def mark_reported(register: Register, news: News) -> None:
    listed = "id IN (SELECT value FROM json_each(?2))"
    raised = [alarm.id for alarm, _ in news.alarms]
    ended = [alarm.id for alarm, _ in news.alarms if not alarm.statement.open]
    for column, ids, still in ("raised_in", raised, "1"), ("ended_in", ended, "NOT open"):
        query = f"UPDATE alarms SET {column} = ?1 WHERE {column} IS NULL AND {still} AND {listed}"
        register.db.execute(query, (news.run, json.dumps(ids)))
    register.windows.reported(news.run, news.last_block)
