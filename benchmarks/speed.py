"""The paper's model against the same model written the usual way, in PyTorch Geometric.

Both get the same weights, windows and ready-made graphs, in float32 with PyTorch's default settings.
Both train with fused Adam. They take turns, and the ratios are of median times.
The last line is JSON.

Inference is timed twice. In a fresh process the peer's large temporaries cost page faults on every
call; after training the heap has grown and they may not. `inference_ratio` is the second timing.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.data import Batch, Data
from torch_geometric.nn import TransformerConv, global_add_pool

from faultgraph.nn import NetworkSettings, SensorNetwork, consistency_loss

BATCH, SENSORS, WINDOW, STATES, WEIGHT = 128, 24, 50, 7, 0.2
SETTINGS = NetworkSettings(identity=False)


def broadcast_loss(earlier: Tensor, later: Tensor) -> Tensor:
    """The consistency loss with every triplet in one (m, m, m) tensor."""

    def gaps(embeddings: Tensor) -> Tensor:
        directions = functional.normalize(embeddings, dim=1)
        distances = 1 - directions @ directions.T
        return distances[:, :, None] - distances[:, None, :]

    m = len(later)
    targets = (1 + gaps(earlier.detach()).sign()) / 2
    total = functional.binary_cross_entropy_with_logits(gaps(later), targets, reduction="sum")
    return (total - m * m * torch.tensor(2.0).log()) / (m * m * (m - 1))  # less the terms with i = j


class Peer(nn.Module):
    def __init__(self, ours: SensorNetwork) -> None:
        super().__init__()
        width, heads = SETTINGS.width, SETTINGS.heads
        sizes = [WINDOW] + [width] * (SETTINGS.layers - 1)
        self.convs = nn.ModuleList(TransformerConv(size, width // heads, heads, beta=True) for size in sizes)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in sizes)
        self.dropout = nn.Dropout(SETTINGS.dropout)
        self.classify = nn.Sequential(
            nn.Linear(width, width), nn.ReLU(), self.dropout, nn.Linear(width, STATES)
        )
        self.classify.load_state_dict(ours.classify.state_dict())
        for conv, layer in zip(self.convs, ours.encoder.layers, strict=True):
            parts = conv.lin_query, conv.lin_key, conv.lin_value, conv.lin_skip
            weights, biases = layer.project.weight.chunk(4), layer.project.bias.chunk(4)
            for part, weight, bias in zip(parts, weights, biases, strict=True):
                part.load_state_dict({"weight": weight, "bias": bias})
            conv.lin_beta.load_state_dict(layer.gate.state_dict())

    def forward(self, batch: Batch) -> tuple[Tensor, list[Tensor]]:
        x, pooled = batch.x, []
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = norm(conv(self.dropout(x) if pooled else x, batch.edge_index)).relu()
            pooled.append(global_add_pool(x, batch.batch, BATCH))
        return self.classify(pooled[-1]), pooled


def jobs(model: nn.Module, inputs: tuple, labels: Tensor, loss: Callable) -> dict:
    optimiser = torch.optim.Adam(model.parameters(), lr=0.001, fused=True)

    def train_step() -> None:
        model.train()
        optimiser.zero_grad()
        logits, pooled = model(*inputs)
        consistency = sum(map(loss, pooled, pooled[1:]))
        (functional.cross_entropy(logits, labels) + WEIGHT * consistency).backward()
        optimiser.step()

    @torch.inference_mode()
    def inference() -> Tensor:
        return model.eval()(*inputs)[0]

    return {"train_step": train_step, "inference": inference}


def median_ms(rivals: list[Callable], rounds: int, clock: Callable[[], float]) -> list[float]:
    times: list[list[float]] = [[] for _ in rivals]
    for _ in range(rounds + 3):
        for job, spent in zip(rivals, times, strict=True):
            start = clock()
            job()
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            spent.append(clock() - start)
    return [1000 * statistics.median(spent[3:]) for spent in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=60)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine, with one thread")
    options = parser.parse_args()
    clock = time.process_time if options.cpu_time else time.perf_counter

    torch.manual_seed(0)
    ours = SensorNetwork(SENSORS, WINDOW, STATES, SETTINGS)
    peer = Peer(ours)
    x, labels = torch.randn(BATCH, SENSORS, WINDOW), torch.randint(STATES, (BATCH,))
    graph = ours.graph(x)
    batch = Batch.from_data_list([Data(x=w, edge_index=g.nonzero().T) for w, g in zip(x, graph, strict=True)])
    on_cpu = ours.eval()(x, graph).logits.detach()
    ours, peer, x, graph, labels, batch = (
        item.to(options.device) for item in (ours, peer, x, graph, labels, batch)
    )
    our_jobs = jobs(ours, (x, graph), labels, consistency_loss)
    peer_jobs = jobs(peer, (batch,), labels, broadcast_loss)
    for side in our_jobs, peer_jobs:
        torch.testing.assert_close(side["inference"]().cpu(), on_cpu, atol=1e-3, rtol=1e-4)

    result = {"device": options.device, "threads": torch.get_num_threads()}
    for name in "fresh_inference", "train_step", "inference":
        job = name.removeprefix("fresh_")
        our_ms, peer_ms = median_ms([our_jobs[job], peer_jobs[job]], options.rounds, clock)
        print(f"{name}: faultgraph {our_ms:.1f} ms, PyTorch Geometric {peer_ms:.1f} ms")
        figures = {"ms": our_ms, "peer_ms": peer_ms, "ratio": peer_ms / our_ms}
        result |= {f"{name}_{key}": round(value, 2) for key, value in figures.items()}
    print(json.dumps(result))


if __name__ == "__main__":
    main()
