"""Training one network: cross-entropy plus the consistency loss (Eq. 14), with early stopping."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from faultgraph.nn import SensorNetwork, consistency_loss

Progress = Callable[[str, float], None]  # the stage, and how much of it is done

_DRAWN_BATCHES = 30  # in an epoch of drawn batches
_MOST_VALIDATED = 600  # windows; neighbours overlap, so more would tell little
_AT_ONCE = 128  # windows that are only scored


@dataclass(frozen=True)
class Schedule:
    epochs: int
    patience: int  # epochs without a better validation loss before training stops
    learning_rate: float
    consistency: float = 0.2  # λ
    batch: int = 128
    # Draw batches by the samples' weights and anneal the rate, instead of passing over each sample once.
    drawn: bool = False
    weight_decay: float = 0.0
    smoothing: float = 0.0
    noise: float = 0.0
    sensor_dropout: float = 0.0


class Samples(NamedTuple):
    inputs: Tensor  # (window, sensor, feature)
    labels: Tensor
    weights: Tensor

    def of(self, chosen: np.ndarray) -> "Samples":
        return Samples(*(part[chosen] for part in self))


class Epoch(NamedTuple):
    train_loss: float
    train_accuracy: float
    validation_loss: float
    validation_accuracy: float


def train_network(
    network: SensorNetwork,
    train: Samples,
    validation: Samples,
    schedule: Schedule,
    progress: Callable[[float], None] = lambda _: None,
) -> list[Epoch]:
    """Train in place, on CUDA where there is one, and leave the best epoch's weights on the CPU."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network.to(device)
    validation = validation.of(
        np.arange(0, len(validation.labels), len(validation.labels) // _MOST_VALIDATED + 1)
    )
    train, validation = (Samples(*(part.to(device) for part in samples)) for samples in (train, validation))
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=schedule.weight_decay, fused=True)
    history: list[Epoch] = []
    best, best_weights = 0, network.state_dict()
    for epoch in range(schedule.epochs):
        trained = _train_epoch(network, optimiser, train, schedule, epoch)
        history.append(Epoch(*trained, *_validate(network, validation, schedule)))
        if history[-1].validation_loss <= history[best].validation_loss:
            best, best_weights = epoch, copy.deepcopy(network.state_dict())
        progress((epoch + 1) / schedule.epochs)
        if epoch - best >= schedule.patience:
            break
    network.load_state_dict(best_weights)
    network.cpu().eval()
    return history


@torch.no_grad()
def logits_of(network: SensorNetwork, inputs: Tensor) -> Tensor:
    return torch.cat([network.eval()(batch).logits for batch in inputs.split(_AT_ONCE)])


def _train_epoch(
    network: SensorNetwork, optimiser: torch.optim.Optimizer, train: Samples, schedule: Schedule, epoch: int
) -> tuple[float, float]:
    network.train()
    if schedule.drawn:
        order = torch.multinomial(train.weights, _DRAWN_BATCHES * schedule.batch, replacement=True)
    else:
        order = torch.randperm(len(train.labels), device=train.labels.device)
    batches = order.split(schedule.batch)
    noise = schedule.noise * torch.randn(4 * schedule.batch, *train.inputs.shape[1:], device=order.device)
    total_loss = right = 0.0
    for number, batch in enumerate(batches):
        done = (epoch + (number + 0.5) / len(batches)) / schedule.epochs
        optimiser.param_groups[0]["lr"] = schedule.learning_rate * (_anneal(done) if schedule.drawn else 1)
        labels = train.labels[batch]
        logits, pooled = network(_disturbed(train.inputs[batch], noise, schedule))
        loss = cross_entropy(logits, labels, label_smoothing=schedule.smoothing)
        total_loss += loss.item() * len(batch)
        right += (logits.argmax(1) == labels).sum().item()
        if schedule.consistency and len(batch) > 1:
            loss = loss + schedule.consistency * sum(consistency_loss(*pair) for pair in pairwise(pooled))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return total_loss / len(order), right / len(order)


def _anneal(done: float) -> float:
    """A short rise, then a cosine to zero."""
    return min(done / 0.1, (1 + math.cos(math.pi * done)) / 2)


def _disturbed(inputs: Tensor, noise: Tensor, schedule: Schedule) -> Tensor:
    """Add noise and silence some sensors, so that the network leans on no detail of one run."""
    if schedule.noise:
        inputs = inputs + noise[torch.randint(len(noise), (len(inputs),))]
    if schedule.sensor_dropout:
        inputs = inputs * (torch.rand_like(inputs[..., :1]) > schedule.sensor_dropout)
    return inputs


def _validate(network: SensorNetwork, validation: Samples, schedule: Schedule) -> tuple[float, float]:
    logits = logits_of(network, validation.inputs)
    losses = cross_entropy(logits, validation.labels, reduction="none", label_smoothing=schedule.smoothing)
    shares = validation.weights / validation.weights.sum()
    return (losses * shares).sum().item(), ((logits.argmax(1) == validation.labels) * shares).sum().item()
