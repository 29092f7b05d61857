// The list of alarms or of streams. While it is in use its lines keep their places.

import { $, ask, chosen, clone, count, element, linkTo, moment, refreshNow, say, sayName, showEach } from "./parts.js";
import { ALL_ASSETS, STATES, asideOn, cell, faultOf, levelOf, levelOfStream, standingOf } from "./words.js";

const PAGE = 50, STRIP_WINDOWS = 48;
const AFTER_TOUCH_MS = 3000; // a finger, unlike a mouse, does not tell where it is about to land

const view = { list: "alarms", offset: 0, only: {} };
let shown = [], changed = true, pointing = false, touched = -Infinity;

const keyOf = (item) => item.id ?? item.name;
const inUse = () => pointing || performance.now() - touched < AFTER_TOUCH_MS || $("#lines :focus-visible");

/** Change what is listed. That is the operator's doing, so lines may move. */
function change(parts = {}) {
  Object.assign(view, { offset: 0 }, parts);
  changed = true;
  refreshNow();
}

/** List only the alarms of a `stream` or of an `event`. */
export function listAlarms(only, label) {
  $("#search").value = "";
  $("#alarms-filter").value = "all";
  say($("#narrowed"), `✕ ${label}`);
  change({ list: "alarms", only });
}

export function loadList() {
  const query = { search: $("#search").value, offset: view.offset, limit: PAGE };
  if (view.list === "streams") return ask("stream-list", { query: { ...query, state: $("#streams-filter").value } });
  return ask("alarm-list", { query: { ...query, ...view.only, show: $("#alarms-filter").value, also: shown.map((item) => item.id) } });
}

export function showList({ total, items, also = [], streams: found = 0 }, streams) {
  if (view.offset && view.offset >= total) return change({ offset: Math.max(Math.ceil(total / PAGE) - 1, 0) * PAGE });
  const ofAlarms = view.list === "alarms", held = !changed && shown.length > 0 && inUse();
  const known = new Map([...also, ...items].map((item) => [keyOf(item), item]));
  shown = held ? shown.map((item) => known.get(keyOf(item)) ?? item) : items;
  if (changed) $("#scroller").scrollTop = 0;
  changed = false;
  const key = (item) => `${view.list} ${keyOf(item)}`;
  showEach($("#lines"), shown, key, ofAlarms ? makeAlarm : makeStream, (line, item) => fill(line, item, ofAlarms, held));

  const keys = new Set(shown.map(keyOf)), fresh = items.filter((item) => !keys.has(keyOf(item)) && item.acknowledged === null);
  $("#news").hidden = !fresh.length;
  say($("#news"), `Show ${count(fresh.length, "more alarm")}`);
  for (const tab of document.querySelectorAll("[role=tab]")) tab.ariaSelected = tab.dataset.list === view.list;
  $("#alarms-filter").hidden = !ofAlarms;
  $("#streams-filter").hidden = ofAlarms;
  $("#narrowed").hidden = !ofAlarms || !Object.keys(view.only).length;
  $("#empty").hidden = streams > 0;
  const plain = ofAlarms && $("#alarms-filter").value === "active" && !$("#search").value;
  say($("#none"), shown.length || !streams ? "" : plain ? "No alarm is active." : "Nothing fits the search and the filter.");
  $("#to-streams").hidden = !found;
  say($("#to-streams"), `Show ${count(found, "stream")} of that name`);
  say($("#range"), total ? `${view.offset + 1} to ${view.offset + items.length} of ${total.toLocaleString("en")}` : "");
  $("#previous").disabled = !view.offset;
  $("#next").disabled = view.offset + PAGE >= total;
}

function fill(line, item, ofAlarms, held) {
  line.style.height = held ? `${line.getBoundingClientRect().height}px` : ""; // or a longer name could move the lines below
  (ofAlarms ? fillAlarm : fillStream)(line, item);
}

const makeAlarm = () => clone("#alarm-line");

/** After a restart without a state an id may be another alarm's, so all of the line is filled each time. */
function fillAlarm(line, alarm) {
  sayName($(".name", line), alarm.recording);
  $("a", line).href = linkTo({ stream: alarm.recording, alarm: alarm.id });
  line.dataset.level = levelOf(alarm);
  line.ariaCurrent = String(alarm.id) === chosen().alarm;
  sayName($(".fault", line), faultOf(alarm));
  $("button", line).onclick = async () => {
    await ask(`alarms/${alarm.id}/acknowledge`, { method: "POST", query: { seen: alarm.gist } }).catch(console.warn); // the line then shows why
    refreshNow();
  };
  say($(".raised", line), moment(alarm.raised));
  say($(".sensors", line), alarm.recording === ALL_ASSETS ? alarm.findings[0] : alarm.sensors);
  say($(".status", line), `${!alarm.open ? "Ended" : alarm.stale ? "Open, no data now" : "Open"}${alarm.shelved_until ? ", shelved" : ""}\n${standingOf(alarm)}`);
  $("button", line).disabled = Boolean(alarm.acknowledged);
}

function makeStream({ name }) {
  const line = clone("#stream-line");
  sayName($(".name", line), name);
  $("a", line).href = linkTo({ stream: name });
  return line;
}

function fillStream(line, stream) {
  const strip = $(".strip", line), answers = stream.timeline.join();
  line.dataset.level = levelOfStream(stream);
  line.ariaCurrent = stream.name === chosen().stream;
  say($(".aside", line), asideOn(stream));
  say($(".status", line), STATES[stream.state]);
  if (strip.dataset.answers === answers) return;
  strip.dataset.answers = answers;
  strip.replaceChildren(...stream.timeline.map((fault) => cell(fault, { style: `width: ${100 / STRIP_WINDOWS}%` })));
}

$("#streams-filter").append(...Object.entries(STATES).map(([value, name]) => element("option", { value }, name)));
for (const tab of document.querySelectorAll("[role=tab]")) tab.onclick = () => change({ list: tab.dataset.list });
for (const control of ["#search", "#alarms-filter", "#streams-filter"]) $(control).oninput = () => change();
$("#to-streams").onclick = () => change({ list: "streams" });
$("#news").onclick = () => change({ offset: view.offset });
$("#narrowed").onclick = () => {
  $("#alarms-filter").value = "active";
  change({ only: {} });
};
$("#previous").onclick = () => change({ offset: Math.max(view.offset - PAGE, 0) });
$("#next").onclick = () => change({ offset: view.offset + PAGE });
$("#scroller").onpointermove = ({ pointerType }) => (pointing = pointerType === "mouse");
$("#scroller").onpointerleave = () => (pointing = false);
for (const touch of ["touchstart", "touchmove"]) {
  $("#scroller").addEventListener(touch, () => (touched = performance.now()), { passive: true });
}
