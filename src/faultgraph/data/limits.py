"""The largest inputs that are accepted. Each lies well above real use; past it the refusal is quick."""

MAX_SENSORS = 2_000
MAX_WINDOW = 10_000  # rows
MAX_UNPACKED_BYTES = 8 * 2**30  # of one file's text or readings, or of one model
