// Draws one cascade as a tree.

import { code, html, place, time } from "./parts.js";

/** @import { Site } from "./parts.js" */
/** @typedef {{parent: number | null, kind: string, name: string, detail: string, site: Site, session: string | null, nanos: number}} Step */
/** @typedef {{id: number, tick: number | null, millis: number, is_notable: boolean, left_out: number, steps: Step[]}} Cascade */
/** @typedef {{names: string, session: string, player: string, text: string}} Filter */
/** @typedef {{filter: Filter | null, players: Map<string, string>}} Capture */

export const isCode = (/** @type {Step} */ step) => step.kind === "handler" || step.kind === "guard";

/** What a step that is not code says between its kind and its detail. */
function subject(/** @type {Step} */ { kind, name, site }) {
  if (kind === "refused") return [html("b", "", `by ${site.service}`)];
  if (kind === "allowed" || kind === "denied") return [];
  return [html("b", "", name)];
}

/** A payload, with each session's player in place of its id. @type {(detail: string, capture: Capture) => HTMLElement} */
function payload(detail, { players }) {
  const parts = detail.split(/SessionId\(([0-9a-f]+-[0-9a-f]+)\)/).map((part, at) => {
    if (at % 2 === 0) return part;
    return Object.assign(html("span", "player", players.get(part) ?? part), { title: `Session ${part}` });
  });
  return html("code", "", ...parts);
}

/** Whether a step is about someone other than the player whom the capture follows. @type {(step: Step, capture: Capture) => boolean} */
function isAnothers({ session }, { filter, players }) {
  if (session === null || filter === null || (filter.session === "" && filter.player === "")) return false;
  return session !== filter.session && players.get(session) !== filter.player;
}

/** @type {(step: Step, cascade: Cascade, capture: Capture) => HTMLElement} */
function line(step, cascade, capture) {
  const { kind, name, detail, site, session, nanos } = step;
  if (isCode(step)) {
    const isOwnCause = step.parent === null || isCode(cascade.steps[step.parent]);
    const label = html("span", "dim", isOwnCause ? name || "call" : kind);
    // A replay's times are not the live server's.
    const took = cascade.tick === null ? [html("span", nanos > 2e6 ? "warn" : "dim", time(nanos))] : [];
    return html("p", "", label, html("b", "", site.service), place(site), ...took);
  }
  const drawn = html("p", "", html("span", "", kind), ...subject(step), payload(detail, capture));
  const who = session === null ? "" : (capture.players.get(session) ?? session);
  if (isAnothers(step, capture)) {
    drawn.append(html("small", "another", `another player: ${who}`));
  } else if (session !== null && !detail.includes(session)) {
    drawn.append(html("small", "player", who));
  }
  return drawn;
}

/** The steps under `parent`. @type {(cascade: Cascade, parent: number | null, capture: Capture) => HTMLElement} */
export function branch(cascade, parent, capture) {
  const items = cascade.steps.flatMap((step, at) => {
    if (step.parent !== parent) return [];
    return [html("li", step.kind, line(step, cascade, capture), branch(cascade, at, capture))];
  });
  return html("ul", "", ...items);
}

/** The first few names in a cascade. */
export function title(/** @type {Cascade} */ { steps }) {
  const named = steps.filter((step) => !isCode(step) && step.name);
  const facts = named.filter((step) => step.kind !== "inlet" && step.kind !== "denied");
  const names = new Set((facts.length > 0 ? facts : named).map((step) => step.name));
  return code([...names].slice(0, 3).join(" → ") || `${steps[0].site.service} ${steps[0].name}`);
}
