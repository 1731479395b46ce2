// No frame may hang the client, or exhaust its memory or its stack.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { connect } from "../dist/index.js";
import { FakeSocket } from "./scripted.js";
import { changes, close, dice, frame, joined, open, owns, uint, WALKER } from "./state-frames.js";

const FIRST = { isReset: true };
const vectors = JSON.parse(readFileSync(new URL("../../../services/state/vectors.json", import.meta.url)));

/** Gives why the client closed, if it did. */
function play(frames, afterEach = () => {}) {
  let cause;
  class Socket extends FakeSocket {
    constructor(address) {
      super(address);
      Socket.latest = this;
    }
  }
  const client = connect("ws://a/ws", { WebSocket: Socket, onStatus: (_, why) => (cause = why) });
  const socket = Socket.latest.open().welcome();
  for (const bytes of frames) {
    socket.sayBytes(bytes);
    afterEach(client);
  }
  const outcome = cause;
  client.close();
  return outcome;
}

function damage(bytes, roll) {
  const place = 1 + roll(bytes.length - 1);
  switch (roll(4)) {
    case 0:
      return bytes.slice(0, place);
    case 1:
      return bytes.toSpliced(place, roll(3), ...Array.from({ length: roll(12) }, () => roll(2) * roll(256)));
    default:
      return bytes.with(place, bytes[place] ^ (1 + roll(255)));
  }
}

test("a damaged frame is applied or refused for a reason, and what is left can be drawn", (t) => {
  // Damage to the list of types is logged.
  t.mock.method(console, "error", () => {});
  const roll = dice(4);
  const runs = vectors.good.map((run) => run.frames.map(({ hex }) => [...Buffer.from(hex, "hex")]));
  let refusals = 0;
  for (let round = 0; round < 2000; round++) {
    const run = runs[roll(runs.length)];
    const victim = roll(run.length);
    let now = performance.now();
    const cause = play(run.slice(0, victim + 5).with(victim, damage(run[victim], roll)), (client) => {
      now += 50;
      client.state("Walker").smooth(now);
      client.state("Chest").smooth(now);
    });
    if (cause !== undefined) {
      refusals += 1;
      assert.equal(cause.code, "protocol");
      // Any other kind of error would be a check that is missing.
      assert.match(cause.message, /read: (Error|SyntaxError|TypeError.*encoded data)/, `round ${round}`);
    }
  }
  assert.ok(refusals > 600 && refusals < 2000, `${refusals} were refused`);
});

test("a schema that nests without end is refused", () => {
  const shape = `${'{"option":'.repeat(50_000)}"bool"${"}".repeat(50_000)}`;
  const cause = play([frame(FIRST, open(`{"name": "Deep", "fields": [["a", ${shape}]], "owned": []}`))]);
  assert.match(cause.message, /nests too deeply/);
});

test("a type may nest 128 deep", () => {
  // The entity itself is the first level.
  const nested = (depth) => {
    const shape = `${'{"option":'.repeat(depth - 1)}"bool"${"}".repeat(depth - 1)}`;
    return play([frame(FIRST, open(`{"name": "Deep", "fields": [["a", ${shape}]], "owned": []}`))]);
  };
  assert.equal(nested(128), undefined);
  assert.match(nested(129).message, /nests too deeply/);
});

test("a schema with two fields of one name is refused", () => {
  for (const twice of [{ owned: [["x", "text"]] }, { fields: [...WALKER.fields, ["x", "text"]] }]) {
    assert.match(play([frame(FIRST, open({ ...WALKER, ...twice }))]).message, /two fields have one name/);
  }
});

test("a frame that repeats a section, or comes before any reset, is refused", () => {
  assert.match(play([frame(FIRST, open(WALKER), changes({}), changes({}))]).message, /two sections/);
  assert.match(play([frame({}, open(WALKER))]).message, /times make no sense/);
});

/** One bit on the wire makes an item of 10,000 fields, which is counted as about half a megabyte. */
const ITEM = { tuple: ["bool", ...Array.from({ length: 10_000 }, () => ({ tuple: [] }))] };
const HEAVY = { name: "Heavy", fields: [["items", { list: ITEM }]], owned: [] };
const items = (count) => uint(count) + "1".repeat(count);

test("state that would take too much memory is refused", () => {
  const cause = play([frame(FIRST, open(HEAVY), changes({ whole: [[1, items(100_000)]] }))]);
  assert.match(cause.message, /over 512 MiB/);
});

test("state that has gone no longer counts, however it went", (t) => {
  const { client, socket, send, pass } = joined(t);
  const list = { list: "bool" };
  const schema = { name: "Light", fields: [["items", list]], owned: [["more", list]] };
  const adding = [changes({ whole: [[1, items(10)]] }), owns(1, [items(10)])];
  const emptying = changes({ patched: [[1, "1", "11", uint(0), uint(10), "00"]] });
  // The spaces in this schema take up all but 40 KiB of the limit.
  socket.sayBytes(frame(FIRST, open(JSON.stringify(WALKER).padEnd(8 * 1024 * 1024 - 640), 1), open(schema)));
  for (let round = 0; round < 2000; round++) {
    send({}, ...adding);
    send({}, ...adding);
    send({}, emptying);
    send({}, round % 2 === 0 ? changes({ removed: [1] }) : close() + open(schema));
    pass(1000);
    if (round >= 1000) {
      client.state("Light").smooth();
    }
  }
  assert.equal(client.status, "open");
  send({}, changes({ whole: [[1, items(1000)]] }));
  assert.equal(client.status, "closed", "the limit was near");
});
