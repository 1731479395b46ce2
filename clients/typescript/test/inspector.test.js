import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { shoot, shows, start, startBrowser, until } from "./support.js";

const VIEWPORT = { width: 1280, height: 860 };
const SOURCE = readFileSync(new URL("../../../services/inspector/examples/planted.rs", import.meta.url), "utf8").split("\n");
const placeOf = (text) => `planted.rs:${SOURCE.findIndex((line) => line.includes(text)) + 1}`;
const rowShows = (page, table, ...texts) =>
  until(async () => (await page.locator(`${table} tr`).allTextContents()).some((row) => texts.every((text) => row.includes(text))));

test("the page finds a mistyped topic, a refusing guard, a slow handler, a leak and a fault", async (t) => {
  const page = await (await startBrowser(t, VIEWPORT))(`http://127.0.0.1:${await start(t, "examples/planted", ["0"])}/`);
  await rowShows(page, "#mistakes", "Combat.Kil is heard and never published", "nearest name is Combat.Kill", placeOf('"Combat.Kil"'));
  await rowShows(page, "#refusals", "Loot.MayDrop", "BagService", "no room for a sword", placeOf("cx.guard("));
  await rowShows(page, "#mistakes", "they only grow", placeOf("&SessionEnd"));
  await rowShows(page, "#faults", "this player has no bag");
  await shows(page, "#slowest tr:nth-child(2)", placeOf("thread::sleep"));
  await shows(page, "#legend li:first-child", "AudioService");
  await shoot("overview", page);

  await page.click("text=Wiring");
  await rowShows(page, "#names", "Loot.Dropped", "LootService", placeOf("dropped: &Dropped"));
  assert.ok((await page.locator("#graph path").count()) >= 8);
  await shoot("wiring", page);
  await page.fill("#wiring-filter", "quest");
  await until(async () => (await page.locator("#names tr").count()) === 2);
});

test("behind a token, one session's cascade is a tree, and players' text stays text", async (t) => {
  const token = "a-token-of-some-length";
  const port = await start(t, "examples/planted", ["0"], { PLAYKERNEL_INSPECTOR_TOKEN: token });
  const page = await (await startBrowser(t, VIEWPORT))(`http://anyone:${token}@127.0.0.1:${port}/#sessions`);
  await rowShows(page, "#session-list", "<b>blue</b>", "Kernel.SessionStart");
  await shoot("sessions", page);
  await page.locator("#session-list tr", { hasText: "blue" }).locator("button").click();
  await page.locator("#causes button", { hasText: "Combat.Kill" }).first().click();

  const under = (...kinds) => `#tree > ul > ${kinds.map((kind) => `li.${kind}`).join(" > ul > ")}`;
  await shows(page, under("handler", "publish"), "<img src=x onerror=alert(1)>");
  await shows(page, under("handler", "publish", "handler", "ask", "refused"), "by BagService");
  await shows(page, under("handler", "publish", "handler", "post", "handler", "fault"), "no bag");
  assert.equal(await page.locator("main img, td b").count(), 0);
  await shoot("cascade", page);

  await page.fill("#capture-names", "Combat*");
  await page.click("#start");
  await shows(page, "#capture-state", "is refused");
});
