import pandas as pd
import pytest

from faultgraph.data.times import duration
from faultgraph.errors import InputError


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("text", "hours"),
    [("7d", 168), ("2w", 336), ("1d 2H", 26), ("90MIN", 1.5), ("2 Days", 48), ("P1DT2H", 26)],
)
def test_a_durations_unit_may_be_in_either_case(text, hours):
    assert duration(text, "--window") == pd.Timedelta(hours=hours)


def test_a_month_is_not_taken_for_a_minute():
    with pytest.raises(InputError, match="not a duration"):
        duration("1M", "--window")
