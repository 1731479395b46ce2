// When the client calls a link stalled or dead, under a fake clock.

import assert from "node:assert/strict";
import { test } from "node:test";

import { fakeWindow, script } from "./scripted.js";

function assertBetween(value, least, most) {
  assert.ok(value >= least && value <= most, `${value} is not from ${least} to ${most}`);
}

function pingFor(seconds, clock, socket, lastIntent = 0) {
  for (let second = 0; second < seconds; second++) {
    clock.run(1000);
    socket.say(["ping", lastIntent]);
  }
}

test("each ping gets one ack, and a healthy link gets nothing else", (t) => {
  const { clock, log, nextSocket } = script(t);
  const socket = nextSocket().open().welcome();
  socket.say(["fact", "A", 1], ["fact", "A", 2]);
  pingFor(20, clock, socket);
  assert.deepEqual(socket.sent.slice(1), Array(20).fill(["ack", 2]));
  assert.deepEqual(log, ["reset", "open"]);
});

test("silence is a stall within two seconds, which ends when the same socket is heard", (t) => {
  const { client, clock, sockets, nextSocket } = script(t);
  const socket = nextSocket().open().welcome();
  assertBetween(clock.runUntil(() => client.status === "stalled"), 1750, 2000);
  socket.say(["ping", 0]);
  assert.equal(client.status, "open");
  assert.equal(sockets.length, 1);
});

test("in five seconds of silence it says `alive` each pulse, and then resumes", (t) => {
  const { client, clock, nextSocket } = script(t);
  const socket = nextSocket().open().welcome();
  socket.say(["fact", "A", 1]);
  assertBetween(clock.runUntil(() => client.status === "resuming"), 5000, 5200);
  assert.deepEqual(socket.sent.slice(1), Array(4).fill(["alive"]));
  assert.equal(socket.closeCode, 4000);
  assert.deepEqual(nextSocket().open().hello, { resume: "key", received: 1 });
});

test("a server with no pulse is judged by its heartbeat, and is never told `alive`", (t) => {
  const { client, clock, nextSocket } = script(t);
  const socket = nextSocket().open().welcome({ pulse: undefined });
  assertBetween(clock.runUntil(() => client.status === "stalled"), 8750, 9000);
  clock.runUntil(() => client.status === "resuming");
  assertBetween(clock.now, 15_000, 15_200);
  assert.equal(socket.sent.length, 1);
});

test("an intent that pings never confirm is a stall, and is sent again after the resume", (t) => {
  const { client, clock, nextSocket } = script(t);
  const socket = nextSocket().open().welcome();
  client.publish("Arrived", null);
  client.publish("Stuck", null);
  pingFor(1, clock, socket, 1);
  assert.equal(client.status, "open");
  pingFor(1, clock, socket, 1);
  assert.equal(client.status, "stalled");
  pingFor(4, clock, socket, 1);
  assert.equal(client.status, "resuming");
  const resumed = nextSocket().open().welcome({ intents: 1 });
  assert.deepEqual(resumed.sent.slice(1), [["intent", 2, "Stuck", null]]);
});

test("a slow link that keeps confirming intents keeps its socket", (t) => {
  const { client, clock, nextSocket } = script(t);
  const socket = nextSocket().open().welcome();
  for (let count = 0; count < 20; count++) {
    client.publish("Any", null);
  }
  for (let id = 1; id <= 20; id++) {
    pingFor(1, clock, socket, id);
  }
  assert.equal(socket.closeCode, undefined);
  assert.equal(client.status, "open");
});

test("each resume that gets nowhere doubles the wait, until the link has been well", (t) => {
  const { client, clock, nextSocket } = script(t);
  for (const wait of [5000, 10_000, 20_000]) {
    // A ping may come ahead of the large frame that holds everything up.
    nextSocket().open().welcome().say(["ping", 0]);
    assertBetween(clock.runUntil(() => client.status === "resuming"), wait, wait + 210);
  }
  pingFor(6, clock, nextSocket().open().welcome());
  assertBetween(clock.runUntil(() => client.status === "resuming"), 5000, 5210);
});

test("its own pause is not a stall, and does not time a query out", async (t) => {
  const { client, clock, log, nextSocket } = script(t);
  const socket = nextSocket().open().welcome();
  const reply = client.ask("Any", null);
  clock.run(900);
  clock.freeze(3_600_000);
  clock.run(0);
  socket.say(["reply", 1, "late"]);
  assert.equal(await reply, "late");
  assert.deepEqual(log, ["reset", "open"]);
});

test("a hidden tab, whose timers run once a minute, stays open", (t) => {
  const { clock, log, nextSocket } = script(t);
  const socket = nextSocket().open().welcome();
  for (let second = 1; second <= 180; second++) {
    clock.freeze(1000);
    if (second % 60 === 0) {
      clock.run(0);
    }
    socket.say(["ping", 0]);
  }
  assert.deepEqual(log, ["reset", "open"]);
});

test("a query with no reply times out", async (t) => {
  const { client, clock, nextSocket } = script(t, "ws://a/ws", { patienceMs: 3000 });
  const socket = nextSocket().open().welcome();
  const reply = client.ask("Any", null);
  pingFor(4, clock, socket, 1);
  await assert.rejects(reply, { code: "timeout" });
  assert.equal(client.status, "open");
});

test("a page that is put away keeps its session, and resumes as it is shown", (t) => {
  const fire = fakeWindow(t);
  const { clock, sockets, nextSocket } = script(t);
  const socket = nextSocket().open().welcome();
  fire("pagehide");
  assert.equal(socket.closeCode, 4000);
  clock.freeze(20_000);
  fire("pageshow");
  assert.equal(sockets[1].open().hello.resume, "key");
  clock.run(1000);
  assert.equal(sockets.length, 2);
});

test("coming online cuts short a stall, a delay and an attempt, and leaves a good socket alone", (t) => {
  const fire = fakeWindow(t);
  const { client, clock, sockets, nextSocket } = script(t);
  nextSocket().open().welcome();
  fire("online");
  assert.equal(sockets.length, 1);
  clock.runUntil(() => client.status === "stalled");
  fire("online");
  assert.equal(sockets.length, 2);
  sockets[1].break();
  fire("online");
  assert.equal(sockets.length, 3);
  fire("online");
  assert.equal(sockets.length, 4);
  assert.equal(sockets[2].closeCode, 4000);
});
