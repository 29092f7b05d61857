import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from faultgraph.errors import InputError
from faultgraph.io import read_recordings
from faultgraph.io.options import towards


@pytest.mark.parametrize("rename", [["TT 101=supply"], {"tt101": "supply"}, "TT101=supply,flow=flow"])
@pytest.mark.parametrize("timed", [True, False])
def test_a_sensor_is_read_under_its_new_name_with_its_unit(read, hours, rename, timed):
    text = hours.rename(columns={"supply": "TT101 [°C]"}).to_csv(index=timed)
    recording = read(text, rename=rename, sensors="supply,flow")
    assert (recording.sensors, recording.units) == (("supply", "flow"), {"supply": "°C"})
    assert_array_equal(recording.values, hours[["supply", "flow"]])


@pytest.mark.parametrize("long", [True, False])
def test_a_tag_that_was_renamed_midway_is_one_sensor(hours, long):
    before = hours[:100].rename(columns={"supply": "supply [°C]"})
    after = hours[100:].assign(supply=hours.supply + 273.15).rename(columns={"supply": "ns=2;s=T [K]"})
    parts = [part.melt(ignore_index=False, var_name="tag") if long else part for part in (before, after)]
    (recording,) = read_recordings(pd.concat(parts), rename="ns=2;s=T = supply")
    assert recording.units == {"supply [°C]": "K"}
    assert_allclose(recording.values, hours + [273.15, 0, 0])  # noqa: RUF005


def test_renamings_add_to_those_that_are_remembered(read, hours):
    first = read(hours.to_csv(), rename="supply=a,flow=outdoor,outdoor=flow")
    assert_array_equal(first.to_frame()[["a", "outdoor", "flow"]], hours)
    later = read(hours.assign(x=1.5).to_csv(), rename="x=b", remembered=first.reading)
    assert later.sensors == ("a", "outdoor", "flow", "b")


def test_either_name_may_be_the_models():
    for given in "T1=TT101", "TT101=T1":
        assert towards(["T1", "flow"], {"rename": [given]}) == {"rename": ["TT101 = T1"]}
    with pytest.raises(InputError, match="the model has neither"):
        towards(["T1"], {"rename": ["a=b"]})


@pytest.mark.parametrize(("rename", "cause"), [("suply=a", 'Closest: "supply"'), ("supply", "takes old=new")])
def test_a_mistake_is_named(refusal, hours, rename, cause):
    assert cause in refusal(hours.to_csv(), rename=rename)
