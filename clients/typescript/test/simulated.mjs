// Runs the client that the bridge serves for the bridge's simulation, on a clock and sockets that it is told of.
// Each line in is an order for one page, and each line out is what that page did.

import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

/** The latest page of each player. A reload drops the one before. */
const pages = new Map();
let page;
let now = 0;
let lastTimer = 0;

class Socket {
  #listeners = {};

  constructor() {
    page.socket = this;
    page.effects.push("Connect");
  }

  addEventListener(kind, listener) {
    this.#listeners[kind] = listener;
  }

  send(frame) {
    page.effects.push({ Send: frame });
  }

  close(code) {
    page.effects.push(code === 1000 ? { Trouble: "it quit" } : "Disconnect");
  }

  dispatch(kind, data) {
    this.#listeners[kind]({ data });
  }
}

const source = readFileSync(new URL("../../../services/bridge/web/playkernel.js", import.meta.url));
const { connect } = await import(`data:text/javascript;base64,${source.toString("base64")}`);

performance.now = () => now;
globalThis.setTimeout = (run, delay) => {
  lastTimer += 1;
  page.timers.set(lastTimer, { run, due: now + delay });
  return lastTimer;
};
globalThis.clearTimeout = (timer) => page.timers.delete(timer);
Math.random = () => {
  page.random = (Math.imul(page.random, 1664525) + 1013904223) >>> 0;
  return page.random / 2 ** 32;
};

function load({ id, secret, seed }) {
  page = { id, random: seed, timers: new Map(), effects: [], steps: 0, hasJoined: false };
  pages.set(secret, page);
  page.client = connect("ws://game/ws", {
    guest: secret,
    WebSocket: Socket,
    // The default before a first welcome is shorter than the longest run of troubles.
    patienceMs: 600_000,
    onReset() {
      if (page.hasJoined) {
        page.steps = 0;
        page.effects.push("Reset");
      }
      page.hasJoined = true;
    },
    onRefused: (refusal) => page.effects.push({ Trouble: refusal.code }),
    onStatus(status, cause) {
      if (status === "closed") {
        page.effects.push({ Trouble: cause.code });
      }
    },
  });
  page.client.subscribe("*", ({ number }, topic) => page.effects.push({ Fact: { topic, number } }));
}

function runTimers() {
  for (const [timer, { run, due }] of Array.from(page.timers)) {
    if (due <= now && page.timers.delete(timer)) {
      run();
    }
  }
}

function step() {
  // A page that is not yet in the game does little.
  if (!page.hasJoined && page.steps === 5) {
    return;
  }
  if (page.client.publish("Game.Step", page.steps + 1) > 0) {
    page.steps += 1;
    page.effects.push("Stepped");
  }
}

createInterface(process.stdin).on("line", (line) => {
  const order = JSON.parse(line);
  now = order.now;
  page = pages.get(order.secret);
  if (page?.id !== order.id) {
    load(order);
  }
  // All that came in this step came on the socket that the page had before it.
  const { socket } = page;
  for (const event of order.events) {
    if (event === "Timers") {
      runTimers();
    } else if (event === "Step") {
      step();
    } else if (event.Frame === undefined) {
      socket.dispatch(event.toLowerCase());
    } else {
      socket.dispatch("message", event.Frame);
    }
  }
  const nextTimer = Math.min(now + 1000, ...Array.from(page.timers.values(), (timer) => timer.due));
  const reaction = {
    effects: page.effects.splice(0),
    is_open: page.client.status === "open",
    next_timer_ms: Math.floor(nextTimer),
  };
  process.stdout.write(`${JSON.stringify(reaction)}\n`);
});
