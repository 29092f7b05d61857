import numpy as np
import onnx
import onnx.parser
import pytest

from faultgraph.nn import NetworkSettings, SensorNetwork
from faultgraph.nn.settings import LAYERS
from faultgraph.runtime.scoring.networks import Networks
from faultgraph.training.scoring.networks import exported

FEATURES = np.ones((2, 7, 5), np.float32)


def network(body, after=""):
    head = '<ir_version: 8, opset_import: ["": 18, "own": 1]> g (float[n,7,5] features) => (float[] logits)'
    return onnx.parser.parse_model(f"{head} {{ {body} }} {after}")


def run(model):
    return Networks(graph=np.frombuffer(model.SerializeToString(), np.uint8), weights=({},)).logits(FEATURES)


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize(
    "form", [{"residual": True}, {"identity": False, "graph": "threshold", "theta": 0.3}]
)
def test_every_network_that_training_writes_is_allowed(layer, form):
    trained = SensorNetwork(7, 5, 3, NetworkSettings(layer=layer, width=8, layers=1, **form))
    assert exported([trained], 7, 5).logits(FEATURES)[0].shape == (2, 3)


def test_arithmetic_runs():
    assert run(network("logits = Add(features, features)"))[0].sum() == 140


@pytest.mark.parametrize(
    ("body", "after"),
    [
        (
            "n = Constant<value = int64 {3}>() logits = Loop(n, , features)"
            "<body = b (int64 i, bool c, float[] x) => (bool d, float[] y) { d = Identity(c) y = Neg(x) }>",
            "",
        ),
        ("logits = RandomNormalLike(features)", ""),
        ("logits = own.Relu(features)", ""),
        ("logits = Relu(features)", '<domain: "own", opset_import: ["": 18]> Relu (x) => (y) { y = Sin(x) }'),
    ],
)
def test_anything_else_is_refused(body, after):
    with pytest.raises(ValueError, match="its network has"):
        run(network(body, after))


def test_a_network_reads_no_other_file():
    model = network("c = Constant<value = float {1}>() logits = Add(features, c)")
    model.graph.node[0].attribute[0].t.external_data.add(key="location", value="other.bin")
    with pytest.raises(ValueError, match="data of its own"):
        run(model)
