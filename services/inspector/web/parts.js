// What the views are built from. Text from the game only ever becomes text nodes.

/** @typedef {{service: string, location: string | null}} Site */
/** @typedef {Node | string} Child */
/** @typedef {{player: string | null, payload: string | null, chain: string[]}} FaultContext */
/** @typedef {{file: string, ticks: number, is_surveyed: boolean, at: number, span: {from: number, to: number} | null, is_seeking: boolean}} Recording */

/** A little more than the server waits for its kernel. */
const PATIENCE_MILLIS = 4000;

/** What the page shows: a recording, or else a live server. @type {{recording: Recording | null}} */
export const shown = { recording: null };

/** @type {(tag: string, className: string, ...children: Child[]) => HTMLElement} */
export const html = (tag, className, ...children) => {
  const made = Object.assign(document.createElement(tag), className ? { className } : {});
  made.append(...children);
  return made;
};

/** @type {(tag: string, attributes: Record<string, string | number>, ...children: Child[]) => SVGElement} */
export const svg = (tag, attributes, ...children) => {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
};

export const element = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
export const field = (/** @type {string} */ id) => /** @type {HTMLInputElement} */ (element(id));
export const code = (/** @type {string} */ text) => html("code", "", text);
export const number = (/** @type {string | number} */ it) => html("span", "number", it.toLocaleString());
/** The end of its path, with the whole as a tip. */
export const place = (/** @type {Site} */ { location }) =>
  Object.assign(html("small", "number", location?.split(/[/\\]/).slice(-3).join("/") ?? ""), { title: location ?? "" });
export const site = (/** @type {Site} */ it) => html("div", "", it.service, " ", place(it));
export const clock = (/** @type {number} */ millis) => new Date(millis).toLocaleTimeString(undefined, { hour12: false });

export function time(/** @type {number} */ nanos) {
  const [size, unit] = nanos >= 1e9 ? [1e9, "s"] : nanos >= 1e6 ? [1e6, "ms"] : [1e3, "µs"];
  return `${Number((nanos / size).toPrecision(3))} ${unit}`;
}

/** @type {(heads: string[], rows: (Child | Child[])[][], whenEmpty: string) => HTMLElement} */
export function table(heads, rows, whenEmpty) {
  if (rows.length === 0) return html("p", "dim", whenEmpty);
  const body = rows.map((cells) => html("tr", "", ...cells.map((cell) => html("td", "", ...[cell].flat()))));
  const top = heads.length > 0 ? [html("tr", "", ...heads.map((head) => html("th", "", head)))] : [];
  return html("table", "", ...top, ...body);
}

/** A player's name in the game, if it has given one, above their id. @type {(id: string, name: string | null) => HTMLElement} */
export const player = (id, name) => html("div", "who", ...(name ? [html("div", "", name), html("small", "", id)] : [code(id)]));

/** For whom a fault came, after what, and with what. */
export function faultContext(/** @type {FaultContext} */ { player: who, chain, payload }) {
  const lines = [["Player", who], ["After", chain.length > 1 ? chain.join(" → ") : null], ["Payload", payload]];
  return lines.flatMap(([label, text]) => (text ? [html("div", "", html("span", "dim", `${label} `), code(text))] : []));
}

/** Replaces what an element holds, and leaves the keyboard's focus on the same row. @type {(id: string, ...children: Element[]) => void} */
export function replace(id, ...children) {
  const parent = element(id);
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  parent.replaceChildren(...children);
  if (focused === null) return;
  const isSame = (/** @type {Element} */ it) => it.getAttribute("value") === focused.getAttribute("value");
  /** @type {HTMLElement | undefined} */ ([...parent.querySelectorAll(focused.tagName)].find(isSame))?.focus({ preventScroll: true });
}

/** Leaves alone what has not changed, or what is being selected. @type {(id: string, ...children: Element[]) => void} */
export function show(id, ...children) {
  const parent = element(id);
  const selection = getSelection();
  const isSame = children.length === parent.children.length && children.every((child, at) => child.isEqualNode(parent.children[at]));
  const isSelected = selection?.type === "Range" && parent.contains(selection.anchorNode);
  if (!isSame && !isSelected) replace(id, ...children);
}

/** @type {(path: string, query?: Record<string, string>, method?: string) => Promise<any>} */
export async function api(path, query = {}, method = "GET") {
  // A page opened with a login in its address may not fetch from an address that has one.
  const url = Object.assign(new URL(`api/${path}?${new URLSearchParams(query)}`, location.href), { username: "", password: "" });
  // Another site's page cannot send this header.
  const headers = { "x-playkernel-inspector": "1" };
  const response = await fetch(url, { method, headers, signal: AbortSignal.timeout(PATIENCE_MILLIS) }).catch((error) => {
    if (error.name === "TimeoutError") throw new Error("the server does not answer, and may be paused");
    throw new Error("the server cannot be reached, and may have stopped");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}
