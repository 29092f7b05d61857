"""The consistency loss and its gradient against the broadcast form. The last line is JSON."""

import json
import time
from functools import partial

import torch
from speed import broadcast_loss, median_ms

from faultgraph.nn import consistency_loss


def with_gradient(loss, earlier: torch.Tensor, later: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    value = loss(earlier, later)
    return value, torch.autograd.grad(value, later)[0]


def main() -> None:
    torch.manual_seed(0)
    result = {}
    for m, rounds in (128, 30), (512, 3):
        earlier, later = torch.randn(m, 128), torch.randn(m, 128, requires_grad=True)
        rivals = [partial(with_gradient, loss, earlier, later) for loss in (consistency_loss, broadcast_loss)]
        torch.testing.assert_close(rivals[0](), rivals[1](), atol=1e-6, rtol=1e-4)
        ours, broadcast = median_ms(rivals, rounds, time.perf_counter)
        print(f"m = {m}: faultgraph {ours:.2f} ms, broadcast {broadcast:.1f} ms")
        result[f"ratio_{m}"] = round(broadcast / ours, 1)
    print(json.dumps(result))


if __name__ == "__main__":
    main()
