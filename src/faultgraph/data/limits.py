"""The largest inputs that are accepted. Each lies well above real use; past it the refusal is quick."""

from faultgraph.errors import InputError

MAX_SENSORS = 2_000
MAX_COLUMNS = 20_000  # of a file, from which `--sensors` may choose
MAX_WINDOW = 10_000  # rows
MAX_UNPACKED_BYTES = 8 * 2**30  # of one file's text or readings, or of one model
MAX_PACKING = 200  # how many times its own size an archive may unpack to, beyond SMALL_BYTES
SMALL_BYTES = 256 * 2**20


def unpacked_limit(packed_bytes: int) -> int:
    return min(MAX_UNPACKED_BYTES, max(SMALL_BYTES, MAX_PACKING * packed_bytes))


def check_size(origin: str, size: int, limit: int = MAX_UNPACKED_BYTES) -> None:
    if size > limit:
        raise InputError(
            f"{origin} unpacks to more than the limit of {limit / 2**20:,.0f} MiB. "
            "Split it into several files, or export fewer sensors or a longer step."
        )


def check_sensors(origin: str, count: int) -> None:
    if count > MAX_SENSORS:
        raise InputError(
            f"{origin} has {count:,} sensors; the limit is {MAX_SENSORS:,}. Choose with --sensors."
        )


def check_columns(origin: str, count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            f"{origin} has {count:,} columns; the limit is {MAX_COLUMNS:,}, of which {MAX_SENSORS:,} "
            "may be sensors. Export fewer, with one row for each time."
        )
