// Judges whether a welcomed socket still carries anything. It is given the time, and owns no timer.

import type { Welcome } from "./protocol.js";

/** `stalled` is worth telling the player, and `dead` is worth a new socket. */
export type Health = "well" | "stalled" | "dead";

const SILENT_PULSES = 1.75;
/** An intent is confirmed by the first ping after it arrives, so within a pulse and a round trip. */
const MAX_ROUND_TRIP_MS = 750;
const MIN_DEAD_MS = 5000;
const MIN_DEAD_PULSES = 3;

export class Watchdog {
  #pulseMs = 0;
  #welcomedAt = 0;
  #heardAt = 0;
  #confirmedAt = 0;
  #wellSince = 0;
  /** Never, for a server that does not know `alive`. */
  #aliveDueAt = Infinity;
  /** Sockets given up in a row. Each doubles the next one's time, or a large frame might never cross a slow link. */
  #deaths = 0;

  /** Begins to watch a new socket. */
  start(welcome: Welcome, now: number): void {
    this.#pulseMs = (welcome.pulse ?? welcome.heartbeat) * 1000;
    this.#welcomedAt = now;
    this.#heardAt = now;
    this.#confirmedAt = now;
    this.#wellSince = now;
    this.#aliveDueAt = welcome.pulse === undefined ? Infinity : now;
    this.notePing(now);
  }

  noteFrame(now: number): void {
    this.#heardAt = now;
  }

  noteConfirmation(now: number): void {
    this.#confirmedAt = now;
  }

  /** The answer to a ping shows the server that the client is alive, until the next ping is clearly late. */
  notePing(now: number): void {
    if (this.#aliveDueAt !== Infinity) {
      this.#aliveDueAt = now + 1.25 * this.#pulseMs;
    }
  }

  /** Returns true once a pulse while no ping comes. Send `alive` then. */
  takeAliveTurn(now: number): boolean {
    if (now < this.#aliveDueAt) {
      return false;
    }
    this.#aliveDueAt = now + this.#pulseMs;
    return true;
  }

  /** `oldestIntentAt` is when the oldest unconfirmed intent was published, if there is one. */
  check(now: number, oldestIntentAt: number | undefined): Health {
    const silence = now - this.#heardAt;
    const intentWait = now - Math.max(oldestIntentAt ?? now, this.#welcomedAt);
    // A link that is far behind, but still delivers intents, is not helped by a new socket.
    const blockage = Math.min(intentWait, now - this.#confirmedAt);
    const deadMs = Math.max(MIN_DEAD_MS, MIN_DEAD_PULSES * this.#pulseMs);

    if (Math.max(silence, blockage) >= deadMs * 2 ** this.#deaths) {
      this.#deaths += 1;
      return "dead";
    }
    if (silence >= SILENT_PULSES * this.#pulseMs || intentWait >= this.#pulseMs + MAX_ROUND_TRIP_MS) {
      this.#wellSince = now;
      return "stalled";
    }
    if (now - this.#wellSince >= deadMs) {
      this.#deaths = 0;
    }
    return "well";
  }
}
