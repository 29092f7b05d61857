"""Where in the circuit each sensor sits."""

from faultgraph.data import closest
from faultgraph.plant.mistakes import PlantError
from faultgraph.plant.monitoring import Sensor
from faultgraph.plant.network import Network, Tap
from faultgraph.plant.schema import Plant

OUTSIDE = ("temperature", "power", "energy", "voltage", "angle", "other")


def find_taps(network: Network, plant: Plant) -> dict[str, Tap]:
    taps = {}
    for name, sensor in plant.sensors.items():
        if sensor.measures == "outdoor_temperature":
            taps[name] = Tap("outdoor")
        elif sensor.measures not in OUTSIDE and sensor.at is not None and sensor.at not in plant.devices:
            known = [*network.index, *network.places, *plant.pipes]
            if sensor.at not in known:
                cause = f'no component or place is named "{sensor.at}".{closest(sensor.at, known)}'
                raise PlantError(("sensors", name, "at"), cause)
            tap = _tap(network, plant, sensor, sensor.at)
            if tap is None:
                quantity = sensor.measures.replace("_", " ")
                cause = f'"{sensor.at}" has no one {quantity}. Name the component that has.'
                raise PlantError(("sensors", name, "at"), cause)
            taps[name] = tap
    return taps


def _tap(network: Network, plant: Plant, sensor: Sensor, at: str) -> Tap | None:
    returning = sensor.measures.startswith("return")
    if at in plant.pipes and at not in network.index:
        at = f"return_{at}" if returning else f"supply_{at}"
    if at in network.index:
        return _tap_branch(network, sensor, network.index[at])
    supply, back = network.places[at]
    # The far place of an exchanger stands for its secondary side.
    fed = [number for number in network.secondaries.values() if network.branches[number].start == back]
    match sensor.measures:
        case "flow" | "heat" if len(fed) == 1:
            return Tap(sensor.measures, branch=fed[0])
        case "supply_temperature" if len(fed) == 1:
            return Tap("temperature", branch=fed[0])
        case "supply_temperature" | "return_temperature":
            return Tap("temperature", node=back if returning else supply)
        case "supply_pressure" | "return_pressure":
            return Tap("pressure", node=back if returning else supply)
        case "differential_pressure":
            return Tap("pressure", node=supply, minus=back)
    return None


def _tap_branch(network: Network, sensor: Sensor, number: int) -> Tap | None:
    if sensor.measures == "opening":
        number = next((valve for valve, consumer in network.controls.items() if consumer == number), number)
    branch = network.branches[number]
    stands = branch.kind in ("source", "building", "primary")
    if stands:
        place = branch.spec.start if branch.kind == "primary" else branch.spec.at or branch.entry
        supply, back = network.places[place]
    match sensor.measures:
        case "flow":
            return Tap("flow", branch=number)
        case "opening" if branch.kind == "valve":
            return Tap("opening", branch=number)
        case "heat" if stands:
            return Tap("heat", branch=number)
        case "differential_pressure" if stands:
            return Tap("pressure", node=supply, minus=back)
        case "differential_pressure" if branch.kind == "pump":
            return Tap("pressure", node=branch.end, minus=branch.start)
        case "differential_pressure":
            return Tap("pressure", node=branch.start, minus=branch.end)
        case "supply_pressure" | "return_pressure" if stands:
            return Tap("pressure", node=supply if sensor.measures == "supply_pressure" else back)
        case "supply_pressure" | "return_pressure" if sensor.measures.startswith(branch.side):
            return Tap("pressure", node=branch.end)
        case "supply_temperature" if stands and branch.kind != "source":
            return Tap("temperature", node=supply)
        case "return_temperature" if branch.kind == "source":
            return Tap("temperature", node=back)
        case "supply_temperature" | "return_temperature" if stands or sensor.measures.startswith(branch.side):
            return Tap("temperature", branch=number)
    return None
