// The client against real servers, through stalls, restarts and drains.

import assert from "node:assert/strict";
import { test } from "node:test";

import { WebSocket } from "ws";

import { connect } from "../dist/index.js";
import { startFramedArena, startMirror, startRelay, until } from "./support.js";

const addressOf = ({ port }) => `ws://127.0.0.1:${port}/ws`;

async function startRelayedArena(t) {
  const server = await startFramedArena(t);
  return startRelay(t, server.port);
}

/** `frames` has the numbers of arena's frames in the present session. */
function join(t, addresses, guest = "a secret of some length") {
  const player = { statuses: [], resets: 0, frames: [], cause: undefined };
  player.client = connect(addresses, {
    guest,
    WebSocket,
    onStatus(status, cause) {
      player.statuses.push(status);
      player.cause = cause ?? player.cause;
    },
    onReset() {
      player.resets += 1;
      player.frames = [];
    },
  });
  t.after(() => player.client.close());
  player.client.subscribe("Test.Frame", (frame) => player.frames.push(frame.number));
  return player;
}

async function assertPlaying(player) {
  const seen = player.frames.length;
  await until(() => player.frames.length > seen + 5 && player.client.status === "open");
  assert.deepEqual(player.frames, player.frames.map((_, index) => player.frames[0] + index));
}

for (const direction of ["up", "down"]) {
  test(`a stall on the way ${direction} is noticed, and play goes on when it ends`, async (t) => {
    const relay = await startRelayedArena(t);
    const player = join(t, addressOf(relay));
    await assertPlaying(player);
    relay.stall(direction);
    const before = player.statuses.length;
    const renamed = player.client.ask("Arena.Rename", "Stalled");
    await until(() => player.statuses.includes("stalled", before));
    relay.restore();

    assert.equal(await renamed, "Stalled");
    await assertPlaying(player);
    assert.equal(player.resets, 1);
  });

  test(`a socket that stays stalled on the way ${direction} is replaced, with nothing missed or repeated`, async (t) => {
    const relay = await startRelayedArena(t);
    const player = join(t, addressOf(relay));
    const said = [];
    player.client.subscribe("Chat.Line", ({ text }) => said.push(text));
    await assertPlaying(player);
    relay.strand(direction);
    player.client.publish("Chat.Say", "just once");
    assert.equal(await player.client.ask("Arena.Rename", "Back"), "Back");
    relay.restore();

    await assertPlaying(player);
    assert.ok(player.statuses.includes("resuming"));
    assert.equal(player.resets, 1);
    assert.deepEqual(said.filter((text) => text === "just once"), ["just once"]);
  });
}

for (const [signal, code] of [["SIGTERM", "shutdown"], ["SIGKILL", "expired"]]) {
  test(`after ${signal} and a restart, the same player is back in the game`, async (t) => {
    const server = await startFramedArena(t);
    const relay = await startRelay(t, server.port);
    const player = join(t, addressOf(relay));
    await assertPlaying(player);
    const id = player.client.player;
    await server.stop(signal);
    await until(() => ["resuming", "rejoining"].includes(player.client.status));
    relay.cut();
    await server.start();
    relay.target = server.port;
    relay.restore();

    await until(() => player.resets === 2);
    await assertPlaying(player);
    assert.equal(player.client.player, id);
    assert.equal(player.cause.code, code);
  });
}

test("it passes over a dead address, and goes on to the next when its server dies", async (t) => {
  const dead = await startRelay(t, 0);
  dead.cut();
  const first = await startRelayedArena(t);
  const second = await startFramedArena(t);
  const player = join(t, [dead, first, second].map(addressOf));
  await assertPlaying(player);
  assert.equal(player.client.address, addressOf(first));
  first.cut();

  await until(() => player.resets === 2);
  await assertPlaying(player);
  assert.equal(player.client.address, addressOf(second));
});

test("a draining server sends a newcomer on to their next address, or else has them wait", async (t) => {
  const draining = await startFramedArena(t);
  const other = await startFramedArena(t);
  // It would stop at once if it were empty.
  await assertPlaying(join(t, addressOf(draining), "one who was here first"));
  draining.signal("SIGUSR2");
  await until(async () => {
    let cause;
    const options = { guest: "one with a single address", WebSocket, patienceMs: 2000 };
    const client = connect(addressOf(draining), { ...options, onStatus: (_, it) => (cause ??= it) });
    await until(() => client.status !== "connecting");
    client.close();
    return cause.code === "unavailable";
  });

  const player = join(t, [draining, other].map(addressOf));
  await assertPlaying(player);
  assert.equal(player.client.address, addressOf(other));
});

test("a client that is replaced stays out", async (t) => {
  const address = addressOf(await startFramedArena(t));
  const first = join(t, address);
  await assertPlaying(first);
  const second = join(t, address);
  await until(() => first.client.status === "closed");
  assert.equal(first.cause.code, "replaced");
  await assertPlaying(second);
});

test("a kick that the network swallowed is learned on resuming, and is final", async (t) => {
  const relay = await startRelay(t, await startMirror(t));
  const player = join(t, addressOf(relay));
  await until(() => player.client.status === "open");
  relay.strand("down");
  player.client.publish("Mirror.End", "Kick");
  await until(() => player.client.status === "closed");
  assert.equal(player.cause.code, "kicked");
  assert.equal(player.cause.message, "as you asked");
  assert.equal(player.resets, 1);
});

test("it goes where a server sends it", async (t) => {
  const arena = addressOf(await startFramedArena(t));
  const player = join(t, addressOf({ port: await startMirror(t) }));
  player.client.publish("Mirror.End", { MoveTo: arena });
  await assertPlaying(player);
  assert.equal(player.client.address, arena);
  assert.equal(player.resets, 2);
});
