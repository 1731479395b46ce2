// The whole client that the bridge serves, on a socket that is handed the frames.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

import { timeDecoding } from "./decode.js";
import { readFrames, script } from "./files.js";

const WELCOME = { session: "1", player: "viewer", key: "key", intents: 0, heartbeat: 5, pulse: 1 };

const source = readFileSync(new URL("../../../services/bridge/web/playkernel.js", import.meta.url));
const { connect } = await import(`data:text/javascript;base64,${source.toString("base64")}`);

function open() {
  const listeners = {};
  class Socket {
    addEventListener(kind, listener) {
      listeners[kind] = listener;
    }

    send() {}

    close() {}
  }

  const client = connect("ws://game/ws", { guest: "a secret of sixteen characters", WebSocket: Socket });
  const walkers = client.state(script.radius === null ? "Walker" : "NearWalker");
  listeners.open({});
  listeners.message({ data: JSON.stringify([["welcome", WELCOME]]) });
  return {
    apply: (frame) => listeners.message({ data: frame }),
    check() {
      const decoded = Array.from(walkers, ([id, walker]) => [id, toRecord(walker)]);
      assert.deepEqual(Object.fromEntries(decoded), Object.fromEntries(script.expected.walkers));
      client.close();
    },
  };
}

function toRecord({ x, y, heading, health }) {
  return { x, y, heading: Math.round((heading / Math.PI) * 128), health };
}

const frames = readFrames().map((frame) => frame.buffer);
timeDecoding(frames, open);
