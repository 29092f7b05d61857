"""The terminal. Markup is off, so that names from users' files print as they are."""

import io
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from faultgraph.parallel import no_progress

_PASSWORD = re.compile(r"(\w\w:[/\\]+[^:/\\@\s]*:)\S*@")  # in a URL that was given in place of a file

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def speak_unicode() -> None:
    """Redirected output is UTF-8 on every system. Windows would take a code page that lacks − and Δ."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Yield the `progress(stage, fraction)` callback that long library calls take."""
    if not err.is_terminal:  # where older versions of Rich would leave a blank line
        yield no_progress
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=err, transient=True) as bar:
        task = bar.add_task("", total=1.0)
        yield lambda stage, fraction: bar.update(task, description=stage, completed=fraction)


def without_password(text: str) -> str:
    return _PASSWORD.sub(r"\1***@", text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
