"""A temperature that follows the weather, as points joined by straight lines."""

from itertools import pairwise
from typing import Annotated

from pydantic import AfterValidator, Field

from faultgraph.plant.arrays import Array
from faultgraph.plant.components.entry import Celsius

Points = tuple[tuple[float, float], ...]


def _in_order(points: Points) -> Points:
    if len({outdoor_c for outdoor_c, _ in points}) < len(points):
        raise ValueError("two points have the same outdoor temperature. Write each as [outdoor, supply]")
    return tuple(sorted(points))


Curve = Annotated[
    tuple[tuple[Celsius, Celsius], ...], Field(min_length=1, max_length=50), AfterValidator(_in_order)
]


def on_curve(points: Points, outdoor_c: Array) -> Array:
    """The curve is level beyond its first and last point, as in a controller."""
    value = 0 * outdoor_c + points[0][1]
    for (start, first), (end, last) in pairwise(points):
        value = value + (last - first) / (end - start) * (outdoor_c.clip(start, end) - start)
    return value
