// Numbers and awkward payloads, to and from a real server: `mirror.rs`.

import assert from "node:assert/strict";
import { test } from "node:test";

import * as messagePack from "@msgpack/msgpack";
import { WebSocket } from "ws";

import { connect } from "../dist/index.js";
import { startMirror, startRelay, until } from "./support.js";

async function joinMirror(t, options) {
  const relay = await startRelay(t, await startMirror(t));
  const client = connect(`ws://127.0.0.1:${relay.port}/ws`, { guest: "a secret of some length", WebSocket, ...options });
  t.after(() => client.close());
  const shown = [];
  client.subscribe("Mirror.Shown", (value) => shown.push(value));
  return { client, relay, shown };
}

const INTEGERS = [
  ["U32", 2 ** 32 - 1],
  ["U64", 2 ** 32],
  ["U64", 2 ** 53],
  ["U64", 2n ** 53n + 1n],
  ["U64", 76561198000000001n],
  ["U64", 2n ** 64n - 1n],
  ["I64", -(2 ** 31) - 1],
  ["I64", -(2 ** 53)],
  ["I64", -(2n ** 53n) - 1n],
  ["I64", -(2n ** 63n)],
  ["U128", 7],
  ["U128", 2n ** 64n],
  ["U128", 2n ** 128n - 1n],
  ["I128", -7],
  ["I128", -(2n ** 63n) - 1n],
  ["I128", -(2n ** 127n)],
  ["I128", 2n ** 127n - 1n],
];

const MISFITS = [
  { U64: 2 ** 53 + 2 },
  { U64: 2n ** 64n },
  { I64: -(2 ** 60) },
  { U128: 1e20 },
  { U128: -1 },
  { U128: 2n ** 128n },
  { I128: 2n ** 127n },
  { F64: NaN },
  { F64: Infinity },
];

for (const [format, options] of Object.entries({ JSON: {}, MessagePack: { messagePack } })) {
  test(`in ${format}, integers cross exactly, and are bigints only past 2⁵³`, async (t) => {
    const { client } = await joinMirror(t, options);
    for (const [type, integer] of INTEGERS) {
      const value = { [type]: integer };
      assert.deepEqual(await client.ask("Mirror.Echo", value), [value, `${type}(${integer})`]);
    }
    assert.deepEqual(await client.ask("Mirror.Echo", { U32: 5n }), [{ U32: 5 }, "U32(5)"]);
  });

  test(`in ${format}, floats and text beside a large integer stay as they are`, async (t) => {
    const { client } = await joinMirror(t, options);
    const floats = [1e20, -1e20, 2 ** 53, 2 ** 40, 0.1, 0.30000000000000004, 246.47761655028734].map((F64) => ({ F64 }));
    const texts = ["76561198000000001", '\\":76561198000000001,', "#1", "##2", "\\"].map((Text) => ({ Text }));
    const value = { List: [...floats, ...texts, { U64: 76561198000000001n }] };
    const [echo] = await client.ask("Mirror.Echo", value);
    assert.deepEqual(echo, value);
  });

  test(`in ${format}, a number that cannot cross is refused, and play goes on`, async (t) => {
    const refusals = [];
    const { client } = await joinMirror(t, { ...options, onRefused: (refusal) => refusals.push(refusal.code) });
    for (const value of MISFITS) {
      await assert.rejects(client.ask("Mirror.Echo", value), { code: "invalid" });
    }
    client.publish("Mirror.Show", [{ F64: NaN }]);
    assert.equal(await client.ask("Mirror.Invert", 4), 0.25);
    assert.deepEqual(refusals, ["invalid"]);
  });

  test(`in ${format}, the key __proto__ is a key like any other, also across a resume`, async (t) => {
    const { client, relay, shown } = await joinMirror(t, options);
    const awkward = { Map: Object.fromEntries([["__proto__", { U64: 2n ** 60n }], ["constructor", { U32: 1 }]]) };
    const values = [{ U32: 1 }, awkward, { U32: 2 }];
    client.publish("Mirror.Show", values);
    await until(() => shown.length === 3);
    relay.cut();
    relay.restore();
    await client.ask("Mirror.Invert", 1);

    assert.deepEqual(shown, values);
    assert.equal(Object.getPrototypeOf(shown[1].Map), Object.prototype);
    assert.equal({}.U64, undefined);
  });
}

test("infinity from the server is a fault in JSON, and crosses in MessagePack", async (t) => {
  const json = await joinMirror(t, {});
  await assert.rejects(json.client.ask("Mirror.Invert", 0), { code: "failed" });
  const binary = await joinMirror(t, { messagePack });
  assert.equal(await binary.client.ask("Mirror.Invert", 0), Infinity);
});

test("in MessagePack, a key that JavaScript cannot use becomes text", async (t) => {
  const { client } = await joinMirror(t, { messagePack });
  const [byPair, byOption] = await client.ask("Mirror.OddKeys", null);
  assert.deepEqual(byPair, { "[1,true]": 1 });
  assert.deepEqual(byOption, { null: 2, [2n ** 64n - 1n]: 3, [2n ** 128n - 1n]: 4 });
});

test("a frame is heard whole though one listener throws and another closes the client", async (t) => {
  const logged = t.mock.method(console, "error", () => {});
  const { client, shown } = await joinMirror(t, {});
  client.subscribe("Mirror.Shown", () => assert.fail("on purpose"));
  client.subscribe("Mirror.*", () => client.close());
  const values = [{ U32: 1 }, { U32: 2 }, { U32: 3 }];
  client.publish("Mirror.Show", values);
  await until(() => client.status === "closed");
  assert.deepEqual(shown, values);
  assert.equal(logged.mock.callCount(), 3);
});
