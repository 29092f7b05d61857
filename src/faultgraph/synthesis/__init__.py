"""Generated faults. One pipeline makes them all:

1. Healthy stretches of the recordings are the hosts: `hosts` finds long ones, and `stretches` a network's.
2. A `source` gives a fault's departure from its host. It comes from the simulator (`network`, `substation`)
   or from a logged event (`events`). The KG-GAN (`kggan`) may then correct it.
3. `laying`: put it on the host, within what the sensors can read.
4. `screening`: drop what shows in no sensor or breaks a rule. The `pipeline` makes those anew.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from faultgraph.synthesis.comparisons import Comparison, compare
    from faultgraph.synthesis.events.source import synthesize_from_events
    from faultgraph.synthesis.kggan import PARTS
    from faultgraph.synthesis.measures import Measures, measure
    from faultgraph.synthesis.pipeline import METHODS
    from faultgraph.synthesis.result import RuleCount, Synthesis
    from faultgraph.synthesis.synthesizer import Synthesizer, synthesize

# Each name's file is imported on first use, so that training without a plant loads no simulator.
_FILE_OF = {
    "METHODS": "pipeline",
    "PARTS": "kggan",
    "Comparison": "comparisons",
    "Measures": "measures",
    "RuleCount": "result",
    "Synthesis": "result",
    "Synthesizer": "synthesizer",
    "compare": "comparisons",
    "measure": "measures",
    "synthesize": "synthesizer",
    "synthesize_from_events": "events.source",
}

__all__ = [
    "METHODS",
    "PARTS",
    "Comparison",
    "Measures",
    "RuleCount",
    "Synthesis",
    "Synthesizer",
    "compare",
    "measure",
    "synthesize",
    "synthesize_from_events",
]


def __getattr__(name: str) -> Any:
    if name not in _FILE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_FILE_OF[name]}"), name)
