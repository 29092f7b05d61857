"""What the two adversarial networks share: their layers and their losses."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus


@contextmanager
def seeded(rng: np.random.Generator) -> Iterator[None]:
    """Let torch's randomness follow `rng`, and leave the caller's alone."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(int(rng.integers(2**31)))
        yield


def tensor(array: object) -> Tensor:
    return torch.from_numpy(np.array(array, dtype=np.float32, order="C"))


def perceptron(*widths: int) -> nn.Sequential:
    layers = [layer for sizes in pairwise(widths) for layer in (nn.Linear(*sizes), nn.SiLU())]
    return nn.Sequential(*layers[:-1])


def discriminator_loss(real_logits: Tensor, generated_logits: Tensor) -> Tensor:
    """The negative of Eq. 35, for each sample."""
    return softplus(-real_logits) + softplus(generated_logits)


def generator_loss(generated_logits: Tensor) -> Tensor:
    """−log D(G(z)), which unlike Eq. 35's term keeps its gradient while the discriminator is winning."""
    return softplus(-generated_logits)


def descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    optimiser.zero_grad()
    loss.backward(inputs=optimiser.param_groups[0]["params"])
    optimiser.step()
