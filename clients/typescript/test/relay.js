// A TCP relay that stands for a bad network between clients and one server.

import { once } from "node:events";
import { connect, createServer } from "node:net";
import { createServer as createTlsServer } from "node:tls";

/** One direction of one connection. While it is held, its bytes and its end wait in order. */
class Lane {
  #held;
  /** What has been sent and is still on its way, oldest first. */
  #travelling = [];
  #pickDelay;

  constructor(from, to, pickDelay) {
    this.#pickDelay = pickDelay;
    to.setNoDelay(true);
    from.on("data", (bytes) => this.#travel(() => to.write(bytes)));
    from.on("close", () => this.#travel(() => to.end()));
    // A close follows each error.
    from.on("error", () => {});
  }

  hold() {
    this.#held ??= [];
  }

  release() {
    const held = this.#held ?? [];
    this.#held = undefined;
    for (const step of held) {
      step();
    }
  }

  /** As in TCP, nothing overtakes: what is quick waits for what was slow ahead of it. */
  #travel(step) {
    const delay = this.#pickDelay();
    const parcel = { step, hasArrived: delay === 0 };
    this.#travelling.push(parcel);
    if (parcel.hasArrived) {
      this.#passArrivals();
      return;
    }
    setTimeout(() => {
      parcel.hasArrived = true;
      this.#passArrivals();
    }, delay);
  }

  #passArrivals() {
    while (this.#travelling[0]?.hasArrived) {
      this.#pass(this.#travelling.shift().step);
    }
  }

  #pass(step) {
    if (this.#held) {
      this.#held.push(step);
    } else {
      step();
    }
  }
}

class Relay {
  /** Where clients connect. */
  port = 0;
  /** The server's port. Set it when the server has started again. */
  target;
  #connections = [];
  #isCut = false;
  #stalled = [];
  #delayMs = 0;
  #jitterMs = 0;

  constructor(target) {
    this.target = target;
  }

  /** From now on, bytes take `ms` to cross each way, and up to `jitterMs` more. */
  delay(ms, jitterMs = 0) {
    this.#delayMs = ms;
    this.#jitterMs = jitterMs;
  }

  /** Breaks every connection, and each new one, until `restore`. */
  cut() {
    this.#isCut = true;
    for (const { client, server } of this.#connections.splice(0)) {
      client.destroy();
      server.destroy();
    }
  }

  /** Holds the bytes that go `"up"` to the server, `"down"` from it, or both ways, until `restore`. */
  stall(direction) {
    this.#stalled = direction ? [direction] : ["up", "down"];
    for (const connection of this.#connections) {
      this.#holdStalledLanes(connection);
    }
  }

  /** Stalls only the present connections, as a change of network does. New ones work. */
  strand(direction) {
    this.stall(direction);
    this.#stalled = [];
  }

  /** Ends a cut or a stall, and delivers what was held. */
  restore() {
    this.#isCut = false;
    this.#stalled = [];
    for (const { up, down } of this.#connections) {
      up.release();
      down.release();
    }
  }

  accept(client) {
    if (this.#isCut) {
      client.destroy();
      return;
    }
    const server = connect(this.target, "127.0.0.1");
    const pickDelay = () => this.#delayMs + Math.random() * this.#jitterMs;
    const up = new Lane(client, server, pickDelay);
    const down = new Lane(server, client, pickDelay);
    const connection = { client, server, up, down };
    this.#connections.push(connection);
    this.#holdStalledLanes(connection);
  }

  #holdStalledLanes(connection) {
    for (const direction of this.#stalled) {
      connection[direction].hold();
    }
  }
}

/** Relays to a port of loopback until the test ends. With `tls`, a `key` and a `cert`, clients must speak TLS to it. */
export async function startRelay(test, target, tls) {
  const relay = new Relay(target);
  const accept = (client) => relay.accept(client);
  const listener = tls ? createTlsServer(tls, accept) : createServer(accept);
  listener.listen(0, "127.0.0.1");
  await once(listener, "listening");
  relay.port = listener.address().port;
  test.after(() => {
    relay.cut();
    listener.close();
  });
  return relay;
}
