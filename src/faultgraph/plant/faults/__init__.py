"""What can go wrong. Each mechanism is one class, in the file of the part that it strikes.

Every file of this folder is imported, and a subclass of `Mechanism` enters itself into `MECHANISMS`.
"""

from importlib import import_module
from pkgutil import iter_modules

from faultgraph.plant.faults.mechanism import MECHANISMS, Effects, Mechanism
from faultgraph.plant.faults.mode import FaultMode, built_in_modes

for _file in iter_modules(__path__):
    import_module(f"{__name__}.{_file.name}")

__all__ = ["MECHANISMS", "Effects", "FaultMode", "Mechanism", "built_in_modes"]
