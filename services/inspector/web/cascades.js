// Starts and stops captures, and lists their cascades. In a recording, a capture is a replay of some ticks.

import { api, clock, element, field, html, number, replace, show, shown, time } from "./parts.js";
import { branch, title } from "./tree.js";

/** @import { Capture, Cascade, Filter } from "./tree.js" */
/** @typedef {{id: number, filter: Filter | null, count: number, players: Record<string, string>}} About */

const KEPT = 200;
const SESSION_ID = /^[0-9a-f]{16}-[0-9a-f]+$/;

/** @type {Capture & {id: number}} */
let running = { id: -1, filter: null, players: new Map() };
/** Newest first. @type {Cascade[]} */
let kept = [];
/** @type {Cascade | undefined} */
let chosen;
let lastId = 0;
let refusal = "";

function troubleOf(/** @type {Cascade} */ cascade) {
  const worst = ["fault", "refused", "denied"].find((kind) => cascade.steps.some((step) => step.kind === kind));
  return worst ?? (cascade.is_notable ? "slow" : "");
}

function row(/** @type {Cascade} */ cascade) {
  const trouble = troubleOf(cascade);
  const when = cascade.tick === null ? clock(cascade.millis) : `tick ${cascade.tick}`;
  const button = html("button", "", html("small", "number", when), title(cascade), html("span", trouble === "slow" ? "warn" : "bad", trouble));
  if (cascade.tick === null) button.append(number(time(Math.max(...cascade.steps.map((step) => step.nanos)))));
  return Object.assign(button, { ariaCurrent: String(cascade === chosen), value: cascade.id });
}

function tree() {
  if (chosen === undefined) {
    const advice = shown.recording ? "Replay some ticks, and choose a cascade." : "Start a capture, make it happen in the game, and choose a cascade.";
    return [html("p", "dim", advice)];
  }
  const more = chosen.left_out ? [html("p", "warn", `${chosen.left_out} more steps did not fit.`)] : [];
  return [branch(chosen, null, running), ...more];
}

function rows() {
  return kept.filter((it) => it.is_notable || !field("notable").checked).map(row);
}

/** The filter that the server has, which may be from another page. */
function describeFilter(/** @type {Filter} */ { names, session, player, text }) {
  const parts = [names, player && `for ${player}`, session && `for the session ${session}`, text && `with “${text}”`];
  return parts.filter(Boolean).join(", ") || "everything";
}

/** @type {(isOn: boolean, about: About) => HTMLElement} */
function state(isOn, { filter, count }) {
  if (refusal) return html("span", "bad", refusal);
  const { span = null, is_seeking = false, at = 0 } = shown.recording ?? {};
  if (is_seeking) return html("span", "warn", `Replaying, at tick ${at}…`);
  if (filter === null) return html("span", "dim", shown.recording ? "" : "Stopped");
  if (span === null) return html("span", isOn ? "good" : "dim", `${isOn ? "Capturing" : "Stopped; it captured"} ${describeFilter(filter)}`);
  const some = count > kept.length ? `The last ${kept.length} of ` : "";
  const ticks = span.from === span.to ? `tick ${span.to}` : `ticks ${span.from} to ${Math.min(span.to, at)}`;
  return html("span", "good", `${some}${count} found in ${ticks}: ${describeFilter(filter)}`);
}

function keep(/** @type {Cascade[]} */ fresh) {
  lastId = fresh.at(-1)?.id ?? lastId;
  const all = [...fresh.toReversed(), ...kept];
  kept = [true, false].flatMap((notable) => all.filter((it) => it.is_notable === notable).slice(0, KEPT)).toSorted((a, b) => b.id - a.id);
}

export async function cascades() {
  /** @type {[boolean, Cascade[], About]} */
  const [isOn, fresh, about] = await api("cascades", { after: String(lastId) });
  if (about.id !== running.id) {
    // It is another capture, or another server, whose cascades count from 1 again.
    running = { id: about.id, filter: about.filter, players: new Map() };
    kept = [];
    chosen = undefined;
    lastId = 0;
    replace("tree", ...tree());
    return cascades();
  }
  for (const [session, player] of Object.entries(about.players)) running.players.set(session, player);
  // A live list stands still under the pointer, so that a row can be clicked.
  if (shown.recording || !element("causes").matches(":hover") || kept.length === 0) keep(fresh);
  if (shown.recording?.is_seeking === false) chosen ??= kept.find((it) => troubleOf(it) === "fault") ?? kept[0];
  show("capture-state", state(isOn, about));
  show("causes", ...rows());
  show("tree", ...tree());
}

/** @type {(method: string, query: Record<string, string>) => Promise<void>} */
async function command(method, query) {
  try {
    await api("capture", query, method);
    refusal = "";
  } catch (error) {
    refusal = /** @type {Error} */ (error).message;
  }
  dispatchEvent(new Event("refresh"));
}

/** Starts a capture with what the form holds. */
function start() {
  const [names, who, text, from, to] = ["names", "session", "text", "from", "to"].map((name) => field(`capture-${name}`).value.trim());
  const last = to || (shown.recording?.is_surveyed ? String(shown.recording.ticks) : "");
  return command("POST", { names, [SESSION_ID.test(who) ? "session" : "player"]: who, text, from, to: last });
}

/** Fills the form, starts that capture, and turns to it. @type {(fields: Record<string, string | number>) => Promise<void>} */
export async function capture(fields) {
  for (const [name, value] of Object.entries(fields)) field(`capture-${name}`).value = String(value);
  await start();
  location.hash = "cascades";
}

element("capture").addEventListener("submit", start);
element("capture").addEventListener("input", () => (refusal = ""));
element("stop").addEventListener("click", () => command("DELETE", {}));
element("causes").addEventListener("click", (event) => {
  const id = Number(/** @type {Element} */ (event.target).closest("button")?.value);
  chosen = kept.find((it) => it.id === id) ?? chosen;
  replace("causes", ...rows());
  replace("tree", ...tree());
  // On a narrow screen, the tree is below the list.
  element("tree").parentElement?.scrollIntoView({ block: "nearest" });
});
