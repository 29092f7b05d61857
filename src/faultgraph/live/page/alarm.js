// One alarm: what it is, its sensors, and what the operator says of it.

import { $, ask, clone, element, moment, pill, say, showEach, tick } from "./parts.js";

const SEPARATOR = "; ";
const RESERVED = ["normal", "unknown"];

export const titleOf = (fault, component) => (component ? `${fault} at ${component}` : fault);

/** The sensors that an alarm names, the most telling first. A name may itself hold the separator. */
export function sensorsOf(alarm, model) {
  const place = (name) => (SEPARATOR + alarm.sensors + SEPARATOR).indexOf(SEPARATOR + name + SEPARATOR);
  return model.sensors.filter((name) => place(name) >= 0).sort((one, other) => place(one) - place(other));
}

export function makeAlarm(alarm, changed) {
  const card = clone("#alarm");
  const form = $("form", card);
  const send = async (action, body) => {
    try {
      await ask(`alarms/${alarm.id}/${action}`, body);
      form.reset();
      say($("output", card), "");
      changed();
    } catch (error) {
      say($("output", card), `That was not saved: ${error.message}.`);
    }
  };
  card.open = alarm.open;
  $(".acknowledge", card).onclick = () => send("acknowledge", {});
  $(".confirm", card).onclick = () => send("verdict", { fault: card.alarm.fault, component: card.alarm.component });
  $(".dismiss", card).onclick = () => send("verdict", { fault: "normal" });
  form.onsubmit = (event) => {
    event.preventDefault();
    send("verdict", Object.fromEntries(new FormData(form)));
  };
  return card;
}

export function fillAlarm(card, alarm, rows, model) {
  const colour = model.colours[alarm.fault];
  const during = alarm.open ? `since ${moment(alarm.start)}` : `${moment(alarm.start)} to ${moment(alarm.end)}`;
  const title = titleOf(alarm.fault, alarm.component);
  card.alarm = alarm;
  $(".swatch", card).style.background = colour;
  say($(".what", card), alarm.fault === "unknown" ? "A fault unlike any known one" : title);
  say($(".when", card), `${during} · ${Math.min(Math.round(100 * alarm.confidence), 99)}% sure`);
  const findings = alarm.explanation.replace(`${title}: `, "").split(SEPARATOR);
  showEach($(".why", card), findings, String, (finding) => element("li", {}, finding), () => {});
  pill($(".standing", card), ...standing(alarm));
  $(".acknowledge", card).hidden = Boolean(alarm.acknowledged);
  $(".confirm", card).hidden = RESERVED.includes(alarm.fault);
  const inSight = rows.length > 1 && tick(rows[0].time) < tick(alarm.end);
  const fill = (figure, sensor) => fillTrace(figure, sensor, rows, alarm, model);
  showEach($(".sensors", card), inSight ? sensorsOf(alarm, model) : [], String, () => clone("#trace"), fill);
}

function standing({ fault, component, acknowledged, verdict, verdict_component: found, open }) {
  if (verdict === "normal") return ["judged", "False alarm"];
  if (verdict === fault && found === component) return ["judged", "Confirmed"];
  if (verdict) return ["judged", `Corrected to ${titleOf(verdict, found)}`];
  if (acknowledged) return [open ? "seen" : "judged", "Acknowledged"];
  return [open ? "alarm" : "suspect", "Not acknowledged"];
}

/** A cumulative meter is shown as the model reads it: by its rise since the row before. */
function rises(counts) {
  return counts.map((now, row) => {
    const before = counts[row - 1] ?? null;
    return now === null || before === null || now < before ? null : now - before;
  });
}

function fillTrace(figure, sensor, rows, alarm, model) {
  const logged = rows.map((row) => row[sensor]);
  const readings = model.meters.includes(sensor) ? rises(logged) : logged;
  const known = readings.filter((reading) => reading !== null);
  const low = Math.min(...known), high = Math.max(...known);
  const x = (row) => (100 * row) / (rows.length - 1);
  const y = (reading) => (high > low ? 92 - (84 * (reading - low)) / (high - low) : 50);
  const course = readings.map((reading, row) =>
    reading === null ? "" : `${(readings[row - 1] ?? null) === null ? "M" : "L"}${x(row)} ${y(reading)}`);
  const first = Math.max(rows.findIndex((row) => tick(row.time) >= tick(alarm.start)), 0);
  const last = alarm.open ? rows.length - 1 : rows.findLastIndex((row) => tick(row.time) <= tick(alarm.end));
  const amount = (reading) => (reading === null ? "no reading" : String(Number(reading.toPrecision(4))));
  const unit = Object.hasOwn(model.units, sensor) && readings.at(-1) !== null ? model.units[sensor] : "";
  say($("b", figure), model.meters.includes(sensor) ? `${sensor}, rise` : sensor);
  say($("span", figure), `${amount(readings.at(-1))} ${unit}`);
  $("svg", figure).ariaLabel = `The latest readings of ${sensor}`;
  $("path", figure).setAttribute("d", course.join(""));
  const shade = { x: x(first), width: Math.max(x(last - first), 0), fill: model.colours[alarm.fault] };
  for (const [name, value] of Object.entries(shade)) $("rect", figure).setAttribute(name, value);
  const range = known.length ? `${amount(low)} to ${amount(high)}` : "";
  $(".axis", figure).replaceChildren(...[`from ${moment(rows[0].time)}`, range].map((text) => element("span", {}, text)));
}
