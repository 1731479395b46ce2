// The rooms, and what the database, the broker and replicated state say of themselves.

import { api, code, html, number, show, shown, table } from "./parts.js";

/** @typedef {{name: string, help: string, label: string | null, value: number}} Sample */
/** @typedef {{player: string, name: string | null, state: string}} Seat */
/** @typedef {{kind: string, number: number, limit: number, taken: number, seats: Seat[]}} Room */
/** @typedef {{millis: number, not_ready: string | null, samples: Sample[], rooms: Room[], has_more_rooms: boolean}} Server */

/** The answers of the last few seconds, oldest first, to find rates from. @type {Server[]} */
let recent = [];
const RATE_MILLIS = 5000;

function bytes(/** @type {number} */ count) {
  if (count >= 1e6) return `${(count / 1e6).toFixed(1)} MB`;
  return count >= 1e3 ? `${(count / 1e3).toFixed(1)} kB` : `${Math.round(count)} B`;
}

function room(/** @type {Room} */ it) {
  const seats = it.seats.map(({ player, name, state }) => {
    const seat = html("span", state === "Present" ? "seat" : "seat warn", name ?? player, state === "Present" ? "" : ` (${state.toLowerCase()})`);
    return Object.assign(seat, { title: player });
  });
  const more = it.taken > seats.length ? [html("span", "dim", `and ${it.taken - seats.length} more`)] : [];
  return [number(`${it.kind} ${it.number}`), number(`${it.taken} of ${it.limit}`), [...seats, ...more]];
}

function replicated(/** @type {Server} */ now) {
  const isBytes = (/** @type {Sample} */ it) => it.name === "state_bytes_total";
  const types = now.samples.filter(isBytes).toSorted((a, b) => b.value - a.value);
  const total = types.reduce((sum, it) => sum + it.value, 0);
  const seconds = (now.millis - recent[0].millis) / 1000;
  const rows = types.map(({ label, value }) => {
    const before = recent[0].samples.find((it) => isBytes(it) && it.label === label)?.value ?? 0;
    const rate = seconds > 0 && value >= before ? bytes((value - before) / seconds) : "";
    return [code(label ?? ""), number(rate), number(bytes(value)), number(`${Math.round((100 * value) / (total || 1))}%`)];
  });
  return table(["Type", "A second", "Since the boot", "Share"], rows, "This server replicates no state.");
}

/** A service's state and its metrics. @type {(samples: Sample[], up: string, prefixes: string[], whenAbsent: string) => HTMLElement[]} */
function link(samples, up, prefixes, whenAbsent) {
  const state = samples.find((it) => it.name === up);
  if (state === undefined) return [html("p", "dim", whenAbsent)];
  if (shown.recording) return [html("p", "dim", "A replay does not reach it. Its outages are among the cascades.")];
  const own = samples.filter((it) => it !== state && prefixes.some((prefix) => it.name.startsWith(prefix)));
  const rows = own.map((it) => [it.help.replace(/\.$/, ""), number(it.value)]);
  return [html("p", state.value ? "good" : "bad", state.value ? "Up" : "Down"), table([], rows, "")];
}

export async function server() {
  /** @type {Server} */
  const now = await api("server");
  recent = [...recent.filter((it) => it.millis <= now.millis && it.millis > now.millis - RATE_MILLIS), now];
  show("readiness", now.not_ready === null ? html("p", "good", "Ready for players") : html("p", "bad", `Not ready: ${now.not_ready}`));
  const more = now.has_more_rooms ? [html("p", "dim", "There are more than these.")] : [];
  show("rooms", table(["Room", "Seats", "Players"], now.rooms.map(room), "There are no rooms."), ...more);
  show("replicated", replicated(now));
  show("database", ...link(now.samples, "database_up", ["database_", "profile", "record"], "This server has no database."));
  show("broker", ...link(now.samples, "broker_up", ["broker_", "cluster_"], "This server is in no cluster."));
  const hit = now.samples.filter((it) => it.name === "turned_away_total" && it.value > 0);
  show("limits", table(["Limit", "Times"], hit.map((it) => [code(it.label ?? ""), number(it.value)]), "No limit has turned anyone away."));
}
