// Turns a record's numbers and parts into the plain values that a game reads.

import { narrow } from "../protocol.js";
import { type Field, Kind } from "./layout.js";

export type Struct = Record<string, unknown>;
export type Numbers = ArrayLike<number>;
type Parts = readonly { value: unknown }[];

const WORD = 2 ** 32;
/** An integer whose high word is nearer to zero than this fits a `number`. */
const EXACT_HIGH_WORD = 2 ** 21;

/** Makes a field's value. */
export function build(field: Field, numbers: Numbers, parts: Parts): unknown {
  if (field.kind === Kind.Tuple) {
    return field.members.map((member) => build(member, numbers, parts));
  }
  if (field.kind !== Kind.Struct) {
    return leaf(field, numbers, parts);
  }
  const struct: Struct = { ...field.template };
  for (const member of field.members) {
    struct[member.name] = build(member, numbers, parts);
  }
  return struct;
}

/** Brings a struct or tuple that `build` made up to date, in place. */
export function refresh(target: Struct, field: Field, numbers: Numbers, parts: Parts): void {
  const members = field.members;
  for (let index = 0; index < members.length; index++) {
    const member = members[index];
    const key = field.kind === Kind.Struct ? member.name : index;
    if (member.kind < Kind.Struct) {
      target[key] = leaf(member, numbers, parts);
    } else {
      refresh(target[key] as Struct, member, numbers, parts);
    }
  }
}

/** Puts an owner's fields, of the struct `field`, into an entity's value. With none, it takes them out. */
export function setOwned(target: Struct, field: Field, owned: Struct | undefined): void {
  for (const { name } of field.members) {
    if (owned === undefined) {
      delete target[name];
    } else {
      // To assign would not add a field called `__proto__`.
      Object.defineProperty(target, name, { value: owned[name], writable: true, enumerable: true, configurable: true });
    }
  }
}

/** The value of a field that is neither a struct nor a tuple. */
export function leaf(field: Field, numbers: Numbers, parts: Parts): unknown {
  const index = field.index;
  switch (field.kind) {
    case Kind.Step:
      return numbers[index] / field.steps;
    case Kind.Angle:
      return (modulo(numbers[index], field.steps) * field.turn) / field.steps;
    case Kind.I32:
      return numbers[index];
    case Kind.U32:
      return numbers[index] >>> 0;
    case Kind.Bool:
      return numbers[index] !== 0;
    case Kind.I64:
      return join(numbers[index], numbers[index + 1]);
    case Kind.U64:
      return join(numbers[index], numbers[index + 1] >>> 0);
    default:
      return parts[index].value;
  }
}

/** The remainder, from 0 up to `size`. */
export function modulo(value: number, size: number): number {
  return value >= 0 && value < size ? value : ((value % size) + size) % size;
}

function join(low: number, high: number): number | bigint {
  if (Math.abs(high) < EXACT_HIGH_WORD) {
    return high * WORD + (low >>> 0);
  }
  return narrow((BigInt(high) << 32n) + BigInt(low >>> 0));
}
