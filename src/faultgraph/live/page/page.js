// The control room page. It asks the service how things stand, and draws that.

import { clearUnanswered, drawnParts, loadDetail, showDetail } from "./detail.js";
import { loadLesson, showLesson } from "./learning.js";
import { loadList, showList } from "./list.js";
import { $, Refusal, ask, count, element, say } from "./parts.js";
import { STATES } from "./words.js";

const PAUSE_MS = 1000;

let model, lastContact, turn = 0;

async function refresh() {
  const mine = ++turn, began = performance.now();
  try {
    const [overview, list, detail, lesson] = await Promise.all([ask("overview"), loadList(), loadDetail().catch(unshown), loadLesson()]);
    if (model?.fingerprint !== overview.model) model = await loadModel();
    if (mine !== turn) return;
    const streams = Object.values(overview.streams).reduce((sum, number) => sum + number);
    showOverview(overview, streams);
    showList(list, streams);
    showDetail(detail, model);
    showLesson(lesson);
    clearUnanswered(began);
    lastContact = new Date();
    document.body.classList.remove("offline");
  } catch (error) {
    if (mine === turn) showFailure(error);
  }
}

/** Trouble with one stream must not hide the alarms of all. */
function unshown(error) {
  if (!(error instanceof Refusal) || error.status === 401) throw error;
  return { hint: `That cannot be shown. ${error.message}` };
}

async function loadModel() {
  const loaded = await ask("model");
  const offer = (list, names) => $(list).replaceChildren(...[...new Set(names)].map((value) => element("option", { value })));
  $("#plant").hidden = !loaded.drawing;
  $("#drawing").innerHTML = loaded.drawing ?? ""; // the service has escaped every name in it
  offer("#faults", loaded.states.slice(1));
  offer("#components", drawnParts().map((part) => part.dataset.component));
  const row = { time: "2026-01-31T14:30:00Z", ...Object.fromEntries(loaded.sensors.map((sensor) => [sensor, 0])) };
  say($("#example"), `curl ${location.origin}/streams/plant/rows --json '${JSON.stringify([row], null, 1).replace(/\n */g, " ")}'`);
  return loaded;
}

function showFailure(error) {
  console.warn(error);
  document.body.classList.add("offline");
  const age = lastContact ? ` What is shown is from ${lastContact.toLocaleTimeString()}.` : "";
  if (error.status === 401) showHeader("The token is wrong", "", `Reload the page, and give the token as the password.${age}`, "doubt");
  else if (error instanceof Refusal) showHeader("The service has failed", "", `${error.message}${age}`, "doubt");
  else showHeader("No connection", "", `The service does not answer.${age} Trying again.`, "doubt");
}

function showHeader(headline, tally, problems, mood) {
  $("header").dataset.mood = mood;
  say($("#headline"), headline);
  say($("#tally"), tally);
  say($("#problems"), problems);
  $("#problems").title = problems;
  document.title = `${headline} · faultgraph`;
}

function showOverview({ streams, alarms, problems }, total) {
  const [, headline, mood] = [
    [alarms.unacknowledged, `${count(alarms.unacknowledged, "alarm")} not acknowledged`, "alarm"],
    [problems.length, "The service needs attention", "doubt"],
    [streams.stale, `${count(streams.stale, "stream")} fell silent`, "doubt"],
    [streams.no_data, `${count(streams.no_data, "stream")} without data`, "doubt"],
    [alarms.open, count(alarms.open, "open alarm"), "calm"],
    [alarms.shelved, count(alarms.shelved, "shelved alarm"), "calm"],
    [!total, "Waiting for rows", "calm"],
    [streams.normal < total, "No open alarm", "calm"],
    [true, "All is normal", "calm"],
  ].find(([holds]) => holds);
  const states = Object.keys(STATES).filter((state) => streams[state]);
  const tally = [
    total && `${count(total, "stream")}: ${states.map((state) => `${streams[state].toLocaleString("en")} ${STATES[state].toLowerCase()}`).join(", ")}`,
    alarms.shelved && count(alarms.shelved, "shelved alarm"),
  ];
  showHeader(headline, tally.filter(Boolean).join(" · "), problems.join(" "), mood);
}

addEventListener("hashchange", refresh);
addEventListener("refresh", refresh);
for (;;) {
  await refresh();
  await new Promise((resume) => setTimeout(resume, PAUSE_MS));
}
