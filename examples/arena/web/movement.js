// What one input does to a fighter. This is `src/movement.rs` line for line, and a test holds the two together.

/** @import { Fighter, Layout, Steer, Wall } from "./types" */

export const RADIUS = 18;
const STRIDE = 8;
const RELOAD = 9;

/** @type {(fighter: Fighter, steer: Steer, layout: Layout) => void} */
export function step(fighter, steer, layout) {
  if (fighter.health === 0) {
    return;
  }
  walk(fighter, steer, layout);
  fighter.aim = steer.aim;
  fighter.reload = Math.max((fighter.reload ?? 0) - 1, 0);
  if (steer.fire && fighter.reload === 0) {
    fighter.reload = RELOAD;
    fighter.fired = (fighter.fired ?? 0) + 1;
  }
}

/** @type {(fighter: Fighter, steer: Steer, layout: Layout) => void} */
function walk(fighter, steer, layout) {
  const stride = STRIDE / Math.max(length(steer.x, steer.y), 1);
  fighter.x += steer.x * stride;
  fighter.y += steer.y * stride;
  for (const wall of layout.walls) {
    pushOut(fighter, wall);
  }
  fighter.x = snap(clamp(fighter.x, RADIUS, layout.width - RADIUS));
  fighter.y = snap(clamp(fighter.y, RADIUS, layout.height - RADIUS));
}

/** @type {(fighter: Fighter, wall: Wall) => void} */
function pushOut(fighter, wall) {
  const nearestX = clamp(fighter.x, wall.left, wall.right);
  const nearestY = clamp(fighter.y, wall.top, wall.bottom);
  const awayX = fighter.x - nearestX;
  const awayY = fighter.y - nearestY;
  const distance = length(awayX, awayY);
  if (distance > 0 && distance < RADIUS) {
    fighter.x = nearestX + (awayX * RADIUS) / distance;
    fighter.y = nearestY + (awayY * RADIUS) / distance;
  }
}

/**
 * `Math.hypot` may round differently from one engine to the next.
 * @type {(x: number, y: number) => number}
 */
function length(x, y) {
  return Math.sqrt(x * x + y * y);
}

/** @param {number} coordinate */
function snap(coordinate) {
  return Math.round(coordinate * 4) / 4;
}

/** @type {(value: number, least: number, most: number) => number} */
export function clamp(value, least, most) {
  return Math.min(Math.max(value, least), most);
}
