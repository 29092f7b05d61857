// How alarms and streams are worded, and how much each needs the operator.

import { count, element } from "./parts.js";

export const ALL_ASSETS = "all assets";
export const STATES = {
  alarm: "In alarm", stale: "Stale", no_data: "No data", suspect: "Suspect", unfamiliar: "Unfamiliar", waiting: "Waiting", normal: "Normal",
};
const FAULTS = {
  unknown: "Unknown fault", fleet_event: "Fleet-wide event", sensor_dead: "Dead sensor", sensor_frozen: "Frozen sensor", rule_broken: "Broken rule",
};

export function titleOf(fault, component) {
  const name = Object.hasOwn(FAULTS, fault) ? FAULTS[fault] : fault;
  return component ? `${name} at ${component}` : name;
}

/** The operator's word counts before the model's. */
export const faultOf = (alarm) =>
  alarm.verdict && alarm.verdict !== "normal" ? titleOf(alarm.verdict, alarm.verdict_component) : titleOf(alarm.fault, alarm.component);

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
export function asideOn({ fault, missed, notes, failed_sensors: failed }) {
  if (fault) return titleOf(fault);
  if (missed) return "An alarm ended, not acknowledged";
  return failed.length ? `${count(failed.length, "sensor")} dead or frozen` : (notes[0] ?? "");
}

/** One window's answer in a strip. All faults look alike: colour tells urgency, and never a name. */
export function cell(fault, properties) {
  const made = element("i", properties);
  made.dataset.answer = ["normal", "no_data", "unfamiliar"].includes(fault) ? fault : "fault";
  return made;
}
