"""How every figure looks. The axes and fonts are in `charts.js`, and the two colour schemes in `page.css`."""

import html
import zlib
from collections.abc import Iterable
from typing import Any

import plotly.graph_objects as go

from faultgraph.data import NO_DATA, NORMAL, UNFAMILIAR, UNKNOWN
from faultgraph.register.alarm import FLEET_EVENT
from faultgraph.register.lines import UNLIKE_PEERS
from faultgraph.runtime.alarms.statement import (
    RULE_BROKEN,
    SENSOR_DEAD,
    SENSOR_FROZEN,
    SENSOR_IMPLAUSIBLE,
    SETTING_CHANGED,
)

# The page puts the light or the dark scheme's colour in their place.
INK, MUTED, ACCENT, CARD = "var(--ink)", "var(--muted)", "var(--accent)", "var(--card)"
HEALTHY = "var(--healthy)"  # for dots and lines
# Those below read on white and on black alike.
RESERVED = {
    NORMAL: "rgba(122,160,145,0.42)",
    UNKNOWN: "#c2364b",
    UNFAMILIAR: "rgba(125,145,225,0.4)",
    NO_DATA: "rgba(214,184,110,0.7)",
    SENSOR_DEAD: "#6b7280",
    SENSOR_FROZEN: "#7f9cc0",
    SENSOR_IMPLAUSIBLE: "#96789b",
    SETTING_CHANGED: "#b0773a",
    RULE_BROKEN: "#a08c6e",
    FLEET_EVENT: "#5560a8",
    UNLIKE_PEERS: "#b59aa8",
}
# The greens come last, since green reads as healthy.
PALETTE = (
    *("#2a72c8", "#e8862a", "#8561c5", "#d9b514", "#4db8dc", "#9c6644", "#e377b4", "#0f7480", "#b02fa0"),
    *("#ff6b4a", "#c3a6ec", "#f4b183", "#3d4fe0", "#86700a", "#55d6c2", "#7a9a2e", "#1f9d7a", "#8fd17f"),
)
_DISTINCT = 9  # the first of the palette, which are the easiest to tell apart


def new_figure(height: int = 320, **layout: Any) -> go.Figure:
    """An empty figure, which the page draws in the house style."""
    return go.Figure(layout={"template": {}, "height": height, **layout})


def plain(name: object) -> str:
    """A user's text, made safe for Plotly, which reads tags, `%{fields}` and `$maths$` in any label."""
    return html.escape(str(name), quote=False).replace("%", "&#37;").replace("$", "&#36;")


def state_colours(states: Iterable[str]) -> dict[str, str]:
    """A colour for each state. It follows from a fault's name, unless an earlier name has taken it."""
    colours: dict[str, str] = {}
    faults = sorted(set(states) - set(RESERVED))
    wanted = {fault: zlib.crc32(fault.encode(errors="replace")) % _DISTINCT for fault in faults}
    for fault, place in wanted.items():
        if PALETTE[place] not in colours.values():
            colours[fault] = PALETTE[place]
    spare = [colour for colour in PALETTE if colour not in colours.values()]
    others = [fault for fault in faults if fault not in colours]
    colours |= {fault: spare[place % len(spare)] for place, fault in enumerate(others)}
    return RESERVED | {fault: colours[fault] for fault in faults}
