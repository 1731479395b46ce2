// A clock that stops while the page does: in a frozen tab, a laptop's sleep or a long frame.

/** How often the clock must be read while the page runs. */
export const TICK_MS = 200;
/** A longer gap between two readings was a pause. */
const MAX_STEP_MS = 2 * TICK_MS;

export class Clock {
  #lastReading = performance.now();
  #elapsed = 0;

  /** The milliseconds for which the page has been running. */
  now(): number {
    const reading = performance.now();
    this.#elapsed += Math.min(reading - this.#lastReading, MAX_STEP_MS);
    this.#lastReading = reading;
    return this.#elapsed;
  }
}
