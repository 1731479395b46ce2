// The week's board. The page asks for it only while it is unfolded.

import { element, make } from "./dom.js";

/** @import { Client } from "./types" */

const REFRESH_MS = 2000;
/** A shorter window needs the room for the field. */
const TALL_WINDOW = 700;

const panel = /** @type {HTMLDetailsElement} */ (element("#week"));

/** @param {Client} client */
export function startWeekly(client) {
  panel.addEventListener("toggle", () => refresh(client));
  panel.open = innerHeight >= TALL_WINDOW;
  client.subscribe("Arena.Seated", () => refresh(client));
  setInterval(() => refresh(client), REFRESH_MS);
}

/** @param {Client} client */
async function refresh(client) {
  if (!panel.open || client.status !== "open") {
    return;
  }
  try {
    const rows = await client.ask("Week.Read", null);
    element("#week ol").replaceChildren(...rows.map(weekRow));
  } catch {
    // The rows stay as they were until the next answer.
  }
}

/** @param {import("./game").WeekRow} row */
function weekRow({ rank, name, kills, is_mine }) {
  return make("li", is_mine ? "mine" : "", make("i", "", String(rank)), make("b", "name", name), String(kills));
}
