"""Generated faults for substations that stand alone: one, or a fleet that one plant file describes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from faultgraph.data import Recording
from faultgraph.errors import InputError
from faultgraph.parallel import Progress
from faultgraph.plant import FaultMode, Plant, identify
from faultgraph.plant.recorded import by_asset, columns_of
from faultgraph.plant.signals.signal import DAY_S, UNTIMED_STEP_S
from faultgraph.simulation import Fault, check_size, choose_faults, draw_fault, simulated_sites
from faultgraph.synthesis.asset_twin import AssetTwin
from faultgraph.synthesis.history import logged_names
from faultgraph.synthesis.result import UNSEEN, Synthesis, lacking_warning

EPISODE_S, MOST_ROWS, LEAST_ROWS = 18 * DAY_S, 1500, 24
TWO_AT_ONCE = 1 / 3  # the share of episodes with a second fault; there are many more pairs than faults
ATTEMPTS = 6  # at each episode; a fault of the heating does not show in summer
AT_ONCE = 100_000  # rows of episodes
WORN, WEAR = 0.4, 0.6  # the chance of each, and its largest size as a share of the least fault's
Sites = dict[str, list[str]]


def synthesize_fleet(
    plant: Plant,
    recordings: Sequence[Recording],
    identified: Mapping[str, Plant],
    *,
    method: str,
    episodes: int,
    faults: Sequence[str] | None,
    rows: int | None,
    rng: np.random.Generator,
    progress: Progress,
) -> Synthesis:
    """So many `episodes` of each fault in all. The recordings take turns, and are worked on one by one."""
    plants: dict[Recording, Plant] = {}
    for number, (asset, own) in enumerate(assets := by_asset(recordings).items()):
        progress("Identifying the substations", number / len(assets))
        plants |= dict.fromkeys(own, identified.get(asset or own[0].name) or identify(plant, own))
    step = recordings[0].step
    rows = rows or int(
        np.clip(EPISODE_S / (step.total_seconds() if step else UNTIMED_STEP_S), LEAST_ROWS, MOST_ROWS)
    )
    logged = logged_names(plant, recordings)
    ours = {theirs: name for name, theirs in logged.items()}
    wanted = choose_faults(simulated_sites(plant), faults and [ours.get(name, name) for name in faults])
    check_size(episodes, len(wanted), rows, len(recordings[0].sensors))
    sites = {one: _sites(plants[one], one, wanted) for one in recordings}
    turns = _turns(sites, episodes, rows, rng)

    made: list[tuple[Recording, str]] = []
    dropped, lacking = Counter[tuple[str, str]](), Counter[str]()
    for number, (recording, names) in enumerate(turns.items()):
        progress("Generating", number / len(turns))
        twin = AssetTwin(plants[recording], recording, rows)
        for _ in range(ATTEMPTS if len(twin.starts) and twin.rows >= LEAST_ROWS else 0):
            found = _attempt(twin, names, sites[recording], rng, on_real=method == "transplant")
            made += [(episode, recording.name) for episode in found if episode]
            names = [name for name, episode in zip(names, found, strict=True) if not episode]
            dropped.update((logged[name], UNSEEN) for name in names)
        lacking.update(map(logged.__getitem__, names))
    if not made:
        raise InputError(
            f"No fault could be generated. The recordings need a healthy stretch of {LEAST_ROWS} rows "
            "in which the substation runs; a few weeks of heating are best."
        )
    numbered = [
        replace(
            episode,
            name=f"generated_{number:04}",
            events=tuple(
                sorted((replace(e, fault=logged[e.fault]) for e in episode.events), key=lambda e: e.first)
            ),
        )
        for number, (episode, _) in enumerate(made)
    ]
    origins: dict[str, tuple[str, ...]] = {
        episode.name: (origin,) for episode, (_, origin) in zip(numbered, made, strict=True)
    }
    short = {name: count for name, count in lacking.items() if count > episodes / 10}
    return Synthesis(
        method,
        numbered,
        origins,
        len(made) + dropped.total(),
        dict(dropped),
        lacking_warning(short),
        plants={one.name: own for one, own in plants.items()},
    )


def _sites(plant: Plant, recording: Recording, wanted: Mapping[str, list]) -> Sites:
    """Where this asset can have each fault. A sensor that it lacks has none, nor a schedule that it lacks."""
    columns = columns_of(plant, recording.sensors)
    absent = {
        name
        for name in plant.sensors
        if name not in columns or np.isnan(recording.values[:, columns[name]]).all()
    }
    sites = {}
    for fault, components in simulated_sites(plant).items():
        barred = absent | {
            at for at in components if not plant.fault_modes[fault].mechanism.can_show(plant, at)
        }
        if fault in wanted and (left := [at for at in components if at not in barred]):
            sites[fault] = left
    return sites


def _turns(
    sites: Mapping[Recording, Sites], episodes: int, rows: int, rng: np.random.Generator
) -> dict[Recording, list[str]]:
    """The faults to lay on each recording. One too short for a whole episode is used only if all are."""
    turns: dict[Recording, list[str]] = {}
    longest = min(rows, max(map(len, sites)))
    for fault in dict.fromkeys(name for own in sites.values() for name in own):
        able = [one for one, own in sites.items() if fault in own and len(one) >= longest / 2]
        for turn in np.resize(rng.permutation(len(able)), episodes if able else 0):
            turns.setdefault(able[turn], []).append(fault)
    return turns


def _attempt(
    twin: AssetTwin, names: list[str], sites: Sites, rng: np.random.Generator, *, on_real: bool
) -> list[Recording | None]:
    modes = twin.plant.fault_modes

    def drawn(name: str) -> Fault:
        return draw_fault(name, str(rng.choice(sites[name])), modes[name], twin.rows, twin.step_s, rng)

    faults = []
    for name in names:
        others = [other for other in sites if _group(modes[other]) != _group(modes[name])]
        second = [drawn(str(rng.choice(others)))] if others and rng.random() < TWO_AT_ONCE else []
        faults.append([drawn(name), *second])
    wear = [_wear(modes, sites, own, rng) for own in faults]
    starts, size = rng.choice(twin.starts, len(names)), max(AT_ONCE // twin.rows, 1)
    batches = (slice(first, first + size) for first in range(0, len(names), size))
    return [
        episode
        for batch in batches
        for episode in twin.transplant(starts[batch], faults[batch], wear[batch], rng, on_real=on_real)
    ]


def _group(mode: FaultMode) -> str:
    return mode.mechanism.group or mode.mechanism.name


def _wear(
    modes: Mapping[str, FaultMode], sites: Sites, faults: list[Fault], rng: np.random.Generator
) -> list[Fault]:
    """Changes too small to be faults, there throughout.

    The real stretch is one that the plant was fitted to. Later readings fit less well, and must still pass.
    """
    wear, taken = [], {modes[fault.name].like for fault in faults}
    for name, components in sites.items():
        like, (low, high) = modes[name].like, modes[name].severity or (0.0, 0.0)
        if modes[name].mechanism.wears and like not in taken and rng.random() < WORN:
            share = rng.uniform(0, WEAR)
            least = max(modes[name].least, low) * (rng.choice([-1, 1]) if low < 0 else 1)
            severity = 1 - share * (1 - high) if modes[name].mechanism.sound else share * least
            wear.append(Fault(name, str(rng.choice(components)), severity, onset=0))
    return wear
