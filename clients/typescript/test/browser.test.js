import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { test } from "node:test";

import { chromium } from "playwright-core";

import { startArena, startRelay, until } from "./support.js";

test("two pages play arena, one reconnects in mid-game, and a name stays text and is saved", async (t) => {
  const executablePath = process.env.CHROMIUM ?? execSync("command -v chromium").toString().trim();
  const browser = await chromium.launch({ executablePath });
  t.after(() => browser.close());
  const port = await startArena(t);
  const relay = await startRelay(t, port);
  const errors = [];
  const open = async (at, name) => {
    const page = await browser.newPage({ viewport: { width: 1280, height: 680 } });
    page.on("pageerror", (error) => errors.push(error));
    await page.goto(`http://127.0.0.1:${at}/`);
    await page.fill("#name", name);
    await page.press("#name", "Enter");
    return page;
  };
  const [red, blue] = [await open(port, "<b>Red</b>"), await open(relay.port, "Blue")];
  const shows = (page, selector, text) => until(async () => (await page.textContent(selector)).includes(text));
  const read = async (page, key) => Number(await page.getAttribute("canvas", `data-${key}`));
  const moves = async (page) => {
    await page.keyboard.down("d");
    await until(async () => (await read(page, "x")) > 900);
    await page.keyboard.up("d");
    await page.keyboard.down("a");
    await until(async () => (await read(page, "x")) < 600);
    await page.keyboard.up("a");
  };
  const shoot = async (name, page) => process.env.SCREENSHOTS && page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png` });

  await shows(blue, "#scores", "<b>Red</b>");
  await shows(red, "#scores", "Blue");
  await red.mouse.move(480, 320);
  await red.mouse.down();
  await moves(red);
  await shoot("playing", red);

  const fighter = await read(blue, "fighter");
  relay.cut();
  await shows(blue, "#status", "Reconnecting");
  await shoot("reconnecting", blue);
  relay.isCut = false;
  await moves(blue);
  assert.deepEqual([await read(blue, "fighter"), await blue.textContent("#status")], [fighter, ""]);
  await shoot("resumed", blue);

  await blue.reload();
  await shows(blue, "#career", "Visit 2");
  await shows(blue, "#scores", "Blue");
  assert.deepEqual(errors, []);
});
