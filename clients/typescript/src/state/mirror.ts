// The client's copy of the state. It takes in frames, and is given the time.

import { MAX_EXACT } from "../protocol.js";
import { BitReader } from "./bits.js";
import { Budget, COST } from "./budget.js";
import { Group, type Moment } from "./group.js";
import { parseSchema } from "./layout.js";
import { RecordReader } from "./records.js";
import { ServerClock } from "./server-clock.js";
import { Table } from "./table.js";

const IS_RESET = 1;
const HAS_INPUT = 2;

const enum Section {
  Changes,
  Owned,
  Open,
  Close,
}

export class Mirror {
  clock = new ServerClock();
  /** The length of the server's tick, or 0 before a session's first frame. */
  stepMs = 0;
  /** The id of the last intent that the game has applied. */
  lastInput = 0;
  /** These count up, so that a predictor can tell when either has come. */
  frames = 0;
  sessions = 0;
  readonly #budget = new Budget();
  readonly #groups = new Map<string, Group>();
  /** By their handles. */
  readonly #tables = new Map<number, Table>();
  /** The groups that the present frame has had a section for. */
  #touched = new Set<Group>();
  #micros = 0;
  #intervalMs = 0;

  group(name: string): Group {
    let group = this.#groups.get(name);
    if (group === undefined) {
      group = new Group(this.#budget);
      this.#groups.set(name, group);
    }
    return group;
  }

  /** Takes in a frame that came at `now`, and then tells the game's listeners. After it has thrown, give it no more. */
  apply(frame: ArrayBuffer, now: number): void {
    const reader = new RecordReader(new BitReader(frame), this.#budget);
    this.frames += 1;
    this.#readHeader(reader.bits);
    while (reader.bits.bitsLeft > 0) {
      this.#readSection(reader);
      reader.bits.align();
    }
    const moment = this.#moment();
    this.clock.record(moment, now);
    for (const tell of this.#settle(moment)) {
      tell();
    }
  }

  /** Removes everything, as a new session calls for. */
  clear(): void {
    this.#forgetTables();
    const tellers = this.#settle(this.#moment());
    for (const group of this.#groups.values()) {
      group.forgetDeparted();
    }
    this.clock = new ServerClock();
    this.stepMs = 0;
    this.lastInput = 0;
    this.sessions += 1;
    for (const tell of tellers) {
      tell();
    }
  }

  #moment(): Moment {
    return { time: this.#micros / 1000, interval: this.#intervalMs };
  }

  #settle(moment: Moment): (() => void)[] {
    const touched = [...this.#touched];
    this.#touched = new Set();
    return touched.map((group) => group.settle(moment));
  }

  #readHeader(bits: BitReader): void {
    // The mark, which the connection has checked.
    bits.bits(8);
    const { tag, rest: elapsed } = bits.taggedVarint();
    if (tag & IS_RESET) {
      this.#forgetTables();
      this.#micros = 0;
      this.lastInput = 0;
      this.stepMs = bits.varint() / 1000;
      this.#intervalMs = bits.varint() / 1000;
    }
    this.#micros += elapsed;
    if (this.stepMs === 0 || this.#micros >= MAX_EXACT) {
      throw new Error("its times make no sense");
    }
    if (tag & HAS_INPUT) {
      this.lastInput += bits.varint();
    }
  }

  #readSection(reader: RecordReader): void {
    const { tag: kind, rest: handle } = reader.bits.taggedVarint();
    if (kind === Section.Open) {
      this.#open(handle, reader.bits);
      return;
    }
    const table = this.#tables.get(handle);
    if (table === undefined) {
      throw new Error("a section is for no table");
    }
    this.#touched.add(table.group);
    // A short section can take as long as its table is large, so a frame may not repeat one.
    if (kind === Section.Close) {
      this.#close(handle, table);
    } else if (kind === Section.Changes && table.changedIn !== this.frames) {
      table.changedIn = this.frames;
      table.readChanges(reader);
    } else if (kind === Section.Owned && table.ownedIn !== this.frames) {
      table.ownedIn = this.frames;
      table.readOwned(reader);
    } else {
      throw new Error("a table has two sections of one kind");
    }
  }

  #open(handle: number, bits: BitReader): void {
    if (this.#tables.has(handle)) {
      throw new Error("a table is opened twice");
    }
    const text = bits.text(bits.varint());
    this.#budget.spend(tableCost(text));
    const schema = parseSchema(text);
    if (!this.#groups.has(schema.name)) {
      // A group is kept for good.
      this.#budget.spend(tableCost(schema.name));
    }
    this.#tables.set(handle, new Table(schema, this.group(schema.name)));
  }

  #close(handle: number, table: Table): void {
    for (const entity of table.entities.values()) {
      table.group.noteRemoval(entity);
    }
    this.#budget.refund(tableCost(table.schema.text));
    this.#tables.delete(handle);
  }

  #forgetTables(): void {
    for (const table of this.#tables.values()) {
      for (const entity of table.entities.values()) {
        table.group.setAside(entity);
      }
      this.#budget.refund(tableCost(table.schema.text));
      this.#touched.add(table.group);
    }
    this.#tables.clear();
  }
}

function tableCost(schema: string): number {
  return COST.table + schema.length * COST.schemaByte;
}
