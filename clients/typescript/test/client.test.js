import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { promisify } from "node:util";

import * as messagePack from "@msgpack/msgpack";
import { WebSocket } from "ws";

import { connect } from "../dist/index.js";
import { startArena, startFramedArena, startRelay, until } from "./support.js";

const guest = "a secret of some length";

for (const [format, options] of [["JSON", {}], ["MessagePack", { messagePack }]]) {
  test(`in ${format}, it plays on through a cut with nothing missed or repeated`, async (t) => {
    const server = await startFramedArena(t);
    const relay = await startRelay(t, server.port);
    const [statuses, frames, topics] = [[], [], new Set()];
    const client = connect(`ws://127.0.0.1:${relay.port}/ws`, { guest, WebSocket, onStatus: (it) => statuses.push(it), ...options });
    t.after(() => client.close());
    client.subscribe("Test.Frame", (frame) => frames.push(frame.number));
    client.subscribe("Career.*", (_, topic) => topics.add(topic));
    client.subscribe("*", () => assert.fail("it had stopped listening"))();

    assert.equal(await client.ask("Arena.Rename", " Early "), "Early");
    await assert.rejects(client.ask("Arena.Rename", ""), { code: "invalid" });
    const session = client.session;
    relay.cut();
    await until(() => client.status === "resuming");
    const renamed = client.ask("Arena.Rename", "Away");
    relay.restore();
    assert.equal(await renamed, "Away");
    const seen = frames.length;
    await until(() => frames.length > seen + 5);

    assert.deepEqual(frames, frames.map((_, at) => frames[0] + at));
    assert.match(statuses.join(" "), /^open (stalled open )*(stalled )?resuming open( stalled| open)*$/);
    assert.equal(client.session, session);
    assert.deepEqual([...topics], ["Career.Totals"]);
  });
}

test("a refused join or an unreachable server closes it with the cause", async (t) => {
  const relay = await startRelay(t, await startArena(t));
  const ask = (options) => connect(`ws://127.0.0.1:${relay.port}/ws`, { WebSocket, ...options }).ask("Arena.Rename", "x");
  await assert.rejects(ask({ guest: "short" }), { code: "unauthorized" });
  relay.cut();
  const cause = await new Promise((resolve) => {
    connect(`ws://127.0.0.1:${relay.port}/ws`, { WebSocket, guest, patienceMs: 200, onStatus: (_, it) => resolve(it) });
  });
  assert.equal(cause.code, "unreachable");
});

test("it keeps 1,024 intents while it has no server", async (t) => {
  const relay = await startRelay(t, 0);
  relay.cut();
  const client = connect(`ws://127.0.0.1:${relay.port}/ws`, { guest, WebSocket });
  t.after(() => client.close());
  for (let id = 1; id <= 1024; id++) assert.equal(client.publish("Any", null), id);
  assert.throws(() => client.publish("Any", null), { code: "backlog" });
});

test("a Python client that follows only the protocol page joins, plays and resumes", async (t) => {
  const script = new URL("protocol_client.py", import.meta.url).pathname;
  const server = await startFramedArena(t);
  const { stdout } = await promisify(execFile)(process.env.PYTHON ?? "python3", [script, String(server.port)]);
  assert.equal(stdout, "moved, was answered, and resumed\n");
});

test("the bridge's copy of the client is current", () => {
  const [copy, built] = ["../../../services/bridge/web/playkernel.js", "../dist/index.js"].map((path) => readFileSync(new URL(path, import.meta.url), "utf8"));
  assert.ok(copy === built, "run `npm run copy`");
});
