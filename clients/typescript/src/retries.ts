// When and where to connect again, and when to give up. It is given the time, and owns no timer.

import type { Refusal } from "./refusal.js";

export const DEFAULT_PATIENCE_MS = 45_000;
/** Long enough for a restart, or a tunnel. */
const PATIENCE_AFTER_PLAYING_MS = 600_000;

const FIRST_DELAY_MS = 100;
const MAX_DELAY_MS = 3000;
/** A socket that is lost sooner than this after its welcome does not shorten the delay again. */
const STEADY_MS = 5000;

/** For a socket to open, and then again for each word from the server until the welcome. */
const STEP_MS = 5000;
/** Once this many attempts have run out of time, the link may only be slow, so the rest get twice as long. */
const QUICK_ATTEMPTS = 3;

/** A server that has the session, or that the client was sent to, gets this many attempts and this long to itself. */
const LOYAL_ATTEMPTS = 3;
const LOYAL_MS = 5000;

export class Retries {
  /** Where the client is connected, or tries next. */
  address: string;
  readonly #own: readonly string[];
  readonly #patienceMs: number | undefined;
  /** Those of its own addresses that it has not moved on from since the last welcome. */
  #untried: Set<string>;
  /** Set while the address is one to stay with through a few failures. */
  #loyalty: { attemptsLeft: number; until: number } | undefined;
  #welcomedAt: number | undefined;
  /** Unset while there is a welcomed socket. */
  #failingSince: number | undefined = 0;
  #delayMs = FIRST_DELAY_MS;
  #timeouts = 0;

  constructor(addresses: readonly string[], patienceMs: number | undefined) {
    if (addresses.length === 0) {
      throw new TypeError("the list of addresses is empty; give at least one");
    }
    this.#own = [...new Set(addresses)];
    this.#untried = new Set(addresses);
    this.#patienceMs = patienceMs;
    this.address = addresses[0];
  }

  get #hasPlayed(): boolean {
    return this.#welcomedAt !== undefined;
  }

  /** How long one step of an attempt may take. */
  timeLimit(): number {
    return this.#timeouts < QUICK_ATTEMPTS ? STEP_MS : 2 * STEP_MS;
  }

  noteTimeout(): void {
    this.#timeouts += 1;
  }

  noteWelcome(now: number): void {
    this.#welcomedAt = now;
    this.#failingSince = undefined;
    this.#timeouts = 0;
    this.#untried = new Set(this.#own);
  }

  /** Takes the loss of a socket, welcomed or not, and gives the time to wait before the next. */
  takeDelay(now: number): number {
    if (this.#failingSince === undefined) {
      this.#failingSince = now;
      if (now - (this.#welcomedAt ?? now) >= STEADY_MS) {
        this.#delayMs = FIRST_DELAY_MS;
      }
    }
    const delay = this.#delayMs;
    this.#delayMs = Math.min(2 * delay, MAX_DELAY_MS);
    // Spread out, so that a server's clients do not all come back at once.
    return delay * (0.5 + Math.random());
  }

  isOutOfPatience(now: number): boolean {
    const byDefault = this.#hasPlayed ? PATIENCE_AFTER_PLAYING_MS : DEFAULT_PATIENCE_MS;
    return this.#failingSince !== undefined && now - this.#failingSince >= (this.#patienceMs ?? byDefault);
  }

  /** Goes to an address, and stays with it through a few failures. */
  favour(address: string, now: number): void {
    this.address = address;
    this.#loyalty = { attemptsLeft: LOYAL_ATTEMPTS, until: now + LOYAL_MS };
  }

  /** Takes an attempt that got no answer. `home` is the server that has the session, which keeps its turn. */
  noteUnreachable(now: number, home: string | undefined): void {
    if (this.#loyalty !== undefined) {
      this.#loyalty.attemptsLeft -= 1;
      if (this.#loyalty.attemptsLeft > 0 || now < this.#loyalty.until) {
        return;
      }
    }
    this.moveOn(home);
  }

  /** Chooses where to join afresh after a goodbye. Returns false if the goodbye is final. */
  takeGoodbye(goodbye: Refusal, hadSession: boolean, now: number): boolean {
    switch (goodbye.code) {
      case "moved":
        this.#untried.delete(this.address);
        this.favour(goodbye.message, now);
        return true;
      case "expired":
      case "too_slow":
      case "flood":
        return true;
      case "timeout":
      case "not_ready":
      case "unavailable":
        if (!hadSession) {
          this.moveOn();
        }
        return true;
      case "shutdown":
        this.moveOn();
        return true;
      case "full":
        return this.#moveOnToFindRoom();
      default:
        return false;
    }
  }

  /** A newcomer is told at once when no server will have them. One who was playing waits for a place. */
  #moveOnToFindRoom(): boolean {
    this.moveOn();
    return this.#hasPlayed || this.#untried.size > 0;
  }

  /** Goes to the next address in turn. */
  moveOn(home?: string): void {
    const all = home === undefined || this.#own.includes(home) ? this.#own : [...this.#own, home];
    this.#loyalty = undefined;
    this.#untried.delete(this.address);
    this.address = all[(all.indexOf(this.address) + 1) % all.length];
  }
}
