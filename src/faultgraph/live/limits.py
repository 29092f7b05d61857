"""How much the service takes and keeps."""

from faultgraph.errors import InputError

MAX_BYTES = 8 * 2**20  # of one request or message
MAX_ROWS = 20_000  # in one of them
MAX_WAITING_BYTES = 64 * 2**20  # of all that wait their turn
MAX_NAME = 80  # characters of a stream, a fault or a component
MAX_SHELVING_MIN = 7 * 24 * 60
MAX_HELD = 1_000  # of a stream's rows that wait for it to catch up with their time
MAX_STREAMS = 10_000  # by default
KEEP_ROWS = 100_000  # of each stream, by default
KEEP_SET_ASIDE = 10_000  # of each stream's late and stray rows


class TooMuch(InputError):
    """A request is past one of the limits."""


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise TooMuch(
            f"The limit for one request or message is {MAX_BYTES // 2**20} MiB. Send fewer rows in it."
        )


def check_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise TooMuch(f"The batch has {count:,} rows; the limit is {MAX_ROWS:,}. Split it.")
