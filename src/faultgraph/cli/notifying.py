"""`--notify`, and telling its receivers of a job that fails, however early."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from faultgraph.cli import console
from faultgraph.errors import FaultgraphError

if TYPE_CHECKING:
    from faultgraph.live.notify.job import JobNotifier
    from faultgraph.live.notify.serving import Notifier
    from faultgraph.live.service import Service

_PANEL = "Messages"

Notify = Annotated[
    list[str] | None,
    typer.Option(
        metavar="URL",
        envvar="FAULTGRAPH_NOTIFY",
        help="Tell of alarms, silent assets and failures there: mailtos://, jsons:// or another of Apprise.",
        rich_help_panel=_PANEL,
    ),
]
Link = Annotated[
    str | None,
    typer.Option(
        metavar="URL",
        help="Where a message sends its readers.",
        show_default="the report or the page",
        rich_help_panel=_PANEL,
    ),
]


def job_notifier(
    notify: list[str], model: str | Path | None, state: str | Path | None, link: str | None
) -> "JobNotifier":
    from faultgraph.live.notify.job import JobNotifier
    from faultgraph.live.notify.receivers import receivers_at
    from faultgraph.report.message import Sender

    name = Path(model).stem if model and ":/" not in str(model)[2:] else "faultgraph"
    return JobNotifier(receivers_at(notify), Sender(name, link), Path(state) if state else None)


def service_notifier(
    notify: list[str], model: Path, service: "Service", link: str, stale_after_s: float | None
) -> "Notifier":
    from faultgraph.live.notify.receivers import receivers_at
    from faultgraph.live.notify.serving import Notifier
    from faultgraph.report.message import Sender

    return Notifier(service, receivers_at(notify), Sender(model.stem, link, serving=True), stale_after_s)


class TellsItsFailure(TyperCommand):
    def make_context(self, info_name: str | None, args: list[str], parent: Any = None, **extra: Any) -> Any:
        words = list(args)  # the parser uses them up
        try:
            return super().make_context(info_name, args, parent, **extra)
        except typer.Exit:  # after --help
            raise
        except Exception:
            lenient = extra | {"resilient_parsing": True, "ignore_unknown_options": True}
            with _failure_told(super().make_context(info_name, words, parent, **lenient).params):
                raise

    def invoke(self, ctx: Any) -> Any:
        with _failure_told(ctx.params):
            return super().invoke(ctx)


@contextmanager
def _failure_told(options: Mapping[str, Any]) -> Iterator[None]:
    try:
        yield
    except typer.Exit:  # it ran to its end, and its digest has the errors
        raise
    except (Exception, SystemExit) as error:
        if options.get("notify"):
            with suppress(FaultgraphError):  # --notify itself is wrong
                notifier = job_notifier(
                    options["notify"], options["model"], options["state"], options["link"]
                )
                for sentence in notifier.tell_failure(console.without_password(_cause(error))):
                    console.err.print(f"Error: {sentence}")
        raise


def _cause(error: BaseException) -> str:
    """Only our own errors are known to quote no secret."""
    if isinstance(error, FaultgraphError | OSError):
        return str(error)
    if isinstance(error, SystemExit):
        return "It was stopped before it had finished."
    if hasattr(error, "format_message"):
        return "Its options are wrong. Its log says which."
    return f"It ended with a {type(error).__name__}. Its log has the details."
