// An entity's recent numbers. The server rewinds by the same rules, so it finds what was drawn.

import type { Budget } from "./budget.js";
import { type Field, Kind } from "./layout.js";
import { modulo } from "./values.js";

/** How far back it goes, in milliseconds. */
export const SPAN_MS = 1000;
/** More than a second holds at any tick rate. */
const MAX_SAMPLES = 2048;

export class History {
  readonly #fields: readonly Field[];
  readonly #budget: Budget;
  /** Rows of a time and the numbers, oldest first. Those from `#start` up to `#end` are in use. */
  #rows: Float64Array;
  readonly #width: number;
  #start = 0;
  #end: number;
  /** What it has grown by. */
  #cost = 0;

  constructor(fields: readonly Field[], budget: Budget, time: number, numbers: Int32Array) {
    this.#fields = fields;
    this.#budget = budget;
    this.#width = 1 + fields.length;
    this.#rows = new Float64Array(this.#width);
    this.#rows[0] = time;
    this.#rows.set(numbers, 1);
    this.#end = this.#width;
  }

  get lastTime(): number {
    return this.#rows[this.#end - this.#width];
  }

  /** The entity came to `numbers` at `time`. It began to move `interval` before that, so with no interval it jumps. */
  record(time: number, interval: number, numbers: Int32Array): void {
    const width = this.#width;
    const start = time - interval;
    // A frame that is a little late is no pause.
    if (this.lastTime + interval / 2 < start) {
      const row = this.#addRow(start);
      this.#rows.copyWithin(row + 1, row - width + 1, row);
    }
    const row = this.#addRow(time);
    this.#rows.set(numbers, row + 1);
    while (this.#rows[this.#start + width] + SPAN_MS <= time || this.#end - this.#start > MAX_SAMPLES * width) {
      this.#start += width;
    }
  }

  /** Sets each of `numbers` to what it was at `time`. */
  sample(time: number, numbers: Int32Array): void {
    const rows = this.#rows;
    let before = this.#end - this.#width;
    let after = before;
    while (rows[before] > time && before > this.#start) {
      after = before;
      before -= this.#width;
    }
    const isBetween = after > before && rows[before] <= time;
    const fraction = isBetween ? (time - rows[before]) / (rows[after] - rows[before]) : 0;
    for (let index = 0; index < numbers.length; index++) {
      numbers[index] = blend(this.#fields[index], rows[before + 1 + index], rows[after + 1 + index], fraction);
    }
  }

  release(): void {
    this.#budget.refund(this.#cost);
  }

  /** Gives where the new row begins. */
  #addRow(time: number): number {
    if (this.#end === this.#rows.length) {
      this.#makeRoom();
    }
    const row = this.#end;
    this.#rows[row] = time;
    this.#end += this.#width;
    return row;
  }

  #makeRoom(): void {
    const old = this.#rows;
    const used = this.#end - this.#start;
    if (used > old.length / 2) {
      this.#budget.spend(old.byteLength);
      this.#cost += old.byteLength;
      this.#rows = new Float64Array(old.length * 2);
    }
    this.#rows.set(old.subarray(this.#start, this.#end));
    this.#start = 0;
    this.#end = used;
  }
}

/** A number part of the way to another. Steps go in a line, angles turn the short way, and the rest stay. */
export function blend(field: Field, from: number, to: number, fraction: number): number {
  if (field.kind === Kind.Step) {
    return round(from + (to - from) * fraction);
  }
  if (field.kind !== Kind.Angle) {
    return from;
  }
  const forwards = modulo(to - from, field.steps);
  const turn = forwards > field.steps / 2 ? forwards - field.steps : forwards;
  return modulo(round(modulo(from, field.steps) + turn * fraction), field.steps);
}

/** Rounds a half away from zero, as the server does. */
export function round(value: number): number {
  return value < 0 ? 0 - Math.round(-value) : Math.round(value);
}
