"""Dense layers against PyTorch Geometric's sparse ones, under shared weights."""

import pytest
import torch
from torch_geometric.nn import GATConv, GCNConv, SAGEConv, TransformerConv

from faultgraph.nn import GATLayer, GCNLayer, SAGELayer, TransformerLayer
from faultgraph.nn.interaction import sparsemax
from faultgraph.nn.kernels import Dropout, Projection

INPUTS, OUTPUTS, HEADS = 5, 12, 3


def transformer_weights(layer):
    weights = {"lin_beta.weight": layer.gate.weight}
    for kind in "weight", "bias":
        parts = getattr(layer.project, kind).chunk(4)
        weights |= {
            f"lin_{n}.{kind}": p for n, p in zip(["query", "key", "value", "skip"], parts, strict=True)
        }
    return weights


def gcn_weights(layer):
    return {"lin.weight": layer.project.weight, "bias": layer.bias}


def gat_weights(layer):
    return gcn_weights(layer) | {"att_src": layer.source[None], "att_dst": layer.target[None]}


def sage_weights(layer):
    return {
        "lin_l.weight": layer.neighbours.weight,
        "lin_l.bias": layer.neighbours.bias,
        "lin_r.weight": layer.own.weight,
    }


PAIRS = {
    "transformer": lambda: (
        TransformerLayer(INPUTS, OUTPUTS, HEADS),
        TransformerConv(INPUTS, OUTPUTS // HEADS, HEADS, beta=True),
        transformer_weights,
    ),
    "gcn": lambda: (GCNLayer(INPUTS, OUTPUTS), GCNConv(INPUTS, OUTPUTS), gcn_weights),
    "gat": lambda: (GATLayer(INPUTS, OUTPUTS, HEADS), GATConv(INPUTS, OUTPUTS // HEADS, HEADS), gat_weights),
    "sage": lambda: (SAGELayer(INPUTS, OUTPUTS), SAGEConv(INPUTS, OUTPUTS), sage_weights),
}


def directed_graphs(batch, sensors):
    """Random one-way edges; sensor 0 hears nobody."""
    graph = (torch.rand(batch, sensors, sensors) < 0.4) & ~torch.eye(sensors, dtype=torch.bool)
    graph[:, 0] = False
    return graph


def edge_index(graph):
    return torch.block_diag(*graph).nonzero().T.flip(0)


@pytest.mark.parametrize("name", PAIRS)
@pytest.mark.parametrize(("batch", "sensors", "size"), [(3, 7, 1), (16, 6, 1), (2, 1, 1), (3, 7, 30)])
def test_outputs_and_gradients_equal_the_sparse_layer(name, batch, sensors, size):
    ours, theirs, weights = PAIRS[name]()
    for parameter in ours.double().parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    x = (size * torch.randn(batch, sensors, INPUTS, dtype=torch.float64)).requires_grad_()
    graph = directed_graphs(batch, sensors)

    actual = ours(x, graph)
    expected = torch.func.functional_call(theirs, weights(ours), (x.flatten(0, 1), edge_index(graph)))
    torch.testing.assert_close(actual, expected.view_as(actual))

    direction, leaves = torch.randn_like(actual), [x, *ours.parameters()]
    torch.testing.assert_close(
        torch.autograd.grad(actual, leaves, direction),
        torch.autograd.grad(expected, leaves, direction.flatten(0, 1)),
    )


@pytest.mark.parametrize("size", [1, 3, 5, 10, 1000])
def test_single_precision_attention_survives_large_scores(size):
    ours, theirs, weights = PAIRS["transformer"]()
    theirs.load_state_dict(weights(ours))
    x, graph = size * torch.randn(4, 9, INPUTS), directed_graphs(4, 9)
    expected = theirs(x.flatten(0, 1), edge_index(graph))
    torch.testing.assert_close(ours(x, graph).flatten(0, 1), expected, atol=1e-4 * size, rtol=1e-4)


@pytest.mark.parametrize("name", PAIRS)
def test_one_graph_can_serve_every_window(name):
    layer, x, graph = PAIRS[name]()[0], torch.randn(4, 6, INPUTS), directed_graphs(1, 6)
    torch.testing.assert_close(layer(x, graph[0]), layer(x, graph.expand(4, -1, -1)))


def test_gcn_takes_edge_weights():
    ours, theirs, weights = PAIRS["gcn"]()
    theirs.load_state_dict(weights(ours))
    x, graph = torch.randn(1, 6, INPUTS), directed_graphs(1, 6)
    weighted = graph * torch.rand(1, 6, 6)
    torch.testing.assert_close(ours(x, weighted)[0], theirs(x[0], edge_index(graph), weighted[graph]))


def test_sparsemax_is_the_projection_on_the_simplex():
    scores = torch.randn(50, 8, dtype=torch.float64)
    low, high = scores.amin(1, keepdim=True) - 1, scores.amax(1, keepdim=True)
    for _ in range(60):
        cut = (low + high) / 2
        too_much = (scores - cut).relu().sum(1, keepdim=True) > 1
        low, high = cut.where(too_much, low), high.where(too_much, cut)
    torch.testing.assert_close(sparsemax(scores), (scores - low).relu())


@pytest.mark.parametrize("shape", [(128, 24, 50), (33, 7, 50), (1, 1, 50), (9, 50), (0, 3, 50)])
def test_projection_is_a_linear_map(shape):
    layer, x = Projection(50, 20), torch.randn(shape)
    torch.testing.assert_close(layer(x), x @ layer.weight.T + layer.bias)


def test_dropout_drops_its_share_independently_and_keeps_the_mean():
    dropout, ones = Dropout(0.2), torch.ones(50_001, 4)
    kept = dropout(ones)
    assert kept.unique().tolist() == [0, 1.25]
    torch.testing.assert_close(kept.mean(0), torch.ones(4), atol=0.01, rtol=0)
    torch.testing.assert_close(kept.T.corrcoef(), torch.eye(4), atol=0.02, rtol=0)
    assert dropout.eval()(ones).equal(ones)
