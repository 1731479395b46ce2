// Checks a schema, and works out where each field lies in a record.

import { COST } from "./budget.js";

export const enum Kind {
  Bool,
  I32,
  U32,
  I64,
  U64,
  Step,
  Angle,
  Part,
  Struct,
  Tuple,
}

/** A value within a record. Every kind has every property, so that the code which reads them sees one class. */
export class Field {
  name = "";
  /** Its place among the record's numbers, or among its parts. */
  index = 0;
  /** The steps in one unit, or in an angle's turn. */
  steps = 1;
  turn = 0;
  members: Field[] = [];
  /** A struct's keys. A copy has each as its own property, so assigning to `__proto__` there is harmless. */
  template: object = {};

  constructor(readonly kind: Kind) {}
}

export type Variant = { name: string; layout: Layout | undefined };

export type PartLayout =
  | { kind: "text" }
  | { kind: "enum" | "option"; variants: Variant[] }
  | { kind: "list" | "map"; item: Layout };

export type Schema = { text: string; name: string; shared: Layout; owned: Layout };

const MAX_DEPTH = 128;
const MAX_ANGLE_STEPS = 2 ** 31 - 1;
const KEY_SHAPES: unknown[] = ["text", "i32", "u32", "i64", "u64"];

export function parseSchema(text: string): Schema {
  const { name, fields, owned } = JSON.parse(text) as Record<string, unknown>;
  check(typeof name === "string", "it has no name");
  const shared = new Layout({ struct: fields }, 0);
  const schema = { text, name, shared, owned: new Layout({ struct: owned }, 0) };
  const isShared = (member: Field) => Object.hasOwn(shared.root.template, member.name);
  check(!schema.owned.root.members.some(isShared), "two fields have one name");
  return schema;
}

/** One kind of record. */
export class Layout {
  /** The field that each number belongs to. */
  readonly numbers: Field[] = [];
  readonly parts: PartLayout[] = [];
  readonly root: Field;
  /** Whether it has an integer or a part. A code has one flag for them all. */
  readonly hasDiscrete: boolean;
  /** The memory that a record and its value take, without their parts. */
  cost = COST.record;

  constructor(shape: unknown, depth: number) {
    this.root = this.#add(shape, depth);
    const isFloat = (field: Field) => field.kind === Kind.Step || field.kind === Kind.Angle;
    this.hasDiscrete = this.parts.length > 0 || !this.numbers.every(isFloat);
  }

  #add(shape: unknown, depth: number): Field {
    check(depth <= MAX_DEPTH, "it nests too deeply");
    this.cost += COST.field;
    switch (shape) {
      case "bool":
        return this.#addNumbers(Kind.Bool, 1);
      case "i32":
        return this.#addNumbers(Kind.I32, 1);
      case "u32":
        return this.#addNumbers(Kind.U32, 1);
      case "i64":
        return this.#addNumbers(Kind.I64, 2);
      case "u64":
        return this.#addNumbers(Kind.U64, 2);
      case "text":
        return this.#addPart({ kind: "text" });
    }
    check(typeof shape === "object" && shape !== null, "a shape is unknown");
    const entries = Object.entries(shape);
    check(entries.length === 1, "a shape is unknown");
    const [kind, detail] = entries[0];
    switch (kind) {
      case "step":
        return this.#addStep(detail);
      case "angle":
        return this.#addAngle(detail);
      case "struct":
        return this.#addStruct(detail, depth + 1);
      case "tuple":
        return this.#addTuple(detail, depth + 1);
      default:
        return this.#addPart(partLayout(kind, detail, depth + 1));
    }
  }

  #addNumbers(kind: Kind, count: number): Field {
    const field = new Field(kind);
    field.index = this.numbers.length;
    for (let added = 0; added < count; added++) {
      this.numbers.push(field);
    }
    return field;
  }

  #addStep(step: unknown): Field {
    check(isPositive(step) && isPositive(1 / step), "a step is not more than 0");
    const field = this.#addNumbers(Kind.Step, 1);
    field.steps = 1 / step;
    return field;
  }

  #addAngle(detail: unknown): Field {
    const [steps, turn] = pair(detail);
    check(isPositive(steps) && Number.isInteger(steps) && steps <= MAX_ANGLE_STEPS, "an angle has no steps, or too many");
    check(isPositive(turn), "an angle's turn is not more than 0");
    const field = this.#addNumbers(Kind.Angle, 1);
    field.steps = steps;
    field.turn = turn;
    return field;
  }

  #addStruct(members: unknown, depth: number): Field {
    const struct = new Field(Kind.Struct);
    for (const [name, shape] of list(members).map(named)) {
      const member = this.#add(shape, depth);
      member.name = name;
      struct.members.push(member);
    }
    struct.template = Object.fromEntries(struct.members.map((member) => [member.name, null]));
    check(Object.keys(struct.template).length === struct.members.length, "two fields have one name");
    return struct;
  }

  #addTuple(shapes: unknown, depth: number): Field {
    const tuple = new Field(Kind.Tuple);
    tuple.members = list(shapes).map((shape) => this.#add(shape, depth));
    return tuple;
  }

  #addPart(part: PartLayout): Field {
    const field = new Field(Kind.Part);
    field.index = this.parts.length;
    this.parts.push(part);
    return field;
  }
}

function partLayout(kind: string, detail: unknown, depth: number): PartLayout {
  switch (kind) {
    case "enum":
      return { kind, variants: list(detail).map((entry) => variant(entry, depth)) };
    case "option": {
      const some = { name: "Some", layout: new Layout(detail, depth) };
      return { kind, variants: [{ name: "None", layout: undefined }, some] };
    }
    case "list": {
      const item = new Layout(detail, depth);
      check(item.numbers.length + item.parts.length > 0, "a list's items are empty");
      return { kind, item };
    }
    case "map":
      check(KEY_SHAPES.includes(pair(detail)[0]), "a map's key is neither text nor an integer");
      return { kind, item: new Layout({ tuple: detail }, depth) };
    default:
      throw new Error("a schema is wrong: a shape is unknown");
  }
}

function variant(entry: unknown, depth: number): Variant {
  const [name, shape] = named(entry);
  return { name, layout: shape === null ? undefined : new Layout(shape, depth) };
}

function named(entry: unknown): [string, unknown] {
  const [name, shape] = pair(entry);
  check(typeof name === "string", "a name is not text");
  return [name, shape];
}

function pair(value: unknown): unknown[] {
  const items = list(value);
  check(items.length === 2, "a pair is expected");
  return items;
}

function list(value: unknown): unknown[] {
  check(Array.isArray(value), "a list is expected");
  return value;
}

function isPositive(value: unknown): value is number {
  return typeof value === "number" && value > 0 && value < Infinity;
}

function check(holds: boolean, fault: string): asserts holds {
  if (!holds) {
    throw new Error(`a schema is wrong: ${fault}`);
  }
}
