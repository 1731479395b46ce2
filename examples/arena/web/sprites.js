// Fighters, shots and coins.

import { RADIUS } from "./movement.js";
import { colourOf, disc, glow, GOLD, line, moved, NIGHT, ring } from "./paint.js";

/** @import { Look } from "./looks.js" */
/** @import { Fighter, Pen, Point, Scene, Shot } from "./types" */

const FULL_HEALTH = 3;
const FADE_IN_MS = 120;
const FLASH_MS = 220;
const RECOIL_MS = 130;
const HULL = "#151a36";

/** @type {(pen: Pen, seat: number, fighter: Fighter, look: Look, scene: Scene) => void} */
export function drawFighter(pen, seat, fighter, look, scene) {
  const colour = colourOf(seat);
  pen.save();
  pen.translate(fighter.x, fighter.y);
  pen.globalAlpha = Math.min((scene.now - look.seenSince) / FADE_IN_MS, 1);
  if (fighter.health === 0) {
    drawWreck(pen, colour);
  } else {
    const flash = Math.max(1 - (scene.now - look.hitAt) / FLASH_MS, 0);
    const recoil = Math.max(1 - (scene.now - look.firedAt) / RECOIL_MS, 0);
    glow(pen, { x: 0, y: 0 }, 62, colour, 0.45);
    disc(pen, 2, 6, RADIUS + 3, `${NIGHT}70`);
    drawHull(pen, look.heading, colour);
    drawTurret(pen, fighter.aim, colour, recoil);
    if (flash > 0) {
      glow(pen, { x: 0, y: 0 }, 70, "#ffffff", flash);
      disc(pen, 0, 0, RADIUS + 2, `rgba(255, 255, 255, ${flash})`);
    }
    if (fighter.is_shielded) {
      disc(pen, 0, 0, RADIUS + 12, `${colour}22`);
      ring(pen, 0, 0, RADIUS + 12 + Math.sin(scene.now / 110), 2, `${colour}cc`);
    }
    drawLabel(pen, scene.standings.get(seat)?.name ?? "", fighter.health, colour);
  }
  pen.restore();
}

/** @type {(pen: Pen, x: number, y: number, width: number, height: number, corner: number, colour: string) => void} */
function plate(pen, x, y, width, height, corner, colour) {
  pen.fillStyle = colour;
  pen.beginPath();
  pen.roundRect(x, y, width, height, corner);
  pen.fill();
}

/** @type {(pen: Pen, heading: number, colour: string) => void} */
function drawHull(pen, heading, colour) {
  pen.save();
  pen.rotate(heading);
  for (const y of [-19, 10]) {
    plate(pen, -18, y, 36, 9, 4, HULL);
    pen.fillStyle = "#5a68a8";
    for (let x = -13; x <= 12; x += 6) {
      pen.fillRect(x, y + 2, 2, 5);
    }
  }
  plate(pen, -17, -14, 34, 28, 8, HULL);
  plate(pen, -15, -12, 30, 24, 7, colour);
  plate(pen, -15, -12, 8, 24, 4, `${NIGHT}50`);
  pen.restore();
}

/** @type {(pen: Pen, aim: number, colour: string, recoil: number) => void} */
function drawTurret(pen, aim, colour, recoil) {
  pen.save();
  pen.rotate(aim);
  pen.translate(-5 * recoil, 0);
  plate(pen, 0, -5, 31, 10, 3, HULL);
  plate(pen, 0, -3, 29, 6, 2, "#e6ecff");
  plate(pen, 23, -3, 6, 6, 1, colour);
  disc(pen, 0, 0, 10.5, HULL);
  disc(pen, 0, 0, 7, colour);
  disc(pen, 1.5, -1.5, 3, "#ffffffcc");
  if (recoil > 0) {
    glow(pen, { x: 38, y: 0 }, 36, colour, recoil);
    disc(pen, 37, 0, 6 * recoil, "#ffffff");
  }
  pen.restore();
}

/** @type {(pen: Pen, colour: string) => void} */
function drawWreck(pen, colour) {
  disc(pen, 0, 0, RADIUS + 8, `${NIGHT}50`);
  disc(pen, 0, 0, RADIUS - 2, `${NIGHT}90`);
  line(pen, { x: -7, y: -7 }, { x: 7, y: 7 }, 4, `${colour}aa`);
  line(pen, { x: -7, y: 7 }, { x: 7, y: -7 }, 4, `${colour}aa`);
}

/** @type {(pen: Pen, name: string, health: number, colour: string) => void} */
function drawLabel(pen, name, health, colour) {
  plate(pen, -21, -37, 42, 8, 4, `${NIGHT}c0`);
  for (let pip = 0; pip < FULL_HEALTH; pip++) {
    plate(pen, -19 + pip * 13, -35, 12, 4, 2, pip < health ? colour : "#ffffff28");
  }
  pen.font = "700 13px system-ui, sans-serif";
  pen.textAlign = "center";
  pen.textBaseline = "alphabetic";
  pen.lineWidth = 3;
  pen.lineJoin = "round";
  pen.strokeStyle = `${NIGHT}c0`;
  pen.strokeText(name, 0, -43);
  pen.fillStyle = "#ffffff";
  pen.fillText(name, 0, -43);
}

/** @type {(pen: Pen, shot: Shot) => void} */
export function drawShot(pen, shot) {
  const colour = colourOf(shot.by);
  const tail = moved(shot, shot.heading, -44);
  const trail = pen.createLinearGradient(shot.x, shot.y, tail.x, tail.y);
  trail.addColorStop(0, colour);
  trail.addColorStop(1, `${colour}00`);
  glow(pen, shot, 34, colour, 0.8);
  line(pen, shot, tail, 7, trail);
  line(pen, shot, moved(shot, shot.heading, -11), 3.5, "#ffffff");
}

/** @type {(pen: Pen, id: number, coin: Point, now: number) => void} */
export function drawCoin(pen, id, coin, now) {
  const phase = now / 320 + id;
  glow(pen, coin, 34, GOLD, 0.45);
  pen.save();
  pen.translate(coin.x, coin.y + 2 * Math.sin(phase / 1.3));
  pen.scale(0.35 + 0.65 * Math.abs(Math.cos(phase)), 1);
  disc(pen, 0, 0, 11, "#b9791a");
  disc(pen, 0, -1, 10, GOLD);
  ring(pen, 0, -1, 6.5, 1.5, "#c98d24");
  plate(pen, -1.25, -4.5, 2.5, 7, 1, "#fff6d6");
  pen.restore();
}
