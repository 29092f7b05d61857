// What the page's scripts share. Users' text enters the page only as text, never as markup.

export const $ = (selector, within = document) => within.querySelector(selector);
export const clone = (template) => $(template).content.firstElementChild.cloneNode(true);
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function say(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** A name that is too long for its place breaks after an underscore or a dot, before it does inside a word. */
export function sayName(node, text) {
  if (node.textContent !== text) node.replaceChildren(...text.split(/(?<=[_.])/).flatMap((part) => [part, element("wbr")]));
}

/** `level` is how much it needs the operator: "new", "seen", "doubt", "unfamiliar" or "calm". */
export function mark(node, level, text) {
  node.dataset.level = level;
  say(node, text);
}

/** Give `parent` a child for each item. Children stay across calls, so that focus and typing do too. */
export function showEach(parent, items, keyOf, make, fill) {
  const known = new Map([...parent.children].map((child) => [child.dataset.key, child]));
  items.forEach((item, place) => {
    const key = String(keyOf(item));
    const child = known.get(key) ?? make(item);
    child.dataset.key = key;
    fill(child, item);
    if (parent.children[place] !== child) parent.insertBefore(child, parent.children[place] ?? null);
  });
  while (parent.children.length > items.length) parent.lastElementChild.remove();
}

/** Times are shown as the stream wrote them, whatever the zone of this browser. */
export function moment(value) {
  if (typeof value === "number") return `row ${value.toLocaleString("en")}`;
  return value.replace(/T(\d\d:\d\d)(?::00|(:\d\d))(\.\d+)?/, " $1$2 ").replace(/\+00:00|Z/, "UTC").trim();
}

export const tick = (value) => (typeof value === "number" ? value : Date.parse(value.replace(/T[\d:.]+$/, "$&Z")));

export function duration(seconds) {
  const units = [["days", 86400], ["hours", 3600], ["min", 60]];
  const [unit, size] = units.find(([, length]) => seconds >= 2 * length) ?? ["s", 1];
  return `${Math.round(seconds / size)} ${unit}`;
}

/** The service answered, and not with what was asked. */
export class Refusal extends Error {
  constructor(status, detail) {
    super(typeof detail === "string" ? detail : (detail?.[0]?.msg ?? `The service answered ${status}.`));
    this.status = status;
  }
}

export async function ask(path, { query = {}, method = "GET", body, patienceMs = 10_000 } = {}) {
  // Not from the page's own address, which may hold the token: a script may not ask with one there.
  const url = new URL(path, location.origin + location.pathname);
  for (const [name, given] of Object.entries(query)) {
    for (const value of [given].flat()) if (value) url.searchParams.append(name, value);
  }
  const headers = { "x-requested-with": "page", "content-type": "application/json" };
  const response = await fetch(url, { method, headers, body: body && JSON.stringify(body), signal: AbortSignal.timeout(patienceMs) });
  if (!response.ok) throw new Refusal(response.status, (await response.json().catch(() => ({}))).detail);
  return response.json();
}

/** What the address names. Only the operator changes it. */
export function chosen() {
  const given = new URLSearchParams(location.hash.slice(1));
  return { stream: given.get("stream"), alarm: given.get("alarm") };
}

export const linkTo = (what) => `#${new URLSearchParams(what)}`;

/** Have the page ask again at once. */
export const refreshNow = () => dispatchEvent(new Event("refresh"));
