import assert from "node:assert/strict";
import { test } from "node:test";

import { DESKTOP, holds, onServer, watch } from "./arena-stage.js";
import { enter, shoot, shows, startArena, startBrowser, startRelay, startTwoArenas, until } from "./support.js";

/** Walks right and then left, as the server has it. A bot may shoot the fighter, so only steps while it lives count. */
async function moves(page) {
  for (const [key, way] of [["d", 1], ["a", -1]]) {
    let after = await onServer(page);
    await page.keyboard.down(key);
    await until(async () => {
      const before = after;
      after = await onServer(page);
      return before?.health > 0 && after?.health > 0 && (after.x - before.x) * way > 0;
    });
    await page.keyboard.up(key);
  }
}

/** Waits for a page to have been moved to that server. */
const arrives = (page, port) => page.waitForURL((url) => url.port === String(port), { timeout: 60_000 });

test("two pages play arena, one reconnects and reloads into its seat, and a name stays text and is saved", async (t) => {
  const visit = await startBrowser(t, DESKTOP);
  const port = await startArena(t);
  const relay = await startRelay(t, port);
  const open = async (at, name) => {
    const page = await visit(`http://127.0.0.1:${at}/`);
    await watch(page);
    await enter(page, "#name", name);
    return page;
  };
  const red = await open(port, "<b>Red</b>");
  const blue = await open(relay.port, "Blue");

  await shows(blue, "#scores", "<b>Red</b>");
  await shows(red, "#scores", "Blue");
  await red.mouse.move(480, 320);
  await red.mouse.down();
  await moves(red);
  await shoot("playing", red);

  const session = await blue.evaluate(() => game.client.session);
  relay.cut();
  await shows(blue, "#status", "Reconnecting");
  await shows(red, "#scores", "Blueaway");
  await shoot("reconnecting", blue);
  relay.restore();
  await moves(blue);
  assert.equal(await blue.evaluate(() => game.client.session), session);
  await until(async () => (await blue.textContent("#status")) === "");
  await shoot("resumed", blue);

  // A new seat would be the one that Red has now freed.
  await red.evaluate(() => game.client.close());
  await holds(blue, () => game.client.state("Standing").get(0)?.is_bot);
  await blue.reload();
  await watch(blue);
  assert.equal(await blue.evaluate(() => game.scene.seat), 1);
  await shows(blue, "#career", "Visit 2");
  await shows(blue, "#scores", "Blue");
});

test("on two servers, chat crosses a broker restart, and a career follows a move, a drain and a kill", async (t) => {
  const visit = await startBrowser(t, DESKTOP);
  const { ports, order } = await startTwoArenas(t);
  const red = await visit(`http://127.0.0.1:${ports[0]}/`);
  const blue = await visit(`http://127.0.0.1:${ports[1]}/`);
  await enter(red, "#name", "Red");
  await shows(red, "#scores", "Red");
  await shows(blue, "#career", "Visit 1");
  await enter(red, "#say", "<i>hello</i>");
  await shows(blue, "#chat", "Red: <i>hello</i>");

  await order("restart broker");
  await until(async () => {
    await enter(blue, "#say", "still here");
    return red.getByText(/Guest \w+: still here/).first().waitFor({ timeout: 1000 }).then(() => true, () => false);
  });

  await red.click("#doors button");
  await arrives(red, ports[1]);
  await shows(red, "#career", "Visit 2");
  await shows(blue, "#scores", "Red");

  // The other server's address, typed by hand, is the same guest.
  await red.goto(`http://127.0.0.1:${ports[0]}/`);
  await shows(red, "#career", "Visit 3");
  await shows(blue, "#doors", String(ports[0]));
  await order("drain 2");
  await shows(red, "#chat", `The server on port ${ports[1]} is closing`);
  await arrives(blue, ports[0]);
  await shows(blue, "#chat", "so you were moved here");
  await shows(blue, "#career", "Visit 2");
  await shows(blue, "#scores", "Red");
  await blue.close();
  await until(() => fetch(`http://127.0.0.1:${ports[1]}/`).then(() => false, () => true));

  await order("start 2");
  await shows(red, "#doors", `${ports[1]} (0 playing)`);
  await shoot("two-servers", red);
  await order("kill 1");
  await arrives(red, ports[1]);
  await shows(red, "#career", "Visit 4");
  await shows(red, "#scores", "Red");

  // A door stays for a few seconds after its server has died. This one is kept, to be clicked too late.
  await order("start 1");
  const door = await red.waitForSelector("#doors button");
  await order("kill 1");
  await door.evaluate((button) => button.click());
  await shows(red, "#chat", `The server on port ${ports[0]} does not answer`);
  assert.equal(new URL(red.url()).port, String(ports[1]));
  await until(async () => (await red.textContent("#status")) === "");
});
