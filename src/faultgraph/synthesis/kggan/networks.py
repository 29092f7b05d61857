"""The condition encoder, the generator and the dual discriminator.

Each family of drafts has weights of its own, and all are trained side by side. So the copy of an event owes
nothing to any other event, and can be held out with it. Tensors are (family, sample, ...).
"""

from collections.abc import Collection
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import relu, silu

from faultgraph.synthesis.kggan.lessons import KNOTS, SIZES, Lessons

CODE, WIDTH, NODE_WIDTH, LATENT = 4, 24, 3, 2
ALL = slice(None)


class Perceptrons(nn.Module):
    """One perceptron for each family."""

    def __init__(self, families: int, *widths: int) -> None:
        super().__init__()
        sizes = list(pairwise(widths))
        self.weights = nn.ParameterList(torch.randn(families, *size) / size[0] ** 0.5 for size in sizes)
        self.biases = nn.ParameterList(torch.zeros(families, 1, outputs) for _, outputs in sizes)

    def forward(self, given: Tensor, of: slice = ALL) -> Tensor:
        x = given.flatten(1, -2)
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            x = torch.baddbmm(bias[of], silu(x) if depth else x, weight[of])
        return x.unflatten(1, given.shape[1:-1])


class ConditionEncoder(nn.Module):
    """c = [h, c_phys, c_fault] (Eqs. 28 to 30), as (family, sample, knot, 3·CODE)."""

    def __init__(self, families: int, signals: int) -> None:
        super().__init__()
        self.topology = Perceptrons(families, signals, CODE)
        self.physics = Perceptrons(families, len(SIZES) + 1, CODE)
        # An LSTM's gates; torch's own has only one set of weights.
        self.gates = Perceptrons(families, signals + CODE, 4 * CODE)

    def forward(self, lessons: Lessons, departure: Tensor, of: slice) -> Tensor:
        place = relu(self.topology(lessons.place, of))
        sizes = torch.sigmoid(self.physics(lessons.sizes / 4, of))
        state, cell, codes = torch.zeros_like(place), torch.zeros_like(place), []
        for knot in range(KNOTS):
            gates = self.gates(torch.cat([departure[:, :, knot], state], -1), of)
            keep, admit, show = torch.sigmoid(gates[..., CODE:]).chunk(3, -1)
            cell = keep * cell + admit * torch.tanh(gates[..., :CODE])
            state = show * torch.tanh(cell)
            codes.append(torch.cat([place, sizes, state], -1))
        return torch.stack(codes, 2)


class Generator(nn.Module):
    """From a departure, the healthy course under it, the condition and noise, to a correction of each signal.

    A perceptron gives each signal some features, and a graph convolution passes them along the rules' edges
    (Eq. 31). `reach` (family, 1, 1, signal) is the unit of the correction.
    """

    def __init__(self, edges: Tensor, reach: Tensor, without: Collection[str]) -> None:
        super().__init__()
        families, signals = len(reach), len(edges)
        edges = (edges * ("graph" not in without) + torch.eye(signals)).clamp(max=1)
        self._edges, self._reach = edges / (edges.sum(0) * edges.sum(1, keepdim=True)).sqrt(), reach
        self._without = without
        self.encoder = ConditionEncoder(families, signals)
        self.trunk = Perceptrons(families, 2 * signals + 3 * CODE + LATENT, WIDTH, NODE_WIDTH * signals)
        # Of a signal's own features and its neighbours'. At 0, training starts from the plain draft.
        self.head = nn.Parameter(torch.zeros(2, families, 1, 1, NODE_WIDTH, signals))

    def forward(self, lessons: Lessons, latent: Tensor, of: slice = ALL) -> tuple[Tensor, Tensor]:
        """The correction (family, sample, knot, signal), and the condition. A sample has one `latent`."""
        departure = lessons.departure / self._reach[of].amax(-1, True)
        condition = self.encoder(lessons, departure, of) * ("encoder" not in self._without)
        given = [
            departure,
            lessons.course.clamp(-5, 5),
            condition,
            latent[:, :, None].expand(-1, -1, KNOTS, -1),
        ]
        nodes = self.trunk(torch.cat(given, -1), of).unflatten(-1, (NODE_WIDTH, -1))
        heard = silu(nodes @ self._edges)
        correction = self._reach[of] * (nodes * self.head[0, of] + heard * self.head[1, of]).sum(-2)
        return correction if "mask" in self._without else correction * lessons.mask[:, :, None], condition


class Discriminator(Perceptrons):
    """D(x, c): from the rules' residuals and the condition, a logit for realism and one for compliance."""

    def __init__(self, families: int, rules: int) -> None:
        super().__init__(families, rules + 3 * CODE, WIDTH, 2)

    def logits(self, residuals: Tensor, condition: Tensor) -> tuple[Tensor, ...]:
        return self(torch.cat([residuals, condition.detach()], -1)).unbind(-1)
