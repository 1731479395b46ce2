import assert from "node:assert/strict";
import { test } from "node:test";

import { enter, shoot, shows, startArena, startBrowser, startRelay, startTwoArenas, until } from "./support.js";

const VIEWPORT = { width: 1280, height: 720 };

test("two pages play arena, one reconnects in mid-game, and a name stays text and is saved", async (t) => {
  const [visit, port] = [await startBrowser(t, VIEWPORT), await startArena(t)];
  const relay = await startRelay(t, port);
  const open = async (at, name) => {
    const page = await visit(`http://127.0.0.1:${at}/`);
    await enter(page, "#name", name);
    return page;
  };
  const [red, blue] = [await open(port, "<b>Red</b>"), await open(relay.port, "Blue")];
  const read = async (page, key) => Number(await page.getAttribute("canvas", `data-${key}`));
  const moves = async (page) => {
    await page.keyboard.down("d");
    await until(async () => (await read(page, "x")) > 900);
    await page.keyboard.up("d");
    await page.keyboard.down("a");
    await until(async () => (await read(page, "x")) < 600);
    await page.keyboard.up("a");
  };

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
  relay.restore();
  await moves(blue);
  assert.equal(await read(blue, "fighter"), fighter);
  await until(async () => (await blue.textContent("#status")) === "");
  await shoot("resumed", blue);

  await blue.reload();
  await shows(blue, "#career", "Visit 2");
  await shows(blue, "#scores", "Blue");
});

test("on two servers, chat crosses a broker restart, and a career follows a move, a drain and a kill", async (t) => {
  const [visit, { ports, order }] = [await startBrowser(t, VIEWPORT), await startTwoArenas(t)];
  const [red, blue] = [await visit(`http://127.0.0.1:${ports[0]}/`), await visit(`http://127.0.0.1:${ports[1]}/`)];
  await enter(red, "#name", "Red");
  await shows(red, "#scores", "Red");
  await shows(blue, "#career", "Visit 1");
  await enter(red, "#say", "<i>hello</i>");
  await shows(blue, "#chat", "Red: <i>hello</i>");

  await order("restart broker");
  await until(async () => {
    await enter(blue, "#say", "still here");
    return red.getByText("still here").first().waitFor({ timeout: 1000 }).then(() => true, () => false);
  });

  await red.click("#doors button");
  await shows(red, "#career", "Visit 2");
  await shows(blue, "#scores", "Red");
  await shows(red, "#doors", String(ports[0]));
  await shows(blue, "#doors", String(ports[0]));
  await order("drain 2");
  await shows(red, "#chat", `The server on port ${ports[1]} is closing`);
  await shows(red, "#career", "Visit 3");
  await shows(blue, "#scores", "Red");
  await until(() => fetch(`http://127.0.0.1:${ports[1]}/`).then(() => false, () => true));

  await order("start 2");
  await shows(red, "#doors", `${ports[1]} (0 playing)`);
  await shoot("two-servers", red);
  await order("kill 1");
  await red.click("#doors button");
  await shows(red, "#scores", "Red");
});
