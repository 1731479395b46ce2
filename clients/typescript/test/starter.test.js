import assert from "node:assert/strict";
import { test } from "node:test";

import { shoot, shows, start, startBrowser, until } from "./support.js";

test("two pages of the starter trade and duel, and a deck lasts", async (t) => {
  const anyPort = { PLAYKERNEL_BRIDGE_ADDRESS: "127.0.0.1:0", PLAYKERNEL_INSPECTOR_ADDRESS: "127.0.0.1:0" };
  const [visit, port] = [await startBrowser(t, { width: 760, height: 620 }), await start(t, "cards", [], anyPort)];
  const [red, blue] = [await visit(`http://127.0.0.1:${port}/`), await visit(`http://127.0.0.1:${port}/`)];
  const cards = (page, whose) => page.locator(`.${whose} button`).allTextContents();
  await until(async () => (await cards(red, "theirs")).length === 5);
  const [[give, ...rest], [want]] = [await cards(red, "mine"), await cards(red, "theirs")];
  await red.click(".mine button");
  await red.click(".theirs button");
  await shows(blue, "#offer", `offers a ${give} for your ${want}`);
  await blue.click("#offer button");
  await until(async () => (await blue.textContent("#offer")) === "");

  await red.click("#find");
  await blue.click("#find");
  await shows(red, "#table", "0 to 0");
  await shoot("starter", red);
  const isOver = async () => /You (win|lose)/.test(await red.textContent("#table"));
  await until(async () => {
    // A card played out of turn is only refused.
    for (const page of [red, blue]) await page.evaluate(() => document.querySelector("#hand button")?.click());
    return isOver();
  });
  const wins = Number((await red.textContent("#table")).includes("You win"));
  await red.reload();
  await shows(red, "#lobby", `You, ${wins} won`);
  assert.deepEqual(await cards(red, "mine"), [want, ...rest]);
});
