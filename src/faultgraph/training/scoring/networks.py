"""Training graph networks by cross-entropy plus the consistency loss (Eq. 14), and handing them to ONNX."""

import copy
import io
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import pairwise
from threading import Event, Lock
from typing import NamedTuple

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot
from torch.optim.adamw import adamw

from faultgraph.nn import NetworkSettings, SensorNetwork, consistency_loss
from faultgraph.parallel import Progress, meanwhile
from faultgraph.runtime.scoring.networks import Networks
from faultgraph.runtime.trust import Epoch
from faultgraph.training.scoring.recipes import Recipe, Schedule

_NODES_IN_BATCH = 5000  # a wide plant gets smaller batches, since each window already costs more
_MOST_VALIDATED = 600  # windows; neighbours overlap, so more would tell little
_AT_ONCE = 128  # windows that are only scored


class Samples(NamedTuple):
    inputs: Tensor  # (window, node, feature)
    targets: Tensor  # (window, state): 1 for its state, or a half for each of two faults
    weights: Tensor

    def of(self, chosen: np.ndarray) -> "Samples":
        return Samples(*(part[torch.tensor(chosen)] for part in self))


def as_samples(
    features: np.ndarray, labels: np.ndarray, second: np.ndarray, weights: np.ndarray, states: int
) -> Samples:
    targets = (
        sum(one_hot(torch.tensor(state), states) for state in (labels, np.where(second > 0, second, labels)))
        / 2
    )
    return Samples(torch.tensor(features), torch.as_tensor(targets), torch.tensor(weights))


class _AdamW:
    """PyTorch's AdamW through its function. Its class imports the compiler, which takes 1.5 s."""

    def __init__(self, network: nn.Module, weight_decay: float) -> None:
        self._parameters: list[Tensor] = list(network.parameters())
        self._means, self._squares = (
            [torch.zeros_like(weights) for weights in self._parameters] for _ in range(2)
        )
        self._steps = [weights.new_zeros(()) for weights in self._parameters]
        self._step = partial(
            adamw, fused=True, amsgrad=False, maximize=False, beta1=0.9, beta2=0.999, eps=1e-8,
            weight_decay=weight_decay,
        )  # fmt: skip

    def descend(self, loss: Tensor, rate: float) -> None:
        # The fused step takes each gradient to be laid out as its parameter is.
        gradients = [part.contiguous() for part in torch.autograd.grad(loss, self._parameters)]
        self._step(self._parameters, gradients, self._means, self._squares, [], self._steps, lr=rate)


@contextmanager
def seeded(seed: int, threads: int = 1) -> Iterator[None]:
    """PyTorch's random state and threads belong to the process, so they are given back afterwards."""
    before = torch.get_num_threads()
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        torch.set_num_threads(threads)
        try:
            yield
        finally:
            torch.set_num_threads(before)


def train_networks(
    arrays: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    splits: Sequence[tuple[np.ndarray, np.ndarray]],
    states: int,
    recipe: Recipe,
    edges: np.ndarray | None,
    seed: int,
    progress: Progress,
) -> tuple[list[SensorNetwork], tuple[Epoch, ...]]:
    """A network for each split into training and held-out windows, and the history of the first."""
    assert recipe.network is not None
    samples, schedule = as_samples(*arrays, states), recipe.schedule
    (_, nodes, features), settings = samples.inputs.shape, NetworkSettings(**recipe.network)
    if schedule.drawn:
        schedule = replace(schedule, batch=int(np.clip(_NODES_IN_BATCH // nodes, 16, schedule.batch)))
    done, telling, stopped = np.zeros(len(splits)), Lock(), Event()

    def after_epoch(number: int, share: float) -> None:
        if stopped.is_set():
            raise CancelledError
        with telling:
            done[number] = share
            progress("Training the networks", float(done.mean()))

    def train(number: int, learned: np.ndarray, held: np.ndarray) -> list[Epoch]:
        training = samples.of(learned if learned.any() else ~learned)
        validation = None if number or not held.any() else samples.of(held)
        drawing = torch.Generator().manual_seed(int(seed) * len(splits) + number)
        tell = partial(after_epoch, number)
        return train_network(networks[number], training, validation, schedule, drawing, tell)

    tasks = [partial(train, number, *split) for number, split in enumerate(splits)]
    with seeded(seed, torch.get_num_threads() if recipe.raw else 1):
        graph = None if edges is None else torch.tensor(edges)
        networks = [SensorNetwork(nodes, features, states, settings, graph) for _ in splits]
        if settings.dropout:  # it draws from the process's generator, which threads would share by chance
            histories = [task() for task in tasks]
        else:
            with meanwhile(tasks, stopped) as finish:
                histories = finish()
    return networks, tuple(histories[0])


def train_network(
    network: SensorNetwork,
    train: Samples,
    validation: Samples | None,
    schedule: Schedule,
    drawing: torch.Generator | None = None,
    progress: Callable[[float], None] = lambda _: None,
) -> list[Epoch]:
    """Train in place, on CUDA where there is one, and leave the weights on the CPU.

    `drawing` draws the batches and their noise. Only a schedule with `patience` lets the validation
    windows choose the epoch.
    """
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network.to(device)
    if validation:
        chosen = np.arange(0, len(validation.inputs), len(validation.inputs) // _MOST_VALIDATED + 1)
        validation = Samples(*(part.to(device) for part in validation.of(chosen)))
    optimiser = _AdamW(network, schedule.weight_decay)
    history: list[Epoch] = []
    best, best_weights = 0, network.state_dict()
    for epoch in range(schedule.epochs):
        trained = _train_epoch(
            network, optimiser, _batches(train, schedule, drawing, device), schedule, epoch
        )
        progress((epoch + 1) / schedule.epochs)
        if validation:
            history.append(Epoch(*trained, *_validate(network, validation, schedule)))
        if validation and schedule.patience:
            if history[-1].validation_loss <= history[best].validation_loss:
                best, best_weights = epoch, copy.deepcopy(network.state_dict())
            if epoch - best >= schedule.patience:
                break
    if validation and schedule.patience:
        network.load_state_dict(best_weights)
    network.cpu().eval()
    return history


class _Inspectable(nn.Module):
    """A network that also gives its graphs and each layer's pooled state."""

    def __init__(self, network: SensorNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        graph = self.network.graph(features)
        logits, pooled = self.network(features, graph)
        return logits, graph, torch.stack(pooled, 1)


def exported(networks: Sequence[SensorNetwork], nodes: int, features: int) -> Networks:
    """One ONNX graph that takes its weights as inputs, and each network's weights."""
    file, outputs = io.BytesIO(), ["logits", "edges", "pooled"]
    # The TorchScript exporter takes a tenth of a second, where the newer one takes four.
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            _Inspectable(networks[0]).eval(),
            (torch.linspace(0, 1, 3 * nodes * features).reshape(3, nodes, features),),
            file,  # type: ignore[arg-type]
            input_names=["features"],
            output_names=outputs,
            dynamic_axes={name: {0: "windows"} for name in ["features", *outputs]},
            export_params=False,
            do_constant_folding=False,
            opset_version=18,
            dynamo=False,
        )
    graph = onnx.load_from_string(file.getvalue())
    names = [given.name for given in graph.graph.input[1:]]
    states = (_Inspectable(network).state_dict() for network in networks)
    weights = tuple({name: state[name].numpy().copy() for name in names} for state in states)
    return Networks(graph=np.frombuffer(file.getvalue(), np.uint8), weights=weights)


@torch.no_grad()
def logits_of(network: SensorNetwork, inputs: Tensor) -> Tensor:
    return torch.cat([network.eval()(batch).logits for batch in inputs.split(_AT_ONCE)])


def _batches(
    train: Samples, schedule: Schedule, drawing: torch.Generator | None, device: torch.device
) -> Iterator[tuple[float, Tensor, Tensor]]:
    """For each of an epoch's batches, how far through the epoch it is, its inputs and its targets.

    Noise is added and some sensors are silenced, so that the network leans on no detail of one run.
    """
    if schedule.drawn:
        order = torch.multinomial(train.weights, schedule.drawn * schedule.batch, True, generator=drawing)
    else:
        order = torch.randperm(len(train.inputs), generator=drawing)
    batches = order.split(schedule.batch)
    noise = schedule.noise * torch.randn(4 * schedule.batch, *train.inputs.shape[1:], generator=drawing)
    for number, batch in enumerate(batches):
        inputs = train.inputs.index_select(0, batch)
        if schedule.noise:
            inputs += noise.index_select(0, torch.randint(len(noise), batch.shape, generator=drawing))
        if schedule.sensor_dropout:
            inputs *= torch.rand(*inputs.shape[:2], 1, generator=drawing) > schedule.sensor_dropout
        yield (number + 0.5) / len(batches), inputs.to(device), train.targets[batch].to(device)


def _train_epoch(
    network: SensorNetwork,
    optimiser: _AdamW,
    batches: Iterator[tuple[float, Tensor, Tensor]],
    schedule: Schedule,
    epoch: int,
) -> tuple[float, float]:
    """The mean loss and accuracy."""
    network.train()
    total_loss = right = count = 0.0
    for through, inputs, targets in batches:
        logits, pooled = network(inputs)
        loss = cross_entropy(logits, targets, label_smoothing=schedule.smoothing)
        total_loss, count = total_loss + loss.item() * len(inputs), count + len(inputs)
        right += (logits.argmax(1) == targets.argmax(1)).sum().item()
        if schedule.consistency and len(inputs) > 1:
            loss = loss + schedule.consistency * sum(consistency_loss(*pair) for pair in pairwise(pooled))
        share = _anneal((epoch + through) / schedule.epochs) if schedule.drawn else 1
        optimiser.descend(loss, share * schedule.learning_rate)
    return total_loss / count, right / count


def _anneal(done: float) -> float:
    """A short rise, then a cosine to zero."""
    return min(done / 0.1, (1 + math.cos(math.pi * done)) / 2)


def _validate(network: SensorNetwork, validation: Samples, schedule: Schedule) -> tuple[float, float]:
    logits = logits_of(network, validation.inputs)
    losses = cross_entropy(logits, validation.targets, reduction="none", label_smoothing=schedule.smoothing)
    shares = validation.weights / validation.weights.sum()
    return (losses * shares).sum().item(), (
        (logits.argmax(1) == validation.targets.argmax(1)) * shares
    ).sum().item()
