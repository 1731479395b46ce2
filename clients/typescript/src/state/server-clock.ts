// Estimates the server's clock, and chooses how far behind it to draw.
// All times are in milliseconds. An offset is the local time less the server's.

import type { Moment } from "./group.js";

/** How many frames' delays are weighed. */
const WINDOW = 64;
/** The drawing waits for this share of frames. */
const ON_TIME = 0.95;
/** It never waits longer than this for jitter, so one stall does not leave it far behind. */
const LONGEST_JITTER = 500;
/** A frame that is this much later than the last has met a stall, which counts once and is not jitter. */
const STALL_MS = 150;
/** To reach a new delay, it runs this much faster or slower. */
const SLEW = 0.1;
/** Clocks drift and servers pause, so where frames are rare, only the last few tell the time. */
const FRESH_MS = 30_000;
const MIN_FRESH_FRAMES = 3;

export class ServerClock {
  /** The server's time that was last drawn. */
  shown = 0;
  readonly #offsets = new Float64Array(WINDOW);
  readonly #arrivals = new Float64Array(WINDOW);
  #frames = 0;
  #interval = 0;
  #lastOffset = Infinity;
  /** Whether the frames that a stall held up are still coming. */
  #isCatchingUp = false;
  /** Worked out when it is first needed after a frame. */
  #wantedOffset: number | undefined;
  #drawnOffset = Infinity;
  #drawnAt = 0;

  record(moment: Moment, now: number): void {
    const offset = now - moment.time;
    const lateness = offset - this.#lastOffset;
    this.#lastOffset = offset;
    if (this.#isCatchingUp && lateness < -moment.interval / 2) {
      return;
    }
    this.#isCatchingUp = lateness > STALL_MS;
    this.#offsets[this.#frames % WINDOW] = offset;
    this.#arrivals[this.#frames % WINDOW] = now;
    this.#frames += 1;
    this.#interval = moment.interval;
    this.#wantedOffset = undefined;
  }

  /** Gives the server's time to draw at `now`. It never goes back. */
  advance(now: number): number {
    if (this.#frames === 0) {
      return 0;
    }
    this.#wantedOffset ??= this.#findWantedOffset();
    const gap = this.#wantedOffset - this.#drawnOffset;
    if (Math.abs(gap) > 2 * LONGEST_JITTER) {
      this.#drawnOffset = this.#wantedOffset;
    } else {
      const most = Math.max(now - this.#drawnAt, 0) * SLEW;
      this.#drawnOffset += Math.min(Math.max(gap, -most), most);
    }
    this.#drawnAt = now;
    this.shown = Math.max(this.shown, now - this.#drawnOffset);
    return this.shown;
  }

  /** The server's time at `now`, as of the quickest recent frame. */
  serverTime(now: number): number {
    const newest = this.#frames - 1;
    let least = Infinity;
    for (let age = 0; age < Math.min(this.#frames, WINDOW); age++) {
      const index = (newest - age) % WINDOW;
      if (age >= MIN_FRESH_FRAMES && this.#arrivals[newest % WINDOW] - this.#arrivals[index] > FRESH_MS) {
        break;
      }
      least = Math.min(least, this.#offsets[index]);
    }
    return Math.max(now - least, 0);
  }

  #findWantedOffset(): number {
    const sorted = this.#offsets.slice(0, this.#frames).sort();
    const jitter = sorted[Math.floor(sorted.length * ON_TIME)] - sorted[0];
    // One interval more, so that the next frame has come by the time that it is needed.
    return sorted[0] + Math.min(jitter, LONGEST_JITTER) + this.#interval;
  }
}
