"""Where in the circuit each sensor sits."""

from typing import Any

from faultgraph.data import closest
from faultgraph.plant.components.sensor import Sensor
from faultgraph.plant.mistakes import PlantError
from faultgraph.plant.schema import Plant
from faultgraph.plant.topology.installation import Installation
from faultgraph.plant.topology.network import Network, Point

OUTSIDE = ("temperature", "power", "energy", "voltage", "angle", "other")


def find_points(network: Network, plant: Plant, substations: dict[str, Installation]) -> dict[str, Point]:
    owners = {part: installation for installation in substations.values() for part in installation.components}
    known = dict.fromkeys([*network.index, *network.places, *plant.pipes, *owners])
    points = {}
    for name, sensor in plant.sensors.items():
        owner = owners.get(sensor.at or "")
        if sensor.measures == "outdoor_temperature":
            points[name] = Point("outdoor")
        elif sensor.measures in OUTSIDE or sensor.at is None or sensor.at in plant.devices:
            continue
        elif sensor.at not in known:
            cause = f'no component or place is named "{sensor.at}".{closest(sensor.at, known)}'
            raise PlantError(("sensors", name, "at"), cause)
        elif owner and not owner.place:
            continue
        elif owner and sensor.at != owner.name:
            quantity: Any = sensor.measures if sensor.measures in ("flow", "opening") else "temperature"
            points[name] = Point(quantity, network.index[owner.name], part=(sensor.at, sensor.measures))
        elif point := _point(network, plant, sensor, sensor.at):
            points[name] = point
        else:
            cause = (
                f'"{sensor.at}" has no one {sensor.measures.replace("_", " ")}. Name the component that has.'
            )
            raise PlantError(("sensors", name, "at"), cause)
    return points


def _point(network: Network, plant: Plant, sensor: Sensor, at: str) -> Point | None:
    returning = sensor.measures.startswith("return")
    if at in plant.pipes and at not in network.index:
        at = f"return_{at}" if returning else f"supply_{at}"
    if at in network.index:
        return _point_on_branch(network, sensor, network.index[at])
    supply, back = network.places[at]
    # The far place of an exchanger stands for its secondary side.
    fed = [number for number in network.secondaries.values() if network.branches[number].start == back]
    match sensor.measures:
        case "flow" | "heat" if len(fed) == 1:
            return Point(sensor.measures, branch=fed[0])
        case "supply_temperature" if len(fed) == 1:
            return Point("temperature", branch=fed[0])
        case "supply_temperature" | "return_temperature":
            return Point("temperature", node=back if returning else supply)
        case "supply_pressure" | "return_pressure":
            return Point("pressure", node=back if returning else supply)
        case "differential_pressure":
            return Point("pressure", node=supply, minus=back)
    return None


def _point_on_branch(network: Network, sensor: Sensor, number: int) -> Point | None:
    if sensor.measures == "opening":
        number = next((valve for valve, consumer in network.controls.items() if consumer == number), number)
    branch = network.branches[number]
    stands = branch.kind in ("source", "building", "substation", "primary")
    if stands:
        place = branch.spec.start if branch.kind == "primary" else branch.spec.at or branch.entry
        supply, back = network.places[place]
    match sensor.measures:
        case "flow":
            return Point("flow", branch=number)
        case "opening" if branch.kind == "valve":
            return Point("opening", branch=number)
        case "heat" if stands:
            return Point("heat", branch=number)
        case "differential_pressure" if stands:
            return Point("pressure", node=supply, minus=back)
        case "differential_pressure" if branch.kind == "pump":
            return Point("pressure", node=branch.end, minus=branch.start)
        case "differential_pressure":
            return Point("pressure", node=branch.start, minus=branch.end)
        case "supply_pressure" | "return_pressure" if stands:
            return Point("pressure", node=supply if sensor.measures == "supply_pressure" else back)
        case "supply_pressure" | "return_pressure" if sensor.measures.startswith(branch.side):
            return Point("pressure", node=branch.end)
        case "supply_temperature" if stands and branch.kind != "source":
            return Point("temperature", node=supply)
        case "return_temperature" if branch.kind == "source":
            return Point("temperature", node=back)
        case "supply_temperature" | "return_temperature" if stands or sensor.measures.startswith(branch.side):
            return Point("temperature", branch=number)
    return None
