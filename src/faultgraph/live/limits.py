"""How much the service takes and keeps."""

from faultgraph.errors import InputError

MAX_BYTES = 8 * 2**20  # of one request or message
MAX_ROWS = 20_000  # in one of them
MAX_WAITING_BYTES = 64 * 2**20  # of all that wait their turn
MAX_NAME = 80  # characters of a stream, a fault or a component
MAX_STREAMS = 1_000  # by default
KEEP_ROWS = 100_000  # of each stream, by default


class TooMuch(InputError):
    """A request is past one of the limits."""


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise TooMuch(
            f"The limit for one request or message is {MAX_BYTES // 2**20} MiB. Send fewer rows in it."
        )
