// The starter's page in Chromium, against its real server. Its rules are tested in `starter/src/tests.rs`.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { WebSocket } from "ws";

import { connect } from "../dist/index.js";
import { enter, shoot, shows, startBrowser, startRelay, startServer, until } from "./support.js";

const DESKTOP = { width: 1280, height: 800 };
const PHONE = { width: 390, height: 720 };
const ANY_PORTS = { PLAYKERNEL_BRIDGE_ADDRESS: "127.0.0.1:0", PLAYKERNEL_INSPECTOR_ADDRESS: "127.0.0.1:0" };
/** However slow the machine, the timer must not play a turn that a test means to. Screenshots show the usual time. */
const LONG_TURNS = process.env.SCREENSHOTS ? {} : { PLAYKERNEL_DUEL_TURN_SECONDS: "900" };
const RANKS = ["Ace", "2", "3", "4", "5", "6", "7", "8", "9", "10", "Jack", "Queen", "King"];
/** It is markup, and as long as a name may be. */
const BLUE_NAME = "<img src=x>WWWWWWWWW";

/** Red is at a desk, and goes through the relay. Blue is on a phone, with a sound link. */
async function startTwoPlayers(t) {
  const visit = await startBrowser(t, DESKTOP);
  const server = await startServer(t, "cards", [], { env: { ...ANY_PORTS, ...LONG_TURNS } });
  const relay = await startRelay(t, server.port);
  const directRelay = await startRelay(t, server.port);
  const red = await visit(`http://127.0.0.1:${relay.port}/`);
  const blue = await visit(`http://127.0.0.1:${directRelay.port}/`);
  await blue.setViewportSize(PHONE);
  await rename(red, "Red");
  await rename(blue, BLUE_NAME);
  await shows(red, "#players", BLUE_NAME);
  await shows(blue, "#players", "Red");

  async function restart(signal) {
    await server.stop(signal);
    await server.start();
    relay.target = server.port;
    directRelay.target = server.port;
  }
  return { visit, server, relay, red, blue, restart };
}

async function rename(page, name) {
  await shows(page, "#players", "You");
  await enter(page, "#name", name);
  await shows(page, "#players li:first-child", name);
}

/** The names of the cards that are face up in a part of the page. */
function cardsIn(page, selector) {
  return page.locator(`${selector} .card[role=img]`).evaluateAll((cards) => cards.map((card) => card.ariaLabel));
}

async function shootBoth(name, red, blue) {
  await shoot(`starter-${name}-desktop`, red);
  await shoot(`starter-${name}-phone`, blue);
}

async function assertOnScreen(page, selector) {
  const { x, y, width, height } = await page.locator(selector).boundingBox();
  const screen = page.viewportSize();
  assert.ok(x >= 0 && y >= 0 && x + width <= screen.width && y + height <= screen.height, `${selector} is off screen`);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), screen.width);
}

/** Red leads. */
async function startDuel(red, blue) {
  await red.click("#find");
  await shows(blue, "#players", "waiting for a duel");
  await blue.click("#find");
  await red.waitForSelector("#duel");
  await blue.waitForSelector("#duel");
}

/** Plays whatever either page can, until both show an outcome. */
async function playOut(...pages) {
  await until(async () => {
    let isOver = true;
    for (const page of pages) {
      await page.evaluate(() => document.querySelector("#hand:enabled button")?.click());
      isOver &&= /You (win|lose)/.test(await page.textContent("#prompt"));
    }
    return isOver;
  });
}

async function compose(page, partner, give, want) {
  await page.locator("#players li", { hasText: partner }).getByRole("button").click();
  assert.equal(await page.locator("#trade input:checked").count(), 0, "the last choice is forgotten");
  await page.locator("#give").getByRole("radio", { name: give, exact: true }).first().check();
  await page.locator("#want").getByRole("radio", { name: want, exact: true }).check();
}

async function offer(page, partner, give, want) {
  await compose(page, partner, give, want);
  await page.click("#trade-send");
  await page.waitForSelector("#trade", { state: "hidden" });
}

function hasOffers(page, count) {
  return until(async () => (await page.locator("#offers li").count()) === count);
}

/** Records the intents that a page sends from now on. */
async function recordIntents(page) {
  await page.evaluate(() => {
    const send = WebSocket.prototype.send;
    window.sent = [];
    WebSocket.prototype.send = function (frame) {
      window.sent.push(frame);
      send.call(this, frame);
    };
  });
  // A resume may send the same frame again.
  return (name) => page.evaluate((text) => [...new Set(window.sent)].filter((frame) => frame.includes(text)), name);
}

test("a duel shows its table, and a double click plays one card", async (t) => {
  const { red, blue } = await startTwoPlayers(t);
  await shootBoth("lobby", red, blue);
  assert.deepEqual(await cardsIn(red, "#players"), [], "the lobby shows nobody's cards");
  const sentByRed = await recordIntents(red);
  await startDuel(red, blue);
  assert.equal(await red.textContent("#their-name"), BLUE_NAME);
  assert.equal(await red.locator("img").count(), 0, "a name stays text");
  assert.equal(await red.isVisible("#find"), false);
  assert.deepEqual(await cardsIn(red, "#their-hand"), []);
  await assertOnScreen(blue, "#leave");
  const seconds = Number(await red.textContent("#countdown"));
  await until(async () => Number(await red.textContent("#countdown")) < seconds);

  await red.dblclick("#hand:enabled button >> nth=0");
  await shows(blue, "#prompt", "Your turn: beat the");
  assert.equal((await sentByRed("Duel.Play")).length, 1);
  await shootBoth("duel", red, blue);

  // Blue answers from the keyboard.
  const [answer] = await cardsIn(blue, "#hand");
  await blue.keyboard.press("Tab");
  await blue.keyboard.press("Enter");
  await shows(red, "#detail", `against their ${answer}`);
  assert.deepEqual(await cardsIn(red, "#their-card"), [answer]);

  // The second half of a slow double click lands on a hand that has been drawn again.
  const leader = (await red.textContent("#prompt")).includes("Your turn") ? red : blue;
  const sentByLeader = await recordIntents(leader);
  await leader.dispatchEvent("#hand:enabled button >> nth=0", "click", { detail: 2 });
  assert.deepEqual(await sentByLeader("Duel.Play"), []);

  await playOut(red, blue);
  await shootBoth("end", red, blue);
  const [winner, loser] = (await red.textContent("#prompt")) === "You win!" ? [red, blue] : [blue, red];
  await shows(loser, "#prompt", "You lose.");
  await winner.click("#leave");
  await winner.waitForSelector("#lobby");
  await shows(winner, "#players li:first-child", "1 won · in the lobby");
});

test("a reload and a second tab keep the duel, and giving up says why it ended", async (t) => {
  const { visit, red, blue } = await startTwoPlayers(t);
  await startDuel(red, blue);
  await red.click("#hand:enabled button >> nth=0");
  await shows(blue, "#prompt", "beat the");
  const hand = await cardsIn(blue, "#hand");
  await blue.reload();
  await shows(blue, "#prompt", "beat the");
  assert.deepEqual(await cardsIn(blue, "#hand"), hand);

  const secret = await red.evaluate(() => localStorage.getItem("playkernel.guest"));
  const secondTab = await visit(red.url(), `localStorage.setItem("playkernel.guest", ${JSON.stringify(secret)})`);
  await shows(red, "#notice", "You opened the game in another tab");
  await shows(red, "#connection", "Disconnected");
  await shows(secondTab, "#their-name", BLUE_NAME);
  assert.match(await blue.textContent("#prompt"), /turn/);
  await shoot("starter-replaced-desktop", red);

  await secondTab.click("#leave");
  await shows(secondTab, "#notice", "You gave up");
  await shows(blue, "#prompt", "You win!");
  await shows(blue, "#detail", "They gave up");
});

test("a six-second stall and a cut are shown on both pages, and forfeit nothing", async (t) => {
  const { relay, red, blue } = await startTwoPlayers(t);
  await startDuel(red, blue);

  relay.stall();
  const stalledAt = Date.now();
  await red.click("#hand:enabled button >> nth=-1");
  await shows(red, "#prompt", "Playing the");
  await until(async () => /stalled|Reconnecting/.test(await red.textContent("#connection")));
  await shows(blue, "#their-connection", "Lost connection");
  await shootBoth("stalled", red, blue);
  await until(() => Date.now() - stalledAt >= 6000);
  relay.restore();
  await shows(red, "#connection", "Online");
  await until(async () => (await cardsIn(red, "#hand")).length < 5);
  await until(async () => (await blue.textContent("#their-connection")) === "");

  relay.cut();
  await shows(red, "#connection", "Reconnecting");
  await shows(blue, "#their-connection", "Lost connection");
  await blue.click("#hand:enabled button >> nth=0");
  relay.restore();
  await shows(red, "#detail", "Last trick");

  relay.strand();
  await playOut(red, blue);
  await shows(red, "#detail", "took three tricks");
  await shows(blue, "#detail", "took three tricks");
});

test("a player who stays away forfeits, and both pages say why", async (t) => {
  const { relay, red, blue } = await startTwoPlayers(t);
  await startDuel(red, blue);
  relay.cut();
  await blue.getByText("They were away too long, and so forfeit.").waitFor({ timeout: 120_000 });
  relay.restore();
  await shows(red, "#notice", "you were away too long");
  assert.equal(await red.isVisible("#duel"), false);
});

test("a restart brings each page back to the lobby with its deck, and says so", async (t) => {
  const { red, blue, restart } = await startTwoPlayers(t);
  const decks = new Map();
  for (const page of [red, blue]) {
    decks.set(page, await cardsIn(page, "#deck"));
  }
  for (const signal of ["SIGTERM", "SIGKILL"]) {
    await startDuel(red, blue);
    await restart(signal);
    for (const [page, deck] of decks) {
      await shows(page, "#notice", "You are back in the lobby with your saved deck");
      await shows(page, "#notice", "The server restarted");
      await shows(page, "#players", "Red0 won · in the lobby");
      await shows(page, "#players", `${BLUE_NAME}0 won · in the lobby`);
      assert.equal(await page.isVisible("#duel"), false);
      assert.deepEqual(await cardsIn(page, "#deck"), deck);
    }
    await shootBoth("restarted", red, blue);
  }
});

test("offers are seen by both, withdrawn, declined and accepted, in a busy lobby", async (t) => {
  const { server, red, blue } = await startTwoPlayers(t);
  for (let index = 0; index < 20; index += 1) {
    const bystander = connect(`ws://127.0.0.1:${server.port}/ws`, { guest: `the secret of bystander ${index}`, WebSocket });
    t.after(() => bystander.close());
  }
  await until(async () => (await blue.locator("#players li").count()) === 22);
  const [give] = await cardsIn(red, "#deck");
  const blueDeck = await cardsIn(blue, "#deck");
  const want = blueDeck[0];
  const [lacked, alsoLacked] = RANKS.filter((rank) => !blueDeck.includes(rank));

  await offer(red, BLUE_NAME, give, lacked);
  await offer(red, BLUE_NAME, give, alsoLacked);
  await offer(red, BLUE_NAME, give, want);
  await hasOffers(red, 3);
  await hasOffers(blue, 3);
  await assertOnScreen(blue, "#offers li:first-child button.primary");

  await blue.click("#offers li:first-child button.primary");
  await shows(blue, "#notice", "you lack that card");
  await shootBoth("offer", red, blue);

  // The offer that slides up under the pointer must not take a click that was aimed at the withdrawn one.
  const { x, y } = await blue.locator("#offers li:first-child button.primary").boundingBox();
  await blue.evaluate(
    (point) => {
      const observer = new MutationObserver(() => {
        window.underPointer ??= document.elementFromPoint(point.x, point.y).tagName;
      });
      observer.observe(document.getElementById("offers"), { childList: true });
    },
    { x: x + 10, y: y + 10 },
  );
  await red.click("#offers li:first-child >> text=Withdraw");
  await shows(blue, "#notice", `(${give} for ${lacked}) was withdrawn`);
  assert.equal(await blue.evaluate(() => window.underPointer), "UL");

  await blue.click("#offers li:first-child >> text=Decline");
  await shows(red, "#notice", `(${give} for ${alsoLacked}) was declined`);
  await hasOffers(blue, 1);
  await blue.click("#offers >> text=Accept");
  await hasOffers(red, 0);
  await until(async () => (await cardsIn(red, "#deck"))[0] === want);
  await until(async () => (await cardsIn(blue, "#deck"))[0] === give);
  await until(async () => (await blue.textContent("#notice")) === "");

  await compose(blue, "Red", give, "King");
  await shoot("starter-compose-phone", blue);
  await blue.click("#trade-send");
  await hasOffers(red, 1);
  await blue.reload();
  await shows(red, "#notice", "has lapsed");
  await hasOffers(red, 0);
});

// The released starter, at commit 4474ea0, wrote this file for a guest who had won one duel.
test("a deck that the released starter saved opens whole", async (t) => {
  const files = { "profiles.sqlite": readFileSync(new URL("released-starter.sqlite", import.meta.url)) };
  const visit = await startBrowser(t, DESKTOP);
  const server = await startServer(t, "cards", [], { env: ANY_PORTS, files });
  const page = await visit(`http://127.0.0.1:${server.port}/`, () => localStorage.setItem("guest", "1-2-3-4-5-6-7-8-9-10"));
  await shows(page, "#players", "1 won");
  assert.deepEqual(await cardsIn(page, "#deck"), ["3", "Queen", "7", "5", "6"]);
});
