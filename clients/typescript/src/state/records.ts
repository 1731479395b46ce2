// Decodes records and their parts. A patch makes a new part, which shares whatever did not change.

import type { BitReader } from "./bits.js";
import { type Budget, COST } from "./budget.js";
import type { Layout, PartLayout, Variant } from "./layout.js";
import { build } from "./values.js";

/** A record: an enum's contents, a list's item, or an owner's fields. */
export type Row = { numbers: number[]; parts: Part[]; value: unknown; cost: number };

/** A text, an enum or a list. Only an enum has a `variant`. */
export type Part = { variant: number; rows: readonly Row[]; value: unknown; cost: number };

type EnumLayout = Extract<PartLayout, { variants: Variant[] }>;
type ListLayout = Extract<PartLayout, { item: Layout }>;

const enum ListStep {
  End,
  Patch,
  Insert,
  Delete,
}

const NO_ROWS: readonly Row[] = [];

export class RecordReader {
  constructor(
    readonly bits: BitReader,
    readonly budget: Budget,
  ) {}

  row(layout: Layout): Row {
    this.budget.spend(layout.cost);
    const numbers = layout.numbers.map(() => this.bits.sizedInt());
    return makeRow(layout, numbers, this.parts(layout));
  }

  patchedRow(layout: Layout, old: Row): Row {
    const numbers = old.numbers.map((number) => (number + this.bits.int()) | 0);
    return makeRow(layout, numbers, this.patchedParts(layout, old.parts));
  }

  parts(layout: Layout): Part[] {
    return layout.parts.map((part) => this.#part(part));
  }

  /** Gives `old` itself if no part was patched. */
  patchedParts(layout: Layout, old: Part[]): Part[] {
    let parts = old;
    for (let index = 0; index < old.length; index++) {
      if (this.bits.flag()) {
        parts = parts === old ? [...old] : parts;
        parts[index] = this.#patchedPart(layout.parts[index], old[index]);
      }
    }
    return parts;
  }

  #part(layout: PartLayout): Part {
    if (layout.kind === "text") {
      const text = this.bits.text();
      const cost = COST.part + text.length * COST.character;
      this.budget.spend(cost);
      return { variant: 0, rows: NO_ROWS, value: text, cost };
    }
    this.budget.spend(COST.part);
    if ("variants" in layout) {
      return this.#variant(layout, this.bits.uint());
    }
    const rows: Row[] = [];
    this.#insert(layout, rows);
    return makeList(layout, rows);
  }

  #patchedPart(layout: PartLayout, old: Part): Part {
    if (layout.kind === "text") {
      release(this.budget, [old]);
      return this.#part(layout);
    }
    if ("item" in layout) {
      return this.#patchedList(layout, old.rows);
    }
    const index = this.bits.uint();
    if (index !== old.variant) {
      release(this.budget, old.rows);
      return this.#variant(layout, index);
    }
    const contents = layout.variants[index].layout;
    return makeEnum(layout, index, contents && this.patchedRow(contents, old.rows[0]));
  }

  #variant(layout: EnumLayout, index: number): Part {
    if (index >= layout.variants.length) {
      throw new Error("an enum has no such variant");
    }
    const contents = layout.variants[index].layout;
    return makeEnum(layout, index, contents && this.row(contents));
  }

  #insert(layout: ListLayout, rows: Row[]): void {
    for (let left = this.bits.count(); left > 0; left--) {
      rows.push(this.row(layout.item));
    }
  }

  #patchedList(layout: ListLayout, old: readonly Row[]): Part {
    const rows: Row[] = [];
    let taken = 0;
    function take(count: number): Row[] {
      taken += count;
      if (taken > old.length) {
        throw new Error("a patch goes past the end of a list");
      }
      return old.slice(taken - count, taken);
    }

    for (let step = this.bits.bits(2); step !== ListStep.End; step = this.bits.bits(2)) {
      for (const kept of take(this.bits.uint())) {
        rows.push(kept);
      }
      if (step === ListStep.Patch) {
        rows.push(this.patchedRow(layout.item, take(1)[0]));
      } else if (step === ListStep.Insert) {
        this.#insert(layout, rows);
      } else {
        release(this.budget, take(this.bits.uint()));
      }
    }
    return makeList(layout, rows.concat(old.slice(taken)));
  }
}

/** Gives back the memory of rows or parts that are no longer kept. */
export function release(budget: Budget, things: readonly (Row | Part)[]): void {
  for (const thing of things) {
    budget.refund(thing.cost);
    release(budget, "parts" in thing ? thing.parts : thing.rows);
  }
}

function makeRow(layout: Layout, numbers: number[], parts: Part[]): Row {
  return { numbers, parts, value: build(layout.root, numbers, parts), cost: layout.cost };
}

function makeEnum(layout: EnumLayout, variant: number, row: Row | undefined): Part {
  const name = layout.variants[variant].name;
  if (row === undefined) {
    return { variant, rows: NO_ROWS, value: layout.kind === "option" ? null : name, cost: COST.part };
  }
  // A computed key makes a property of its own, even for `__proto__`.
  const value = layout.kind === "option" ? row.value : { [name]: row.value };
  return { variant, rows: [row], value, cost: COST.part };
}

function makeList(layout: ListLayout, rows: Row[]): Part {
  const items = rows.map((row) => row.value);
  const value = layout.kind === "map" ? new Map(items as [unknown, unknown][]) : items;
  return { variant: 0, rows, value, cost: COST.part };
}
