// One entity: its record as the server sent it, and the value that a game reads.

import type { Id } from "./bits.js";
import { type Budget, COST } from "./budget.js";
import { Kind, type Schema } from "./layout.js";
import { type Part, type RecordReader, release, type Row } from "./records.js";
import type { Track } from "./smoother.js";
import { build, refresh, setOwned, type Struct } from "./values.js";

/** What the present frame has done to an entity. A later kind says more than an earlier. */
export const enum News {
  None,
  Owned,
  Moved,
  Placed,
}

export class Entity {
  readonly numbers: Int32Array;
  parts: Part[];
  /** There while this player owns it. */
  owned: Row | undefined = undefined;
  readonly value: Struct;
  isActive = false;
  isRemoved = false;
  news = News.None;
  /** How often it has been sent whole. */
  placings = 0;
  /** The server's time when the game was told of it. Until then, there is none. */
  shownAt: number | undefined = undefined;
  /** There once its type is drawn. */
  track: Track | undefined = undefined;
  /** Each number's latest change. */
  readonly #deltas: Int32Array;

  /** Reads a new entity. */
  constructor(
    readonly id: Id,
    readonly schema: Schema,
    reader: RecordReader,
  ) {
    const layout = schema.shared;
    reader.budget.spend(COST.entity + layout.cost);
    this.numbers = new Int32Array(layout.numbers.length);
    this.#deltas = new Int32Array(layout.numbers.length);
    this.parts = this.#readRecord(reader);
    this.value = build(layout.root, this.numbers, this.parts) as Struct;
  }

  readWhole(reader: RecordReader): void {
    release(reader.budget, this.parts);
    this.parts = this.#readRecord(reader);
    this.isActive = false;
    this.placings += 1;
    this.#refresh();
  }

  /** Reads the code of an active entity, which stays active if that changes it. */
  readCode(reader: RecordReader): void {
    const bits = reader.bits;
    const fields = this.schema.shared.numbers;
    const numbers = this.numbers;
    const deltas = this.#deltas;
    const isAsPredicted = bits.flag();
    let changedBits = 0;
    for (let index = 0; index < fields.length; index++) {
      const predicted = fields[index].kind === Kind.Step ? deltas[index] : 0;
      const delta = isAsPredicted ? predicted : (predicted + bits.int()) | 0;
      deltas[index] = delta;
      numbers[index] += delta;
      changedBits |= delta;
    }
    const parts = isAsPredicted ? this.parts : reader.patchedParts(this.schema.shared, this.parts);
    this.isActive = changedBits !== 0 || parts !== this.parts;
    if (this.isActive) {
      this.parts = parts;
      this.#refresh();
    }
  }

  /** Reads the patch that makes it active. */
  readPatch(reader: RecordReader): void {
    for (let index = 0; index < this.numbers.length; index++) {
      this.#deltas[index] = reader.bits.int();
      this.numbers[index] += this.#deltas[index];
    }
    this.parts = reader.patchedParts(this.schema.shared, this.parts);
    this.isActive = true;
    this.#refresh();
  }

  own(row: Row): void {
    this.owned = row;
    setOwned(this.value, this.schema.owned.root, row.value as Struct);
  }

  disown(budget: Budget): void {
    if (this.owned !== undefined) {
      release(budget, [this.owned]);
      this.owned = undefined;
      setOwned(this.value, this.schema.owned.root, undefined);
    }
  }

  /** Gives back its memory. Its value stays as it last was. */
  release(budget: Budget): void {
    budget.refund(COST.entity + this.schema.shared.cost);
    release(budget, this.parts);
    if (this.owned !== undefined) {
      release(budget, [this.owned]);
    }
  }

  #readRecord(reader: RecordReader): Part[] {
    for (let index = 0; index < this.numbers.length; index++) {
      this.numbers[index] = reader.bits.int();
    }
    return reader.parts(this.schema.shared);
  }

  #refresh(): void {
    refresh(this.value, this.schema.shared.root, this.numbers, this.parts);
  }
}
