// The control room page. It asks the service how things stand, and draws that.

import { fillAlarm, makeAlarm, sensorsOf } from "./alarm.js";
import { $, ask, clone, count, duration, element, moment, pill, say, showEach, tick } from "./parts.js";

const PAUSE_MS = 1000;
const WINDOWS = 120, STRIP_WINDOWS = 48, ALARMS = 20, TRACE_WINDOWS = 16, TRACE_ROWS = 600;
// The most urgent first.
const STATES = { alarm: "Alarm", stale: "Stale", suspect: "Suspect", no_data: "No data", waiting: "Waiting", normal: "Normal" };

let model, lastContact, turn = 0;

const chosenName = () => new URLSearchParams(location.hash.slice(1)).get("stream");

async function refresh() {
  const own = ++turn;
  try {
    model ??= await loadModel();
    const [streams, open] = await Promise.all([ask("streams"), ask("alarms?open=true")]);
    const rank = (stream) => (stream.fault ? 0 : Object.keys(STATES).indexOf(stream.state) - stream.missed / 2);
    streams.sort((one, other) => rank(one) - rank(other));
    // Until a stream is chosen the page follows the most urgent one, but never away from a form in use.
    const held = chosenName() ?? (document.activeElement.closest("#detail") && $("#name").textContent);
    const chosen = streams.find((stream) => stream.name === held) ?? streams[0];
    const details = chosen && (await loadDetails(chosen.name));
    if (own !== turn) return;
    showOverview(streams, open, chosen);
    if (chosen) showStream(chosen, ...details);
    lastContact = new Date();
    showContact(true);
  } catch (error) {
    console.warn(error);
    model = undefined; // the service may come back with another
    showContact(false);
  }
}

async function loadModel() {
  const loaded = await ask("model");
  const offer = (list, names) => $(list).replaceChildren(...[...new Set(names)].map((value) => element("option", { value })));
  $("#plant").hidden = !loaded.drawing;
  $("#drawing").innerHTML = loaded.drawing ?? ""; // the service has escaped every name in it
  offer("#faults", loaded.states.slice(1));
  offer("#components", drawnParts().map((part) => part.dataset.component));
  const row = { time: "2026-01-31T14:30:00", ...Object.fromEntries(loaded.sensors.map((sensor) => [sensor, 0])) };
  say($("#example"), `curl ${location.origin}/streams/plant/rows --json '${JSON.stringify([row], null, 1).replace(/\n */g, " ")}'`);
  return loaded;
}

function loadDetails(name) {
  const newest = { windows: WINDOWS, alarms: ALARMS, rows: Math.min(TRACE_WINDOWS * model.window, TRACE_ROWS) };
  const part = ([kind, most]) => ask(`streams/${encodeURIComponent(name)}/${kind}?newest=${most}`);
  return Promise.all(Object.entries(newest).map(part));
}

const drawnParts = () => [...document.querySelectorAll("#drawing [data-component]")];

function showContact(connected) {
  document.body.classList.toggle("offline", !connected);
  $("#offline").hidden = connected;
  if (connected) return;
  const age = lastContact ? ` What is shown is from ${lastContact.toLocaleTimeString()}.` : "";
  say($("#offline"), `The service does not answer.${age} Trying again.`);
  showHeadline("No connection", "", "doubt");
}

function showHeadline(headline, tally, mood) {
  $("header").dataset.mood = mood;
  say($("#headline"), headline);
  say($("#tally"), tally);
  document.title = `${headline} · faultgraph`;
}

function showOverview(streams, open, chosen) {
  const number = (state) => streams.filter((stream) => stream.state === state).length;
  const present = Object.keys(STATES).filter(number);
  const tally = present.map((state) => `${number(state)} ${state === "alarm" ? "in alarm" : STATES[state].toLowerCase()}`);
  const unseen = new Set(open.filter((alarm) => !alarm.acknowledged).map((alarm) => alarm.recording));
  let headline = present.length === 1 && present[0] === "normal" ? "All is normal" : "No open alarm";
  const missed = streams.filter((stream) => stream.missed).length;
  if (missed) headline = `${count(missed, "alarm")} ended, not acknowledged`;
  if (number("stale")) headline = `${count(number("stale"), "stream")} fell silent`;
  if (open.length) headline = count(open.length, "open alarm") + (unseen.size ? `, ${unseen.size} not acknowledged` : "");
  const mood = unseen.size ? "alarm" : number("stale") || number("no_data") ? "doubt" : "calm";
  if (chosen) showHeadline(headline, `${count(streams.length, "stream")}: ${tally.join(", ")}`, mood);
  else showHeadline("Waiting for rows", "", mood);
  $("#empty").hidden = Boolean(chosen);
  $("main").hidden = !chosen;
  const wanted = $("#filter").value.toLowerCase();
  $("#filter").hidden = streams.length < 10 && !wanted;
  const listed = streams.filter((stream) => stream.name.toLowerCase().includes(wanted));
  showEach($("#streams"), listed, (stream) => stream.name, makeTile, (tile, stream) => {
    const alarmed = stream.state === "alarm";
    tile.ariaCurrent = stream === chosen;
    pill($(".pill", tile), alarmed && !unseen.has(stream.name) ? "seen" : stream.state, alarmed ? stream.fault : STATES[stream.state]);
    fillStrip($(".strip", tile), stream);
    say($(".aside", tile), asideOn(stream));
  });
}

/** The most urgent thing that a stream's state does not tell. */
function asideOn({ state, fault, missed, notes, failed_sensors: failed }) {
  if (fault && state !== "alarm") return `Open alarm: ${fault}`;
  if (missed) return "An alarm ended, not acknowledged";
  if (notes.length) return "Its rows are too far apart";
  return failed.length ? `${count(failed.length, "sensor")} dead or frozen` : "";
}

function makeTile({ name }) {
  const tile = clone("#stream");
  say($("b", tile), name);
  tile.onclick = () => (location.hash = new URLSearchParams({ stream: name }));
  return tile;
}

function fillStrip(strip, { state, timeline }) {
  const width = 100 / STRIP_WINDOWS, left = 100 - width * timeline.length;
  const stops = timeline.map((fault, place) => `${model.colours[fault]} 0 ${left + width * (place + 1)}%`);
  strip.dataset.state = state;
  strip.style.backgroundImage = `linear-gradient(90deg, ${[`transparent 0 ${left}%`, ...stops]})`;
}

function showStream(stream, windows, alarms, rows) {
  say($("#name"), stream.name);
  pill($("#state"), stream.state, STATES[stream.state]);
  say($("#heard"), `${count(stream.rows, "row")}, the last ${duration(stream.silent_s)} ago`);
  say($("#remark"), remarkOn(stream));
  showTimeline(stream, windows);
  const open = alarms.filter((alarm) => alarm.open), closed = alarms.filter((alarm) => !alarm.open).reverse();
  for (const [list, own] of [["#open", open], ["#closed", closed]]) {
    const fill = (card, alarm) => fillAlarm(card, alarm, rows, model);
    showEach($(list), own, (alarm) => alarm.id, (alarm) => makeAlarm(alarm, refresh), fill);
  }
  $("#past").hidden = !closed.length;
  const suspects = open.flatMap(suspectsOf);
  showSuspects(suspects);
}

function showSuspects(suspects) {
  const caption = suspects.length ? `Suspect: ${suspects.join(", ")}` : "", drawing = $("#drawing");
  for (const part of drawnParts()) part.classList.toggle("lit", suspects.includes(part.dataset.component));
  const lit = $(".lit", drawing)?.getBoundingClientRect(), view = drawing.getBoundingClientRect();
  if (lit && caption !== $("#suspect").textContent) {
    drawing.scrollBy(lit.x - view.x + (lit.width - view.width) / 2, lit.y - view.y + (lit.height - view.height) / 2);
  }
  say($("#suspect"), caption);
}

/** The operator's word counts before the model's. With no component to name, the alarm's sensors are lit. */
function suspectsOf(alarm) {
  const component = alarm.verdict ? alarm.verdict_component : alarm.component;
  if (alarm.verdict === "normal") return [];
  return component ? [component] : sensorsOf(alarm, model);
}

function remarkOn({ state, silent_s: silence, failed_sensors: failed, notes }) {
  const ofState = {
    stale: `No row has come for ${duration(silence)}, so nothing is known of the plant now.`,
    waiting: `The next answer needs ${count(model.window, "row")} without a break in time.`,
    no_data: "Too many sensors are dead or frozen for an answer.",
    suspect: "The latest window is not normal. If that lasts, an alarm is raised.",
  };
  return [ofState[state], ...notes, failed.length && `Dead or frozen: ${failed.join(", ")}.`].filter(Boolean).join(" ");
}

function showTimeline(stream, windows) {
  const swatch = (fault, properties) => element("i", { style: `background: ${model.colours[fault]}`, ...properties });
  const cells = windows.flatMap(({ start, end, fault }, place) => {
    const stepsApart = (model.stride * (tick(end) - tick(start))) / (model.window - 1);
    const broken = place && tick(start) - tick(windows[place - 1].start) > 1.5 * stepsApart;
    const cell = swatch(fault, { title: `${fault}, ${moment(start)} to ${moment(end)}` });
    return broken ? [element("i", { className: "break", title: "A break in time" }), cell] : [cell];
  });
  const timeline = $("#timeline"), shown = `${stream.name} ${windows.at(-1)?.end}`;
  timeline.dataset.state = stream.state;
  timeline.hidden = !windows.length;
  if (timeline.dataset.shown === shown) return;
  timeline.dataset.shown = shown;
  timeline.replaceChildren(...cells);
  const ends = windows.length ? [windows[0].start, windows.at(-1).end] : [];
  $("#axis").replaceChildren(...ends.map((end) => element("span", {}, moment(end))));
  const faults = [...new Set(windows.map(({ fault }) => fault))];
  $("#legend").replaceChildren(...faults.map((fault) => element("span", {}, swatch(fault, { className: "swatch" }), fault)));
}

addEventListener("hashchange", refresh);
$("#filter").oninput = refresh;
for (;;) {
  await refresh();
  await new Promise((resume) => setTimeout(resume, PAUSE_MS));
}
