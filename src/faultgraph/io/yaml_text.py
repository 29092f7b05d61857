"""A small YAML file of the user's, such as a command's settings."""

from pathlib import Path
from typing import Any

import yaml

from faultgraph.errors import InputError


def read_yaml(path: Path) -> Any:
    try:
        # All stays text, as if it were typed: the sensor NO is not false, and 007 is not 7.
        return yaml.load(path.read_bytes(), yaml.BaseLoader)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except yaml.YAMLError as error:  # its message would quote the line, which may hold a password
        mark = getattr(error, "problem_mark", None)
        raise InputError(
            f"{path}{f', line {mark.line + 1}' if mark else ''} is not YAML in UTF-8. Write `name: value`, "
            "indent with spaces, and put a value that begins with *, % or [ in single quotes."
        ) from None
