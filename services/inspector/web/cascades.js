// Starts and stops captures, and shows each cascade as a tree.

import { api, clock, code, element, field, html, number, place, show, time } from "./parts.js";

/** @import { Site } from "./parts.js" */
/** @typedef {{parent: number | null, kind: string, name: string, detail: string, site: Site, session: string | null, nanos: number}} Step */
/** @typedef {{id: number, millis: number, is_notable: boolean, left_out: number, steps: Step[]}} Cascade */

const KEPT = 200;

/** Newest first. @type {Cascade[]} */
let kept = [];
/** @type {Cascade | undefined} */
let chosen;
let [lastId, refusal] = [0, ""];

const isCode = (/** @type {Step} */ step) => step.kind === "handler" || step.kind === "guard";

/** What a step that is not code says between its kind and its detail. */
function subject(/** @type {Step} */ { kind, name, site }) {
  if (kind === "refused") return [html("b", "", `by ${site.service}`)];
  if (kind === "allowed" || kind === "denied") return [];
  return [html("b", "", name)];
}

/** @type {(cascade: Cascade, parent: number | null) => HTMLElement} */
function branch(cascade, parent) {
  const items = cascade.steps.flatMap((step, at) => {
    if (step.parent !== parent) return [];
    const { kind, name, detail, site, session, nanos } = step;
    const isOwnCause = step.parent === null || isCode(cascade.steps[step.parent]);
    const line = isCode(step)
      ? [html("span", "dim", isOwnCause ? name || "call" : kind), html("b", "", site.service), place(site), html("span", nanos > 2e6 ? "warn" : "dim", time(nanos))]
      : [html("span", "", kind), ...subject(step), code(detail)];
    const about = session && !detail.includes(session) ? [html("small", "", `session ${session}`)] : [];
    return [html("li", kind, html("p", "", ...line, ...about), branch(cascade, at))];
  });
  return html("ul", "", ...items);
}

function summary(/** @type {Cascade} */ cascade) {
  const names = new Set(cascade.steps.filter((step) => !isCode(step) && step.name).map((step) => step.name));
  const title = [...names].slice(0, 3).join(" → ") || `${cascade.steps[0].site.service} ${cascade.steps[0].name}`;
  const trouble = cascade.steps.find((step) => ["fault", "refused", "denied"].includes(step.kind))?.kind ?? (cascade.is_notable ? "slow" : "");
  const button = html("button", "", html("small", "number", clock(cascade.millis)), code(title), html("span", trouble === "slow" ? "warn" : "bad", trouble));
  button.append(number(time(Math.max(...cascade.steps.map((step) => step.nanos)))));
  return Object.assign(button, { ariaCurrent: String(cascade === chosen), value: cascade.id });
}

function draw() {
  show("causes", ...kept.filter((it) => it.is_notable || !field("notable").checked).map(summary));
  const more = chosen?.left_out ? [html("p", "warn", `${chosen.left_out} more steps did not fit.`)] : [];
  show("tree", chosen ? branch(chosen, null) : html("p", "dim", "Start a capture, make it happen in the game, and choose a cascade."), ...more);
}

export async function cascades() {
  /** @type {[boolean, Cascade[]]} */
  const [isOn, fresh] = await api("cascades", { after: String(lastId) });
  element("capture-state").replaceChildren(refusal ? html("span", "bad", refusal) : html("span", isOn ? "good" : "dim", isOn ? "Capturing" : "Stopped"));
  // The list stands still under the pointer, so that a row can be clicked.
  if (!element("causes").matches(":hover") || kept.length === 0) {
    lastId = fresh.at(-1)?.id ?? lastId;
    const all = [...fresh.toReversed(), ...kept];
    kept = [true, false].flatMap((notable) => all.filter((it) => it.is_notable === notable).slice(0, KEPT)).toSorted((a, b) => b.id - a.id);
  }
  draw();
}

export async function capture() {
  refusal = "";
  const filter = { names: field("capture-names").value, session: field("capture-session").value };
  await api("capture", filter, "POST").catch((error) => (refusal = error.message));
  [kept, chosen] = [[], undefined];
}

element("capture").addEventListener("submit", capture);
element("stop").addEventListener("click", () => api("capture", {}, "DELETE").catch((error) => (refusal = error.message)));
element("causes").addEventListener("click", (event) => {
  const id = Number(/** @type {Element} */ (event.target).closest("button")?.value);
  chosen = kept.find((it) => it.id === id) ?? chosen;
  draw();
});
