// Where and when the client connects again, and when it gives up, under a fake clock.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as settled } from "node:timers/promises";

import { script } from "./scripted.js";

const A = "ws://a/ws";
const B = "ws://b/ws";
const ELSEWHERE = "ws://elsewhere/ws";
const FIRST_HELLO = { guest: "a secret of some length", pulse: true, state: true, rejoin: false };

/** Breaks each new socket until the client closes, and gives how long that took. */
function refuseAll({ client, clock, sockets }) {
  return clock.runUntil(() => {
    sockets.at(-1).break();
    return client.status === "closed";
  });
}

/** Breaks each new socket until one goes to `address`. */
function refuseUntil(address, nextSocket) {
  let socket = nextSocket();
  while (socket.address !== address) {
    socket.break();
    socket = nextSocket();
  }
  return socket;
}

for (const code of ["expired", "too_slow", "flood", "shutdown", "timeout", "not_ready", "unavailable"]) {
  test(`after \`${code}\` it joins afresh, and no intent crosses to the new session`, async (t) => {
    const { client, log, nextSocket } = script(t);
    client.subscribe("*", (_, topic) => log.push(topic));
    const old = nextSocket().open().welcome();
    const unanswered = client.ask("Old", null);
    old.say(["fact", "Before", 1], ["bye", code, "a reason"]);
    assert.equal(client.publish("Between", null), 0);
    const unsent = client.ask("Between", null);

    const fresh = nextSocket().open().welcome({ session: "2" });
    client.publish("New", null);
    fresh.say(["fact", "After", 1], ["ping", 1]);
    assert.deepEqual(fresh.sent, [
      ["hello", { ...old.hello, rejoin: true }],
      ["intent", 1, "New", null],
      ["ack", 1],
    ]);
    assert.deepEqual(log, ["reset", "open", "Before", `rejoining: ${code}`, "reset", "open", "After"]);
    assert.equal(client.session, "2");
    await Promise.all([assert.rejects(unanswered, { code: "reset" }), assert.rejects(unsent, { code: "no_session" })]);
  });
}

for (const code of ["kicked", "replaced", "left", "denied", "unauthorized", "protocol", "not_yet_invented"]) {
  test(`\`${code}\` is final, and leaves no timer`, (t) => {
    const { client, clock, log, nextSocket } = script(t, [A, B]);
    nextSocket().open().welcome().break();
    nextSocket().open().say(["bye", code, "a reason"]);
    assert.equal(log.at(-1), `closed: ${code}`);
    assert.equal(clock.timers.size, 0);
    assert.throws(() => client.publish("Any", null), { code: "closed" });
  });
}

test("intents wait for the first session through failed attempts, and the hello counts them", (t) => {
  const { client, log, nextSocket } = script(t, A, { version: "1.2" });
  client.publish("Early", null);
  nextSocket().open().say(["bye", "unavailable", "try later"]);
  const socket = nextSocket().open().welcome();
  assert.deepEqual(socket.sent, [
    ["hello", { ...FIRST_HELLO, version: "1.2", queued: 1, client: socket.hello.client }],
    ["intent", 1, "Early", null],
  ]);
  assert.deepEqual(log, ["reset", "open"]);
});

test("what `onReset` publishes goes once to the session that is beginning", (t) => {
  const { client, nextSocket } = script(t, A, { onReset: () => client.publish("Enter", null) });
  for (let session = 0; session < 2; session++) {
    const socket = nextSocket().open().welcome();
    assert.deepEqual(socket.sent.slice(1), [["intent", 1, "Enter", null]]);
    socket.say(["bye", "shutdown", "a reason"]);
  }
});

test("a newcomer is told `full` once every address has said so", (t) => {
  const { log, sockets, nextSocket } = script(t, [A, B]);
  nextSocket().open().say(["bye", "full", "no room"]);
  nextSocket().open().say(["bye", "full", "no room"]);
  assert.deepEqual(sockets.map((socket) => socket.address), [A, B]);
  assert.deepEqual(log, ["closed: full"]);
});

test("one who was playing waits for room", (t) => {
  const { client, nextSocket } = script(t);
  nextSocket().open().welcome().say(["bye", "shutdown", "a reason"]);
  for (let attempt = 0; attempt < 5; attempt++) {
    nextSocket().open().say(["bye", "full", "no room"]);
  }
  nextSocket().open().welcome();
  assert.equal(client.status, "open");
});

test("an address that never answers costs five seconds, but an open socket may wait for a profile", (t) => {
  const { client, clock, nextSocket } = script(t, [A, B]);
  nextSocket();
  const second = nextSocket();
  assert.ok(clock.now >= 5000 && clock.now < 5400, `it took ${clock.now}`);
  second.open();
  for (let pulse = 0; pulse < 30; pulse++) {
    clock.run(1000);
    second.say(["wait"]);
  }
  second.welcome();
  assert.equal(client.status, "open");
  assert.equal(client.address, B);
});

test("a link that breaks in silence while the profile loads is given up after five seconds", (t) => {
  const { clock, nextSocket } = script(t);
  nextSocket().open().say(["wait"]);
  nextSocket();
  assert.ok(clock.now >= 5000 && clock.now < 5400, `it took ${clock.now}`);
});

test("a session keeps 65,536 intents while it is resuming", (t) => {
  const { client, nextSocket } = script(t);
  nextSocket().open().welcome().break();
  for (let id = 1; id <= 65_536; id++) {
    assert.equal(client.publish("Any", null), id);
  }
  assert.throws(() => client.publish("Any", null), { code: "backlog" });
});

test("it joins elsewhere, with no resume key, when its own server stays unreachable", (t) => {
  const { clock, log, nextSocket } = script(t, [A, B]);
  nextSocket().open().welcome().break();
  const other = refuseUntil(B, nextSocket).open().welcome();
  assert.ok(clock.now >= 5000, `it left after ${clock.now}`);
  assert.equal(other.hello.resume, undefined);
  assert.deepEqual(log, ["reset", "open", "resuming", "rejoining: unreachable", "reset", "open"]);
});

test("it keeps its session while no other server answers either", (t) => {
  const { log, nextSocket } = script(t, [A, B]);
  nextSocket().open().welcome().break();
  refuseUntil(B, nextSocket).break();
  assert.equal(nextSocket().open().welcome().hello.resume, "key");
  assert.deepEqual(log, ["reset", "open", "resuming", "open"]);
});

test("it follows `moved`, resumes there, and falls back on its own list when that server dies", (t) => {
  const { client, nextSocket } = script(t);
  nextSocket().open().welcome().say(["bye", "moved", ELSEWHERE]);
  nextSocket().break();
  const moved = nextSocket().open().welcome({ key: "other" });
  assert.equal(client.address, ELSEWHERE);
  moved.break();
  const resumed = nextSocket().open().welcome({ key: "other" });
  assert.equal(resumed.address, ELSEWHERE);
  assert.equal(resumed.hello.resume, "other");
  resumed.break();
  assert.equal(refuseUntil(A, nextSocket).open().hello.resume, undefined);
});

test("a move to something that is no URL falls back on its own list", (t) => {
  const { nextSocket } = script(t);
  nextSocket().open().welcome().say(["bye", "moved", "nowhere"]);
  assert.equal(nextSocket().address, A);
});

test("a token function is called for each fresh join that reaches a server, and may fail", async (t) => {
  const results = [() => "first", () => Promise.reject(new Error("offline")), async () => "second"];
  const { nextSocket } = script(t, A, { guest: undefined, token: () => results.shift()() });
  const first = nextSocket().open().welcome();
  assert.equal(first.hello.token, "first");
  first.break();
  nextSocket().open().say(["bye", "expired", "a reason"]);
  nextSocket().break();
  const failed = nextSocket().open();
  await settled();
  assert.deepEqual(failed.sent, []);
  const second = nextSocket().open();
  await settled();
  assert.equal(second.hello.token, "second");
});

test("a newcomer gives up after 45 seconds", (t) => {
  const scene = script(t);
  const waited = refuseAll(scene);
  assert.ok(waited >= 45_000 && waited < 50_000, `it waited ${waited}`);
  assert.deepEqual(scene.log, ["closed: unreachable"]);
});

test("one who has played tries for ten minutes, not counting its own sleep", (t) => {
  const scene = script(t);
  scene.nextSocket().open().welcome().break();
  scene.clock.freeze(3_600_000);
  const waited = refuseAll(scene);
  assert.ok(waited >= 599_000 && waited < 605_000, `it waited ${waited}`);
});

test("`patienceMs` rules, even in the middle of an attempt", (t) => {
  const { client, clock, nextSocket } = script(t, A, { patienceMs: 1000 });
  nextSocket().open().welcome().break();
  assert.equal(clock.runUntil(() => client.status === "closed"), 1000);
});

test("delays grow and are spread, even when each session ends as soon as it begins", (t) => {
  t.mock.method(Math, "random", () => 0);
  const { clock, nextSocket } = script(t);
  const delays = [];
  let socket = nextSocket();
  for (let attempt = 0; attempt < 7; attempt++) {
    const began = clock.now;
    socket.open().welcome().say(["bye", "too_slow", "a reason"]);
    socket = nextSocket();
    delays.push(clock.now - began);
  }
  assert.deepEqual(delays, [50, 100, 200, 400, 800, 1500, 1500]);
});

test("a frame that cannot be read closes the client, since its count would be out", (t) => {
  const { log, nextSocket } = script(t);
  nextSocket().open().welcome().sayText('[["fact",');
  assert.equal(log.at(-1), "closed: protocol");
});

test("an intent that is larger than the server's frames is refused, and the session goes on", async (t) => {
  const refusals = [];
  const { client, nextSocket } = script(t, A, { onRefused: (refusal) => refusals.push(refusal.code) });
  const socket = nextSocket().open().welcome({ max_frame_bytes: 100 });
  assert.equal(client.publish("Paste", "é".repeat(50)), 0);
  await assert.rejects(client.ask("Paste", "e".repeat(100)), { code: "too_large" });
  assert.equal(client.publish("Paste", "e".repeat(50)), 1);
  assert.deepEqual(refusals, ["too_large"]);
  assert.equal(socket.sent.length, 2);
});

test("a token function that gives nothing is tried again, and no hello is sent", (t) => {
  const { nextSocket } = script(t, A, { guest: undefined, token: () => undefined });
  assert.deepEqual(nextSocket().open().sent, []);
  assert.deepEqual(nextSocket().sent, []);
});
