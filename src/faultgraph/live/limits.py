"""How much the service takes and keeps."""

from faultgraph.errors import InputError
from faultgraph.register.actions import MAX_NAME as MAX_NAME

MAX_BYTES = 8 * 2**20  # of one request or message
MAX_ROWS = 20_000  # in one of them
MAX_WAITING_BYTES = 64 * 2**20  # of all that wait their turn
MAX_STREAMS = 10_000  # by default


class TooMuch(InputError):
    """A request is past one of the limits."""


class Outdated(InputError):
    """An operator answers something that has changed since they saw it."""


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise TooMuch(
            f"The limit for one request or message is {MAX_BYTES // 2**20} MiB. Send fewer rows in it."
        )


def check_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise TooMuch(f"The batch has {count:,} rows; the limit is {MAX_ROWS:,}. Split it.")
