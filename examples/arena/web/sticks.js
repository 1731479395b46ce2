// A stick for one thumb. It appears wherever the thumb lands in its half of the screen.

import { element } from "./dom.js";

/** How far the thumb moves for full speed, in pixels. */
const THROW = 46;
/** A thumb that has moved less than this share of that is at rest. */
const DEAD_ZONE = 0.2;

export class Stick {
  /** Each from -1 to 1. */
  x = 0;
  y = 0;
  #base;
  /**
   * Where the thumb landed.
   * @type {PointerEvent | undefined}
   */
  #landing;

  /** @param {string} selector */
  constructor(selector) {
    this.#base = element(selector);
    addEventListener("pointermove", (event) => {
      if (event.pointerId === this.#landing?.pointerId) {
        this.#tilt(event.clientX - this.#landing.clientX, event.clientY - this.#landing.clientY);
      }
    });
    // The browser cancels a touch that it takes for itself, and then sends no `pointerup`.
    for (const name of /** @type {const} */ (["pointerup", "pointercancel"])) {
      addEventListener(name, (event) => {
        if (event.pointerId === this.#landing?.pointerId) {
          this.release();
        }
      });
    }
  }

  get isTilted() {
    return this.x !== 0 || this.y !== 0;
  }

  get heading() {
    return Math.atan2(this.y, this.x);
  }

  /** @param {PointerEvent} event */
  grab(event) {
    if (this.#landing) {
      return;
    }
    this.#landing = event;
    this.#base.classList.add("held");
    this.#base.style.left = `${event.clientX}px`;
    this.#base.style.top = `${event.clientY}px`;
  }

  release() {
    this.#landing = undefined;
    this.#tilt(0, 0);
    this.#base.classList.remove("held");
    this.#base.style.left = "";
    this.#base.style.top = "";
  }

  /** @type {(right: number, down: number) => void} */
  #tilt(right, down) {
    const distance = Math.hypot(right, down);
    const isAtRest = distance < THROW * DEAD_ZONE;
    this.x = isAtRest ? 0 : right / Math.max(distance, THROW);
    this.y = isAtRest ? 0 : down / Math.max(distance, THROW);
    this.#base.style.setProperty("--x", `${this.x * THROW}px`);
    this.#base.style.setProperty("--y", `${this.y * THROW}px`);
  }
}
