// The floor, the walls, and the dark where the player cannot see.

import { NIGHT, ring, TURN } from "./paint.js";

/** @import { Camera } from "./camera.js" */
/** @import { Layout, Pen, Point, Wall } from "./types" */

const TILE = 100;
const TILE_COLOURS = ["#2c3868", "#2f3c6f", "#2a3562", "#313e73", "#2d396a"];
const PAINT = "#7fa2ff2e";
/** How tall a wall looks. */
const RISE = 14;
const PANEL = 40;
const STEEL = { edge: "#8fd8ff", top: "#46599f", panel: "#35447f", side: "#161d44" };
const CRATE = { edge: "#ffc27a", top: "#b4633c", panel: "#8e4730", side: "#3d1f24" };
/**
 * Strokes round the map, as a width and a colour.
 * @type {[number, string][]}
 */
const FENCE = [
  [26, "#ff5d8f14"],
  [12, "#ff5d8f30"],
  [4, "#ff7aa5"],
];
const STARS = 160;

/**
 * The same number from 0 to 1 for the same two, so that a tile or a star looks the same in each frame.
 * @type {(a: number, b: number) => number}
 */
function scramble(a, b) {
  return Math.abs(Math.sin(a * 12.9898 + b * 78.233) * 43758) % 1;
}

/**
 * What lies beyond the fence. It moves slowly, and so seems far below.
 * @type {(pen: Pen, camera: Camera) => void}
 */
export function drawStars(pen, camera) {
  const corner = camera.toMap({ x: 0, y: 0 });
  pen.fillStyle = "#a9bcff90";
  for (let star = 0; star < STARS; star++) {
    const nearness = scramble(star, 3);
    const across = scramble(star, 1) - (camera.x * nearness) / 5000;
    const down = scramble(star, 2) - (camera.y * nearness) / 5000;
    const size = 1 + 1.5 * nearness;
    pen.fillRect(corner.x + ((across + 1) % 1) * camera.width, corner.y + ((down + 1) % 1) * camera.height, size, size);
  }
}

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
  const variety = Math.floor(scramble(x, y) * 1000);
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

/**
 * The server sends nothing from the places that this darkens.
 * @type {(pen: Pen, layout: Layout, eye: Point) => void}
 */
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

/** @type {(pen: Pen, layout: Layout) => void} */
export function drawWalls(pen, layout) {
  const isCrate = (/** @type {Wall} */ wall) => wall.right - wall.left === wall.bottom - wall.top;
  drawBlocks(pen, layout.walls.filter((wall) => !isCrate(wall)), STEEL);
  drawBlocks(pen, layout.walls.filter(isCrate), CRATE);

  for (const [width, colour] of FENCE) {
    pen.lineWidth = width;
    pen.strokeStyle = colour;
    pen.strokeRect(-2, -2, layout.width + 4, layout.height + 4);
  }
}

/** @type {(pen: Pen, walls: Wall[], colours: typeof STEEL) => void} */
function drawBlocks(pen, walls, colours) {
  /**
   * Each coat goes on all of them, so that those which touch look like one.
   * @type {(colour: string, spread: number, rise: number) => void}
   */
  const coat = (colour, spread, rise) => {
    pen.fillStyle = colour;
    pen.beginPath();
    for (const { left, top, right, bottom } of walls) {
      pen.rect(left - spread, top - spread - rise, right - left + 2 * spread, bottom - top + 2 * spread);
    }
    pen.fill();
  };
  coat(`${colours.edge}0d`, 13, 2);
  coat(`${colours.edge}14`, 7, 2);
  coat(colours.top, 2, 0);
  coat(colours.side, 2, 2);
  coat(colours.edge, 2, RISE);
  coat(colours.top, 0, RISE);

  pen.fillStyle = colours.panel;
  for (const { left, top, right, bottom } of walls) {
    for (let x = left; x + PANEL <= right; x += PANEL) {
      for (let y = top; y + PANEL <= bottom; y += PANEL) {
        pen.fillRect(x + 7, y + 7 - RISE, PANEL - 14, PANEL - 14);
      }
    }
  }
}
