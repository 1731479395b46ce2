// Sparks, blasts and floating text. Nothing here changes the game.

import { glow, line, moved, ring, TURN } from "./paint.js";

/** @import { Pen, Point } from "./types" */

/**
 * `draw` is told how far along it is, from 0 to 1.
 * @type {{ from: number, lifeMs: number, draw: (pen: Pen, age: number) => void }[]}
 */
let effects = [];

/** @param {number} age */
function easeOut(age) {
  return 1 - (1 - age) ** 3;
}

/** @type {(at: Point, colour: string, count: number, now: number, reach?: number) => void} */
export function sparks({ x, y }, colour, count, now, reach = 46) {
  for (let index = 0; index < count; index++) {
    const heading = Math.random() * TURN;
    const distance = reach * (0.4 + 0.6 * Math.random());
    effects.push({
      from: now,
      lifeMs: 220 + distance * 4,
      draw(pen, age) {
        const head = moved({ x, y }, heading, distance * easeOut(age));
        line(pen, head, moved(head, heading, -10 * (1 - age)), 3, colour);
      },
    });
  }
}

/** @type {(at: Point, colour: string, now: number) => void} */
export function blast({ x, y }, colour, now) {
  sparks({ x, y }, colour, 22, now, 130);
  sparks({ x, y }, "#ffffff", 10, now, 80);
  effects.push({
    from: now,
    lifeMs: 600,
    draw(pen, age) {
      glow(pen, { x, y }, 150, colour, 1 - age);
      ring(pen, x, y, 20 + 80 * easeOut(age), 9 * (1 - age), colour);
    },
  });
}

/** @type {(at: Point, text: string, colour: string, now: number) => void} */
export function floatText({ x, y }, text, colour, now) {
  effects.push({
    from: now,
    lifeMs: 800,
    draw(pen, age) {
      pen.font = "900 20px system-ui, sans-serif";
      pen.textAlign = "center";
      pen.fillStyle = colour;
      pen.fillText(text, x, y - 20 - 36 * easeOut(age));
    },
  });
}

/** @type {(pen: Pen, now: number) => void} */
export function drawEffects(pen, now) {
  effects = effects.filter((effect) => now < effect.from + effect.lifeMs);
  for (const effect of effects) {
    const age = (now - effect.from) / effect.lifeMs;
    pen.globalAlpha = 1 - age * age;
    effect.draw(pen, age);
  }
  pen.globalAlpha = 1;
}
