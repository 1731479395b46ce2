// What a game sees of the mirror: its maps, its events and its owner.

import assert from "node:assert/strict";
import { test } from "node:test";

import { changes, close, disowns, frame, joined, open, owns, uint, WALKER } from "./state-frames.js";

const FIRST = { isReset: true };
const at = (id, x) => [id, x * 100, 0, 0];

/** Gives the list that a type's events go into. */
function listen(entities) {
  const log = [];
  for (const event of ["add", "change", "remove"]) {
    entities.on(event, (walker, id) => log.push(`${event} ${id} at ${walker.x}`));
  }
  entities.onUpdate(() => log.push("update"));
  return log;
}

test("a type's map is the same before and after its frames, and takes an id of either type", (t) => {
  const { client, send } = joined(t);
  const walkers = client.state("Walker");
  send(FIRST, open(WALKER), changes({ whole: [at(7, 1), at(2n ** 53n, 2), at(2n ** 53n + 1n, 3)] }));
  assert.equal(client.state("Walker"), walkers);
  assert.deepEqual([...walkers.keys()], [7, 2 ** 53, 2n ** 53n + 1n]);
  assert.deepEqual(walkers.get(7n), { x: 1, heading: 0, health: 0 });
  assert.deepEqual([walkers.size, walkers.has(7), walkers.has(8)], [3, true, false]);
  assert.deepEqual(new Map(walkers).get(7), [...walkers.values()][0]);
});

test("a type that the server does not have is reported once, whether it is named before or after the first frame", (t) => {
  const { client, send } = joined(t);
  const errors = t.mock.method(console, "error", () => {});
  client.state("Wlaker");
  client.state("Ghost");
  assert.equal(errors.mock.callCount(), 0);
  send(FIRST);
  client.predict("walker", "Go", () => {});
  client.state("Walker");
  send(FIRST);
  const messages = errors.mock.calls.map((call) => call.arguments[0]);
  assert.equal(messages.length, 2);
  assert.match(messages[0], /no replicated type "Wlaker"; use one of .*"Walker"/);
  assert.match(messages[1], /no replicated type "walker"/);
});

test("a listener to `add` first hears of those that are there, and of each just once", (t) => {
  const { client, send } = joined(t);
  send(FIRST, open(WALKER), changes({ whole: [at(1, 0)] }));
  const walkers = client.state("Walker");
  const heard = [];
  const stop = walkers.on("change", () => {
    stop();
    walkers.on("add", (_, id) => heard.push(id));
  });
  send({}, changes({ whole: [at(1, 5), at(2, 0)] }));
  send({}, changes({ whole: [at(1, 6), at(3, 0)] }));
  assert.deepEqual(heard, [1, 2, 3]);
  assert.throws(() => walkers.on("added", () => {}), /listen to "add", "change" or "remove"/);
});

test("listeners run once every type is up to date, and one that throws harms nothing", (t) => {
  const { client, send } = joined(t);
  const errors = t.mock.method(console, "error", () => {});
  const seen = [];
  client.state("Walker").on("add", () => assert.fail("the game's own mistake"));
  client.state("Walker").on("add", () => seen.push(client.state("Ghost").size, client.state("Walker").mineId));
  const ghosts = [open({ ...WALKER, name: "Ghost" }, 1), changes({ whole: [at(1, 0)] }, 1)];
  send(FIRST, open(WALKER), changes({ whole: [at(4, 0)] }), owns(4), ...ghosts);
  assert.deepEqual(seen, [1, 4]);
  assert.equal(errors.mock.callCount(), 1);
  assert.equal(client.status, "open");
});

test("a listener that closes the client lets the rest of the frame be heard", (t) => {
  const { client, send } = joined(t);
  const statuses = [];
  client.state("Walker").on("add", () => {
    client.close();
    statuses.push(client.status);
  });
  send(FIRST, open(WALKER), changes({ whole: [at(1, 0), at(2, 0)] }));
  assert.deepEqual([...statuses, client.status], ["open", "open", "closed"]);
});

test("`onUpdate` runs once for a frame that touched its type, and not for another's", (t) => {
  const { client, send } = joined(t);
  const log = listen(client.state("Walker"));
  send(FIRST, open(WALKER), changes({ whole: [at(1, 0), at(2, 0)] }));
  send({}, open({ ...WALKER, name: "Ghost" }, 1), changes({ whole: [at(1, 0)] }, 1));
  assert.deepEqual(log, ["add 1 at 0", "add 2 at 0", "update"]);
});

test("an owner's fields come and go with `mine`", (t) => {
  const { client, send } = joined(t);
  const walkers = client.state("Walker");
  send(FIRST, open(WALKER), changes({ whole: [at(1, 0), at(2, 0)] }), owns(2, [30]));
  assert.deepEqual([walkers.mineId, walkers.mine.gold], [2, 30]);
  send({}, owns(1, [10]));
  assert.equal(walkers.mineId, 1);
  send({}, disowns(1));
  assert.equal("gold" in walkers.get(1), false);
  assert.equal(walkers.mine, walkers.get(2));
  send({}, changes({ removed: [2] }));
  assert.deepEqual([walkers.mineId, walkers.mine], [undefined, undefined]);
});

test("two rooms' entities are merged, and an id that both have is shown for each in turn", (t) => {
  const { client, send } = joined(t);
  const log = listen(client.state("Walker"));
  send(FIRST, open(WALKER), changes({ whole: [at(1, 1)] }));
  send({}, open(WALKER, 1), changes({ whole: [at(1, 2), at(2, 2)] }, 1));
  assert.deepEqual(log.splice(0), ["add 1 at 1", "update", "add 2 at 2", "update"]);
  send({}, close(0));
  assert.deepEqual(log.splice(0), ["remove 1 at 1", "add 1 at 2", "update"]);

  // A frame may open the next room before it closes the last.
  send({}, open(WALKER), changes({ whole: [at(1, 3)] }), close(1));
  assert.deepEqual(log, ["remove 1 at 2", "remove 2 at 2", "add 1 at 3", "update"]);
});

test("a resume keeps the values that are sent again, and a new session removes all before `onReset`", (t) => {
  let log = [];
  const { client, send, socket, nextSocket } = joined(t, { onReset: () => log.push("reset") });
  const walkers = client.state("Walker");
  send(FIRST, open(WALKER), changes({ whole: [at(1, 1), at(2, 2)] }), owns(1));
  const first = walkers.get(1);
  log = listen(walkers);
  log.length = 0;

  socket.break();
  const resumed = nextSocket().open().welcome();
  resumed.sayBytes(frame(FIRST, open(WALKER, 3), changes({ whole: [at(1, 5)] }, 3)));
  assert.deepEqual(log.splice(0), ["remove 2 at 2", "change 1 at 5", "update"]);
  assert.equal(walkers.get(1), first);
  assert.deepEqual([walkers.mine, first.gold], [undefined, undefined]);
  assert.equal(walkers.smooth(1e6).size, 1);

  resumed.say(["bye", "expired", "too late"]);
  nextSocket().open().welcome();
  assert.deepEqual(log, ["remove 1 at 5", "update", "reset"]);
  assert.deepEqual([walkers.size, walkers.smooth().size, client.serverTime, client.seenAt], [0, 0, 0, 0]);
});

test("a field or a variant called `__proto__` is a property like any other", (t) => {
  const { client, send, pass } = joined(t);
  const inner = { struct: [["polluted", { step: 1 }]] };
  const schema = {
    name: "Odd",
    fields: [["kind", { enum: [["__proto__", inner]] }], ["nested", { struct: [["__proto__", inner]] }]],
    owned: [["__proto__", inner]],
  };
  send(FIRST, open(schema), changes({ whole: [[1, 2, uint(0), 1]] }), owns(1, [3]));
  send({}, changes({ patched: [[1, 2, "0"]] }));
  pass(1000);
  const expected = JSON.parse(
    '{"kind": {"__proto__": {"polluted": 1}}, "nested": {"__proto__": {"polluted": 4}}, "__proto__": {"polluted": 3}}',
  );
  assert.deepEqual(client.state("Odd").get(1), expected);
  assert.deepEqual(client.state("Odd").smooth().get(1), expected);
  assert.deepEqual(client.predict("Odd", "Go", () => {}).update(null), expected);
  assert.equal({}.polluted, undefined);
});

test("a map is a `Map`, and text keeps a byte order mark", (t) => {
  const { client, send } = joined(t);
  const mark = `${uint(3)}111011111011101110111111`;
  const schema = { name: "Shop", fields: [["prices", { map: ["text", "u32"] }]], owned: [] };
  send(FIRST, open(schema), changes({ whole: [[1, uint(1), -1, mark]] }));
  assert.deepEqual(client.state("Shop").get(1).prices, new Map([["\uFEFF", 2 ** 32 - 1]]));
});
