// The live sessions, and how far each has come.

import { capture } from "./cascades.js";
import { api, clock, code, element, field, html, number, player, show, shown, table } from "./parts.js";

/** @typedef {{session: string, player: string, name: string | null, began: number, is_ready: boolean, is_away: boolean, milestones: string[], rooms: [string, number][]}} Session */

function row(/** @type {Session} */ it) {
  const states = [!it.is_ready && "not ready", it.is_away && "away"].filter(Boolean).join(", ");
  return [
    [player(it.player, it.name), html("small", "", it.session)],
    number(clock(it.began)),
    it.rooms.map(([kind, id]) => html("div", "", `${kind} ${id}`)),
    [code(it.milestones.join(" → ")), " ", html("span", "warn", states)],
    Object.assign(html("button", "", shown.recording ? "Follow" : "Capture"), { value: it.session }),
  ];
}

export async function sessions() {
  /** @type {[number, Session[]]} */
  const [count, found] = await api("sessions", { player: field("player").value });
  element("session-count").textContent = `${found.length} of ${count} sessions`;
  show("session-list", table(["Player", "Joined", "Rooms", "Milestones, in the order reached", ""], found.map(row), "None."));
}

element("session-list").addEventListener("click", ({ target }) => {
  if (target instanceof HTMLButtonElement) capture({ session: target.value, from: "", to: shown.recording?.at ?? "" });
});
