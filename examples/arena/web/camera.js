// Which part of the map fills the window.

import { clamp } from "./movement.js";

/** @import { Layout, Pen, Point } from "./types" */

/** Every window shows about this much of the map, whatever its shape. */
const AREA = 1200 * 680;
const SMALLEST_SCALE = 0.66;
/** How far past the map's edge it may look, so that a fighter there is not under a panel or a thumb. */
const MARGIN = 240;
const EASE_MS = 90;

export class Camera {
  x = 0;
  y = 0;
  /** The screen's pixels for each unit of the map. */
  scale = 1;
  /** How much of the map is in view. */
  width = 0;
  height = 0;
  #movedAt = -Infinity;

  /** @type {(target: Point, layout: Layout, now: number) => void} */
  follow(target, layout, now) {
    this.scale = Math.max(Math.sqrt((innerWidth * innerHeight) / AREA), SMALLEST_SCALE);
    this.width = innerWidth / this.scale;
    this.height = innerHeight / this.scale;
    const share = 1 - Math.exp((this.#movedAt - now) / EASE_MS);
    this.#movedAt = now;
    this.x += (keepInside(target.x, this.width, layout.width) - this.x) * share;
    this.y += (keepInside(target.y, this.height, layout.height) - this.y) * share;
  }

  /** @param {Point} onScreen */
  toMap(onScreen) {
    return {
      x: this.x - this.width / 2 + onScreen.x / this.scale,
      y: this.y - this.height / 2 + onScreen.y / this.scale,
    };
  }

  /**
   * Has the pen draw in the map's coordinates.
   * @param {Pen} pen
   */
  aim(pen) {
    const zoom = pen.canvas.width / this.width;
    const corner = this.toMap({ x: 0, y: 0 });
    pen.setTransform(zoom, 0, 0, zoom, -corner.x * zoom, -corner.y * zoom);
  }
}

/** @type {(centre: number, view: number, map: number) => number} */
function keepInside(centre, view, map) {
  const slack = Math.max((map - view) / 2 + MARGIN, 0);
  return clamp(centre, map / 2 - slack, map / 2 + slack);
}
