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

  /** Reads the code of an active entity. Returns whether that changed it. */
  readCode(reader: RecordReader): boolean {
    const bits = reader.bits;
    const layout = this.schema.shared;
    const fields = layout.numbers;
    const numbers = this.numbers;
    const deltas = this.#deltas;
    const hasMisses = !bits.flag();
    const hasDiscrete = hasMisses && layout.hasDiscrete && bits.flag();
    let changedBits = 0;
    let movedBits = 0;
    for (let index = 0; index < fields.length; index++) {
      const kind = fields[index].kind;
      let delta = 0;
      if (kind === Kind.Step) {
        delta = hasMisses ? (deltas[index] + bits.int()) | 0 : deltas[index];
        movedBits |= delta;
      } else if (kind === Kind.Angle ? hasMisses : hasDiscrete) {
        delta = bits.int();
      }
      deltas[index] = delta;
      numbers[index] += delta;
      changedBits |= delta;
    }
    this.isActive = movedBits !== 0;
    const parts = hasDiscrete ? reader.patchedParts(layout, this.parts) : this.parts;
    if (changedBits === 0 && parts === this.parts) {
      return false;
    }
    this.parts = parts;
    this.#refresh();
    return true;
  }

  /** Reads the patch of an entity that is not active. */
  readPatch(reader: RecordReader): void {
    for (const [index, field] of this.schema.shared.numbers.entries()) {
      const delta = reader.bits.int();
      this.#deltas[index] = delta;
      this.numbers[index] += delta;
      this.isActive ||= delta !== 0 && field.kind === Kind.Step;
    }
    this.parts = reader.patchedParts(this.schema.shared, this.parts);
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
      this.numbers[index] = reader.bits.sizedInt();
    }
    return reader.parts(this.schema.shared);
  }

  #refresh(): void {
    refresh(this.value, this.schema.shared.root, this.numbers, this.parts);
  }
}
