import datetime as dt

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from faultgraph.errors import InputError
from faultgraph.io import read_holidays, read_recordings

DAYS = ["2025-12-24", "2025-12-25", "2025-12-26", "2026-01-06"]


@pytest.mark.parametrize(
    "text",
    [
        "2025-12-24\n2025-12-25\n2025-12-26\n2026-01-06",
        "24/12/2025\n25/12/2025\n26/12/2025\n06/01/2026\n",
        "12/24/2025\n12/25/2025\n\n12/26/2025\n1/6/2026\n",
        "20251224\n20251225\n20251226\n20260106\n",
        "# closed\n2025-12-24 Christmas Eve\n2025-12-25\n2025-12-26 2nd day of Christmas\n2026-01-06\n",
        "Eve,2025-12-24\nDay,2025-12-25\nBoxing,2025-12-26\nEpiphany,2026-01-06\n",
        "Dec 24, 2025\nDec 25, 2025\nDec 26, 2025\nJan 6, 2026\n",
        "24. Dezember 2025\n25. Dezember 2025\n26. Dezember 2025\n6. Januar 2026\n",
        "2025-12-24 to 2025-12-26\n2026-01-06\n",
        "24.12.2025 - 26.12.2025\n06.01.2026\n",
        "2025-12-24,2025-12-26\n2026-01-06,2026-01-06\n",
        "Exported 01.03.2025\n\nName;Von;Bis\nWeihnachten;24.12.2025;26.12.2025\nDreikönig;06.01.2026;\n",
        "to,from,changed\n2025-12-26,2025-12-24,2025-01-01\n,2026-01-06,2025-01-01\n",
        "date\n2025-12-24T00:00:00+01:00\n2025-12-25T00:00:00+01:00\n2025-12-26 00:00\n2026-01-06\n",
    ],
)
def test_a_file_as_people_write_it(text, tmp_path):
    (tmp_path / "days.txt").write_text(text, "utf-8")
    assert read_holidays(tmp_path / "days.txt") == DAYS


def test_a_workbook_with_a_sheet_for_each_year(tmp_path):
    days = pd.DataFrame({"Holiday": list("abcd"), "Date": pd.to_datetime(DAYS)})
    with pd.ExcelWriter(tmp_path / "days.xlsx") as book:
        for year, of_year in days.groupby(days["Date"].dt.year):
            of_year.to_excel(book, sheet_name=str(year), index=False)
    assert read_holidays(str(tmp_path / "days.xlsx")) == DAYS


def test_regions_and_dates_may_be_mixed():
    given = [
        "DE-BY",
        "2025-12-24 to 2025-12-25,2025-12-26",
        dt.date(2026, 1, 6),
        pd.Timestamp(DAYS[0], tz="CET"),
    ]
    assert read_holidays(given) == ["DE-BY", *DAYS]
    assert read_holidays(pd.to_datetime(DAYS)) == read_holidays(pd.to_datetime(DAYS).to_numpy()) == DAYS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("01/05/2026\n03/10/2026\n", "ambiguous"),
        ("date\n2025-12-24\n25.12.\n", "line 3.*part of a date"),
        ("2025-01-01\n24.-26.12.2025\n", "part of a date"),
        ("2025-01-01\n25 December\n2026-01-01\n", "part of a date"),
        ("2025-02-30\n", "line 1.*not a time that exists"),
        ("from,to\n2025-12-24,2025-01-06\n", "ends before it begins"),
        ("date,changed\n2025-12-24,2026-01-06\n", 'dates in "date", "changed"'),
        ("date\n2025-12-24\n46016\n", "format the cell as a date"),
        ("Christmas\nEaster\n", "holds no dates"),
    ],
)
def test_what_is_unclear_is_refused(text, message, tmp_path):
    (tmp_path / "days.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_holidays(tmp_path / "days.csv")


def test_the_order_that_was_given_for_the_recordings_counts():
    frame = pd.DataFrame({"a": [1.5, 2.5, 1.0]}, pd.date_range("2026-01-01", periods=3, freq="h"))
    for day_first, day in (True, "2026-05-01"), (False, "2026-01-05"):
        assert read_holidays("01/05/2026", read_recordings(frame, day_first=day_first)) == [day]
    with pytest.raises(InputError, match="neither a file nor a region"):
        read_holidays("Bavaria")


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.lists(st.dates(dt.date(2000, 1, 1), dt.date(2040, 1, 1)), min_size=1, max_size=8),
    st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%d %B %Y", "%A, %B %d, %Y", "%d-%b-%Y;closed"]),
)
def test_any_dates_come_back(tmp_path_factory, days, form):
    path = tmp_path_factory.mktemp("holidays") / "days.csv"
    path.write_text("".join(f"{day:{form}}\n" for day in days))
    assert read_holidays(path) == sorted({str(day) for day in days})
