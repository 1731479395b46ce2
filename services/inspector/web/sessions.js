// The live sessions, and how far each has come.

import { capture } from "./cascades.js";
import { api, code, element, field, html, show, table } from "./parts.js";

export async function sessions() {
  /** @type {[number, {session: string, player: string, is_ready: boolean, milestones: string[]}[]]} */
  const [count, found] = await api("sessions", { player: field("player").value });
  const rows = found.map(({ session, player, is_ready, milestones }) => [
    code(player),
    code(session),
    [code(milestones.join(" → ")), ...(is_ready ? [] : [html("span", "warn", " not ready")])],
    Object.assign(html("button", "", "Capture"), { value: session }),
  ]);
  element("session-count").textContent = `${found.length} of ${count} sessions`;
  show("session-list", table(["Player", "Session", "Milestones, in the order reached", ""], rows, "None."));
}

element("session-list").addEventListener("click", async ({ target }) => {
  if (!(target instanceof HTMLButtonElement)) return;
  field("capture-session").value = target.value;
  await capture();
  location.hash = "cascades";
});
