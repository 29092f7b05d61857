"""How unlike a known state a window is."""

import numpy as np
import torch
from torch import Tensor, nn

from faultgraph.diagnosis.summaries import OF_WINDOW, SUMMARIES

_LEAST_SPREAD = 0.8  # added to a state's own, since a few examples show only part of what it can look like
_FARTHEST = 10  # features; a new fault moves some of them, and the rest would dilute it


class Portraits(nn.Module):
    """The centre and spread of every feature in each state."""

    centre: Tensor
    spread: Tensor

    def __init__(self, states: int, inputs: int) -> None:
        super().__init__()
        features = inputs // len(SUMMARIES) * OF_WINDOW
        self.register_buffer("centre", torch.zeros(states, features))
        self.register_buffer("spread", torch.ones(states, features))

    def forward(self, inputs: Tensor, state: Tensor | int) -> Tensor:
        """The root mean square of each window's largest departures from `state`, in that state's spreads."""
        departures = ((_features(inputs) - self.centre[state]) / self.spread[state]).nan_to_num().square()
        return departures.topk(min(_FARTHEST, departures.shape[1])).values.mean(1).sqrt()


def fit_portraits(inputs: Tensor, labels: np.ndarray, states: int) -> Portraits:
    features = _features(inputs)
    portraits = Portraits(states, inputs[0].numel())
    for state in np.unique(labels):
        own = features[labels == state]
        portraits.centre[state] = own.nanmean(0)
        portraits.spread[state] = ((own - own.nanmean(0)).square().nanmean(0) + _LEAST_SPREAD**2).sqrt()
    return portraits


def _features(inputs: Tensor) -> Tensor:
    """In healthy spreads again, and without the context, which still shows a fault that has ended."""
    return inputs.unflatten(2, (-1, len(SUMMARIES)))[..., :OF_WINDOW].sinh().flatten(1)
