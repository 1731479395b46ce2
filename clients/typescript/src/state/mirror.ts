// The client's copy of the state. It takes in frames, and is given the time.

import { MAX_EXACT } from "../protocol.js";
import { BitReader } from "./bits.js";
import { Budget, COST } from "./budget.js";
import { Group, type Moment } from "./group.js";
import { parseSchema } from "./layout.js";
import { RecordReader } from "./records.js";
import { ServerClock } from "./server-clock.js";
import { Section, Table } from "./table.js";
import { TypeNames } from "./type-names.js";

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
  #stepMicros = 0;
  #intervalMicros = 0;
  /** How far the last frame raised `lastInput`. */
  #inputRise = 0;
  readonly #typeNames = new TypeNames();

  /** The entities of a type that the game has named. */
  group(name: string): Group {
    this.#typeNames.ask(name);
    return this.#group(name);
  }

  #group(name: string): Group {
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
    while (!reader.bits.isAtEnd) {
      this.#readSection(reader);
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
    return { time: this.#micros / 1000, interval: this.#intervalMicros / 1000 };
  }

  #settle(moment: Moment): (() => void)[] {
    const touched = [...this.#touched];
    this.#touched = new Set();
    return touched.map((group) => group.settle(moment));
  }

  #readHeader(bits: BitReader): void {
    // The mark, which the connection has checked.
    bits.bits(8);
    if (bits.flag()) {
      this.#pass(this.#intervalMicros);
    } else {
      if (bits.flag()) {
        this.#readReset(bits);
      }
      const ticks = bits.wideUint() + 1;
      this.#pass(ticks * this.#stepMicros + bits.int());
      if (!bits.flag()) {
        this.#inputRise = bits.wideUint();
      }
    }
    this.lastInput += this.#inputRise;
  }

  #pass(micros: number): void {
    this.#micros += micros;
    if (this.stepMs === 0 || micros < 0 || this.#micros >= MAX_EXACT) {
      throw new Error("its times make no sense");
    }
  }

  #readReset(bits: BitReader): void {
    this.#forgetTables();
    this.#micros = 0;
    this.lastInput = 0;
    this.#inputRise = 0;
    this.#stepMicros = bits.wideUint();
    this.stepMs = this.#stepMicros / 1000;
    this.#intervalMicros = bits.wideUint();
    this.#typeNames.read(bits);
  }

  #readSection(reader: RecordReader): void {
    const handle = reader.bits.uint();
    const kind = reader.bits.uint();
    if (kind > Section.Close) {
      throw new Error("a section is of no known kind");
    }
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
    } else if (kind === Section.Missed) {
      table.forgetMotion();
    } else if (kind !== Section.Owned && table.changedIn !== this.frames) {
      table.changedIn = this.frames;
      table.readChanges(kind, reader);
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
    const text = bits.text();
    this.#budget.spend(tableCost(text));
    const schema = parseSchema(text);
    if (!this.#groups.has(schema.name)) {
      // A group is kept for good.
      this.#budget.spend(tableCost(schema.name));
    }
    this.#tables.set(handle, new Table(schema, this.#group(schema.name)));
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
