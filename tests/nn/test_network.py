import pytest
import torch

from faultgraph.errors import InputError
from faultgraph.nn import NetworkSettings, SensorNetwork
from faultgraph.nn.settings import LAYERS
from faultgraph.training.scoring.networks import exported


def network(sensors=6, edges=None, **settings):
    return SensorNetwork(sensors, 4, 2, NetworkSettings(width=16, layers=2, neighbours=2, **settings), edges)


@pytest.mark.parametrize("layer", LAYERS)
def test_learns_which_sensor_is_raised(layer):
    labels = torch.arange(64) % 2
    x = 0.3 * torch.randn(64, 6, 4)
    x[torch.arange(64), labels] += 2
    model = network(layer=layer)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.02)
    for _ in range(40):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(x).logits, labels).backward()
        optimiser.step()
    assert model.eval()(x).logits.argmax(1).equal(labels)


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize("sensors", [1, 2, 6])
def test_an_answer_depends_on_its_own_window_alone(layer, sensors):
    model, x = network(sensors, layer=layer).eval(), torch.randn(32, sensors, 4)
    x[0] = 0
    together = model(x)
    assert [pooled.shape for pooled in together.pooled] == [(32, 16)] * 2
    assert model.graph(x).shape == (32, sensors, sensors)
    torch.testing.assert_close(torch.cat([model(window).logits for window in x.split(1)]), together.logits)


@pytest.mark.parametrize("identity", [False, True])
def test_only_identity_tells_sensors_apart(identity):
    model, x = network(identity=identity).eval(), torch.randn(3, 6, 4)
    assert torch.allclose(model(x).logits, model(x.flip(1)).logits, atol=1e-5) != identity


def test_fixed_edges_replace_the_windows_graphs():
    edges, x = torch.ones(6, 6).triu(1).bool(), torch.randn(3, 6, 4)
    model = network(edges=edges).eval()
    assert model.graph(x)[2].equal(edges)
    assert not torch.allclose(model(x).logits, model(x, edges.T).logits)


@pytest.mark.parametrize(
    "settings", [{}, {"residual": True}, {"layer": "iagnn"}, {"layer": "gat", "graph": "threshold"}]
)
def test_onnx_gives_the_same_answers_at_another_batch_size(settings):
    model, x = network(**settings).eval(), torch.randn(5, 6, 4)
    (logits,) = exported([model], 6, 4).logits(x.numpy())
    torch.testing.assert_close(torch.from_numpy(logits), model(x).logits)


@pytest.mark.parametrize("residual", [False, True])
def test_only_a_residual_network_tells_a_large_departure_from_a_larger(residual):
    model, x = network(residual=residual, layer="sage").eval(), torch.randn(3, 6, 4)
    assert torch.allclose(model(1e4 * x).logits, model(2e4 * x).logits, atol=1e-2) != residual


@pytest.mark.parametrize(
    "settings",
    [{"layer": "lstm"}, {"graph": "full"}, {"width": 10}, {"layers": 0}, {"dropout": 1}, {"quantile": -1}],
)
def test_unsound_settings_are_refused(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        NetworkSettings(**settings)
