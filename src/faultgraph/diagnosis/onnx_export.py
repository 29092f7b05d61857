"""A model as one ONNX file: readings in, state probabilities out."""

import json
import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import onnxscript.optimizer
import torch
from torch import Tensor, nn

from faultgraph.diagnosis.model import Model
from faultgraph.errors import FaultgraphError, InputError
from faultgraph.io import replacing

TOLERANCE = 1e-3  # on a probability
_TRIAL_WINDOWS = 48


class _Portable(nn.Module):
    """The model for any number of rows, in single precision at both ends."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, readings: Tensor, residuals: Tensor | None = None) -> Tensor:
        spans = _as_spans(readings, self.model.span)
        of_rules = spans[..., :0] if residuals is None else _as_spans(residuals, self.model.span)
        return self.model(spans, of_rules).float()


def export_onnx(model: Model, path: str | Path) -> float:
    """Write the file if ONNX Runtime answers as the model does, and return the largest difference."""
    if len(model.card.states) == 1:
        raise InputError(
            "The model has learned no fault, so its file would call everything normal. Train it with "
            "--events or --label, or use `faultgraph serve`, which also tells `unknown`."
        )
    readings = _trial_readings(model)
    inputs = onnx_inputs(model, readings)
    exported = _trace(model, inputs)
    onnx.helper.set_model_props(exported, _metadata(model))
    content = exported.SerializeToString()
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    (theirs,) = session.run(None, inputs)
    ours = model.answer(readings.astype(float)).probabilities
    difference = float(np.abs(theirs - ours)[~np.isnan(ours)].max(initial=0))
    if not difference <= TOLERANCE:
        raise FaultgraphError(
            f"{path} was not written: under ONNX Runtime {onnxruntime.__version__} a probability is off by "
            f"{difference:.2g}. Upgrade onnx, onnxscript and onnxruntime, or use `faultgraph serve`."
        )
    with replacing(path) as draft:
        draft.write_bytes(content)
    return difference


def onnx_inputs(model: Model, readings: np.ndarray) -> dict[str, np.ndarray]:
    """What the file takes for readings (batch, row, sensor): them, and with a plant its rules' residuals."""
    inputs = {"readings": np.asarray(readings, np.float32)}
    if model.rules:
        spans = _as_spans(torch.tensor(inputs["readings"]), model.span)
        inputs["residuals"] = model.residuals(model.trusted(spans)).numpy()
    return inputs


def _as_spans(rows: Tensor, span: int) -> Tensor:
    """The last `span` rows, with NaN for those before the first."""
    unseen = rows.new_full((rows.shape[0], span, rows.shape[2]), torch.nan)
    return torch.cat([unseen, rows], 1)[:, -span:].double()


def _trace(model: Model, inputs: dict[str, np.ndarray]) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the libraries that it does not need
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            _Portable(model).eval(),
            tuple(map(torch.from_numpy, inputs.values())),
            input_names=list(inputs),
            output_names=["probabilities"],
            dynamic_shapes=[{0: "batch", 1: "rows"}, {0: "batch", 1: "residual_rows"}][: len(inputs)],
            dynamo=True,
            optimize=False,  # its rewrites take small constants for zero; ONNX Runtime makes its own
            verbose=False,
        )
    assert program is not None
    # ONNX Runtime cannot fold the exporter's casts of constants, and warns of each at every load.
    onnxscript.optimizer.fold_constants(program.model)
    onnxscript.optimizer.remove_unused_nodes(program.model)
    exported = program.model_proto
    graph = exported.graph
    for part in (graph, *graph.node, *graph.value_info, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]  # stack traces, with the paths of the machine that exported
    return exported


def _metadata(model: Model) -> dict[str, str]:
    card = model.card
    facts = card.model_dump(include={"sensors", "units", "meters", "states", "rules", "window", "limits"})
    facts |= {"span": model.span, "step_s": card.step_s}
    return {name: json.dumps(value) for name, value in facts.items()}


def _trial_readings(model: Model) -> np.ndarray:
    """Spans near the healthy average and far from it, some with gaps, a dead sensor or a short past."""
    rng, sensors = np.random.default_rng(0), len(model.card.sensors)
    noise = rng.normal(size=(_TRIAL_WINDOWS, model.span, sensors))
    offsets = rng.normal(size=(_TRIAL_WINDOWS, 1, sensors))
    scaled = (offsets + noise / 4) * np.geomspace(0.03, 2, _TRIAL_WINDOWS)[:, None, None]
    scaled[1::4][noise[1::4] > 2] = np.nan
    scaled[2::4, :, -1] = np.nan
    scaled[3::4, : -model.card.window] = np.nan
    expectation = model.inputs.expectation
    return (expectation.centre.numpy() + expectation.scale.numpy() * scaled).astype(np.float32)
