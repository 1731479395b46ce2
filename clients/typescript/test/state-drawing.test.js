// Interpolation and the server's clock. The Rust client's tests make the same claims.

import assert from "node:assert/strict";
import { test } from "node:test";

import { changes, close, dice, frame, joined, open, owns, STEP_MS, WALKER } from "./state-frames.js";

/** Walker 1 is sent whole at 50 ms. `tick` sends the next frame on time, and the drawing is a step behind it. */
function walking(t, walker = [0, 0, 0]) {
  const game = joined(t);
  const walkers = game.client.state("Walker");
  game.pass(STEP_MS);
  game.send({ isReset: true }, open(WALKER), changes({ whole: [[1, ...walker]] }));
  walkers.smooth();
  function tick(...sections) {
    game.pass(STEP_MS);
    game.send({}, ...sections);
  }
  return { ...game, walkers, tick, drawnIn: (later) => walkers.smooth(game.clock.now + later) };
}

test("steps go in a line, an angle turns the short way, and other numbers wait for their time", (t) => {
  const { tick, drawnIn, client } = walking(t, [0, 350, 100]);
  tick(changes({ patched: [[1, 100, -340, -30]] }));
  assert.deepEqual(drawnIn(0).get(1), { x: 0, heading: 350, health: 100 });
  assert.deepEqual(drawnIn(10).get(1), { x: 0.2, heading: 354, health: 100 });
  assert.deepEqual(drawnIn(40).get(1), { x: 0.8, heading: 6, health: 100 });
  assert.equal(client.seenAt, 90);
  assert.deepEqual(drawnIn(500).get(1), { x: 1, heading: 10, health: 70 });
});

test("what is drawn is what the server rewinds to", (t) => {
  const { tick, drawnIn } = walking(t, [100, 0, 0]);
  for (let round = 2; round <= 40; round++) {
    tick(changes({ patched: [[1, (2 * round - 1) * 100, 0, 0]] }));
  }
  assert.equal(drawnIn(STEP_MS / 5).get(1).x, 1536.8);
});

test("an entity that moves after a pause began one interval before", (t) => {
  const { pass, send, drawnIn } = walking(t);
  pass(5000);
  send({ elapsed: 5000 }, changes({ patched: [[1, 100, 0, 0]] }));
  assert.equal(drawnIn(0).get(1).x, 0);
  assert.equal(drawnIn(25).get(1).x, 0.5);
});

test("a teleport, or an id that is used again, does not glide", (t) => {
  const { tick, drawnIn } = walking(t);
  tick(changes({ whole: [[1, 900, 0, 0]] }));
  assert.equal(drawnIn(49).get(1).x, 0);
  tick(changes({ removed: [1], whole: [[1, 500, 0, 0]] }));
  assert.equal(drawnIn(0).get(1).x, 9);
  assert.equal(drawnIn(49).get(1).x, 9);
  assert.equal(drawnIn(50).get(1).x, 5);
});

test("an entity is drawn from the frame that added it until the one that removed it", (t) => {
  const { tick, drawnIn } = walking(t);
  tick(changes({ removed: [1], whole: [[2, 0, 0, 0]] }));
  assert.deepEqual([...drawnIn(49).keys()], [1]);
  tick(close());
  assert.deepEqual([...drawnIn(0).keys()], [2]);
  assert.deepEqual([...drawnIn(50).keys()], []);
});

test("each drawing reuses the map and its values, which have the owner's fields and are not the latest", (t) => {
  const { tick, drawnIn, walkers } = walking(t);
  tick(changes({ patched: [[1, 100, 0, 0]] }), owns(1, [7]));
  const drawn = drawnIn(0);
  const walker = drawn.get(1);
  assert.equal(drawnIn(10), drawn);
  assert.equal(drawn.get(1), walker);
  assert.deepEqual([walker.x, walker.gold, walkers.get(1).x], [0.2, 7, 1]);
});

for (const { jitter, least, most } of [
  { jitter: 0, least: 50, most: 50 },
  { jitter: 120, least: 140, most: 180 },
]) {
  test(`with ${jitter} ms of jitter, the drawing waits for that and never stutters`, (t) => {
    const { client, clock, socket, pass } = joined(t);
    const roll = dice(1);
    const down = [];
    const drawn = [];
    socket.sayBytes(frame({ isReset: true, elapsed: 0 }, open(WALKER), changes({ whole: [[1, 0, 0, 0]] })));
    for (let count = 0; count < 1000; count++) {
      pass(10);
      if (clock.now % STEP_MS === 0) {
        down.push({ due: clock.now + roll(jitter + 1), bytes: frame({}, changes({ patched: [[1, 5000, 0, 0]] })) });
      }
      while (down[0]?.due <= clock.now) {
        socket.sayBytes(down.shift().bytes);
      }
      drawn.push(client.state("Walker").smooth().get(1)?.x ?? 0);
    }
    const strides = drawn.slice(501).map((x, index) => x - drawn[500 + index]);
    const stutters = strides.filter((stride) => stride < 8.9 || stride > 11.1);
    assert.ok(stutters.length <= 5, `${stutters}`);
    const lag = 10_000 - drawn[999];
    assert.ok(lag >= least && lag <= most, `${lag} ms behind`);
  });
}

test("the server's time runs on between rare frames, and is not put back by one that is late", (t) => {
  const { client, send, pass } = joined(t);
  send({ isReset: true, elapsed: 60_000 });
  pass(40_000);
  assert.equal(client.serverTime, 100_000);
  send({ elapsed: 37_000 });
  assert.equal(client.serverTime, 100_000);
});

test("the server's time follows a server that has paused, within three rare frames", (t) => {
  const { client, send, pass } = joined(t);
  send({ isReset: true, elapsed: 0 });
  pass(5000);
  for (let count = 0; count < 3; count++) {
    pass(20_000);
    send({ elapsed: 20_000 });
  }
  assert.equal(client.serverTime, 60_000);
});

test("one stall does not put the drawing further behind", (t) => {
  const { client, clock, pass, send, tick, walkers } = walking(t);
  const step = changes({ whole: [[1, 0, 0, 0]] });
  function play(ticks) {
    for (let round = 0; round < ticks; round++) {
      tick(step);
      walkers.smooth();
    }
  }
  play(80);
  pass(10 * STEP_MS);
  for (let held = 0; held < 10; held++) {
    send({}, step);
  }
  play(30);
  assert.equal(clock.now - client.seenAt, STEP_MS);
});
