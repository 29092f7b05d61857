"""Hydraulics, heat transport, control and faults of a plant."""

from faultgraph.simulation.conditions import (
    RESPONSE_S,
    Conditions,
    draw_conditions,
    heating_season_c,
    mean_demand_kw,
)
from faultgraph.simulation.episodes import as_recordings, check_size, choose_faults, simulate
from faultgraph.simulation.faults import Fault, draw_fault, simulated_sites
from faultgraph.simulation.meters import NOISE
from faultgraph.simulation.network.hydraulics import ConvergenceError
from faultgraph.simulation.network.state import State
from faultgraph.simulation.simulator import Simulator

__all__ = [
    "NOISE",
    "RESPONSE_S",
    "Conditions",
    "ConvergenceError",
    "Fault",
    "Simulator",
    "State",
    "as_recordings",
    "check_size",
    "choose_faults",
    "draw_conditions",
    "draw_fault",
    "heating_season_c",
    "mean_demand_kw",
    "simulate",
    "simulated_sites",
]
