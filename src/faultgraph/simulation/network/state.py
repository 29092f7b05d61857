"""The network at one instant."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class State:
    """Arrays are (branch, episode) unless marked, in the order of the plant's `Network`."""

    flow_kg_s: np.ndarray
    opening: np.ndarray  # 1 for what is no valve
    inlet_c: np.ndarray  # where the water enters, whichever way it flows
    outlet_c: np.ndarray
    pressure_kpa: np.ndarray  # (node, episode)
    node_c: np.ndarray  # (node, episode)
    leak_kg_s: np.ndarray  # (node, episode)
    # (episode,) by circuit or water heater, and what a sensor there `measures`
    in_substations: dict[tuple[str, str], np.ndarray] = field(default_factory=dict)
