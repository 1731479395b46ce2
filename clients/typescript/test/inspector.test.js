import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer, request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";

import { BUILT, enter, FAR_NAME, shoot, shows, start, startBrowser, startServer, until } from "./support.js";

const VIEWPORT = { width: 1280, height: 860 };
const PHONE = { width: 390, height: 800 };
const SOURCE = readFileSync(new URL("../../../services/inspector/examples/planted.rs", import.meta.url), "utf8").split("\n");
const placeOf = (text) => `planted.rs:${SOURCE.findIndex((line) => line.includes(text)) + 1}`;
const rowShows = (page, table, ...texts) =>
  until(async () => (await page.locator(`${table} tr`).allTextContents()).some((row) => texts.every((text) => row.includes(text))));

test("the page finds a mistyped topic, a refusing guard, a slow handler, a leak and a fault", async (t) => {
  const page = await (await startBrowser(t, VIEWPORT))(`http://127.0.0.1:${await start(t, "examples/planted", ["0"])}/`);
  await rowShows(page, "#mistakes", "Combat.Kil is heard and never published", "nearest name is Combat.Kill", placeOf('"Combat.Kil"'));
  await rowShows(page, "#refusals", "Loot.MayDrop", "BagService", "no room for a sword", placeOf("cx.guard("));
  await rowShows(page, "#mistakes", "they only grow", placeOf("&SessionEnd"));
  await rowShows(page, "#faults", "this player has no bag", "Player <b>blue</b>", "Loot.Dropped", "Payload Dropped(");
  await shows(page, "#slowest tr:nth-child(2)", placeOf("thread::sleep"));
  await shows(page, "#legend li:first-child", "AudioService");
  await shoot("overview", page);

  await page.click("text=Wiring");
  await rowShows(page, "#names", "Loot.Dropped", "LootService", placeOf("dropped: &Dropped"));
  assert.ok((await page.locator("#graph path").count()) >= 8);
  await shoot("wiring", page);
  await page.fill("#wiring-filter", "quest");
  await until(async () => (await page.locator("#names tr").count()) === 2);
  await page.fill("#wiring-filter", "Loot.*");
  await until(async () => (await page.locator("#names tr").count()) === 3);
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
  assert.ok((await page.locator("#causes button").count()) > 0, "a refused capture leaves the list");
  await page.fill("#capture-names", "Combat.*");
  await shows(page, "#capture-state", "Capturing for the session");
});

/** A proxy that names the server as the host, as nginx does by default. It gives its own port. */
async function startProxy(t, server) {
  const proxy = createServer((asked, answer) => {
    const headers = { ...asked.headers, host: `127.0.0.1:${server.port}` };
    const passed = request({ host: "127.0.0.1", port: server.port, path: asked.url, method: asked.method, headers }, (response) => {
      answer.writeHead(response.statusCode, response.headers);
      response.pipe(answer);
    });
    passed.on("error", () => answer.destroy()).end();
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => proxy.close().closeAllConnections());
  return proxy.address().port;
}

test("behind a proxy, the page says when the server is paused or gone, and follows it through a restart", async (t) => {
  const server = await startServer(t, "examples/planted", ["0"]);
  const page = await (await startBrowser(t, { width: 860, height: 600 }))(`http://${FAR_NAME}:${await startProxy(t, server)}/#cascades`);
  const rows = page.locator("#causes button");
  await enter(page, "#capture-names", "Combat.*");
  await until(async () => (await rows.count()) >= 4);

  await rows.first().focus();
  const focused = await rows.first().getAttribute("value");
  await until(async () => (await rows.first().getAttribute("value")) !== focused);
  assert.equal(await page.evaluate(() => document.activeElement.getAttribute("value")), focused, "the row keeps the focus");
  await page.keyboard.press("Enter");
  await shows(page, "#tree", "Combat.Kill");
  assert.ok((await page.locator("#tree").boundingBox()).y < 300, "the tree is beside the list");
  await shoot("narrow", page);

  const first = await page.textContent("#tree");
  await page.evaluate(() => getSelection().selectAllChildren(document.getElementById("tree")));
  const other = first.includes("no bag") ? rows.filter({ hasNotText: "fault" }) : rows.filter({ hasText: "fault" });
  await other.first().dispatchEvent("click");
  assert.notEqual(await page.textContent("#tree"), first, "selected text does not hold the old tree");

  server.signal("SIGSTOP");
  await shows(page, "#status", "may be paused").finally(() => server.signal("SIGCONT"));
  await shows(page, "#status", "Live");
  await server.stop();
  await shows(page, "#status", "may have stopped");
  await server.start();
  await shows(page, "#capture-state", "Stopped");
  await page.click("#start");
  await until(async () => (await rows.count()) > 0);
});

test("from a recording alone, the page finds whose item vanished, and why", async (t) => {
  const folder = mkdtempSync(join(tmpdir(), "playkernel-"));
  t.after(() => rmSync(folder, { recursive: true }));
  const file = join(folder, "market.recording");
  execFileSync(join(BUILT, "examples/vanishing"), ["record", file], { stdio: "ignore" });
  const port = await start(t, "examples/vanishing", ["open", file], { PLAYKERNEL_INSPECTOR_ADDRESS: "127.0.0.1:0" });
  const page = await (await startBrowser(t, VIEWPORT))(`http://127.0.0.1:${port}/`);

  // The game's count says that an item is missing, long after it went, and not whose it was.
  await shows(page, "#summary", "Every tick matches the recording");
  assert.equal(await page.locator("#lanes .bar").count(), 8);
  const [, item] = /nobody has (\w+ \d+)/.exec(await page.textContent("#recorded-faults"));
  await shoot("timeline", page);
  await page.locator("#track .fault").first().click();
  await shows(page, "#tree li.fault", `nobody has ${item}`);

  // Going back in time: the last trade that mentions it is the one that lost it.
  await page.click("text=Timeline");
  await enter(page, "#search-text", item);
  await shows(page, "#capture-state", `found in ticks 0 to 3000: with “${item}”`);
  await page.locator("#causes button", { hasText: "Trade.Give" }).first().click();
  const tree = await page.textContent("#tree");
  assert.match(tree, new RegExp(`Give \\{ from: [a-z]+, to: [a-z]+, item: "${item}" }.*TradeService.*Bag.Removed.*by BagService.*the bag is full`));
  assert.ok(!tree.includes("Bag.Added"), tree);
  await shoot("found", page);

  await page.setViewportSize(PHONE);
  for (const view of ["cascades", "timeline", "sessions", "server", "overview"]) {
    await page.click(`nav a[href="#${view}"]`);
    await until(async () => (await page.locator(`#${view}-view :is(table, #tree ul)`).count()) > 0 || view === "server");
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${view} fits a phone`);
    await shoot(`phone-${view}`, page);
  }
});
