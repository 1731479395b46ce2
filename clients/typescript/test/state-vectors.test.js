// The frames in `vectors.json`, which the Rust client passes too.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { script } from "./scripted.js";

const LARGE_INTEGER = /(?<=[:,[])-?\d{16,}(?=[,\]}])/g;
const text = readFileSync(new URL("../../../services/state/vectors.json", import.meta.url), "utf8");
const vectors = JSON.parse(text.replace(LARGE_INTEGER, '"integer $&"'), (_, value) => {
  if (typeof value !== "string" || !value.startsWith("integer ")) {
    return value;
  }
  const integer = BigInt(value.slice("integer ".length));
  return integer >= -(2n ** 53n) && integer <= 2n ** 53n ? Number(integer) : integer;
});

const SIGNS = { remove: "-", add: "+", change: "~" };
const bytes = (frame) => Buffer.from(frame.hex, "hex");

/** The protocol leaves the order open. This client tells of removals, then additions, and then changes. */
function inOurOrder(events) {
  return Object.values(SIGNS).flatMap((sign) => events.filter((event) => event.startsWith(sign)));
}

/** A value as the vectors write it, with each map an object. */
function plain(value) {
  if (typeof value !== "object" || value === null) {
    return value;
  }
  if (Array.isArray(value)) {
    return value.map(plain);
  }
  const entries = Symbol.iterator in value ? [...value] : Object.entries(value);
  return Object.fromEntries(entries.map(([key, item]) => [key, plain(item)]));
}

for (const run of vectors.good) {
  test(`the run "${run.name}" gives its events and its state`, (t) => {
    const { client, nextSocket } = script(t);
    const socket = nextSocket().open().welcome();
    const names = Object.keys(run.frames[0].state);
    const events = [];
    for (const name of names) {
      for (const [event, sign] of Object.entries(SIGNS)) {
        client.state(name).on(event, (_, id) => events.push(`${sign}${name} ${id}`));
      }
    }
    for (const frame of run.frames) {
      socket.sayBytes(bytes(frame));
      assert.equal(client.status, "open");
      assert.deepEqual(events.splice(0), inOurOrder(frame.events));
      assert.deepEqual(Object.fromEntries(names.map((name) => [name, plain(client.state(name))])), frame.state);
    }
  });
}

for (const [name, hex] of Object.entries(vectors.bad)) {
  test(`a frame with ${name} closes the client`, (t) => {
    const { log, nextSocket } = script(t);
    const socket = nextSocket().open().welcome();
    socket.sayBytes(bytes(vectors.good[0].frames[0]));
    assert.equal(log.at(-1), "open");
    socket.sayBytes(bytes({ hex }));
    assert.equal(log.at(-1), "closed: protocol");
  });
}
