// Copies plain values, and reads and writes the steps and angles in one that a game has changed.

import { round } from "./history.js";
import { type Field, Kind } from "./layout.js";
import { leaf, type Numbers, type Struct } from "./values.js";

export function copy<T>(value: T): T {
  if (typeof value !== "object" || value === null) {
    return value;
  }
  if (Array.isArray(value)) {
    return value.map(copy) as T;
  }
  if (value instanceof Map) {
    return new Map(Array.from(value, ([key, item]) => [key, copy(item)])) as T;
  }
  if (value instanceof Date || ArrayBuffer.isView(value)) {
    return structuredClone(value);
  }
  const struct = { ...value } as Struct;
  for (const name of Object.keys(struct)) {
    struct[name] = copy(struct[name]);
  }
  return struct as T;
}

/** Gives the numbers that the server would send for an entity's steps and angles. Its other numbers are left out. */
export function readFloats(root: Field, value: Struct): number[] {
  const numbers: number[] = [];
  visitFloats(root, value, (holder, key, field) => {
    const units = field.kind === Kind.Angle ? (holder[key] as number) / field.turn : (holder[key] as number);
    numbers[field.index] = round(units * field.steps);
  });
  return numbers;
}

export function writeFloats(root: Field, value: Struct, numbers: Numbers): void {
  visitFloats(root, value, (holder, key, field) => {
    holder[key] = leaf(field, numbers, []);
  });
}

type Visitor = (holder: Struct, key: string | number, field: Field) => void;

function visitFloats(field: Field, holder: Struct, visit: Visitor): void {
  for (const [index, member] of field.members.entries()) {
    const key = field.kind === Kind.Struct ? member.name : index;
    if (member.kind === Kind.Step || member.kind === Kind.Angle) {
      visit(holder, key, member);
    } else if (member.members.length > 0) {
      visitFloats(member, holder[key] as Struct, visit);
    }
  }
}
