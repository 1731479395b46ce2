// Puts a scene on the screen, from the floor up.

import { element } from "./dom.js";
import { drawEffects } from "./effects.js";
import { looks } from "./looks.js";
import { colourOf, disc, GOLD, line, moved, NIGHT } from "./paint.js";
import { drawFloor, drawFog, drawStars, drawWalls } from "./scenery.js";
import { drawCoin, drawFighter, drawShot } from "./sprites.js";

/** @import { Camera } from "./camera.js" */
/** @import { Pen, Scene } from "./types" */

const HURT_MS = 400;
/** More than this costs a phone's battery, and nobody can see it. */
const MAX_PIXEL_RATIO = 2;

const field = /** @type {HTMLCanvasElement} */ (element("#field"));
const radar = /** @type {HTMLCanvasElement} */ (element("#radar"));
const fieldPen = /** @type {Pen} */ (field.getContext("2d", { alpha: false }));
const radarPen = /** @type {Pen} */ (radar.getContext("2d"));

/** @type {(scene: Scene, camera: Camera) => void} */
export function draw(scene, camera) {
  fitToPage(field);
  fitToPage(radar);
  drawField(fieldPen, scene, camera);
  drawRadar(radarPen, scene);
  const hitAt = looks.get(scene.seat)?.hitAt ?? -Infinity;
  element("#hurt").style.opacity = String(Math.max(1 - (scene.now - hitAt) / HURT_MS, 0));
}

/** @param {HTMLCanvasElement} canvas */
function fitToPage(canvas) {
  const ratio = Math.min(devicePixelRatio, MAX_PIXEL_RATIO);
  const width = Math.round(canvas.clientWidth * ratio);
  const height = Math.round(canvas.clientHeight * ratio);
  if (canvas.width !== width || canvas.height !== height) {
    canvas.width = width;
    canvas.height = height;
  }
}

/** @type {(pen: Pen, scene: Scene, camera: Camera) => void} */
function drawField(pen, scene, camera) {
  pen.resetTransform();
  pen.fillStyle = NIGHT;
  pen.fillRect(0, 0, field.width, field.height);
  camera.aim(pen);
  drawStars(pen, camera);
  drawFloor(pen, scene.layout, camera);
  drawFog(pen, scene.layout, scene.me);
  drawSightLine(pen, scene);
  drawWalls(pen, scene.layout);
  for (const [id, coin] of scene.coins) {
    drawCoin(pen, id, coin, scene.now);
  }
  for (const shot of scene.shots) {
    drawShot(pen, shot);
  }
  for (const [seat, fighter] of scene.fighters) {
    const look = looks.get(seat);
    if (look) {
      drawFighter(pen, seat, fighter, look, scene);
    }
  }
  drawEffects(pen, scene.now);
}

/**
 * It marks the player's own fighter, and a thumb has no cursor to aim by.
 * @type {(pen: Pen, scene: Scene) => void}
 */
function drawSightLine(pen, { me, seat }) {
  if (me.health > 0) {
    pen.setLineDash([1, 12]);
    line(pen, moved(me, me.aim, 44), moved(me, me.aim, 170), 3, `${colourOf(seat)}90`);
    pen.setLineDash([]);
  }
}

/** @type {(pen: Pen, scene: Scene) => void} */
function drawRadar(pen, { layout, coins, fighters, seat: ownSeat }) {
  const zoom = radar.width / layout.width;
  pen.setTransform(zoom, 0, 0, zoom, 0, 0);
  pen.clearRect(0, 0, layout.width, layout.height);
  pen.fillStyle = "#5b70bd";
  for (const { left, top, right, bottom } of layout.walls) {
    pen.fillRect(left, top, right - left, bottom - top);
  }
  for (const coin of coins.values()) {
    disc(pen, coin.x, coin.y, 18, GOLD);
  }
  for (const [seat, fighter] of fighters) {
    if (seat === ownSeat) {
      disc(pen, fighter.x, fighter.y, 90, `${colourOf(seat)}40`);
    }
    if (fighter.health > 0) {
      disc(pen, fighter.x, fighter.y, 36, colourOf(seat));
    }
  }
}
