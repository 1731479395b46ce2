// The player's own shots. They leave the barrel at once, and fly among the others as those are drawn.
// The server rewinds to the same picture, so what is seen to hit does hit. Only the server takes health away.

import { sparks } from "./effects.js";
import { RADIUS } from "./movement.js";
import { colourOf } from "./paint.js";

/** @import { Layout, Point, Scene, Shot } from "./types" */

// As in `src/shots.rs`, at 30 ticks a second.
const SPEED_PER_MS = (24 * 30) / 1000;
const RANGE = 24 * 28;
const REACH = RADIUS + 4;
const BARREL = 30;
/** A slow frame is flown in hops of this length, so that a shot cannot jump a wall. */
const HOP = 8;

/** @type {{ shot: Shot, firedAt: number, flown: number }[]} */
let flights = [];

/** @param {Scene} scene */
export function fire({ me, seat, now }) {
  flights.push({ shot: { x: me.x, y: me.y, heading: me.aim, by: seat }, firedAt: now, flown: 0 });
}

/**
 * Moves them on, and gives those that are still in the air.
 * @param {Scene} scene
 */
export function flyOwnShots(scene) {
  const survivors = [];
  for (const flight of flights) {
    if (fly(flight, scene)) {
      survivors.push(flight);
    }
  }
  flights = survivors;
  // One that is still inside the barrel is not drawn.
  return flights.filter((flight) => flight.flown > BARREL).map((flight) => flight.shot);
}

/**
 * Returns whether it flies on.
 * @type {(flight: (typeof flights)[number], scene: Scene) => boolean}
 */
function fly(flight, scene) {
  const { shot } = flight;
  const due = Math.min((scene.now - flight.firedAt) * SPEED_PER_MS, RANGE);
  while (flight.flown < due) {
    const hop = Math.min(due - flight.flown, HOP);
    flight.flown += hop;
    shot.x += Math.cos(shot.heading) * hop;
    shot.y += Math.sin(shot.heading) * hop;
    if (isSolid(shot, scene.layout) || touchesRival(shot, scene)) {
      sparks(shot, colourOf(shot.by), 6, scene.now);
      return false;
    }
  }
  return due < RANGE;
}

/** @type {(point: Point, layout: Layout) => boolean} */
export function isSolid({ x, y }, layout) {
  const isOffMap = x < 0 || y < 0 || x > layout.width || y > layout.height;
  return isOffMap || layout.walls.some((wall) => x >= wall.left && x <= wall.right && y >= wall.top && y <= wall.bottom);
}

/** @type {(shot: Shot, scene: Scene) => boolean} */
function touchesRival(shot, scene) {
  for (const [seat, fighter] of scene.fighters) {
    if (seat !== shot.by && fighter.health > 0 && Math.hypot(fighter.x - shot.x, fighter.y - shot.y) < REACH) {
      return true;
    }
  }
  return false;
}
