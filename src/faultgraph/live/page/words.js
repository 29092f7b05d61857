// How alarms and streams are worded, and how much each needs the operator.

import { count, element } from "./parts.js";

export const ALL_ASSETS = "all assets";
export const STATES = {
  alarm: "In alarm", stale: "Stale", no_data: "No data", suspect: "Suspect", unfamiliar: "Unfamiliar", waiting: "Waiting", normal: "Normal",
};

export const titleOf = (fault, component) => (component ? `${fault} at ${component}` : fault);

/** A logged fault keeps the log's spelling, and our own names begin with a capital. */
export const saidOf = ({ title, fault, component }) => (title === titleOf(fault, component) ? title : title[0].toUpperCase() + title.slice(1));

/** The operator's word counts before the model's. */
export const faultOf = (alarm) =>
  alarm.verdict && alarm.verdict !== "normal" ? titleOf(alarm.verdict, alarm.verdict_component) : saidOf(alarm);

export function levelOf(alarm) {
  if (alarm.shelved_until || alarm.verdict === "normal") return "calm";
  return !alarm.acknowledged ? "new" : alarm.open ? "seen" : "calm";
}

export function standingOf({ fault, component, acknowledged, verdict, verdict_component: found }) {
  if (verdict === "normal") return "False alarm";
  if (verdict) return verdict === fault && found === component ? "Confirmed" : "Corrected";
  return acknowledged ? "Acknowledged" : "Not acknowledged";
}

export function levelOfStream({ state, unacknowledged, missed }) {
  if (unacknowledged || missed) return "new";
  return { alarm: "seen", stale: "doubt", no_data: "doubt", unfamiliar: "unfamiliar" }[state] ?? "calm";
}

/** The most urgent thing that a stream's state does not tell. */
export function asideOn({ fault, spoken, missed, notes, failed_sensors: failed }) {
  if (fault) return spoken;
  if (missed) return "An alarm ended, not acknowledged";
  return failed.length ? `${count(failed.length, "sensor")} dead or frozen` : (notes[0] ?? "");
}

/** One window's answer in a strip. All faults look alike: colour tells urgency, and never a name. */
export function cell(fault, properties) {
  const made = element("i", properties);
  made.dataset.answer = ["normal", "no_data", "unfamiliar"].includes(fault) ? fault : "fault";
  return made;
}
