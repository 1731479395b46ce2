// Finds hits, deaths and pickups by comparing each drawn frame with the last, so that they show when they are drawn.

import { blast, floatText, sparks } from "./effects.js";
import { RADIUS } from "./movement.js";
import { colourOf, GOLD, moved } from "./paint.js";
import { isSolid } from "./shots.js";

/** @import { Fighter, Scene, Shot } from "./types" */

/**
 * What a fighter's picture needs, beyond its state.
 * @typedef {{ x: number, y: number, health: number, heading: number, seenSince: number, hitAt: number, firedAt: number }} Look
 */

/** As in `src/rules.rs`. */
const COIN_REACH = RADIUS + 12;
/** A coin that the server has not taken away in this time went to nobody after all. */
const PICKUP_PATIENCE_MS = 1000;

/**
 * By seat, for those in view.
 * @type {Map<number, Look>}
 */
export const looks = new Map();
/**
 * When the player walked over each coin.
 * @type {Map<number, number>}
 */
const pickups = new Map();
/**
 * The others' shots in the last frame.
 * @type {Map<number, Shot>}
 */
let lastShots = new Map();

/** @param {Scene} scene */
export function watchFighters({ fighters, now }) {
  for (const seat of looks.keys()) {
    if (!fighters.has(seat)) {
      looks.delete(seat);
    }
  }
  for (const [seat, fighter] of fighters) {
    const { x, y, health, aim } = fighter;
    const look = looks.get(seat) ?? { x, y, health, heading: aim, seenSince: now, hitAt: -Infinity, firedAt: -Infinity };
    looks.set(seat, look);
    if (health < look.health) {
      look.hitAt = now;
      sparks(fighter, colourOf(seat), 10, now, 60);
      if (health === 0) {
        blast(fighter, colourOf(seat), now);
      }
    }
    turnHull(look, fighter);
    Object.assign(look, { x, y, health });
  }
}

/**
 * The hull turns towards the way that it drives.
 * @type {(look: Look, fighter: Fighter) => void}
 */
function turnHull(look, fighter) {
  const distance = Math.hypot(fighter.x - look.x, fighter.y - look.y);
  const turn = Math.atan2(fighter.y - look.y, fighter.x - look.x) - look.heading;
  look.heading += Math.atan2(Math.sin(turn), Math.cos(turn)) * Math.min(distance / 20, 1);
}

/** @type {(shots: ReadonlyMap<number, Shot>, scene: Scene) => void} */
export function watchShots(shots, { layout, now }) {
  for (const [id, shot] of shots) {
    const shooter = looks.get(shot.by);
    if (!lastShots.has(id) && shooter && Math.hypot(shot.x - shooter.x, shot.y - shooter.y) < 3 * RADIUS) {
      shooter.firedAt = now;
    }
  }
  for (const [id, shot] of lastShots) {
    // One that has only gone out of sight leaves no sparks.
    if (!shots.has(id) && isSolid(moved(shot, shot.heading, 30), layout)) {
      sparks(shot, colourOf(shot.by), 5, now);
    }
  }
  lastShots = structuredClone(new Map(shots));
}

/**
 * Takes a coin out of the scene as the player reaches it, without waiting for the server.
 * @param {Scene} scene
 */
export function pickUpCoins({ coins, me, now }) {
  for (const [id, pickedAt] of pickups) {
    if (now > pickedAt + PICKUP_PATIENCE_MS) {
      pickups.delete(id);
    }
  }
  for (const [id, coin] of coins) {
    if (!pickups.has(id) && me.health > 0 && Math.hypot(coin.x - me.x, coin.y - me.y) < COIN_REACH) {
      pickups.set(id, now);
      sparks(coin, GOLD, 8, now);
      floatText(coin, "+1", GOLD, now);
    }
    if (pickups.has(id)) {
      coins.delete(id);
    }
  }
}
