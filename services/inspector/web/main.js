// Shows the chosen view, and keeps it current.

import { cascades } from "./cascades.js";
import { overview } from "./overview.js";
import { api, clock, element, shown } from "./parts.js";
import { server } from "./server.js";
import { sessions } from "./sessions.js";
import { timeline } from "./timeline.js";
import { wiring } from "./wiring.js";

/** @type {Record<string, () => Promise<void>>} */
const views = { timeline, overview, wiring, cascades, sessions, server };
let timer = 0;
let isBusy = false;
/** Whether something changed while a refresh was under way. */
let isStale = false;
let lastAnswer = 0;

function chosenView() {
  const asked = location.hash.slice(1);
  const isOffered = Object.hasOwn(views, asked) && (asked !== "timeline" || shown.recording !== null);
  if (isOffered) return asked;
  return shown.recording ? "timeline" : "overview";
}

function showChosenView() {
  const chosen = chosenView();
  document.body.classList.toggle("recording", shown.recording !== null);
  for (const name of Object.keys(views)) element(`${name}-view`).hidden = name !== chosen;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = String(link.getAttribute("href") === `#${chosen}`);
}

function describeSource() {
  if (shown.recording === null) return "Live";
  const { file, at, ticks, is_surveyed } = shown.recording;
  return `${file}, at tick ${at} of ${ticks}${is_surveyed ? "" : " so far"}`;
}

async function update() {
  try {
    shown.recording = await api("recording");
    showChosenView();
    await views[chosenView()]();
    lastAnswer = Date.now();
    Object.assign(element("status"), { className: "good", textContent: describeSource() });
    document.body.classList.remove("stale");
  } catch (error) {
    const age = lastAnswer ? ` This is as of ${clock(lastAnswer)}.` : "";
    const cause = /** @type {Error} */ (error).message;
    Object.assign(element("status"), { className: "bad", textContent: `Not live: ${cause}.${age}` });
    document.body.classList.add("stale");
  }
}

async function refresh() {
  if (lastAnswer) showChosenView();
  if (isBusy) {
    isStale = true;
    return;
  }
  clearTimeout(timer);
  isBusy = true;
  isStale = false;
  if (!document.hidden) await update();
  isBusy = false;
  const isReplaying = shown.recording !== null && (shown.recording.is_seeking || !shown.recording.is_surveyed);
  const pause = isReplaying ? 200 : 1000;
  timer = setTimeout(refresh, isStale ? 0 : pause);
}

for (const event of ["hashchange", "input", "refresh"]) addEventListener(event, refresh);
addEventListener("submit", (event) => event.preventDefault());
refresh();
