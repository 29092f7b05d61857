// Plotly's figures, from what `charts.py`, `timeline.py` and `heating.py` wrote into the page.

const INK = "var(--ink)", MUTED = "var(--muted)", LINE = "var(--line)", CARD = "var(--card)";
const DAY_MS = 86400000;

const AXIS = {
  gridcolor: "var(--grid)", linecolor: LINE, zeroline: false, automargin: true, ticks: "", ticklabelstandoff: 4,
  tickfont: { color: MUTED, size: 11 }, title: { font: { size: 12, color: MUTED }, standoff: 8 },
};
const HOUSE_STYLE = {
  font: { family: "system-ui, 'Segoe UI', Helvetica, Arial, sans-serif", size: 12, color: INK },
  paper_bgcolor: "rgba(0,0,0,0)", plot_bgcolor: "rgba(0,0,0,0)",
  margin: { l: 8, r: 12, t: 12, b: 8 },
  legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom" },
  hoverlabel: { bgcolor: CARD, bordercolor: LINE, font: { color: INK }, namelength: -1 },
  xaxis: AXIS, yaxis: AXIS,
};

function unpacked([least, step, size, text]) {
  const bytes = atob(text), blank = 256 ** size - 1;
  return Array.from({ length: bytes.length / size }, (_, n) => {
    const code = size === 1 ? bytes.charCodeAt(n) : bytes.charCodeAt(2 * n) + 256 * bytes.charCodeAt(2 * n + 1);
    return code === blank ? null : least + step * code;
  });
}

// Plotly would read a number of milliseconds in the reader's own zone, but leaves text alone.
const placed = (place, dated) => (dated ? new Date(place).toISOString().slice(0, -1) : place);
const days = (first, count) => Array.from({ length: count }, (_, n) => placed(first + n * DAY_MS, true));

function places({ dated, count, width, restarts }) {
  let place;
  return Array.from({ length: count }, (_, n) => placed((place = restarts[n] ?? place + width), dated));
}

/** Charts that lie one above the other have the same margins, so that their times line up. */
function overTime(dated, range, left) {
  const xaxis = dated ? { type: "date", range } : { tickprefix: "row ", tickformat: ",d", range };
  return { xaxis, yaxis: { fixedrange: true }, showlegend: false, margin: { l: left, r: 14, t: 4, b: 38 } };
}

/** The runs of points that have a value, each as [first, stop]. */
function runs(values) {
  const found = [];
  values.forEach((value, n) => {
    if (value !== null) found.at(-1)?.[1] === n ? found.at(-1)[1]++ : found.push([n, n + 1]);
  });
  return found;
}

function bandBetween(x, low, high, fillcolor) {
  const around = (there, back) =>
    runs(low).flatMap((run) => [...there.slice(...run), ...back.slice(...run).reverse(), null]);
  return { x: around(x, x), y: around(low, high), mode: "none", fill: "toself", fillcolor, hoverinfo: "skip" };
}

/** For the readings, the expected values and the usual band. Where the band is wide, it would flatten them. */
function roomFor(readings, low, high) {
  const known = [...low.keys()].filter((n) => low[n] !== null);
  const lines = [...readings.filter((value) => value !== null), ...known.map((n) => (low[n] + high[n]) / 2)];
  const usual = known.map((n) => high[n] - low[n]).sort((one, other) => one - other)[known.length >> 1];
  const least = Math.min(...lines), most = Math.max(...lines), margin = Math.max(0.08 * (most - least), 0.6 * usual);
  const floor = least < 0 ? -Infinity : -0.05 * most;  // a band may reach below 0 where no reading can
  return margin ? [Math.max(least - margin, floor), most + margin] : undefined;
}

const FIGURES = {
  readings({ axis, readings, band, expected, shades, onset }, left) {
    const x = places(axis), y = unpacked(readings), data = [];
    const line = (name, values, look) => ({ x, y: values, name, mode: "lines", line: look, yhoverformat: ".4~r" });
    if (band) {
      const [low, high] = band.map(unpacked);
      data.push(bandBetween(x, low, high, expected ? "var(--band)" : "var(--range)"));
      const middle = low.map((edge, n) => (edge === null ? null : (edge + high[n]) / 2));
      if (expected) data.push(line("expected", middle, { color: "var(--expected)", width: 1 }));
    }
    const lone = runs(y).filter(([first, stop]) => stop === first + 1).map(([n]) => n);
    data.push(
      { x: lone.map((n) => x[n]), y: lone.map((n) => y[n]), mode: "markers", marker: { color: INK, size: 3 }, hoverinfo: "skip" },
      line("reading", y, { color: INK, width: expected ? 1.4 : 1 }),
    );
    const shapes = shades.map(([first, last, fillcolor]) => ({
      type: "rect", yref: "paper", y0: 0, y1: 1, x0: placed(first, axis.dated), x1: placed(last, axis.dated),
      fillcolor, opacity: expected ? 0.12 : 0.25, line: { width: 1, color: fillcolor }, layer: "below",
    }));
    const layout = { ...overTime(axis.dated, [x[0], x.at(-1)], expected ? 52 : left), shapes, hovermode: "x unified" };
    if (band && expected) layout.yaxis.range = roomFor(y, ...band.map(unpacked));
    if (onset !== undefined) {
      const at = placed(onset, axis.dated), color = shades[0][2];
      shapes.push({ type: "line", yref: "paper", y0: 0, y1: 1, x0: at, x1: at, line: { color, width: 1.5 } });
      layout.annotations = [{ x: at, y: 1, yref: "paper", yanchor: "bottom", text: "onset", showarrow: false, font: { color: MUTED, size: 11 } }];
      layout.margin.t = 18;
    }
    return { data, layout };
  },

  // Each state is one shape for each lane, so that thousands of bars stay quick to draw.
  timeline({ dated, origin, step, end, lanes }, left) {
    const at = (steps) => placed(origin + steps * step, dated);
    const data = lanes.flatMap(([, states], level) =>
      states.map(([text, colour, edges]) => {
        const x = [], y = [], top = level - 0.4, bottom = level + 0.4;
        for (let n = 0; n < edges.length; n += 2) {
          const from = at(edges[n]), to = at(edges[n + 1]);
          x.push(from, to, to, from, from, null);
          y.push(top, top, bottom, bottom, top, null);
        }
        const line = { color: colour, width: colour.startsWith("#") ? 0.8 : 0 };  // or a short fault would not show
        return { x, y, text, mode: "lines", fill: "toself", fillcolor: colour, line, hoveron: "fills", hoverinfo: "text" };
      }),
    );
    const layout = overTime(dated, [at(0), at(end)], left);
    Object.assign(layout.yaxis, laneAxis(lanes.map(([label]) => label)));
    return { data, layout };
  },

  coverage({ axis, lanes, long_names }, left) {
    const x = places(axis), layout = overTime(axis.dated, [x[0], x.at(-1)], left);
    Object.assign(layout.yaxis, laneAxis(lanes.map(([name]) => name)));
    if (long_names) Object.assign(layout.yaxis, { ticklabelposition: "inside", tickfont: { color: INK } });
    const heatmap = {
      type: "heatmap", x, z: lanes.map(([, shares]) => unpacked(shares)), zmin: 0, zmax: 1, ygap: 2, showscale: false,
      text: lanes.map(([name]) => x.map(() => name)),
      colorscale: [[0, "#d9982b"], [0.9, "rgba(217,152,43,0.45)"], [1, "rgba(122,160,145,0.42)"]],
      hovertemplate: "%{text}, %{x}<br>%{z:.0%} of the readings<extra></extra>",
    };
    return { data: [heatmap], layout };
  },

  shares({ axis, parts }, left) {
    const x = places(axis), layout = overTime(axis.dated, [x[0], x.at(-1)], left);
    Object.assign(layout.yaxis, { tickformat: ".0%", range: [0, 1], dtick: 0.5 });
    const data = parts.map(([fillcolor, shares], n) => ({
      x, y: unpacked(shares).map((share) => share ?? 0), name: `mode ${n + 1}`, stackgroup: "modes", mode: "lines",
      fillcolor, line: { width: 0, shape: "hvh" },
    }));
    return { data, layout: { ...layout, hovermode: "x unified" } };
  },

  signature({ first_day, outdoor, readings, x_title, states, state_of_day }) {
    const x = unpacked(outdoor), y = unpacked(readings), state = unpacked(state_of_day), dates = days(first_day, x.length);
    const data = states.map(([name, colour], number) => {
      const own = (values) => values.filter((_, day) => Math.round(state[day]) === number);
      return {
        x: own(x), y: own(y), text: own(dates).map((day) => day.slice(0, 10)), name, mode: "markers",
        marker: { color: number ? colour : "var(--healthy)", size: 6, opacity: number ? 0.85 : 0.55 },
        hovertemplate: "%{text}<br>%{y:.3~r} at %{x:.1f}",
      };
    });
    return { data, layout: { showlegend: false, xaxis: { title: { text: x_title } } } };
  },

  carpet({ first_day, readings }) {
    const cells = unpacked(readings), x = days(first_day + DAY_MS / 2, cells.length / 24);
    const hours = Array.from({ length: 24 }, (_, hour) => hour);
    const heatmap = {
      type: "heatmap", x, y: hours, z: hours.map((hour) => x.map((_, day) => cells[24 * day + hour])),
      colorscale: [[0, "#1d2f5c"], [0.25, "#3c6fb0"], [0.5, "#8fc1b5"], [0.75, "#f3d060"], [1, "#d9482b"]],
      colorbar: { thickness: 10, outlinewidth: 0, xpad: 4, ypad: 0, tickfont: AXIS.tickfont }, hoverongaps: false,
      hovertemplate: "%{x|%a %e %b %Y}, %{y}:00<br>%{z:.2~r}<extra></extra>",
    };
    const yaxis = { tickvals: [0, 6, 12, 18], ticksuffix: ":00", fixedrange: true, showgrid: false };
    return { data: [heatmap], layout: { xaxis: { showgrid: false }, yaxis } };
  },
};

function laneAxis(labels) {
  return { tickvals: labels.map((_, n) => n), ticktext: labels, range: [labels.length - 0.5, -0.5], showgrid: false, automargin: false };
}

/** A copy with each colour such as var(--ink) as the page now has it. Other text is left as it is. */
function inScheme(figure) {
  const style = getComputedStyle(document.documentElement);
  return JSON.parse(JSON.stringify(figure), (key, value) =>
    key.endsWith("color") && value?.startsWith?.("var(") ? style.getPropertyValue(value.slice(4, -1)).trim() : value);
}

/** Plotly is slow to start, so it waits for the first chart. A fleet's ranking needs none. */
function startPlotly() {
  const script = document.createElement("script");
  script.text = document.getElementById("plotly").text;
  document.head.append(script);
}

function draw(chart) {
  if (!window.Plotly) startPlotly();
  chart.described ??= JSON.parse(chart.querySelector("script").textContent);
  const { kind, height } = chart.described, width = chart.clientWidth;
  const figure = kind ? FIGURES[kind](chart.described, 112) : chart.described;
  // On a touch screen a drag must scroll the page, and not zoom the chart.
  const dragmode = matchMedia("(pointer: coarse)").matches ? false : "zoom";
  const { data, layout } = inScheme({ ...figure, layout: { height, ...figure.layout, width, dragmode, template: { layout: HOUSE_STYLE } } });
  chart.drawnAt = width;
  const drawing = Plotly.newPlot(chart, data, layout, { displayModeBar: false, showTips: false });
  chart.on("plotly_relayout", () => zoomOthers(chart));
  return drawing;
}

/** The charts within one `data-together` show the same stretch of time. */
function zoomOthers(chart) {
  const range = chart.layout.xaxis?.range;
  for (const other of chart.closest("[data-together]")?.querySelectorAll(".chart") ?? []) {
    if (other === chart || !other.checkVisibility()) continue;
    if (!other.drawnAt) draw(other);
    if (String(other.layout.xaxis.range) !== String(range)) Plotly.update(other, {}, { "xaxis.range": [...range] });
  }
}
