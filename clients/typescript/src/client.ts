// What a game calls: subscribing, publishing, asking and reading state.

import { Connection } from "./connection.js";
import { isolated, type Listener, Listeners } from "./listeners.js";
import { Refusal } from "./refusal.js";
import { DEFAULT_PATIENCE_MS } from "./retries.js";
import type { Id } from "./state/bits.js";
import { Mirror } from "./state/mirror.js";
import { MAX_PENDING, Predictor, type Step } from "./state/predictor.js";
import { StateMap } from "./state/state-map.js";
import type { GameTypes, Options, StateOf, Status } from "./types.js";

/** A player's place in a game. It resumes, or joins afresh, by itself. Make one with `connect`. */
export class Client<Game extends GameTypes> {
  readonly #options: Options;
  readonly #listeners = new Listeners();
  readonly #mirror = new Mirror();
  readonly #stateMaps = new Map<string, unknown>();
  /** The ids of this session's latest refused intents, which a predictor must not replay. */
  readonly #refused = new Set<number>();
  readonly #connection: Connection;

  constructor(addresses: string | readonly string[], options: Options) {
    this.#options = options;
    this.#connection = new Connection([addresses].flat().map(String), options, {
      onFact: (topic, payload) => this.#listeners.deliver(topic, payload),
      onRefused: (refusal, id) => this.#takeRefusal(refusal, id),
      onState: (frame) => this.#mirror.apply(frame, performance.now()),
      onReset: () => this.#reset(),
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

  /** An estimate of the server's game time, in milliseconds, for countdowns. It is 0 until the first state comes. */
  get serverTime(): number {
    return this.#mirror.clock.serverTime(performance.now());
  }

  /** The server's game time that `smooth` last drew, in milliseconds. Send it for the server to rewind to. */
  get seenAt(): number {
    return this.#mirror.clock.shown;
  }

  /**
   * Gives the replicated entities of one type. It is the same object each time, and stays up to date.
   *
   * Ids have the type `number`. If yours can pass 2⁵³, ask for `state<"Boat", Id>("Boat")`.
   */
  state<Name extends keyof StateOf<Game> & string, K extends Id = number>(name: Name): StateMap<StateOf<Game>[Name], K> {
    if (!this.#stateMaps.has(name)) {
      this.#stateMaps.set(name, new StateMap(this.#mirror, name));
    }
    return this.#stateMaps.get(name) as StateMap<StateOf<Game>[Name], K>;
  }

  /**
   * Predicts the entity of the type `name` that this player owns, from inputs that are published as `intent`.
   *
   * `step` must change the entity just as the server does with one input, and do nothing else.
   */
  predict<Name extends keyof StateOf<Game> & string, Intent extends keyof Game["intents"] & string>(
    name: Name,
    intent: Intent,
    step: Step<StateOf<Game>[Name], Game["intents"][Intent]>,
  ): Predictor<StateOf<Game>[Name], Game["intents"][Intent]> {
    const outlet = {
      publish: (input: Game["intents"][Intent]) => (this.status === "closed" ? 0 : this.publish(intent, input)),
      isRefused: (id: number) => this.#refused.has(id),
    };
    return new Predictor(this.#mirror, name, outlet, step);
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
   * Returns its id, or 0 if it is not sent: while the status is `rejoining`, if it holds a number that cannot be, or
   * if it is larger than the server's frames.
   * Throws a `Refusal` if the client is closed, or too many intents are waiting.
   */
  publish<T extends keyof Game["intents"] & string>(name: T, body: Game["intents"][T]): number {
    try {
      return this.#connection.sendIntent(name, body);
    } catch (error) {
      if (error instanceof Refusal && error.code === "no_session") {
        return 0;
      }
      if (error instanceof Refusal && (error.code === "invalid" || error.code === "too_large")) {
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

  #reset(): void {
    this.#refused.clear();
    this.#mirror.clear();
    isolated(() => this.#options.onReset?.());
  }

  #takeRefusal(refusal: Refusal, id: number): void {
    this.#refused.add(id);
    if (this.#refused.size > MAX_PENDING) {
      const [oldest] = this.#refused;
      this.#refused.delete(oldest);
    }
    this.#report(refusal);
  }

  #report(refusal: Refusal): void {
    const report = this.#options.onRefused ?? console.warn;
    isolated(() => report(refusal));
  }
}
