// What arena shows, in real Chromium.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { DESKTOP, holds, PHONE, startScene } from "./arena-stage.js";
import { shoot, shows, startBrowser, startServer, until } from "./support.js";

/** Has a rival fire along `aim` until it is told to stop. */
function openFire(t, rival, aim) {
  const timer = setInterval(() => rival.publish("Arena.Steer", { x: 0, y: 0, aim, fire: true }), 40);
  const stop = () => clearInterval(timer);
  t.signal.addEventListener("abort", stop);
  return stop;
}

test("a rival behind a wall is not in the page at all, until they step out", async (t) => {
  const { page, rivals } = await startScene(t, DESKTOP);
  await page.evaluate(() => {
    window.seen = [];
    game.client.state("Fighter").on("add", ({ x, y }, seat) => seat === 0 && window.seen.push([x, y]));
  });
  await rivals[0].ask("Test.Place", [300, 300]);
  await until(() => rivals[0].state("Fighter").mine.x === 300);
  await rivals[0].ask("Test.Place", [300, 100]);
  await holds(page, () => game.scene.fighters.has(0));
  assert.deepEqual(await page.evaluate(() => window.seen), [[300, 100]]);
});

test("shots glide in their shooter's colour, a hit flashes, and a death has a countdown and a line in the feed", async (t) => {
  const { page, rivals } = await startScene(t, DESKTOP);
  await rivals[0].ask("Arena.Rename", "<b>Sniper</b>");
  await rivals[0].ask("Test.Place", [700, 60]);
  // These are over in a moment, so the page itself watches each frame.
  await page.evaluate(() => {
    window.seen = new Set();
    const countdown = document.querySelector("#down");
    new MutationObserver(() => countdown.hidden || window.seen.add(countdown.textContent.replace(/\s+/g, " "))).observe(countdown, {
      subtree: true,
      childList: true,
    });
    requestAnimationFrame(function look() {
      // In each tick a shot goes 24, so it is drawn anywhere else only between two.
      if (game.scene.shots.some((shot) => shot.by === 0 && (700 - shot.x) % 24 !== 0)) {
        window.seen.add("glide");
      }
      if (Number(document.querySelector("#hurt").style.opacity) > 0) {
        window.seen.add("flash");
      }
      requestAnimationFrame(look);
    });
  });
  const stop = openFire(t, rivals[0], Math.PI);
  await shows(page, "#feed", "<b>Sniper</b> took out Guest");
  stop();
  await shoot("down", page);

  await holds(page, () => game.client.state("Fighter").mine.health === 3);
  const seen = await page.evaluate(() => [...window.seen]);
  assert.ok(seen.includes("glide"));
  assert.ok(seen.includes("flash"));
  assert.ok(seen.some((text) => /Taken out by <b>Sniper<\/b> Back in [123]/.test(text)));
  assert.ok(await page.isHidden("#down"));
  const colours = await page.$$eval("#feed .name", (names) => names.map((name) => name.style.color));
  assert.notEqual(colours[0], colours[1]);
});

test("through a delay, a shot that is aimed at a rival kills them, and the round ends with its standings", async (t) => {
  const { page, relay, rivals } = await startScene(t, DESKTOP);
  relay.delay(100, 40);
  await rivals[0].ask("Test.Place", [200, 60]);
  await page.evaluate(() => game.client.ask("Arena.Rename", "Ace"));
  // The camera glides, so the rival's place on the screen is found afresh until the barrel is on them.
  await until(async () => {
    const target = await page.evaluate(() => {
      const corner = game.camera.toMap({ x: 0, y: 0 });
      return { x: (200 - corner.x) * game.camera.scale, y: (60 - corner.y) * game.camera.scale };
    });
    await page.mouse.move(target.x, target.y);
    return page.evaluate(() => Math.cos(game.scene.me.aim) > 0.999);
  });
  await page.mouse.down();
  await shows(page, "#feed", "Ace took out Guest");
  await page.mouse.up();
  await shows(page, "#quests .done", "Score a kill");
  await page.click("#week summary");
  await shows(page, "#week", "1Ace");

  await page.evaluate(() => {
    const results = document.querySelector("#results");
    window.results = new Promise((resolve) => {
      const cells = () => [...results.querySelectorAll("tbody tr")].map((row) => [...row.cells].map((cell) => cell.textContent));
      new MutationObserver(() => results.hidden || resolve(cells())).observe(results, { attributes: true });
    });
    game.client.publish("Test.EndRound", null);
  });
  const rows = await page.evaluate(() => window.results);
  await shoot("results", page);
  assert.equal(rows.length, 8);
  assert.deepEqual(rows[0], ["1", "Ace", "1", "0", "5"]);
  await shows(page, "#career", "1 kill, 1 win, 2 quests");
});

test("the field fills every window, and no panel is cut off or under another", async (t) => {
  const { page } = await startScene(t, PHONE);
  const sizes = [PHONE, { width: 720, height: 390 }, { width: 768, height: 1024 }, { width: 1920, height: 1080 }];
  for (const size of sizes) {
    await page.setViewportSize(size);
    await holds(page, (width) => document.querySelector("#field").width === width, size.width);
    assert.deepEqual(await page.locator("#field").boundingBox(), { x: 0, y: 0, ...size });
    const boxes = [];
    for (const selector of ["header", "#menu", "#profile", "#scores", "#radar", "#say", "#help"]) {
      const box = await page.locator(selector).boundingBox();
      if (box) {
        boxes.push({ selector, left: box.x, top: box.y, right: box.x + box.width, bottom: box.y + box.height });
      }
    }
    for (const [index, box] of boxes.entries()) {
      assert.ok(box.left >= 0 && box.top >= 0 && box.right <= size.width && box.bottom <= size.height, box.selector);
      for (const other of boxes.slice(0, index)) {
        const isApart = box.right <= other.left || other.right <= box.left || box.bottom <= other.top || other.bottom <= box.top;
        assert.ok(isApart, `${box.selector} and ${other.selector} at ${size.width}`);
      }
    }
  }
});

// The released arena, at commit 4474ea0, wrote this file for a guest who had played one round.
test("a career that the released arena saved opens whole", async (t) => {
  const files = { "profiles.sqlite": readFileSync(new URL("released-arena.sqlite", import.meta.url)) };
  const visit = await startBrowser(t, DESKTOP);
  const server = await startServer(t, "arena", ["--port", "0"], { files });
  const page = await visit(`http://127.0.0.1:${server.port}/`, () => localStorage.setItem("guest", "1-2-3-4-5-6-7-8-9-10"));
  await shows(page, "#scores", "Veteran");
  await shows(page, "#career", "Visit 2: 26 kills, 0 wins, 2 quests");
});
