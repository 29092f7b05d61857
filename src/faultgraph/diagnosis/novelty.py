"""How unlike a known state a window is."""

import numpy as np
import torch
from torch import Tensor, nn

from faultgraph.diagnosis.summaries import LOGARITHMIC

_LEAST_SPREAD = 0.8  # added to a state's own, since a few examples show only part of what it can look like
_FARTHEST = 30  # features; a new fault moves some of them, and the rest would dilute it


class Portraits(nn.Module):
    """The centre and spread of every feature in each state."""

    centre: Tensor
    spread: Tensor

    def __init__(self, states: int, features: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(states, features))
        self.register_buffer("spread", torch.ones(states, features))

    def forward(self, inputs: Tensor, state: Tensor | int) -> Tensor:
        """The root mean square of each window's largest departures from `state`, in that state's spreads."""
        departures = ((_features(inputs) - self.centre[state]) / self.spread[state]).nan_to_num().square()
        return departures.topk(min(_FARTHEST, departures.shape[1])).values.mean(1).sqrt()


def fit_portraits(inputs: Tensor, labels: np.ndarray, states: int) -> Portraits:
    features = _features(inputs)
    portraits = Portraits(states, features.shape[1])
    for state in np.unique(labels):
        own = features[labels == state]
        portraits.centre[state] = own.nanmean(0)
        portraits.spread[state] = ((own - own.nanmean(0)).square().nanmean(0) + _LEAST_SPREAD**2).sqrt()
    return portraits


def _features(inputs: Tensor) -> Tensor:
    """Undo the squashing of logarithms: twice compressed, a slow swing and a fast one would look alike."""
    logarithmic = torch.tensor(LOGARITHMIC).repeat(inputs.shape[2] // len(LOGARITHMIC))
    return torch.where(logarithmic, inputs.sinh() / 2, inputs).flatten(1)
