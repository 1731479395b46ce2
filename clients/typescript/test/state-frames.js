// Writes state frames by hand, for a client under a fake clock. Bits are text of ones and zeros.

import { script } from "./scripted.js";

export const STEP_MS = 50;

const TYPES = ["Ghost", "Light", "Odd", "Shop", "Walker"];

export const WALKER = {
  name: "Walker",
  fields: [
    ["x", { step: 0.01 }],
    ["heading", { angle: [360, 360] }],
    ["health", "i32"],
  ],
  owned: [["gold", "i32"]],
};

export function uint(value) {
  const bits = (BigInt(value) + 1n).toString(2);
  return "0".repeat(bits.length - 1) + bits;
}

export const int = (value) => uint(value < 0 ? -2 * value - 1 : 2 * value);

function text(value) {
  const bytes = Buffer.from(value);
  return uint(bytes.length) + Array.from(bytes, (byte) => byte.toString(2).padStart(8, "0")).join("");
}

function sizedInt(value) {
  const code = value < 0 ? -2 * value - 1 : 2 * value;
  return code === 0 ? uint(0) : uint(code.toString(2).length) + code.toString(2).slice(1);
}

/** Each entry is an id or a position, and its contents, which are numbers or bits. */
function list(entries, number = int) {
  let last = -1n;
  let bits = uint(entries.length);
  for (const [key, ...contents] of entries) {
    bits += uint(BigInt(key) - last - 1n);
    bits += contents.map((item) => (typeof item === "string" ? item : number(item))).join("");
    last = BigInt(key);
  }
  return bits;
}

/** The ids that the sections so far have left in each table, so that a test can name an entity by its id. */
const tables = new Map();
const idsOf = (table) => tables.get(table) ?? [];
const positionOf = (id, table) => idsOf(table).filter((other) => other < id).length;

const section = (table, kind, bits = "") => uint(table) + uint(kind) + bits;

export function open(schema, table = 0) {
  tables.delete(table);
  return section(table, 5, text(typeof schema === "string" ? schema : JSON.stringify(schema)));
}

export const close = (table = 0) => section(table, 6);

/** It begins with a *Missed*, so every change is a patch and none is a code. */
export function changes({ removed = [], whole = [], patched = [] }, table = 0) {
  const removals = list(removed.map((id) => [positionOf(id, table)]));
  const patches = list(patched.map(([id, ...contents]) => [positionOf(id, table), ...contents]));
  const kept = idsOf(table).filter((id) => !removed.includes(id));
  tables.set(table, [...new Set([...kept, ...whole.map(([id]) => id)])]);
  return section(table, 4) + section(table, 1, removals + list(whole, sizedInt) + patches);
}

export function owns(id, fields = [0], table = 0) {
  return section(table, 2, list([[positionOf(id, table), uint(1), ...fields]], sizedInt));
}

export const disowns = (id, table = 0) => section(table, 2, list([[positionOf(id, table), uint(2)]]));

/** `elapsed` is the milliseconds since the last frame, and `inputs` how many more intents have been applied. */
export function frame({ elapsed = STEP_MS, isReset = false, interval = STEP_MS, inputs = 0 }, ...sections) {
  const types = uint(TYPES.length) + TYPES.map(text).join("");
  const reset = isReset ? `1${uint(STEP_MS * 1000)}${uint(interval * 1000)}${types}` : "0";
  const ticks = Math.max(Math.round(elapsed / STEP_MS), 1);
  const time = uint(ticks - 1) + int((elapsed - ticks * STEP_MS) * 1000);
  const bits = `110000010${reset}${time}0${uint(inputs)}${sections.join("")}`;
  const bytes = Buffer.alloc(Math.ceil(bits.length / 8));
  for (let index = 0; index < bytes.length; index++) {
    bytes[index] = Number.parseInt(bits.slice(index * 8, index * 8 + 8).padEnd(8, "0"), 2);
  }
  return bytes;
}

/** A client that has been welcomed. `pass` lets time go by with no timer, so that its socket is never given up. */
export function joined(test, options = {}) {
  const scripted = script(test, "ws://a/ws", options);
  const socket = scripted.nextSocket().open().welcome();
  return {
    ...scripted,
    socket,
    send: (header, ...sections) => socket.sayBytes(frame(header, ...sections)),
    pass: (milliseconds) => scripted.clock.freeze(milliseconds),
  };
}

/** Gives a function that rolls a whole number below its argument, the same for each seed. */
export function dice(seed) {
  let state = seed;
  return (sides) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * sides);
  };
}
