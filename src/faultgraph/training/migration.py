"""Model files of older formats, each turned into the next as it is loaded."""

import math
from typing import Any

import numpy as np

from faultgraph.runtime.baselines.baseline import Baseline, FittedPlant, Layout
from faultgraph.runtime.baselines.features import Features
from faultgraph.runtime.baselines.relations import CHANNELS, CONTEXT, SPARSE, Relations
from faultgraph.runtime.baselines.summaries import BASIC, IN_WINDOW, LEVEL, LOOK_BACK, SPREAD
from faultgraph.runtime.baselines.terms import Terms
from faultgraph.runtime.model import ANY_ASSET, Model
from faultgraph.runtime.scoring.decision import Blend, Decision, Limits, Profiles
from faultgraph.runtime.scoring.forest import Forest
from faultgraph.runtime.scoring.networks import Networks
from faultgraph.runtime.scoring.scorers import Scorers
from faultgraph.runtime.screening.screen import FEWEST_FROZEN_ROWS, Screen
from faultgraph.runtime.sensors import Sensors
from faultgraph.runtime.stage import UNBOUNDED
from faultgraph.training.baselines.bands import plain_bands
from faultgraph.training.detection.detectors import bare_shapes, no_detectors

Arrays = dict[str, np.ndarray]

_USUAL_SPREADS, _LARGEST_READING = 4, 1e30


def migrate(content: dict[str, Any], arrays: Arrays) -> Model:
    return _from_second(content["model"] if content["format_version"] == 2 else _from_first(content, arrays))


def _from_second(old: dict[str, Any]) -> Model:
    """Such a model has no detectors. Its bands serve to explain, and its screen knows the older rules
    only.
    """
    features, layout = Features.model_validate(old["features"]), Layout.model_validate(old["layout"])
    sensors, assets = Sensors.model_validate(old["sensors"]), {}
    for name, asset in old["assets"].items():
        baselines = [_with_bands(features, baseline) for baseline in asset["baselines"]]
        terms = baselines[0].relations.terms
        assets[name] = {key: part for key, part in asset.items() if key != "health"} | {
            "screen": _screen(asset["health"], sensors, terms),
            "baselines": baselines,
            "shapes": bare_shapes(layout.but(terms=terms), features.window),
            "detectors": no_detectors(terms.signals),
        }
    return Model.model_validate(old | {"assets": assets})


def _with_bands(features: Features, old: dict[str, Any]) -> Baseline:
    relations = Relations.model_validate(old["relations"])
    count = relations.terms.signals
    shift, spread = np.zeros((2, count)), np.ones((2, count))
    if features.summaries:
        level, swing = (
            [features.place(n, name) for n in (CONTEXT, relations.best)] for name in (LEVEL, SPREAD)
        )
        centre, scale = old["centre"][:count], old["scale"][:count]
        shift, spread = centre[:, level].T, np.hypot(np.exp(centre[:, swing]), scale[:, level]).T
    return Baseline.model_validate(old | {"bands": plain_bands(relations, shift, spread)})


def _screen(health: dict[str, Any], sensors: Sensors, terms: Terms) -> Screen:
    count, ends = len(sensors.names), np.array([[-1], [1]])
    usual = (terms.centre + _USUAL_SPREADS * ends * terms.scale)[:, :count]
    usual[:, np.isin(sensors.names, sensors.angles)] = 360 * ends
    return Screen(
        used=health["used"],
        dropouts=health["dropouts"],
        zero_row_is_dead=False,
        usual=usual,
        bounds=_LARGEST_READING * ends * np.ones(count),
        leap=np.zeros(count),
        frozen_rows=np.full(count, max(health["frozen_rows"], FEWEST_FROZEN_ROWS)),
        rests=health["may_rest"][None],
        rest_rows=np.full((1, count), UNBOUNDED),
        stuck_rows=UNBOUNDED,
        resolution=np.ones(count),
        coarsest=np.zeros(count),
        motion=np.full(count, 1 / _LARGEST_READING),
        frozen_block=health["frozen_rows"],
        witnesses=np.zeros(count, bool),
    )


def _from_first(content: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
    """Such a model has one baseline with one mode, and no context."""
    card, window = content["card"], content["card"]["window"]
    sensors = Sensors(
        names=card["sensors"],
        units={name: unit.removesuffix(" a step") for name, unit in card["units"].items()},
        step_ns=card["step_ns"],
        meters=card["meters"],
    )
    count, rules, raw = len(sensors.names), card["rules"], card["raw_inputs"]
    plant = card["plant"] and FittedPlant(
        content=card["plant"], sensors=sensors.names, rule_names=rules, skip_start=False
    )
    rows = LOOK_BACK * window
    if plant:
        from faultgraph.plant import memory

        rows = max(rows, window + memory(plant.rules, sensors.step_s))
    features = Features(window=window, span=math.ceil(rows / window) * window, summaries=() if raw else BASIC)
    relations = _relations(_within(arrays, "inputs.expectation"))
    shape = count + len(rules), window if raw else len(CHANNELS) * len(BASIC)
    baseline = {
        "relations": relations,
        "centre": np.zeros(shape) if raw else arrays["inputs.centre"],
        "scale": np.ones(shape) if raw else arrays["inputs.scale"],
    }
    health = {
        "used": arrays["used"],
        "may_rest": np.where(arrays["lively"], 1, -1) * np.array([[UNBOUNDED], [-UNBOUNDED]]),
        "dropouts": np.zeros((0, count)),
        "frozen_rows": window,
    }
    reads = relations.weights[SPARSE][0, count : 2 * count].T != 0
    partners = tuple(tuple(np.flatnonzero(row).tolist()) for row in reads & ~np.eye(count, dtype=bool))
    return {
        "sensors": sensors,
        "layout": Layout(terms=relations.terms, partners=partners),
        "assets": {ANY_ASSET: {"health": health, "baselines": (baseline,), "plant": plant}},
        "features": features,
        "scorers": Scorers(
            states=card["states"],
            networks=_networks(card, arrays, shape) if card["networks"] else None,
            forest=card["forest"] and _forest(card["forest"], _within(arrays, "forest")),
            sites=card["sites"],
            locator=card["locator"] and _forest(card["locator"], _within(arrays, "locator")),
        ),
        "decision": _decision(card, arrays, shape),
        "trust": card["trust"],
        "history": card["history"],
        "notes": card["notes"],
        "settings": {name: value for name, value in content["settings"].items() if name != "plant"},
    }


def _within(arrays: Arrays, module: str) -> Arrays:
    return {
        name.removeprefix(f"{module}."): array
        for name, array in arrays.items()
        if name.startswith(f"{module}.")
    }


def _relations(old: Arrays) -> Relations:
    count = len(old["centre"])
    itself = np.eye(count)
    dense = np.vstack([old["dense"], old["dense_bias"]])
    weights = (
        np.eye(count + 1, count),
        np.vstack([old["sparse"][count:], old["sparse"][:count], old["sparse_bias"]]),
        dense,
        np.vstack([old["dynamic"][:count], old["dynamic_bias"], old["dynamic"][count:]]),
    )
    return Relations(
        terms=Terms(centre=old["centre"], scale=old["scale"], fill=-dense, knots=np.zeros((0, 0))),
        weights=tuple(channel[None] for channel in weights),
        spread=np.ones((1, len(CHANNELS), count)),
        needs=np.hstack([itself, old["sparse"][:count] != 0, itself, itself]),
    )


def _forest(shape: dict[str, int], old: Arrays) -> Forest:
    return Forest(depth=shape["depth"], **old)


def _networks(card: dict[str, Any], arrays: Arrays, shape: tuple[int, int]) -> Networks:
    import torch

    from faultgraph.nn import NetworkSettings, SensorNetwork
    from faultgraph.training.scoring.networks import exported

    networks, settings = [], NetworkSettings(**card["network"])
    if settings.layers > len(arrays):
        raise ValueError("more layers than weights")
    for number in range(card["networks"]):
        weights = {name: torch.tensor(array) for name, array in _within(arrays, f"networks.{number}").items()}
        # On this device the file's sizes take no memory until its own weights have matched them.
        with torch.device("meta"):
            networks.append(SensorNetwork(*shape, len(card["states"]), settings, weights.get("edges")))
        networks[-1].load_state_dict(weights, assign=True)
    return exported(networks, *shape)


def _decision(card: dict[str, Any], arrays: Arrays, shape: tuple[int, int]) -> Decision:
    blend, limits = Blend(**card["blend"]), card["limits"]
    if not limits:
        return Decision(blend=blend)
    watched = np.flatnonzero(np.resize([name not in IN_WINDOW for name in BASIC], shape))
    return Decision(
        blend=blend,
        profiles=Profiles(watched=watched, farthest=min(10, len(watched)), **_within(arrays, "portraits")),
        limits=Limits(novelty=limits.pop("strangeness"), **limits),
    )
