// Shows the chosen view, and keeps it current.

import { cascades } from "./cascades.js";
import { overview } from "./overview.js";
import { element } from "./parts.js";
import { sessions } from "./sessions.js";
import { wiring } from "./wiring.js";

/** @type {Record<string, () => Promise<void>>} */
const views = { overview, wiring, cascades, sessions };
let [timer, isBusy] = [0, false];

async function refresh() {
  clearTimeout(timer);
  const chosen = Object.hasOwn(views, location.hash.slice(1)) ? location.hash.slice(1) : "overview";
  for (const name of Object.keys(views)) element(`${name}-view`).hidden = name !== chosen;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = String(link.getAttribute("href") === `#${chosen}`);
  if (!isBusy && !document.hidden) {
    isBusy = true;
    const status = await views[chosen]().then(
      () => ({ className: "good", textContent: "Live" }),
      (error) => ({ className: "bad", textContent: error.message }),
    );
    Object.assign(element("status"), status);
    isBusy = false;
  }
  clearTimeout(timer);
  timer = setTimeout(refresh, 1000);
}

for (const event of ["hashchange", "input"]) addEventListener(event, refresh);
addEventListener("submit", (event) => event.preventDefault());
refresh();
