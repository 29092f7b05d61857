"""The errors that a user can mend. The command prints them without a traceback."""


class FaultgraphError(Exception):
    """Its message names the file, the place, the cause and the way out."""


class InputError(FaultgraphError, ValueError):
    """A recording, fault log, plant file, model file or setting cannot be used as it is."""
