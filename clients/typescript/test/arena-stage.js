// Sets scenes in arena, and looks into its page.

import { WebSocket } from "ws";

import { connect } from "../dist/index.js";
import { startBrowser, startFramedArena, startRelay, until } from "./support.js";

const SEATS = 8;
export const DESKTOP = { width: 960, height: 540 };
export const PHONE = { width: 390, height: 720 };

/** Waits until the page is playing. From then on, `game` in it has what its `main.js` exports. */
export async function watch(page) {
  await page.evaluate(async () => {
    window.game = await import("/main.js");
  });
  await holds(page, () => game.scene !== undefined);
}

export function holds(page, condition, argument) {
  return until(() => page.evaluate(condition, argument));
}

/** Fills all but one seat with players who stand still, so that no bot is left to get in a test's way. */
export async function fillMatch(t, port) {
  const rivals = [];
  for (let seat = 0; seat < SEATS - 1; seat++) {
    const rival = connect(`ws://127.0.0.1:${port}/ws`, { guest: `the secret of rival ${seat}`, WebSocket });
    const fighters = rival.state("Fighter");
    t.after(() => rival.close());
    await until(() => fighters.mine !== undefined);
    rivals.push(rival);
  }
  return rivals;
}

/** Opens a page whose fighter is in the open at (100, 60), through a relay. Its rivals are in the far corner. */
export async function startScene(t, viewport, device) {
  const visit = await startBrowser(t, viewport, device);
  const server = await startFramedArena(t);
  const relay = await startRelay(t, server.port);
  const rivals = await fillMatch(t, server.port);
  const page = await visit(`http://127.0.0.1:${relay.port}/`);
  await watch(page);
  for (const rival of rivals) {
    await rival.ask("Test.Place", [1950, 1350]);
  }
  await page.evaluate(() => game.client.ask("Test.Place", [100, 60]));
  await holds(page, () => game.scene.me.x === 100 && game.scene.me.y === 60 && game.scene.fighters.size === 1);
  return { page, relay, rivals };
}

/** The player's fighter, as the server last sent it. */
export function onServer(page) {
  return page.evaluate(() => game.client.state("Fighter").mine);
}

/** Waits until the fighter is drawn just where the server has it. */
export function agrees(page) {
  return holds(page, () => {
    const { x, y } = game.client.state("Fighter").mine;
    return game.scene.me.x === x && game.scene.me.y === y;
  });
}
