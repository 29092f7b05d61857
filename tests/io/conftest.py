import numpy as np
import pandas as pd
import pytest

from faultgraph.errors import InputError
from faultgraph.io import read_recordings


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a file, and return its path."""

    def save(content, name="run.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(save):
    """The one recording in a text, with the fault log `log`."""

    def read(content, log=None, name="run.csv", **options):
        (recording,) = read_recordings(save(content, name), log and save(log, "log.csv"), **options)
        return recording

    return read


@pytest.fixture
def refusal(read):
    """The message with which `read` refuses."""

    def refusal(*arguments, **options):
        with pytest.raises(InputError) as caught:
            read(*arguments, **options)
        return str(caught.value)

    return refusal


@pytest.fixture
def hours():
    """Four hours of three noisy sensors, one row a minute."""
    values = np.random.default_rng(0).normal([70, 1.5, -3], [0.3, 0.03, 0.2], (240, 3)).round(2)
    times = pd.date_range("2026-01-20", periods=240, freq="min", name="time")
    return pd.DataFrame(values.round(1), times, ["supply", "flow", "outdoor"]).assign(flow=values[:, 1])
