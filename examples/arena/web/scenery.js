// The floor, the walls, and the dark where the player cannot see.

import { NIGHT, ring, TURN } from "./paint.js";

/** @import { Camera } from "./camera.js" */
/** @import { Layout, Pen, Point, Wall } from "./types" */

const TILE = 100;
const TILE_COLOURS = ["#2c3868", "#2f3c6f", "#2a3562", "#313e73", "#2d396a"];
const PAINT = "#7fa2ff2e";
/** How tall a wall looks. */
const RISE = 14;

/** @type {(pen: Pen, layout: Layout, camera: Camera) => void} */
export function drawFloor(pen, layout, camera) {
  pen.fillStyle = "#1c2448";
  pen.fillRect(0, 0, layout.width, layout.height);
  for (let x = 0; x < layout.width; x += TILE) {
    for (let y = 0; y < layout.height; y += TILE) {
      const isInView = Math.abs(x - camera.x) < camera.width / 2 + TILE && Math.abs(y - camera.y) < camera.height / 2 + TILE;
      if (isInView) {
        drawTile(pen, x, y);
      }
    }
  }
  drawMarkings(pen, layout);
}

/** @type {(pen: Pen, x: number, y: number) => void} */
function drawTile(pen, x, y) {
  // Any scramble of its place will do, so long as a tile looks the same in each frame.
  const variety = Math.floor(Math.abs(Math.sin(x * 12.9898 + y * 78.233)) * 43758);
  pen.fillStyle = TILE_COLOURS[variety % TILE_COLOURS.length];
  pen.fillRect(x + 1, y + 1, TILE - 2, TILE - 2);
  pen.fillStyle = "#ffffff0c";
  pen.fillRect(x + 1, y + 1, TILE - 2, 2);
  pen.fillStyle = "#1c244899";
  for (const across of [7, TILE - 10]) {
    pen.fillRect(x + across, y + 7, 3, 3);
    pen.fillRect(x + across, y + TILE - 10, 3, 3);
  }
  if (variety % 11 === 0) {
    for (let slat = 0; slat < 5; slat++) {
      pen.fillRect(x + 26, y + 28 + slat * 10, 48, 4);
    }
  }
}

/** @type {(pen: Pen, layout: Layout) => void} */
function drawMarkings(pen, { width, height }) {
  const x = width / 2;
  const y = height / 2;
  ring(pen, x, y, 150, 8, PAINT);
  pen.setLineDash([(128 * TURN) / 48]);
  pen.lineCap = "butt";
  ring(pen, x, y, 128, 14, PAINT);
  pen.fillStyle = PAINT;
  pen.font = "italic 900 54px system-ui, sans-serif";
  pen.textAlign = "center";
  pen.textBaseline = "middle";
  pen.fillText("ARENA", x, y + 2);

  pen.setLineDash([36, 24]);
  pen.lineWidth = 5;
  pen.strokeRect(380, 350, width - 760, height - 700);
  pen.setLineDash([26]);
  pen.lineWidth = 12;
  pen.strokeStyle = "#ffd25738";
  pen.strokeRect(14, 14, width - 28, height - 28);
  pen.setLineDash([]);
}

/** The server sends nothing from the places that this darkens. @type {(pen: Pen, layout: Layout, eye: Point) => void} */
export function drawFog(pen, layout, eye) {
  pen.save();
  pen.beginPath();
  pen.rect(0, 0, layout.width, layout.height);
  pen.clip();

  const lamp = pen.createRadialGradient(eye.x, eye.y, 0, eye.x, eye.y, layout.sight);
  lamp.addColorStop(0, "#a8d4ff48");
  lamp.addColorStop(0.55, "#6f8dff14");
  lamp.addColorStop(0.85, `${NIGHT}30`);
  lamp.addColorStop(1, `${NIGHT}90`);
  pen.fillStyle = lamp;
  pen.fill();

  // As one path, the shadows are no darker where they overlap.
  pen.beginPath();
  for (const wall of layout.walls) {
    traceShadow(pen, wall, eye, layout.width + layout.height);
  }
  pen.fillStyle = `${NIGHT}a8`;
  pen.fill();
  pen.restore();
}

/** @type {(pen: Pen, wall: Wall, eye: Point, reach: number) => void} */
function traceShadow(pen, { left, top, right, bottom }, eye, reach) {
  const corners = [
    { x: left, y: top },
    { x: right, y: top },
    { x: right, y: bottom },
    { x: left, y: bottom },
  ];
  const facesAway = [eye.y > top, eye.x < right, eye.y < bottom, eye.x > left];
  for (const [side, from] of corners.entries()) {
    if (facesAway[side]) {
      const to = corners[(side + 1) % corners.length];
      pen.moveTo(from.x, from.y);
      for (const corner of [from, to]) {
        const stretch = reach / Math.hypot(corner.x - eye.x, corner.y - eye.y);
        pen.lineTo(corner.x + (corner.x - eye.x) * stretch, corner.y + (corner.y - eye.y) * stretch);
      }
      pen.lineTo(to.x, to.y);
      pen.closePath();
    }
  }
}

/** Each coat goes on all the walls before the next, so that those which touch look like one. @type {(pen: Pen, layout: Layout) => void} */
export function drawWalls(pen, layout) {
  /** @type {(colour: string | CanvasGradient, inset: number, rise: number) => void} */
  const coat = (colour, inset, rise) => {
    pen.fillStyle = colour;
    pen.beginPath();
    for (const { left, top, right, bottom } of layout.walls) {
      pen.rect(left + inset, top + inset - rise, right - left - 2 * inset, bottom - top - 2 * inset);
    }
    pen.fill();
  };
  coat("#59c8ff0d", -13, 2);
  coat("#59c8ff14", -7, 2);
  coat("#2f7fd0", -2, 0);
  coat("#141b3d", -2, 2);
  coat("#1d2755", -2, RISE / 2);
  coat("#8fd8ff", -2, RISE);
  coat("#46599f", 0, RISE);

  pen.fillStyle = "#35447f";
  for (const { left, top, right, bottom } of layout.walls) {
    for (let x = left; x + 40 <= right; x += 40) {
      for (let y = top; y + 40 <= bottom; y += 40) {
        pen.fillRect(x + 7, y + 7 - RISE, 26, 26);
      }
    }
  }

  for (const [width, colour] of /** @type {const} */ ([[26, "#ff5d8f14"], [12, "#ff5d8f30"], [4, "#ff7aa5"]])) {
    pen.lineWidth = width;
    pen.strokeStyle = colour;
    pen.strokeRect(-2, -2, layout.width + 4, layout.height + 4);
  }
}
