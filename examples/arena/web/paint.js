// The palette, and the strokes that everything is drawn with.

/** @import { Pen, Point } from "./types" */

export const TURN = 2 * Math.PI;
export const NIGHT = "#090b1a";
export const GOLD = "#ffd257";
const SEAT_COLOURS = ["#3df5c8", "#ff5d8f", "#ff9f45", "#62b6ff", "#c08bff", "#b8f04a", "#ff5a4d", "#f2f0ff"];

/**
 * A fighter, its shots and its name all have their seat's colour.
 * @param {number} seat
 */
export function colourOf(seat) {
  return SEAT_COLOURS[seat % SEAT_COLOURS.length];
}

/** @type {(pen: Pen, x: number, y: number, radius: number, colour: string) => void} */
export function disc(pen, x, y, radius, colour) {
  pen.fillStyle = colour;
  pen.beginPath();
  pen.arc(x, y, radius, 0, TURN);
  pen.fill();
}

/** @type {(pen: Pen, x: number, y: number, radius: number, width: number, colour: string) => void} */
export function ring(pen, x, y, radius, width, colour) {
  pen.strokeStyle = colour;
  pen.lineWidth = width;
  pen.beginPath();
  pen.arc(x, y, radius, 0, TURN);
  pen.stroke();
}

/** @type {(pen: Pen, from: Point, to: Point, width: number, colour: string | CanvasGradient) => void} */
export function line(pen, from, to, width, colour) {
  pen.strokeStyle = colour;
  pen.lineWidth = width;
  pen.lineCap = "round";
  pen.beginPath();
  pen.moveTo(from.x, from.y);
  pen.lineTo(to.x, to.y);
  pen.stroke();
}

/** @type {(point: Point, heading: number, distance: number) => Point} */
export function moved({ x, y }, heading, distance) {
  return { x: x + Math.cos(heading) * distance, y: y + Math.sin(heading) * distance };
}

/**
 * A soft spot of each colour is painted once, since a canvas's own blur is slow.
 * @type {Map<string, HTMLCanvasElement>}
 */
const spots = new Map();

/** @param {string} colour */
function paintSpot(colour) {
  const spot = document.createElement("canvas");
  spot.width = 96;
  spot.height = 96;
  const pen = /** @type {Pen} */ (spot.getContext("2d"));
  const gradient = pen.createRadialGradient(48, 48, 0, 48, 48, 48);
  gradient.addColorStop(0, colour);
  gradient.addColorStop(0.35, `${colour}55`);
  gradient.addColorStop(1, `${colour}00`);
  pen.fillStyle = gradient;
  pen.fillRect(0, 0, 96, 96);
  return spot;
}

/**
 * Adds light.
 * @type {(pen: Pen, at: Point, radius: number, colour: string, strength: number) => void}
 */
export function glow(pen, { x, y }, radius, colour, strength) {
  const spot = spots.get(colour) ?? paintSpot(colour);
  spots.set(colour, spot);
  pen.save();
  pen.globalCompositeOperation = "lighter";
  pen.globalAlpha *= strength;
  pen.drawImage(spot, x - radius, y - radius, 2 * radius, 2 * radius);
  pen.restore();
}
