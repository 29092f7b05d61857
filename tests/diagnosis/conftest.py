import pytest

import faultgraph as fg


@pytest.fixture(scope="session")
def diagnoser(loop_history):
    return fg.Diagnoser(window=10, epochs=2).fit(loop_history)
