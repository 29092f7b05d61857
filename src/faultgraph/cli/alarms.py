"""`faultgraph alarms`."""

import datetime as dt
from contextlib import closing
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from faultgraph.cli import console
from faultgraph.cli.outputs import a_result, check_outputs
from faultgraph.cli.results import shown, write_alarms
from faultgraph.errors import InputError

if TYPE_CHECKING:
    from faultgraph.register.alarm import Alarm
    from faultgraph.register.state import Register

_ANSWER = "Answering the alarms that --id names"
_MOST_LINES = 30


class Shown(StrEnum):
    active = "active"
    unacknowledged = "unacknowledged"
    open = "open"
    unjudged = "unjudged"
    shelved = "shelved"
    all = "all"


def _answer(*flags: str, text: str, metavar: str | None = None) -> object:
    return typer.Option(*flags, metavar=metavar, help=text, rich_help_panel=_ANSWER, show_default=False)


def alarms(
    state: Annotated[Path, typer.Argument(metavar="STATE", help="That of `diagnose --state` or `serve`.")],
    show: Annotated[
        Shown | None, typer.Option(help="Which to list.", show_default="active; all for --out")
    ] = None,
    out: Annotated[
        str | None, typer.Option(metavar="alarms.csv", callback=a_result, help="Write the alarms.")
    ] = None,
    ids: Annotated[
        list[int] | None,
        typer.Option(
            "--id", metavar="ID", min=1, max=2**63 - 1, help="An alarm to answer, or to tell the history of."
        ),
    ] = None,
    acknowledge: Annotated[bool, _answer("--acknowledge", text="Somebody has seen it.")] = False,
    verdict: Annotated[
        str | None, _answer(metavar="FAULT|normal", text="What it was; `normal` for a false alarm.")
    ] = None,
    component: Annotated[str | None, _answer(metavar="NAME", text="Where that fault was.")] = None,
    undo: Annotated[bool, _answer("--undo", text="Take its verdict back.")] = False,
    shelve: Annotated[
        str | None,
        _answer(metavar="DURATION", text="Keep this fault at this place off the list. 0 ends that."),
    ] = None,
    forget: Annotated[
        str | None, typer.Option(metavar="ASSET", help="Delete an asset with its rows, alarms and verdicts.")
    ] = None,
) -> None:
    """List the alarms of a daily job or a service, and acknowledge, shelve or judge them."""
    import pandas as pd

    from faultgraph.data import duration
    from faultgraph.register import actions
    from faultgraph.register.grouping import forget_asset
    from faultgraph.register.lines import ALARM_TYPES, full_line
    from faultgraph.register.state import Register

    check_outputs([out], [state])
    answers = acknowledge or undo or verdict is not None or shelve is not None
    if answers and not ids:
        raise InputError("Name the alarm with --id.")
    if (component and verdict is None) or (undo and verdict is not None):
        raise InputError("--component goes with --verdict, and --undo without it.")
    length = dt.timedelta(0) if shelve in (None, "0") else duration(shelve, "--shelve")
    with closing(Register.existing(state)) as register:
        with register.writing() if answers or forget else register.reading():
            if forget:
                forget_asset(register, forget)
            for alarm in ids or ():
                if acknowledge:
                    actions.acknowledge(register, alarm)
                if verdict is not None:
                    actions.judge(register, alarm, verdict, component)
                if undo:
                    actions.undo_verdict(register, alarm)
                if shelve is not None and length is not None:
                    actions.shelve(register, alarm, length)
        with register.reading():
            log = register.alarms
            if ids:
                for alarm in ids:
                    _print_alarm(register, log.get(alarm), with_history=not answers)
            else:
                _print_list(register, show or Shown.active)
            _, listed = log.listed((show or Shown.all).value, members=True) if out else (0, [])
            lines = [
                full_line(alarm, register.clock_of(alarm)) for alarm in sorted(listed, key=lambda a: a.id)
            ]
    if out:
        columns = [*ALARM_TYPES, "verdict_component", "acknowledged", "shelved_until", "follows"]
        table = pd.DataFrame(lines, columns=columns).astype({"event": "Int64", "follows": "Int64"})
        write_alarms(table, out)
        console.out.print(f"Wrote {console.count(len(table), 'alarm')} to {shown(out, 'alarms')}.")


def _print_list(register: "Register", show: Shown) -> None:
    total, listed = register.alarms.listed(show.value, limit=_MOST_LINES)
    counts = register.alarms.counts()
    console.out.print(
        f"{console.count(counts['open'], 'open alarm')}, {counts['unacknowledged']:,} not acknowledged, "
        f"{counts['shelved']:,} shelved.",
        style="bold",
    )
    for alarm in listed:
        _print_alarm(register, alarm)
    if total > len(listed):
        console.out.print(f"\n... and {total - len(listed):,} more. --out lists them all.")


def _print_alarm(register: "Register", alarm: "Alarm", with_history: bool = False) -> None:
    from faultgraph.register.lines import full_line, title

    say, line, verdict = console.out.print, full_line(alarm, register.clock_of(alarm)), alarm.verdict
    facts = [
        alarm.asset,
        "withdrawn" if alarm.withdrawn else "open" if line["open"] else f"ended {line['end']}",
        "false alarm"
        if alarm.false
        else verdict and f"found to be {title(verdict.fault, verdict.component)}",
        not verdict and ("acknowledged" if alarm.acknowledged else "not acknowledged"),
        line["shelved_until"] and f"shelved until {line['shelved_until']:%Y-%m-%d %H:%M} UTC",
        alarm.event and f"part of {alarm.event}",
        alarm.follows and f"follows {alarm.follows}",
    ]
    say(f"\nAlarm {alarm.id}: {', '.join(str(fact) for fact in facts if fact)}", style="bold")
    say(f"  {line['explanation']}")
    for entry in register.alarms.history(alarm.id) if with_history else ():
        say(f"  {entry.at:%Y-%m-%d %H:%M} UTC, {entry.what}: {title(entry.fault, entry.component)}")
