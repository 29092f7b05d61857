from contextlib import closing

import pandas as pd
import pytest

from faultgraph.cli import app
from faultgraph.errors import FaultgraphError
from faultgraph.register.lines import full_line
from faultgraph.register.state import Register


@pytest.fixture(scope="session")
def diagnoser(rig_diagnoser):
    return rig_diagnoser


@pytest.fixture(scope="session")
def fleet(six_buildings):
    return six_buildings


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def stored(state):
    """All the state's alarms, in the order in which they were raised."""

    def read(path=state):
        with closing(Register.existing(path)) as register, register.reading():
            alarms = sorted(register.alarms.newest(), key=lambda alarm: (alarm.statement.raised, alarm.id))
            return pd.DataFrame([full_line(alarm, register.clock_of(alarm)) for alarm in alarms])

    return read


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run faultgraph in the test's folder, and give its exit status and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(line, *words):
        try:
            status, error = app([*line.split(), *map(str, words)], standalone_mode=False) or 0, ""
        except FaultgraphError as refusal:
            status, error = 1, str(refusal)
        return status, "".join(capsys.readouterr()) + error

    return run


@pytest.fixture(scope="session")
def whole_day(rig, diagnoser):
    return diagnoser.diagnose(rig.day())
