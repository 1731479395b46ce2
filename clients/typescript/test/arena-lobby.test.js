// Parties and the queue on arena's page, in real Chromium.

import assert from "node:assert/strict";
import { test } from "node:test";

import { DESKTOP, holds, onServer, PHONE, watch } from "./arena-stage.js";
import { enter, shoot, shows, startArena, startBrowser, startTwoArenas, until } from "./support.js";

const PATIENCE = { timeout: 60_000 };

async function open(visit, port, name) {
  const page = await visit(`http://127.0.0.1:${port}/`);
  await watch(page);
  await page.evaluate((text) => game.client.ask("Arena.Rename", text), name);
  return page;
}

/** These two outlast a move to another server's page. */
const isRanked = (page) => page.waitForSelector("body.ranked", { state: "attached", ...PATIENCE });
const sees = (page, selector, text) => page.locator(selector, { hasText: text }).waitFor({ state: "attached", ...PATIENCE });

async function createParty(page) {
  await page.click("#create-party");
  await sees(page, "#party-code", "-");
  return page.textContent("#party-code");
}

test("a party outlasts a reload, so does its search, and it plays its ranked match on a desktop and a phone", async (t) => {
  const visit = await startBrowser(t, DESKTOP);
  const port = await startArena(t);
  const red = await open(visit, port, "<b>Red</b>");
  const blue = await open(visit, port, "Blue");
  await blue.setViewportSize(PHONE);
  await shoot("lobby-alone", red);

  await red.click("#search");
  await sees(red, "#searching", "Finding a match");
  await red.reload();
  await sees(red, "#search", "Stop searching");
  await shoot("lobby-searching", red);
  const code = await createParty(red);
  await sees(red, "#lobby-note", "the party changed");
  await sees(red, "#search", "Find a ranked match");

  await blue.click("#menu");
  await enter(blue, "#code", "3333-3333-3333");
  await sees(blue, "#lobby-note", "no party has that code");
  await shoot("lobby-phone-wrong-code", blue);
  await enter(blue, "#code", code.toLowerCase().replaceAll("-", " "));
  await shows(blue, "#members", "<b>Red</b>leaderBlue");
  assert.ok(await blue.isDisabled("#search"));
  await shoot("lobby-phone-party", blue);

  await red.reload();
  await sees(red, "#members", "<b>Red</b>leaderBlue");
  assert.equal(await red.textContent("#party-code"), code);
  await watch(red);
  await red.click("#search");
  await blue.click("#menu");
  await shoot("lobby-party-searching", red);
  await shoot("lobby-phone-searching", blue);
  await isRanked(red);
  await isRanked(blue);
  await shows(red, "#round", "Match 2");
  await shows(red, "#scores", "Blue");
  await holds(red, () => game.scene !== undefined);
  await shoot("lobby-ranked", red);

  // The page steers its new fighter. A bot may shoot it, so only steps while it lives count.
  let after = await onServer(red);
  await until(async () => {
    const key = after.x < 1000 ? "d" : "a";
    await red.keyboard.press(key, { delay: 100 });
    const before = after;
    after = await onServer(red);
    return before.health > 0 && after.health > 0 && after.x !== before.x;
  });

  await red.click("#leave-party");
  await sees(blue, "#members", "Blueleader");
  await red.waitForSelector("#no-party");
});

test("on two servers, strangers meet, a code brings a friend over, and the queue outlives its first matchmaker", async (t) => {
  const visit = await startBrowser(t, DESKTOP);
  const { ports, order } = await startTwoArenas(t);
  const red = await open(visit, ports[0], "Red");
  const blue = await open(visit, ports[1], "Blue");
  const code = await createParty(red);
  await red.click("#search");
  await blue.click("#search");
  for (const [page, rival] of [[red, "Blue"], [blue, "Red"]]) {
    await isRanked(page);
    await sees(page, "#scores", rival);
  }
  await until(() => red.url() === blue.url());
  await sees(red, "#party-code", code);

  // The other server's address leads back to the match.
  const host = new URL(blue.url()).port;
  const other = ports.find((port) => String(port) !== host);
  await blue.goto(`http://127.0.0.1:${other}/`, { waitUntil: "commit" });
  await blue.waitForURL((url) => url.port === host, PATIENCE);
  await isRanked(blue);

  await blue.evaluate(async () => (await import("/main.js")).client.close());
  await blue.goto(`http://127.0.0.1:${other}/`);
  await watch(blue);
  await enter(blue, "#code", code);
  await blue.waitForURL((url) => url.port === host, PATIENCE);
  await sees(blue, "#members", "RedleaderBlue");

  await red.close();
  await blue.close();
  const green = await open(visit, ports[1], "Green");
  await green.click("#search");
  await sees(green, "#searching", "Finding a match");
  await order("kill 1");
  const gold = await open(visit, ports[1], "Gold");
  await gold.click("#search");
  await isRanked(green);
  await sees(green, "#scores", "Gold");
});
