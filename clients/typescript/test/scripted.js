// A client under a fake clock, whose server the test plays by hand.

import { connect } from "../dist/index.js";

class FakeClock {
  now = 0;
  timers = new Map();
  #lastId = 0;

  constructor(test) {
    test.mock.method(performance, "now", () => this.now);
    test.mock.method(globalThis, "setTimeout", (work, delay) => this.#add(work, delay));
    test.mock.method(globalThis, "clearTimeout", (id) => this.timers.delete(id));
  }

  /** Lets time pass, and runs each timer when it is due. */
  run(milliseconds) {
    const end = this.now + milliseconds;
    for (;;) {
      const [next] = [...this.timers.values()].sort((a, b) => a.due - b.due);
      if (next === undefined || next.due > end) {
        break;
      }
      this.now = Math.max(this.now, next.due);
      this.timers.delete(next.id);
      next.work();
    }
    this.now = end;
  }

  /** Runs until something holds, and gives how long that took. */
  runUntil(holds) {
    const began = this.now;
    while (!holds()) {
      if (this.now - began > 1_000_000) {
        throw new Error(`it never held: ${holds}`);
      }
      this.run(10);
    }
    return this.now - began;
  }

  /** Lets time pass with no timer run, as in a frozen tab. */
  freeze(milliseconds) {
    this.now += milliseconds;
  }

  #add(work, delay) {
    this.#lastId += 1;
    this.timers.set(this.#lastId, { id: this.#lastId, due: this.now + delay, work });
    return this.#lastId;
  }
}

export class FakeSocket extends EventTarget {
  /** The messages that the client has sent. */
  sent = [];
  /** Set once the client has closed it. */
  closeCode;

  constructor(address) {
    super();
    this.address = new URL(address).href;
  }

  send(frame) {
    this.sent.push(JSON.parse(frame));
  }

  close(code) {
    this.closeCode = code;
  }

  get hello() {
    return this.sent[0]?.[1];
  }

  open() {
    this.dispatchEvent(new Event("open"));
    return this;
  }

  break() {
    this.dispatchEvent(new Event("close"));
  }

  /** Sends the client one frame. */
  say(...messages) {
    this.sayText(JSON.stringify(messages));
  }

  sayText(data) {
    this.dispatchEvent(Object.assign(new Event("message"), { data }));
  }

  /** Sends the client a binary frame. */
  sayBytes(bytes) {
    this.sayText(new Uint8Array(bytes).buffer);
  }

  welcome(fields = {}) {
    this.say(["welcome", { session: "1", player: "red", key: "key", intents: 0, heartbeat: 5, pulse: 1, ...fields }]);
    return this;
  }
}

/** `log` has each status with its cause's code, and `reset`. `nextSocket` runs the clock until there is one. */
export function script(test, addresses = "ws://a/ws", options = {}) {
  const clock = new FakeClock(test);
  const sockets = [];
  const log = [];
  class Socket extends FakeSocket {
    constructor(address) {
      super(address);
      sockets.push(this);
    }
  }
  const client = connect(addresses, {
    guest: "a secret of some length",
    WebSocket: Socket,
    onStatus: (status, cause) => log.push(cause ? `${status}: ${cause.code}` : status),
    onReset: () => log.push("reset"),
    ...options,
  });
  test.after(() => client.close());

  let taken = 0;
  function nextSocket() {
    clock.runUntil(() => sockets.length > taken);
    taken += 1;
    return sockets[taken - 1];
  }
  return { client, clock, log, sockets, nextSocket };
}

/** Gives the client a window to listen to, and returns a function that fires its events. */
export function fakeWindow(test) {
  const window = new EventTarget();
  globalThis.addEventListener = window.addEventListener.bind(window);
  globalThis.removeEventListener = window.removeEventListener.bind(window);
  test.after(() => delete globalThis.addEventListener);
  return (event) => window.dispatchEvent(new Event(event));
}
