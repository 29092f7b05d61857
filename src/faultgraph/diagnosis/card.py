"""All of a trained model that is not a tensor. The model file holds it as JSON."""

import pandas as pd
from pydantic import BaseModel, Field, field_validator

from faultgraph.data import MAX_SENSORS, MAX_WINDOW
from faultgraph.data.windows import MIN_WINDOW
from faultgraph.diagnosis.decision import Blend, Limits
from faultgraph.diagnosis.examples import FOLDS
from faultgraph.diagnosis.forest import ForestShape
from faultgraph.diagnosis.training import Epoch
from faultgraph.diagnosis.trust import Trust
from faultgraph.nn import NetworkSettings
from faultgraph.plant import Plant

_MOST_LAYERS = 64


class Card(BaseModel):
    sensors: tuple[str, ...] = Field(min_length=1, max_length=MAX_SENSORS)
    units: dict[str, str]
    meters: tuple[str, ...]  # cumulative sensors, which are read as rates
    step_ns: int | None = Field(gt=0)
    window: int = Field(ge=MIN_WINDOW, le=MAX_WINDOW)
    plant: Plant | None = None
    rules: tuple[str, ...] = ()  # whose residuals are inputs, in this order
    states: tuple[str, ...] = ()  # `normal` first
    raw_inputs: bool = False

    network: NetworkSettings | None = None
    networks: int = Field(default=0, ge=0, le=FOLDS)
    forest: ForestShape | None = None
    sites: tuple[tuple[str, str], ...] = ()  # (fault, component)
    locator: ForestShape | None = None
    blend: Blend = Blend()
    limits: Limits | None = None  # without them the answer is the likeliest state

    trust: Trust | None = None
    history: tuple[Epoch, ...] = ()  # of the first network
    notes: tuple[str, ...] = ()  # what training chose or left out, a sentence each

    @field_validator("network")
    @classmethod
    def _of_a_sane_depth(cls, network: NetworkSettings | None) -> NetworkSettings | None:
        if network and network.layers > _MOST_LAYERS:
            raise ValueError(f"more than {_MOST_LAYERS} layers")
        return network

    @property
    def step(self) -> pd.Timedelta | None:
        return pd.Timedelta(self.step_ns, "ns") if self.step_ns else None

    @property
    def step_s(self) -> float | None:
        return self.step_ns / 1e9 if self.step_ns else None
