// A whole recording: its faults and its sessions, from the boot to the end.

import { capture } from "./cascades.js";
import { api, clock, code, element, faultContext, field, html, number, player, show, shown, site, table } from "./parts.js";

/** @import { FaultContext, Site } from "./parts.js" */
/** @typedef {Site & {tick: number, millis: number, topic: string, message: string, count: number, context: FaultContext}} Fault */
/** @typedef {{session: string, player: string, name: string | null, from: number, to: number | null, reason: string | null}} Visit */
/** @typedef {{began_millis: number, ended_millis: number, summary: string, astray: [number, string] | null, damage: string | null, faults: Fault[], visits: Visit[], visit_count: number, is_partial: boolean}} Timeline */

const lastTick = () => Math.max(shown.recording?.ticks ?? 0, 1);
const share = (/** @type {number} */ tick) => `${(100 * Math.min(tick, lastTick())) / lastTick()}%`;
const goTo = (/** @type {string | number} */ tick) => capture({ names: "", session: "", text: "", from: tick, to: tick });

/** A mark on the track, which leads to its tick. @type {(kind: string, tick: number, tip: string) => HTMLElement} */
function mark(kind, tick, tip) {
  const made = Object.assign(html("button", `mark ${kind}`), { value: tick, title: tip, ariaLabel: tip });
  made.style.left = share(tick);
  return made;
}

function track(/** @type {Timeline} */ { faults, astray }) {
  const at = shown.recording?.at ?? 0;
  const marks = faults.map((it) => mark("fault", it.tick, `A fault in tick ${it.tick}: ${it.message}`));
  if (astray) marks.push(mark("astray", astray[0], `The replay goes astray in tick ${astray[0]}`));
  return [mark("cursor", at, `The other views show tick ${at}`), ...marks];
}

function visit(/** @type {Visit} */ it) {
  const to = it.to ?? lastTick();
  const bar = Object.assign(html("button", "bar"), { value: it.session, ariaLabel: `Follow ${it.name ?? it.player}` });
  Object.assign(bar.dataset, { from: it.from, to });
  bar.title = `Ticks ${it.from} to ${Math.min(to, lastTick())}${it.reason ? `: ${it.reason}` : ""}`;
  bar.style.left = share(it.from);
  bar.style.width = share(Math.min(to, lastTick()) - it.from);
  return html("div", "lane", player(it.player, it.name), html("div", "track", bar));
}

function fault(/** @type {Fault} */ it) {
  const tick = Object.assign(html("button", "number", `Tick ${it.tick}`), { value: it.tick });
  const repeats = it.count > 1 ? [html("small", "", ` ${it.count} times`)] : [];
  return [[tick, html("div", "dim", clock(it.millis))], [code(it.topic), site(it)], [html("code", "bad", it.message), ...repeats, ...faultContext(it.context)]];
}

export async function timeline() {
  /** @type {Timeline} */
  const found = await api("timeline", { player: field("visitor").value });
  const problems = [found.damage, found.astray?.[1]].flatMap((text) => (text ? [html("p", "bad", text)] : []));
  const progress = shown.recording?.is_surveyed ? html("pre", "", found.summary) : html("p", "warn", `Reading the recording, at tick ${lastTick()}…`);
  show("summary", progress, ...problems);
  show("track", ...track(found));
  const date = new Date(found.began_millis).toLocaleDateString();
  show("scale", number(`${date} ${clock(found.began_millis)}`), number(`${clock(found.ended_millis)}, tick ${lastTick()}`));
  show("lanes", ...found.visits.map(visit));
  const partial = found.is_partial ? " The recording has more sessions or faults than the timeline keeps." : "";
  element("visit-count").textContent = `${found.visits.length} of ${found.visit_count} sessions.${partial}`;
  show("recorded-faults", table(["When", "Handler", "What"], found.faults.map(fault), "No faults."));
}

element("track").addEventListener("click", ({ target, clientX }) => {
  if (target instanceof HTMLButtonElement) return goTo(target.value);
  const { left, width } = element("track").getBoundingClientRect();
  return goTo(Math.max(1, Math.round((lastTick() * (clientX - left)) / width)));
});
element("recorded-faults").addEventListener("click", ({ target }) => {
  if (target instanceof HTMLButtonElement) goTo(target.value);
});
element("lanes").addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLButtonElement)) return;
  capture({ names: "", session: target.value, text: "", from: target.dataset.from ?? "", to: target.dataset.to ?? "" });
});
element("go").addEventListener("submit", () => goTo(field("go-tick").value));
element("search").addEventListener("submit", () => capture({ names: "", session: "", text: field("search-text").value, from: "", to: "" }));
