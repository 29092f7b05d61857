// The chosen alarm and its stream. The buttons come first and are never hidden, so that they stay in place.

import { listAlarms } from "./list.js";
import { $, Refusal, ask, chosen, count, duration, element, mark, moment, refreshNow, say, sayName, tick } from "./parts.js";
import { showSensors } from "./sensors.js";
import { ALL_ASSETS, STATES, cell, faultOf, levelOf, levelOfStream, saidOf, standingOf } from "./words.js";

const WINDOWS = 120, SENSORS = 24;
const LEAST_SHOWN_MS = 3000;

const form = $("#correction");
let alarm, place, unansweredAt = Infinity, byKey = false, sensorLimit = SENSORS;

const draftKey = () => `draft ${alarm.id} ${alarm.recording}`;
export const drawnParts = () => [...document.querySelectorAll("#drawing [data-component]")];

export async function loadDetail() {
  const { stream, alarm: id } = chosen();
  if (!stream && !id) return { hint: "Choose an alarm or a stream." };
  try {
    const found = id && (await ask(`alarms/${encodeURIComponent(id)}`));
    const name = found?.recording ?? stream, path = `streams/${encodeURIComponent(name)}`;
    if (found && name === ALL_ASSETS) return { name, alarm: found };
    const [status, windows, traces] = await Promise.all([
      ask(path),
      ask(`${path}/windows`, { query: { newest: WINDOWS } }),
      ask(`${path}/sensors`, { query: { alarm: id, limit: sensorLimit } }),
    ]);
    return { name, alarm: found, status, windows, traces };
  } catch (error) {
    if (!(error instanceof Refusal && [404, 422].includes(error.status))) throw error;
    const told = error.message.startsWith("There is no");
    return { hint: told ? error.message : id ? `There is no alarm "${id}".` : `There is no stream "${stream}".` };
  }
}

export function showDetail({ hint, name, alarm: found, status, windows, traces }, model) {
  $("#hint").hidden = !hint;
  $("#chosen").hidden = Boolean(hint);
  say($("#hint"), hint ?? "");
  const moved = place !== (place = `${name} ${found?.id}`);
  alarm = found;
  if (hint) return;
  if (moved) $("#detail").scrollTop = 0;
  sayName($("#name"), name);
  $("#alarm").hidden = !alarm;
  $("#stream").hidden = !status;
  $("#stream").dataset.level = alarm ? levelOf(alarm) : levelOfStream(status);
  if (alarm) showAlarm(moved, status);
  if (!status) return;
  mark($("#state"), levelOfStream({ state: status.state }), STATES[status.state]);
  say($("#heard"), `${count(status.rows, "row")}, the last ${duration(status.silent_s)} ago`);
  say($("#remark"), remarkOn(status, model));
  showTimeline(windows, model);
  showSensors(traces, alarm);
  showSuspects(traces);
}

function showAlarm(moved, status) {
  const { open, start, end, verdict, shelved_until: shelved, severity, unit, trend, check } = alarm;
  if (moved) {
    const draft = JSON.parse(sessionStorage.getItem(draftKey())) ?? {};
    for (const input of form.querySelectorAll("input")) input.value = draft[input.name] ?? "";
    say($("#unsaved"), "");
  }
  $("#acknowledge").disabled = Boolean(alarm.acknowledged);
  $("#confirm").disabled = Boolean(verdict) || alarm.fault === "unknown" || alarm.fault === "fleet_event";
  $("#dismiss").disabled = Boolean(verdict);
  $("#undo").disabled = !verdict;
  say($("#what"), faultOf(alarm));
  mark($("#standing"), levelOf(alarm), standingOf(alarm));
  const facts = [
    `Alarm ${alarm.id}`,
    open ? `Open since ${moment(start)}` : `${moment(start)} to ${moment(end)}`,
    open && status?.state === "stale" && `no row for ${duration(status.silent_s)}, so it may have ended or grown`,
    alarm.follows && `follows alarm ${alarm.follows}`,
    alarm.withdrawn && "withdrawn",
    alarm.sure,
    severity !== null && `off by ${`${Math.abs(severity)} ${unit}`.trim()}, ${trend}`,
    standingOf(alarm) === "Corrected" && `the model said ${saidOf(alarm)}`,
    shelved && `shelved for ${duration((Date.parse(shelved) - Date.now()) / 1000)}`,
  ];
  say($("#when"), facts.filter(Boolean).join(" · "));
  const findings = [alarm.size, ...alarm.findings, check].filter(Boolean);
  if ($("#why").textContent !== findings.join("")) $("#why").replaceChildren(...findings.map((text) => element("li", {}, text)));
}

function remarkOn({ state, silent_s: silence, failed_sensors: failed, notes }, model) {
  const ofState = {
    stale: `No row has come for ${duration(silence)}, so nothing is known of the plant now.`,
    waiting: `The next answer needs ${count(model.window, "row")} without a break in time.`,
    no_data: "Too many sensors are dead or frozen for an answer.",
    suspect: "The latest window is not normal.",
    unfamiliar: "The plant runs under conditions that the model has not seen, so it cannot be judged. If it is well, `faultgraph adapt` learns them.",
  };
  return [ofState[state], ...notes, failed.length && `Dead or frozen: ${failed.join(", ")}.`].filter(Boolean).join(" ");
}

function showTimeline(windows, model) {
  const timeline = $("#timeline"), shown = `${place} ${windows.at(-1)?.end}`;
  if (timeline.dataset.shown === shown) return;
  timeline.dataset.shown = shown;
  const cells = windows.flatMap(({ start, end, fault }, number) => {
    const apart = (model.stride * (tick(end) - tick(start))) / (model.window - 1);
    const broken = number && tick(start) - tick(windows[number - 1].start) > 1.5 * apart;
    const made = cell(fault, { title: `${fault}, ${moment(start)} to ${moment(end)}` });
    return broken ? [element("i", { className: "break", title: "A break in time" }), made] : [made];
  });
  timeline.replaceChildren(...cells);
  const ends = windows.length ? [windows[0].start, windows.at(-1).end] : [];
  $("#axis").replaceChildren(...ends.map((end) => element("span", {}, moment(end))));
  const kinds = new Map();
  for (const fault of new Set(windows.map((window) => window.fault))) {
    const kind = cell(fault).dataset.answer;
    kinds.set(kind, [...(kinds.get(kind) ?? []), fault]);
  }
  $("#legend").replaceChildren(...[...kinds.values()].map((faults) => element("span", {}, cell(faults[0]), faults.join(", "))));
}

/** The operator's word counts before the model's. With no component to name, the alarm's sensors are lit. */
function showSuspects({ sensors }) {
  const component = alarm?.verdict ? alarm.verdict_component : alarm?.component;
  const named = component ? [component] : sensors.filter((sensor) => sensor.named).map((sensor) => sensor.name);
  const suspects = alarm && alarm.verdict !== "normal" ? named : [];
  const caption = suspects.length ? `Suspect: ${suspects.join(", ")}` : "", drawing = $("#drawing");
  for (const part of drawnParts()) part.classList.toggle("lit", suspects.includes(part.dataset.component));
  const lit = $(".lit", drawing)?.getBoundingClientRect(), view = drawing.getBoundingClientRect();
  if (lit && caption !== $("#suspect").textContent) {
    drawing.scrollBy(lit.x - view.x + (lit.width - view.width) / 2, lit.y - view.y + (lit.height - view.height) / 2);
  }
  say($("#suspect"), caption);
}

async function send(action, body, method = "POST") {
  try {
    await ask(`alarms/${alarm.id}/${action}`, { method, body, query: { seen: alarm.gist } });
    say($("#unsaved"), "");
    return true;
  } catch (error) {
    unansweredAt = error instanceof Refusal && error.status < 500 ? Infinity : performance.now() + LEAST_SHOWN_MS;
    say($("#unsaved"), `That was not saved. ${error instanceof Refusal ? error.message : "The service does not answer."}`);
    return false;
  } finally {
    refreshNow();
  }
}

/** The service has answered what was asked at that time, so word of an earlier outage is out of date. */
export function clearUnanswered(asked) {
  if (asked < unansweredAt) return;
  unansweredAt = Infinity;
  say($("#unsaved"), "");
}

function shelve() {
  if ($("#shelve").value) send("shelve", { minutes: Number($("#shelve").value) });
  $("#shelve").value = "";
}

$("#acknowledge").onclick = () => send("acknowledge");
$("#confirm").onclick = () => send("verdict", { fault: alarm.fault, component: alarm.component });
$("#dismiss").onclick = () => send("verdict", { fault: "normal" });
$("#undo").onclick = () => send("verdict", undefined, "DELETE");
// An arrow key or a letter changes a closed list's value at once. That only moves through it, and Enter chooses.
$("#shelve").onkeydown = (event) => {
  if (event.key === "Enter" && event.target.value) {
    event.preventDefault();
    return shelve();
  }
  byKey = true;
  setTimeout(() => (byKey = false));
};
$("#shelve").onkeypress = $("#shelve").onkeydown;
$("#shelve").onchange = () => byKey || shelve();
$("#shelve").onblur = ({ target }) => (target.value = "");
for (const input of form.querySelectorAll("input")) {
  input.oninput = () => sessionStorage.setItem(draftKey(), JSON.stringify(Object.fromEntries(new FormData(form))));
}
form.onsubmit = async (event) => {
  event.preventDefault();
  const key = draftKey();
  if (!(await send("verdict", Object.fromEntries(new FormData(form))))) return;
  sessionStorage.removeItem(key);
  if (alarm && key === draftKey()) form.reset();
};
$("#its-alarms").onclick = () => {
  const name = $("#name").textContent;
  if (alarm?.recording === ALL_ASSETS) listAlarms({ event: alarm.id }, "One event");
  else listAlarms({ stream: name }, name);
};
$("#more").onclick = () => {
  sensorLimit += 4 * SENSORS;
  refreshNow();
};
