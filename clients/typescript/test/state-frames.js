// Writes state frames by hand, for a client under a fake clock. Bits are text of ones and zeros.

import { script } from "./scripted.js";

export const STEP_MS = 50;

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

function varint(value) {
  return value < 128 ? [value] : [128 + (value % 128), ...varint(Math.floor(value / 128))];
}

/** Each entry is an id and its contents, which are numbers or bits. */
function idList(entries) {
  let last = -1n;
  let bits = uint(entries.length);
  for (const [id, ...contents] of entries) {
    bits += uint(BigInt(id) - last - 1n) + record(contents);
    last = BigInt(id);
  }
  return bits;
}

const record = (contents) => contents.map((item) => (typeof item === "string" ? item : int(item))).join("");

function section(table, kind, bits = "") {
  const bytes = (bits.match(/.{1,8}/g) ?? []).map((byte) => Number.parseInt(byte.padEnd(8, "0"), 2));
  return [...varint(table * 4 + kind), ...bytes];
}

export function open(schema, table = 0) {
  const text = Buffer.from(typeof schema === "string" ? schema : JSON.stringify(schema));
  return Buffer.concat([Buffer.from([...section(table, 2), ...varint(text.length)]), text]);
}

export const close = (table = 0) => section(table, 3);

/** It has *missed* set, so every change is a patch and none is a code. */
export function changes({ removed = [], whole = [], patched = [] }, table = 0) {
  return section(table, 0, `11${idList(removed.map((id) => [id]))}${idList(whole)}${idList(patched)}`);
}

export const owns = (id, fields = [0], table = 0) => section(table, 1, idList([[id, uint(1), ...fields]]));

export const disowns = (id, table = 0) => section(table, 1, idList([[id, uint(2)]]));

/** `elapsed` is the milliseconds since the last frame, and `inputs` how many more intents have been applied. */
export function frame({ elapsed = STEP_MS, isReset = false, interval = STEP_MS, inputs = 0 }, ...sections) {
  const first = varint(elapsed * 4000 + (inputs > 0 ? 2 : 0) + (isReset ? 1 : 0));
  const times = isReset ? [...varint(STEP_MS * 1000), ...varint(interval * 1000)] : [];
  const header = [0xc1, ...first, ...times, ...(inputs > 0 ? varint(inputs) : [])];
  return Buffer.concat([header, ...sections].map((bytes) => Buffer.from(bytes)));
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
