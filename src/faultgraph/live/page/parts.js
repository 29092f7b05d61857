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

export function pill(node, state, text) {
  node.dataset.state = state;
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
  return value.replace(/T(\d\d:\d\d)(?::00|(:\d\d))(\.\d+)?/, " $1$2 ").replace("+00:00", "UTC").trim();
}

export const tick = (value) => (typeof value === "number" ? value : Date.parse(value.replace(/T[\d:.]+$/, "$&Z")));

export function duration(seconds) {
  const units = [["days", 86400], ["hours", 3600], ["min", 60]];
  const [unit, size] = units.find(([, length]) => seconds >= 2 * length) ?? ["s", 1];
  return `${Math.round(seconds / size)} ${unit}`;
}

export async function ask(path, body) {
  const posting = body && { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, { signal: AbortSignal.timeout(10_000), ...posting });
  if (!response.ok) throw new Error(`the service answered ${response.status}`);
  return response.json();
}
