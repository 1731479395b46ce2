// Turns keys, the mouse and two thumbs into what the fighter should do.

import { element } from "./dom.js";
import { Stick } from "./sticks.js";

/** @import { Camera } from "./camera.js" */
/** @import { Point } from "./types" */

const LEFT = ["KeyA", "ArrowLeft"];
const RIGHT = ["KeyD", "ArrowRight"];
const UP = ["KeyW", "ArrowUp"];
const DOWN = ["KeyS", "ArrowDown"];
const GAME_KEYS = new Set([...LEFT, ...RIGHT, ...UP, ...DOWN]);

/** @type {Set<string>} */
const keys = new Set();
const walkStick = new Stick("#walk-stick");
const aimStick = new Stick("#aim-stick");
/**
 * Where the mouse is on the screen, unless the player is using their thumbs.
 * @type {Point | undefined}
 */
let mouse;
let aim = 0;
let isButtonDown = false;
/** A click can begin and end between two inputs, so it is kept until it has fired. */
let isShotOwed = false;

addEventListener("keydown", (event) => {
  const isShortcut = event.ctrlKey || event.metaKey || event.altKey;
  if (GAME_KEYS.has(event.code) && !isShortcut && !(event.target instanceof HTMLInputElement)) {
    event.preventDefault();
    keys.add(event.code);
  }
});
addEventListener("keyup", (event) => keys.delete(event.code));

element("#field").addEventListener("contextmenu", (event) => event.preventDefault());
element("#field").addEventListener("pointerdown", (event) => {
  document.body.classList.toggle("touch", event.pointerType === "touch");
  if (event.pointerType === "touch") {
    mouse = undefined;
    const stick = event.clientX < innerWidth / 2 ? walkStick : aimStick;
    stick.grab(event);
  } else if (event.button === 0) {
    mouse = { x: event.clientX, y: event.clientY };
    isButtonDown = true;
    isShotOwed = true;
  }
});
addEventListener("pointermove", (event) => {
  if (event.pointerType !== "touch") {
    mouse = { x: event.clientX, y: event.clientY };
  }
});
addEventListener("pointerup", () => (isButtonDown = false));
addEventListener("pointercancel", () => (isButtonDown = false));

// A window that has lost the focus is not told when anything is let go.
addEventListener("blur", () => {
  keys.clear();
  walkStick.release();
  aimStick.release();
  isButtonDown = false;
});

document.body.classList.toggle("touch", matchMedia("(pointer: coarse)").matches);

/** @type {(less: string[], more: string[]) => number} */
function axis(less, more) {
  const isHeld = (/** @type {string} */ code) => keys.has(code);
  return Number(more.some(isHeld)) - Number(less.some(isHeld));
}

/**
 * Two places are as fine as a thumb is, and keep an input short.
 * @param {number} tilt
 */
function rounded(tilt) {
  return Math.round(tilt * 100) / 100;
}

/** @type {(me: Point | undefined, camera: Camera) => { x: number, y: number, aim: number, fire: boolean }} */
export function readControls(me, camera) {
  if (aimStick.isTilted) {
    aim = aimStick.heading;
  } else if (mouse && me) {
    const target = camera.toMap(mouse);
    aim = Math.atan2(target.y - me.y, target.x - me.x);
  } else if (walkStick.isTilted) {
    aim = walkStick.heading;
  }
  return {
    x: walkStick.isTilted ? rounded(walkStick.x) : axis(LEFT, RIGHT),
    y: walkStick.isTilted ? rounded(walkStick.y) : axis(UP, DOWN),
    aim: Math.round(aim * 1000) / 1000,
    fire: isButtonDown || isShotOwed || aimStick.isTilted,
  };
}

/** Call this once a shot has left, or can no longer. */
export function settleClick() {
  isShotOwed = false;
}
