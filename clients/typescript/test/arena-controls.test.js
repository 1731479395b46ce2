// arena's keys, mouse and sticks, in real Chromium.

import assert from "node:assert/strict";
import { test } from "node:test";

import { agrees, DESKTOP, holds, onServer, PHONE, startScene } from "./arena-stage.js";
import { enter, shoot, shows } from "./support.js";

/** Does `act`, and gives the fighter in the first frame that is drawn after the page has heard that event. */
async function nextFrameAfter(page, name, act) {
  await page.evaluate((eventName) => {
    window.nextFrame = new Promise((resolve) => {
      // The page has already asked for that frame, so it draws before this looks.
      const look = () => resolve({ drawn: game.scene.me, sent: game.client.state("Fighter").mine });
      addEventListener(eventName, () => requestAnimationFrame(look), { once: true });
    });
  }, name);
  await act();
  return page.evaluate(() => window.nextFrame);
}

test("100 ms from the server, with jitter, a key and the pointer show in the next frame, and the server agrees", async (t) => {
  const { page, relay } = await startScene(t, DESKTOP);
  relay.delay(100, 40);
  const roundTrip = await page.evaluate(async () => {
    const asked = performance.now();
    await game.client.ask("Arena.Rename", "Far");
    return performance.now() - asked;
  });
  assert.ok(roundTrip > 195, "the relay delays");

  const pressed = await nextFrameAfter(page, "keydown", () => page.keyboard.down("s"));
  assert.ok(pressed.drawn.y > 60);
  assert.equal(pressed.sent.y, 60, "the server has not heard yet");

  // The map's bottom left corner is where the walk must end, however many steps it takes.
  await page.keyboard.down("a");
  await holds(page, () => game.client.state("Fighter").mine.y === 1382);
  await page.keyboard.up("s");
  await page.keyboard.up("a");
  await page.keyboard.down("d");
  await holds(page, () => game.scene.me.x > 150);
  await page.keyboard.up("d");
  await holds(page, () => game.client.state("Fighter").mine.x > 140);
  await agrees(page);

  const pointed = await nextFrameAfter(page, "pointermove", () => page.mouse.move(DESKTOP.width / 2, 1));
  assert.ok(Math.sin(pointed.drawn.aim) < -0.3, "the barrel points up");
  assert.equal(pointed.sent.aim, 0);

  const [seenAt, serverTime] = await page.evaluate(() => {
    const send = WebSocket.prototype.send;
    return new Promise((resolve) => {
      WebSocket.prototype.send = function (text) {
        send.call(this, text);
        const [, , name, steer] = JSON.parse(text);
        if (name === "Arena.Steer") {
          resolve([steer.seen_at, game.client.serverTime]);
        }
      };
    });
  });
  assert.ok(seenAt > 0 && seenAt < serverTime, "each input says which past moment to rewind to");
});

test("an instant click fires one shot, and the arrow keys do not reach the browser", async (t) => {
  const { page } = await startScene(t, DESKTOP);
  await page.evaluate(() => {
    const field = document.querySelector("#field");
    for (const name of ["pointerdown", "pointerup"]) {
      field.dispatchEvent(new PointerEvent(name, { bubbles: true, pointerType: "mouse", clientX: 900, clientY: 200 }));
    }
    addEventListener("keydown", (event) => (window.wasPrevented = event.defaultPrevented));
  });
  await holds(page, () => game.client.state("Fighter").mine.fired > 0);

  // This walk takes many reloads.
  await page.keyboard.down("ArrowDown");
  await holds(page, () => game.client.state("Fighter").mine.y > 400);
  assert.equal((await onServer(page)).fired, 1);
  assert.equal(await page.evaluate(() => window.wasPrevented), true);
});

test("only Enter sends a line or a name, and a refused line is shown", async (t) => {
  const { page, rivals } = await startScene(t, DESKTOP);
  const heard = [];
  rivals[0].subscribe("Chat.Line", ({ speaker, text }) => heard.push(`${speaker}: ${text}`));
  await enter(page, "#name", "Red");
  await shows(page, "#scores", "Red");

  await page.keyboard.press("Enter");
  await page.keyboard.type("dads");
  assert.equal(await page.inputValue("#say"), "dads");
  assert.equal(await page.evaluate(() => game.scene.me.x), 100, "typing is not walking");
  await page.keyboard.press("Escape");
  await page.keyboard.down("d");
  await holds(page, () => game.scene.me.x > 100);
  await page.keyboard.up("d");
  for (const box of ["#name", "#say"]) {
    await page.fill(box, "half a thought");
    await page.mouse.click(DESKTOP.width / 2, DESKTOP.height / 2);
  }
  await enter(page, "#say", "hello");
  await shows(page, "#chat", "hello");
  await rivals[0].ask("Arena.Rename", "Listener");
  assert.deepEqual(heard, ["Red: hello"]);

  await page.evaluate(() => {
    const box = document.querySelector("#say");
    for (let line = 1; line <= 20; line++) {
      box.value = `line ${line}`;
      box.form.requestSubmit();
    }
  });
  await holds(page, () => /Not sent \(.+\): line/.test(document.querySelector("#chat").textContent));
});

test("on a touch screen, two thumbs walk and fire at once, and a cancelled touch stops both", async (t) => {
  const { page, relay } = await startScene(t, PHONE, { hasTouch: true, isMobile: true });
  relay.delay(100, 40);
  const screen = await page.context().newCDPSession(page);
  const touch = (type, ...touchPoints) => screen.send("Input.dispatchTouchEvent", { type, touchPoints });
  assert.ok(await page.isVisible("#walk-stick"));

  await touch("touchStart", { id: 1, x: 90, y: 560 }, { id: 2, x: 300, y: 560 });
  await touch("touchMove", { id: 1, x: 90, y: 640 }, { id: 2, x: 220, y: 560 });
  await holds(page, () => {
    const { y, fired } = game.client.state("Fighter").mine;
    return y > 150 && fired >= 2;
  });
  const walking = await onServer(page);
  assert.equal(walking.x, 100);
  assert.equal(walking.aim, Math.PI);
  await shoot("touch", page);

  await touch("touchCancel");
  // While it keeps firing, its reload is never 0.
  await holds(page, () => game.client.state("Fighter").mine.reload === 0);
  await agrees(page);
  assert.equal(await page.locator(".stick.held").count(), 0);
});
