// What a game calls: subscribing, publishing and asking.

import { Connection } from "./connection.js";
import { isolated, type Listener, Listeners } from "./listeners.js";
import { Refusal } from "./refusal.js";
import { DEFAULT_PATIENCE_MS } from "./retries.js";
import type { GameTypes, Options, Status } from "./types.js";

/** A player's place in a game. It resumes, or joins afresh, by itself. Make one with `connect`. */
export class Client<Game extends GameTypes> {
  readonly #options: Options;
  readonly #listeners = new Listeners();
  readonly #connection: Connection;

  constructor(addresses: string | readonly string[], options: Options) {
    this.#options = options;
    this.#connection = new Connection([addresses].flat().map(String), options, {
      onFact: (topic, payload) => this.#listeners.deliver(topic, payload),
      onRefused: (refusal) => this.#report(refusal),
    });
  }

  get status(): Status {
    return this.#connection.status;
  }

  /** The latest session's id, once there has been one. */
  get session(): string | undefined {
    return this.#connection.welcome?.session;
  }

  /** The player's id, once there has been a session. */
  get player(): string | undefined {
    return this.#connection.welcome?.player;
  }

  /** The URL of the server that the client is on, or is trying. */
  get address(): string {
    return this.#connection.address;
  }

  /** Listens to a topic, a family such as `Combat.*`, or `*`. Returns a function that stops listening. */
  subscribe<T extends keyof Game["facts"] & string>(
    topic: T,
    listener: (payload: Game["facts"][T]) => void,
  ): () => void;
  subscribe(family: "*" | `${string}.*`, listener: (payload: unknown, topic: string) => void): () => void;
  subscribe(pattern: string, listener: Listener): () => void {
    return this.#listeners.add(pattern, listener);
  }

  /**
   * Sends an intent, now or once the session is open. Within a session it arrives once, in order.
   *
   * Returns its id, or 0 if it is not sent: while the status is `rejoining`, or if it holds a number that cannot be.
   * Throws a `Refusal` if the client is closed, or too many intents are waiting.
   */
  publish<T extends keyof Game["intents"] & string>(name: T, body: Game["intents"][T]): number {
    try {
      return this.#connection.sendIntent(name, body);
    } catch (error) {
      if (error instanceof Refusal && error.code === "no_session") {
        return 0;
      }
      if (error instanceof Refusal && error.code === "invalid") {
        this.#report(error);
        return 0;
      }
      throw error;
    }
  }

  /** Sends a query. The promise has its reply, or a `Refusal`. */
  ask<T extends keyof Game["replies"] & keyof Game["intents"] & string>(
    name: T,
    body: Game["intents"][T],
  ): Promise<Game["replies"][T]> {
    return new Promise((resolve, reject) => {
      const deadline = this.#connection.clock.now() + (this.#options.patienceMs ?? DEFAULT_PATIENCE_MS);
      this.#connection.sendIntent(name, body, { resolve, reject, deadline });
    });
  }

  /** Ends the session. From a listener, that happens once the rest of the frame has been heard. */
  close(): void {
    this.#connection.close();
  }

  #report(refusal: Refusal): void {
    const report = this.#options.onRefused ?? console.warn;
    isolated(() => report(refusal));
  }
}
