import numpy as np
import pytest

from faultgraph.data.kinds import Kind
from faultgraph.evaluation.planting import Planted, smallest_caught
from faultgraph.evaluation.shapes import SHAPES, Host

HOURS = np.arange(168.0)
BY_NAME = {shape.name: shape for shape in SHAPES}
WARM = Host(50 + np.sin(HOURS), Kind.MEASUREMENT, None, HOURS, 6, 0)
PUMP = Host(np.where(HOURS % 24 < 8, 0, 10 + np.sin(HOURS)), Kind.MEASUREMENT, 11, HOURS, 6, 1)


@pytest.mark.parametrize(
    ("name", "measure"),
    [
        ("offset", np.mean),
        ("drift", lambda change: change[-1] - 10 * change[0]),
        ("noise", np.std),
        ("swing", lambda change: change.std() * 2**0.5),
        ("some hours", lambda change: 4 * change.reshape(7, 24).min(axis=0).mean()),
    ],
)
def test_a_shape_has_the_size_that_is_told(name, measure):
    assert measure(BY_NAME[name].planted(WARM, 3) - WARM.readings) == pytest.approx(3, rel=0.1)


def test_what_rests_goes_on_resting_unless_that_is_the_fault():
    rests = PUMP.readings == 0
    for shape in SHAPES:
        planted = shape.planted(PUMP, 30)
        assert shape.fits(PUMP)
        assert planted.min() >= 0
        assert planted[rests].any() == (shape.name in ("lost rest", "stuck"))
    assert BY_NAME["lost rest"].planted(PUMP, 0).min() >= 9
    switch = PUMP._replace(readings=1.0 * ~rests, kind=Kind.SWITCH, highest=1)
    assert [shape.name for shape in SHAPES if shape.fits(switch)] == ["stop", "lost rest", "short cycling"]


def test_a_size_counts_once_three_trials_in_four_catch_it():
    sizes = {"stop": [0, 0, 0, np.inf], "noise": [1, 1, np.inf, np.inf], "offset": [1, 4, 2, 3]}
    trials = [Planted("a", shape, size, "", 60, 1) for shape in sizes for size in sizes[shape]]
    found = smallest_caught(trials).fillna(-1)[["shape", "caught", "size", "delay_s"]]
    assert found.to_numpy().tolist() == [
        ["offset", True, 3, 60],
        ["noise", False, -1, -1],
        ["stop", True, -1, 60],
    ]
