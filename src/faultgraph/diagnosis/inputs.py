"""From spans of readings to what the learners see: (window, node, feature), NaN where unknown."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from faultgraph.diagnosis.expectation import CHANNELS, Expectation
from faultgraph.diagnosis.summaries import CONTEXT, OF_WINDOW, SUMMARIES, summarise

FEATURES = CHANNELS * len(SUMMARIES)

_LARGEST = 8.0  # of a squashed feature: 1,500 healthy spreads
_LEAST_SCALE = 1e-3
_ENDED = 3.0  # a lasting fault stands out at most twice as far in the context as in the window


class RawInputs(nn.Module):
    """The paper's inputs: each sensor's readings in the window, standardised."""

    def __init__(self, sensors: int, window: int) -> None:
        super().__init__()
        self.window, self.shape = window, (sensors, window)
        self.expectation = Expectation(sensors)

    def forward(self, spans: Tensor, residuals: Tensor) -> Tensor:
        scaled = (spans[:, -self.window :] - self.expectation.centre) / self.expectation.scale
        return scaled.clamp(-1e6, 1e6).transpose(1, 2).float()


class SummaryInputs(nn.Module):
    """Summaries of each sensor's readings and residuals, then of each rule's residual as a node of its own.

    Each is measured in its own healthy spread and squashed by asinh, so that the first stage of a fault
    and its last both stay in sight.
    """

    centre: Tensor
    scale: Tensor

    def __init__(self, sensors: int, window: int, rules: int) -> None:
        super().__init__()
        self.window, self.shape = window, (sensors + rules, FEATURES)
        self.expectation = Expectation(sensors)
        self.register_buffer("centre", torch.zeros(self.shape, dtype=torch.float64))
        self.register_buffer("scale", torch.ones(self.shape, dtype=torch.float64))

    def forward(self, spans: Tensor, residuals: Tensor) -> Tensor:
        return self.squash(self.summaries(spans, residuals, self.expectation))

    def summaries(self, spans: Tensor, residuals: Tensor, expectation: Expectation) -> Tensor:
        channels = expectation(spans[:, -CONTEXT * self.window :])
        of_sensors = summarise(channels, self.window).transpose(1, 2).flatten(2)
        if not residuals.shape[-1]:
            return of_sensors
        of_rules = pad(summarise(residuals, self.window), (0, FEATURES - len(SUMMARIES)))
        return torch.cat([of_sensors, of_rules], 1)

    def squash(self, summaries: Tensor) -> Tensor:
        z = (self._without_ended(summaries) - self.centre) / self.scale
        # asinh, spelled out because ONNX Runtime lacks it in double precision
        return (z.sign() * (z.abs() + (z.square() + 1).sqrt()).log()).clamp(-_LARGEST, _LARGEST).float()

    def _without_ended(self, summaries: Tensor) -> Tensor:
        """Where the context shows something that the window does not, the window stands in for it.

        Otherwise a fault would be answered until it had left the context.
        """
        z = ((summaries - self.centre) / self.scale).abs()
        z = z.masked_fill(z.isnan(), 0).unflatten(2, (CHANNELS, -1))
        ended = z[..., OF_WINDOW:].flatten(1).amax(1) > _ENDED * z[..., :OF_WINDOW].flatten(1).amax(1)
        own = summaries.unflatten(2, (CHANNELS, -1))[..., :OF_WINDOW]
        alone = torch.cat([own, own[..., : len(SUMMARIES) - OF_WINDOW]], -1).flatten(2)
        return torch.where(ended[:, None, None], alone, summaries)

    def fit_scale(self, healthy: Tensor) -> None:
        """Centre on the median of healthy summaries, and scale by their middle two thirds."""
        known = np.where(healthy.isnan().all(0), 0, healthy)
        low, median, high = np.nanquantile(known, [0.16, 0.5, 0.84], axis=0)
        scale = np.maximum((high - low) / 2, 0.05 * np.nanstd(known, axis=0))
        self.centre, self.scale = torch.as_tensor(median), torch.as_tensor(scale.clip(_LEAST_SCALE))
