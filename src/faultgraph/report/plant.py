"""A plant as a drawing."""

from dataclasses import dataclass, field
from typing import NamedTuple

import networkx as nx

from faultgraph.plant import HeatingCircuit, Plant, WaterHeater
from faultgraph.plant.topology.installation import installations
from faultgraph.report.page import render_page
from faultgraph.report.plant_layout import GAP, Point, lay_out

CARD_WIDTH, LETTER, ROW, PAD = 216.0, 6.3, 21.0, 10.0  # px
LONGEST_LABEL = 26
SPREAD = 3.0  # of a pair of pipes from their middle


class Chip(NamedTuple):
    name: str
    kind: str
    label: str
    x: float
    y: float
    width: float


@dataclass
class Card:
    """A station, or a place where pipes meet. Its pumps, valves and sensors are chips within it."""

    name: str
    kind: str
    detail: str = ""
    parts: list[tuple[str, str]] = field(default_factory=list)  # name and kind

    @property
    def width(self) -> float:
        widest = max(len(_short(name)) for name in (self.name, *(name for name, _ in self.parts)))
        return CARD_WIDTH if self.detail or len(self.parts) > 2 else 7.4 * widest + 3 * PAD

    @property
    def height(self) -> float:
        return max((chip.y + ROW + 5 for chip in self.chips), default=48.0 if self.detail else 30.0)

    @property
    def chips(self) -> list[Chip]:
        chips, x, y, limit = [], PAD, 48.0 if self.detail else 28.0, self.width - PAD
        for name, kind in self.parts:
            width = LETTER * len(_short(name)) + (10 if kind == "sensor" else 26)
            if x + width > limit and x > PAD:
                x, y = PAD, y + ROW
            chips.append(Chip(name, kind, _short(name), x, y, width))
            x += width + 4
        return chips


class Run(NamedTuple):
    """A pair of pipes between two cards. Either may be missing."""

    start: str
    end: str
    label: str = ""
    detail: str = ""
    supply: str | None = ""
    back: str | None = ""


def plant_svg(plant: Plant) -> str:
    """The plant as SVG. Each component and sensor has `data-component`, and stands out with class `lit`."""
    cards, runs = _scene(plant)
    graph = nx.Graph((run.start, run.end) for run in runs)
    sizes = {key: (card.width, card.height) for key, card in cards.items()}
    centres, in_columns = (
        lay_out(graph, sizes, [key for key in cards if key in graph]) if runs else ({}, True)
    )
    centres |= _shelf([key for key in cards if key not in centres], sizes, centres)
    left, top = (
        min((centres[key][axis] - sizes[key][axis] / 2 for key in cards), default=0) - GAP for axis in (0, 1)
    )
    right, bottom = (
        max((centres[key][axis] + sizes[key][axis] / 2 for key in cards), default=0) + GAP for axis in (0, 1)
    )
    return render_page(
        "plant.svg",
        name=plant.name,
        in_columns=in_columns,
        box=(left, top, right - left, bottom - top),
        cards=[(card, _short(card.name), *centres[key]) for key, card in cards.items()],
        runs=[
            (run, *_course([(centres[key], sizes[key][0]) for key in (run.start, run.end)], in_columns))
            for run in runs
        ],
    )


def drawn_names(plant: Plant) -> list[str]:
    """Each `data-component` of the drawing."""
    cards, runs = _scene(plant)
    names = [card.name for card in cards.values() if card.kind != "loose"]
    names += [name for card in cards.values() for name, _ in card.parts]
    return list(dict.fromkeys(names + [name for run in runs for name in (run.supply, run.back) if name]))


def _scene(plant: Plant) -> tuple[dict[str, Card], list[Run]]:
    """Cards by key, sources first, and the runs between them."""
    cards = {
        name: Card(name, "source", f"source · {s.supply_c:g} °C at 0 °C") for name, s in plant.sources.items()
    }
    cards |= {
        name: Card(name, "exchanger", f"exchanger · {e.ua_kw_k:g} kW/K")
        for name, e in plant.exchangers.items()
    }
    cards |= {
        name: Card(name, "building", f"building · {b.design_kw:g} kW") for name, b in plant.buildings.items()
    }
    cards |= {
        name: Card(name, "device", device.type.replace("_", " ")) for name, device in plant.devices.items()
    }
    substations = installations(plant)
    for name, one in substations.items():
        cards[name] = Card(name, "substation", "substation · primary side")
        cards |= {part: Card(part, "building", _detail(spec)) for part, spec in one.circuits.items()}
        cards |= {part: Card(part, "heater", _detail(spec)) for part, spec in one.installed_heaters.items()}
    stands = [(name, source.at or name) for name, source in plant.sources.items()]
    stands += [(name, building.at or name) for name, building in plant.buildings.items()]
    stands += [(name, place) for name, part in plant.exchangers.items() for place in (part.start, part.end)]
    stands += [(name, one.place) for name, one in substations.items() if one.place]
    homes: dict[str, str] = {name: name for name in cards}  # the card that shows a component
    for kind, parts in (("pump", plant.pumps), ("valve", plant.valves)):
        for name, part in parts.items():
            homes[name] = part.at or name
            if part.at is None:
                cards[name] = Card(name, kind, kind)
                stands += [(name, str(part.start)), (name, str(part.end))]
            else:
                cards[part.at].parts.append((name, kind))
    places, runs = _places(plant, stands, cards)
    runs += [
        Run(name, part) for name, one in substations.items() for part in one.components[1:] if part in cards
    ]
    for name, pipe in plant.pipes.items():
        names = (
            (f"supply_{name}", f"return_{name}")
            if pipe.side == "both"
            else (name, None)
            if pipe.side == "supply"
            else (None, name)
        )
        detail = f"{pipe.length_m:g} m · {pipe.diameter_mm:g} mm"
        runs.append(Run(places[pipe.start], places[pipe.end], _short(name), detail, *names))
        homes |= {one: places[pipe.end] for one in (name, *names) if one}
    bound = {
        sensor: name for name, device in reversed(plant.devices.items()) for _, sensor, _ in device.bound()
    }
    for name, sensor in plant.sensors.items():
        home = (places | homes).get(sensor.at or "") or bound.get(name) or ""
        if sensor.measures == "outdoor_temperature":  # it sets the supply temperature
            home = home if home in substations else next(iter([*plant.sources, *substations]), home)
        cards.setdefault(home, Card("Elsewhere", "loose", "sensors on no component")).parts.append(
            (name, "sensor")
        )
    return cards, runs


def _detail(part: HeatingCircuit | WaterHeater) -> str:
    """With its size, unless that is yet to be identified."""
    if isinstance(part, HeatingCircuit):
        return "heating circuit" + ("" if part.lacks("design_kw") else f" · {part.design_kw:.0f} kW")
    kind = f"hot water · {part.tank_l:g} l tank" if part.tank_l else "hot water"
    return kind + ("" if part.lacks("set_point_c") else f" · {part.set_point_c:.0f} °C")


def _places(
    plant: Plant, stands: list[tuple[str, str]], cards: dict[str, Card]
) -> tuple[dict[str, str], list[Run]]:
    """The card of each place: that of its station if only one stands there, else one of its own."""
    stations: dict[str, list[str]] = {
        end: [] for pipe in plant.pipes.values() for end in (pipe.start, pipe.end)
    }
    for station, place in stands:
        stations.setdefault(place, []).append(station)
    places, runs = {}, []
    for place, here in stations.items():
        if len(here) == 1 and place not in plant.manifolds:
            places[place] = here[0]
        else:
            places[place] = f"\0{place}"  # a place may have a station's name
            cards[places[place]] = Card(place, "place")
            runs += [Run(places[place], station) for station in here]
    return places, runs


def _shelf(
    keys: list[str], sizes: dict[str, tuple[float, float]], placed: dict[str, Point]
) -> dict[str, Point]:
    """Cards that no pipe reaches, in rows under the rest."""
    left = min((x - sizes[key][0] / 2 for key, (x, _) in placed.items()), default=0.0)
    top = max((y + sizes[key][1] / 2 + GAP for key, (_, y) in placed.items()), default=0.0)
    centres = {}
    for row in (keys[start : start + 4] for start in range(0, len(keys), 4)):
        for column, key in enumerate(row):
            centres[key] = left + column * (CARD_WIDTH + GAP) + CARD_WIDTH / 2, top + sizes[key][1] / 2
        top += max(sizes[key][1] for key in row) + GAP
    return centres


def _course(ends: list[tuple[Point, float]], in_columns: bool) -> tuple[str, str, Point]:
    """The paths of a run's supply and return, and where its label goes. Ends are a centre and a width."""
    ((x0, y0), width0), ((x1, y1), width1) = sorted(ends)
    if in_columns and x1 - width1 / 2 > x0 + width0 / 2 + 2 * GAP:
        bend = x0 + width0 / 2 + GAP
        supply, back = (f"M{x0},{y0 + off}H{bend + off}V{y1 + off}H{x1}" for off in (-SPREAD, SPREAD))
        return supply, back, ((bend + x1 - width1 / 2) / 2, y1)
    across = complex(x1 - x0, y1 - y0) * 1j
    sides = (across * off / abs(across) for off in (-SPREAD, SPREAD))
    supply, back = (
        f"M{x0 + s.real:.1f},{y0 + s.imag:.1f}L{x1 + s.real:.1f},{y1 + s.imag:.1f}" for s in sides
    )
    shift = (
        (width0 - width1) / 4 / max(x1 - x0, abs(y1 - y0) * 2)
    )  # to the middle of what the cards leave free
    return supply, back, (x0 + (0.5 + shift) * (x1 - x0), y0 + (0.5 + shift) * (y1 - y0))


def _short(name: str) -> str:
    return name if len(name) <= LONGEST_LABEL else f"{name[: LONGEST_LABEL - 1]}…"
