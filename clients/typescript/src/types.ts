// The types that a game's code sees.

import type { Refusal } from "./refusal.js";

/** A game's names and their types. `Bridge::typed` writes one from the Rust types. */
export type GameTypes = {
  facts: Record<string, unknown>;
  intents: Record<string, unknown>;
  replies: Record<string, unknown>;
  /** The replicated types, which `playkernel_state::typescript` writes. */
  state?: Record<string, unknown>;
};

/** A game's replicated types, by name. */
export type StateOf<Game extends GameTypes> = NonNullable<Game["state"]>;

/**
 * - `connecting`: it has not had a session yet.
 * - `open`: it is playing.
 * - `stalled`: the socket is open, but nothing is getting through in one direction or both.
 * - `resuming`: the socket is gone, and it is going back to the same session.
 * - `rejoining`: the session is gone, and it is getting a new one.
 * - `closed`: it has stopped for good.
 */
export type Status = "connecting" | "open" | "stalled" | "resuming" | "rejoining" | "closed";

/** The parts of the `@msgpack/msgpack` module, version 3.1 or later, that the client calls. */
export interface MessagePack {
  encode(value: unknown, options?: object): Uint8Array;
  decode(bytes: Uint8Array, options?: object): unknown;
}

export interface Options {
  /** A token for the server to check, or a function that gives one. A function is called for each fresh join. */
  token?: string | (() => string | Promise<string>);
  /**
   * In place of a token: a secret of 16 characters or more. The same secret is the same player.
   * With neither, a browser makes a secret and keeps it.
   */
  guest?: string;
  /** The game's own version, up to 64 bytes, for the server's `MayJoin` to see. */
  version?: string;
  /** To speak MessagePack, pass the `@msgpack/msgpack` module. */
  messagePack?: MessagePack;
  /** For Node before 22, pass the `ws` package's class. */
  WebSocket?: typeof WebSocket;
  /**
   * How long to keep trying to connect, and to wait for a reply. By default that is 45 seconds,
   * except that a client that has played keeps trying for 10 minutes.
   */
  patienceMs?: number;
  /** Told of each change. `rejoining` and `closed` come with their cause. */
  onStatus?(status: Status, cause?: Refusal): void;
  /** Called as each session begins, the first too, before any of its facts or state. Forget what older facts said. */
  onReset?(): void;
  /** Told when a published intent is refused. The default logs it. */
  onRefused?(refusal: Refusal): void;
}
