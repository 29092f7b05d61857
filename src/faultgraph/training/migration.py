"""Model files of format 1, turned into today's stages as they are loaded."""

import math
from typing import Any

import numpy as np

from faultgraph.runtime.baseline import Asset, Baseline, FittedPlant, Layout
from faultgraph.runtime.decision import Blend, Decision, Limits, Profiles
from faultgraph.runtime.features import Features
from faultgraph.runtime.forest import Forest
from faultgraph.runtime.health import SensorHealth
from faultgraph.runtime.model import ANY_ASSET, Model
from faultgraph.runtime.networks import Networks
from faultgraph.runtime.relations import CHANNELS, SPARSE, Relations
from faultgraph.runtime.scorers import Scorers
from faultgraph.runtime.sensors import Sensors
from faultgraph.runtime.stage import UNBOUNDED
from faultgraph.runtime.summaries import BASIC, IN_WINDOW, LOOK_BACK
from faultgraph.runtime.terms import Terms

Arrays = dict[str, np.ndarray]


def migrate(content: dict[str, Any], arrays: Arrays) -> Model:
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
    baseline = Baseline(
        relations=relations,
        centre=np.zeros(shape) if raw else arrays["inputs.centre"],
        scale=np.ones(shape) if raw else arrays["inputs.scale"],
    )
    health = SensorHealth(
        used=arrays["used"],
        may_rest=np.where(arrays["lively"], 1, -1) * np.array([[UNBOUNDED], [-UNBOUNDED]]),
        dropouts=np.zeros((0, count)),
        frozen_rows=window,
    )
    reads = relations.weights[SPARSE][0, count : 2 * count].T != 0
    partners = tuple(tuple(np.flatnonzero(row).tolist()) for row in reads & ~np.eye(count, dtype=bool))
    return Model(
        sensors=sensors,
        layout=Layout(terms=relations.terms, partners=partners),
        assets={ANY_ASSET: Asset(health=health, baselines=(baseline,), plant=plant)},
        features=features,
        scorers=Scorers(
            states=card["states"],
            networks=_networks(card, arrays, shape) if card["networks"] else None,
            forest=card["forest"] and _forest(card["forest"], _within(arrays, "forest")),
            sites=card["sites"],
            locator=card["locator"] and _forest(card["locator"], _within(arrays, "locator")),
        ),
        decision=_decision(card, arrays, shape),
        trust=card["trust"],
        history=card["history"],
        notes=card["notes"],
        settings={name: value for name, value in content["settings"].items() if name != "plant"},
    )


def _within(arrays: Arrays, module: str) -> Arrays:
    return {
        name.removeprefix(f"{module}."): array
        for name, array in arrays.items()
        if name.startswith(f"{module}.")
    }


def _relations(old: Arrays) -> Relations:
    count = len(old["centre"])
    own = np.eye(count)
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
        needs=np.hstack([own, old["sparse"][:count] != 0, own, own]),
    )


def _forest(shape: dict[str, int], old: Arrays) -> Forest:
    return Forest(depth=shape["depth"], **old)


def _networks(card: dict[str, Any], arrays: Arrays, shape: tuple[int, int]) -> Networks:
    import torch

    from faultgraph.nn import NetworkSettings, SensorNetwork
    from faultgraph.training.networks import exported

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
