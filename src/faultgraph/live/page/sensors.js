// Each sensor's readings as a line, over the band in which a healthy plant's would lie.

import { $, clone, count, element, moment, say, showEach, tick } from "./parts.js";

const amount = (reading) => String(Number(reading.toPrecision(4)));

export function showSensors({ times, sensors, more }, alarm) {
  const ends = times.length ? [moment(times[0]), moment(times.at(-1))] : ["There are no rows of that time to draw."];
  $("#span").replaceChildren(...ends.map((end) => element("span", {}, end)));
  const ticks = times.map(tick);
  const x = (at) => Math.min(Math.max((100 * (at - ticks[0])) / (ticks.at(-1) - ticks[0]), 0), 100);
  const during = alarm ? [x(tick(alarm.start)), alarm.open ? 100 : x(tick(alarm.end))] : [0, 0];
  showEach($("#sensors"), sensors, (sensor) => sensor.name, () => clone("#trace"), (figure, sensor) => fill(figure, sensor, ticks.map(x), during));
  $("#more").hidden = !more;
  say($("#more"), `${count(more, "more sensor")}`);
}

/** The runs of points that have a value, and no break in time between them. */
function runs(values, places) {
  const usual = Math.min(...places.slice(1).map((place, point) => place - places[point]));
  const found = [];
  values.forEach((value, point) => {
    if (value === null) return;
    if ((values[point - 1] ?? null) === null || places[point] - places[point - 1] > 4 * usual) found.push([]);
    found.at(-1).push(point);
  });
  return found;
}

/** The readings, and the band at its usual width. Where it is wide, as at a start, it would flatten them. */
function toBeSeen(reading, low, high) {
  const banded = [...low.keys()].filter((point) => low[point] !== null);
  const usual = banded.map((point) => high[point] - low[point]).sort((one, other) => one - other)[banded.length >> 1];
  const edges = banded.flatMap((point) => [-usual, usual].map((width) => (low[point] + high[point] + width) / 2));
  return [...reading.filter((value) => value !== null), ...edges];
}

function fill(figure, { name, unit, named, reading, low, high }, places, [from, to]) {
  const known = toBeSeen(reading, low, high);
  const least = Math.min(...known), most = Math.max(...known);
  const y = (value) => (most > least ? 90 - (84 * (value - least)) / (most - least) : 50);
  const course = (values, points) => points.map((point) => `${places[point].toFixed(2)} ${y(values[point]).toFixed(1)}`).join("L");
  const band = runs(low, places).map((points) => `M${course(low, points)}L${course(high, points.toReversed())}Z`);
  figure.classList.toggle("named", named);
  say($("b", figure), name);
  say($("span", figure), reading.at(-1) === null ? "no reading" : `${amount(reading.at(-1))} ${unit}`);
  $("svg", figure).ariaLabel = `${name} against its expected band`;
  $(".band", figure).setAttribute("d", band.join(""));
  $(".reading", figure).setAttribute("d", runs(reading, places).map((points) => `M${course(reading, points)}`).join(""));
  $("rect", figure).setAttribute("x", from);
  $("rect", figure).setAttribute("width", to - from);
  const expected = low.at(-1) === null ? "" : `band ${amount(low.at(-1))}…${amount(high.at(-1))}`;
  const scale = known.length ? `↕ ${amount(least)}…${amount(most)}` : "";
  $(".axis", figure).replaceChildren(...[scale, expected].map((text) => element("span", {}, text)));
}
