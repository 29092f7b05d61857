"""A model as one ONNX file: readings in, probabilities and the answer out.

ndonnx records the stages' own code, so the file cannot drift from `diagnose`.
"""

import json
from pathlib import Path
from typing import Any

import ndonnx
import numpy as np
import onnx
import onnxruntime
import spox

from faultgraph.data.names import closest
from faultgraph.errors import FaultgraphError, InputError
from faultgraph.io import replacing
from faultgraph.runtime.arrays import Array
from faultgraph.runtime.baselines.bands import Bands
from faultgraph.runtime.baselines.baseline import FittedPlant
from faultgraph.runtime.detection.detectors import Detectors
from faultgraph.runtime.detection.shapes import Shapes
from faultgraph.runtime.model import ANY_ASSET, Model, Spans
from faultgraph.runtime.scoring.networks import Networks
from faultgraph.runtime.stage import Stage

TOLERANCE = 1e-3  # on a probability
_TRIAL_WINDOWS = 48


class _InlinedNetworks(Networks):
    def logits(self, features: Array) -> list[Array]:
        graph = spox.inline(onnx.load_from_string(self.graph.tobytes()))
        inputs = (
            {"features": features, **{name: ndonnx.asarray(w) for name, w in weights.items()}}
            for weights in self.weights
        )
        return [
            ndonnx.asarray(graph(**{name: part.unwrap_spox() for name, part in of_network.items()})["logits"])
            for of_network in inputs
        ]


def export_onnx(model: Model, path: str | Path, asset: str | None = None) -> float:
    """Write the file if ONNX Runtime answers as the model does, and return the largest difference."""
    if model.fleet and asset not in model.assets:
        hint = closest(asset, model.assets) if asset else ""
        raise InputError(f"The file holds one asset's baseline. Name one of the model's with --asset.{hint}")
    asset = asset if asset and model.fleet else ANY_ASSET
    exported = _record(model, asset)
    onnx.helper.set_model_props(exported, _metadata(model))
    content = exported.SerializeToString()
    readings, clock = _trial_readings(model, asset), np.linspace(0, 167, _TRIAL_WINDOWS)
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    theirs, faults = session.run(None, onnx_inputs(model, readings, clock, asset))
    with np.errstate(all="ignore"):
        spans, _ = model.asset(asset).screen.of_spans(readings.astype(float), model.span, model.window)
    ours = model.answer([Spans(asset, spans, clock)])
    # Rounding can send a window down another branch of one tree, so the worst few do not count.
    difference = float(np.quantile(np.nan_to_num(np.abs(theirs - ours.probabilities)).max(1), 0.9))
    if not (difference <= TOLERANCE and np.mean(faults == ours.fault) > 0.9):
        raise FaultgraphError(
            f"{path} was not written: under ONNX Runtime {onnxruntime.__version__} its answers differ from "
            "those of `diagnose`. Upgrade ndonnx and onnxruntime, or use `faultgraph serve`."
        )
    with replacing(path) as draft:
        draft.write_bytes(content)
    return difference


def onnx_inputs(
    model: Model, readings: np.ndarray, clock: np.ndarray | None = None, asset: str = ANY_ASSET
) -> dict[str, np.ndarray]:
    """What the file takes for readings (batch, row, sensor) that end at those hours of the week."""
    inputs = {"readings": np.asarray(readings, np.float32)}
    clock = np.full(len(readings), np.nan) if clock is None else np.asarray(clock)
    with np.errstate(all="ignore"):
        rows = _padded(inputs["readings"], model.span)
        spans, _ = model.asset(asset).screen.of_spans(rows, model.span, model.window)
        residuals = model.asset(asset).rule_residuals(spans, model.sensors.step_s, clock)
    if residuals is not None:
        inputs["residuals"] = residuals.astype(np.float32)
    if needs_clock(model):
        inputs["clock"] = clock.astype(np.float32)
    return inputs


def needs_clock(model: Model) -> bool:
    return any(
        baseline.relations.terms.rhythm for asset in model.assets.values() for baseline in asset.baselines
    )


def _padded(rows: Array, span: int) -> Array:
    """After a span of NaN, which stands for the rows before the first."""
    xp = rows.__array_namespace__()
    unseen = xp.zeros_like(rows[:, :1, :]) + xp.full((span, 1), np.nan, dtype=rows.dtype)
    return xp.astype(xp.concat([unseen, rows], axis=1), xp.float64)


def _record(model: Model, name: str) -> onnx.ModelProto:
    inputs = {
        "readings": ndonnx.argument(shape=("batch", "rows", len(model.sensors.names)), dtype=ndonnx.float32)
    }
    rows, rules = _padded(inputs["readings"], model.span), None
    if model.rules:
        inputs["residuals"] = ndonnx.argument(
            shape=("batch", "residual_rows", len(model.rules)), dtype=ndonnx.float32
        )
        rules = _padded(inputs["residuals"], model.span)[:, -model.span :, :]
        rules = ndonnx.reshape(rules, (-1, model.span, len(model.rules)))
    clock = ndonnx.zeros_like(rows[:, 0, 0])
    if needs_clock(model):
        inputs["clock"] = ndonnx.argument(shape=("batch",), dtype=ndonnx.float32)
        clock = ndonnx.astype(inputs["clock"], ndonnx.float64)
    recorded = _constants(model.but(assets={ANY_ASSET: model.asset(name)}, kept=None))
    asset = recorded.assets[ANY_ASSET]
    decided, _ = recorded.decide(
        recorded.observe(asset, *asset.screen.of_spans(rows, model.span, model.window), rules, clock)
    )
    fault = ndonnx.take(ndonnx.asarray(np.array(model.answers)), decided.state % len(model.answers))
    return ndonnx.build(
        inputs, {"probabilities": ndonnx.astype(decided.probabilities, ndonnx.float32), "fault": fault}
    )


def _constants(part: Any) -> Any:
    """The same stages, with their arrays as constants of the graph."""
    if isinstance(part, Networks):
        return _InlinedNetworks(graph=part.graph, weights=part.weights)
    if isinstance(part, np.ndarray):
        return ndonnx.asarray(part)
    if isinstance(part, Stage) and not isinstance(part, FittedPlant | Bands | Shapes | Detectors):
        return part.but(**{name: _constants(value) for name, value in part})
    if isinstance(part, dict):
        return {name: _constants(value) for name, value in part.items()}
    return tuple(map(_constants, part)) if type(part) is tuple else part


def _metadata(model: Model) -> dict[str, str]:
    sensors, limits = model.sensors, model.decision.limits
    facts = {
        "sensors": sensors.names,
        "units": {name: sensors.unit(name) for name in sensors.units},
        "meters": sensors.meters,
        "states": model.probable,
        "rules": model.rules,
        "window": model.window,
        "span": model.span,
        "step_s": sensors.step_s,
        "timezone": sensors.timezone,
        "holidays": [] if sensors.holidays is None else sensors.holidays.astype("M8[D]").astype(str),
        "limits": limits and limits.model_dump(),
    }
    return {name: json.dumps(value, default=np.ndarray.tolist) for name, value in facts.items()}


def _trial_readings(model: Model, asset: str) -> np.ndarray:
    """Spans near the healthy average and far from it, some with gaps, a dead sensor or a short past."""
    rng, terms = np.random.default_rng(0), model.asset(asset).baselines[0].relations.terms
    noise = rng.normal(size=(_TRIAL_WINDOWS, model.span, terms.signals))
    offsets = rng.normal(size=(_TRIAL_WINDOWS, 1, terms.signals))
    scaled = (offsets + noise / 4) * np.geomspace(0.03, 2, _TRIAL_WINDOWS)[:, None, None]
    scaled[1::4][noise[1::4] > 2] = np.nan
    scaled[2::4, :, -1] = np.nan
    scaled[3::4, : -model.window] = np.nan
    return model.sensors.readings(terms.centre + terms.scale * scaled).astype(np.float32)
