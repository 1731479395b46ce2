// Prediction, against a server that the test plays. The Rust client's tests make the same claims.

import assert from "node:assert/strict";
import { test } from "node:test";

import { changes, frame, joined, open, owns, STEP_MS, WALKER } from "./state-frames.js";

const DELAY_MS = 100;
const FRAME_MS = 10;
const STILL = { speed: 0 };
const WALKING = { speed: 20 };
const OWN_WALKER = [open(WALKER), changes({ whole: [[1, 0, 0, 0]] }), owns(1)];

function step(walker, input, seconds) {
  walker.x += input.speed * seconds;
  walker.heading = input.heading ?? walker.heading;
}

function predicting(t, interval = STEP_MS) {
  const game = joined(t, { onRefused: () => {} });
  game.send({ isReset: true, elapsed: 0, interval }, ...OWN_WALKER);
  const intents = () => game.socket.sent.filter(([kind]) => kind === "intent");
  return { ...game, intents, me: game.client.predict("Walker", "Track.Walk", step) };
}

/** Holds the key for two seconds and lets go, with 100 ms each way. Gives where each drawn frame has the walker. */
function play(t, wall, every) {
  const { me, clock, socket, pass } = predicting(t, every * STEP_MS);
  const up = [];
  const down = [];
  const server = { x: 0, sentX: 0, inputs: 0 };
  const drawn = [];
  for (let count = 0; count < 400; count++) {
    pass(FRAME_MS);
    if (clock.now % STEP_MS === 0 && up[0]?.due < clock.now) {
      server.x = Math.min(server.x + (up.shift().input.speed * STEP_MS) / 1000, wall);
      server.inputs += 1;
    }
    if (clock.now % (every * STEP_MS) === 0) {
      const moved = changes({ patched: [[1, (server.x - server.sentX) * 100, 0, 0]] });
      down.push({ due: clock.now + DELAY_MS, bytes: frame({ elapsed: every * STEP_MS, inputs: server.inputs }, moved) });
      server.sentX = server.x;
      server.inputs = 0;
    }
    while (down[0]?.due <= clock.now) {
      socket.sayBytes(down.shift().bytes);
    }
    socket.sent.length = 0;
    drawn.push(me.update(count >= 102 && count < 302 ? WALKING : STILL).x);
    up.push(...socket.sent.map((intent) => ({ due: clock.now + DELAY_MS, input: intent[3] })));
  }
  return drawn;
}

const strides = (drawn) => drawn.slice(1).map((x, index) => x - drawn[index]);

for (const every of [1, 3]) {
  test(`a key shows in the next drawn frame, and no frame of every ${every} ticks moves the player back`, (t) => {
    const drawn = play(t, Infinity, every);
    assert.equal(drawn[101], 0);
    assert.ok(drawn[102] > 0);
    assert.ok(strides(drawn.slice(110, 302)).every((stride) => Math.abs(stride - 0.2) < 0.02), `${drawn}`);
    assert.equal(drawn[399], 40);
  });
}

test("a wrong guess is put right without a jump", (t) => {
  const drawn = play(t, 10, 1);
  assert.ok(strides(drawn.slice(110, 300)).every((stride) => Math.abs(stride) < 0.5), `${drawn}`);
  assert.ok(drawn[250] > 11);
  assert.ok(Math.abs(drawn[399] - 10) < 0.02);
});

test("a teleport is not faded, and an aim follows at once", (t) => {
  const { me, send, pass } = predicting(t);
  me.update(STILL);
  send({ inputs: 1 }, changes({ whole: [[1, 5000, 0, 0]] }));
  pass(1);
  assert.deepEqual(me.update({ speed: 0, heading: -90 }), { x: 50, heading: 270, health: 0, gold: 0 });
});

test("one input is sent for each step that is due, and a long pause is not made up", (t) => {
  const { me, pass, intents } = predicting(t);
  const sent = [0, 49, 1, 150, 1000, 49].map((wait) => {
    pass(wait);
    me.update(WALKING);
    return me.sent;
  });
  assert.deepEqual(sent, [1, 0, 1, 3, 1, 0]);
  assert.deepEqual(intents().at(-1), ["intent", 6, "Track.Walk", WALKING]);
});

test("an input is replayed as it was sent, and the mirror is left as the server has it", (t) => {
  const { client, me, send } = predicting(t);
  const input = { ...WALKING };
  me.update(input);
  input.speed = 0;
  send({}, changes({ whole: [[1, 0, 0, 0]] }));
  assert.equal(me.update(input).x, 1);
  assert.equal(client.state("Walker").mine.x, 0);
});

test("with three seconds unanswered the player stands still, until the server answers", (t) => {
  const { me, pass, send, intents } = predicting(t);
  const drawn = Array.from({ length: 500 }, () => {
    pass(FRAME_MS);
    return me.update(WALKING).x;
  });
  assert.equal(intents().length, 60);
  assert.deepEqual(new Set(drawn.slice(310)), new Set([61]));
  send({ inputs: 60 }, changes({ patched: [[1, 6000, 0, 0]] }));
  assert.deepEqual([me.update(WALKING).x, me.sent], [61, 1]);
});

test("a refused input is taken back", (t) => {
  const { me, socket, pass } = predicting(t);
  assert.equal(me.update(WALKING).x, 1);
  socket.say(["refused", 1, "rate_limited", "too fast"]);
  assert.equal(me.update(STILL).x, 1, "it fades");
  pass(1000);
  assert.equal(me.update(STILL).x, 0);
});

test("nothing is sent while the player owns no entity, or once the client has closed", (t) => {
  const { client, me, send, pass, intents } = predicting(t);
  send({}, changes({ removed: [1] }));
  assert.equal(me.update(WALKING), undefined);
  send({}, changes({ whole: [[2, 0, 0, 0]] }), owns(2));
  client.close();
  pass(STEP_MS);
  assert.equal(me.update(STILL).x, 0);
  assert.deepEqual([intents(), me.sent], [[], 0]);
});

test("a new session drops the inputs of the last", (t) => {
  const { me, socket, nextSocket } = predicting(t);
  me.update(WALKING);
  socket.say(["bye", "expired", "too late"]);
  const next = nextSocket().open().welcome();
  next.sayBytes(frame({ isReset: true }, ...OWN_WALKER));
  assert.equal(me.update(STILL).x, 0);
});
