// One room's entities of one type, and the sections that change them.

import type { BitReader, Id } from "./bits.js";
import { Entity, News } from "./entity.js";
import type { Group } from "./group.js";
import type { Schema } from "./layout.js";
import type { RecordReader } from "./records.js";

export const enum Section {
  Codes,
  Changes,
  Owned,
  Interim,
  Missed,
  Open,
  Close,
}

const enum OwnedEntry {
  Patch,
  Whole,
  Nothing,
}

export class Table {
  readonly entities = new Map<Id, Entity>();
  /** The latest frame with a section of each kind. */
  changedIn = 0;
  ownedIn = 0;
  /** In the order of their ids, as of the end of the last section. */
  #ordered: Entity[] = [];
  /** In the order of their ids. Some may have stopped being active since the last codes. */
  #active: Entity[] = [];

  constructor(
    readonly schema: Schema,
    readonly group: Group,
  ) {}

  forgetMotion(): void {
    for (const entity of this.#active) {
      entity.isActive = false;
    }
    this.#active = [];
  }

  readChanges(kind: Section, reader: RecordReader): void {
    if (kind === Section.Codes) {
      this.#readCodes(reader);
      return;
    }
    const hasRemovals = this.#readRemovals(reader.bits);
    const added = this.#readWholes(reader);
    if (kind === Section.Changes) {
      this.#readCodes(reader);
      this.#readPatches(reader);
    }
    if (hasRemovals) {
      this.#ordered = this.#ordered.filter((entity) => !entity.isRemoved);
    }
    this.#ordered = merge(this.#ordered, added);
  }

  readOwned(reader: RecordReader): void {
    const bits = reader.bits;
    let position = -1;
    for (let left = bits.count(); left > 0; left--) {
      position += bits.uint() + 1;
      const entity = this.#at(position);
      const entry = bits.uint();
      if (entry === OwnedEntry.Patch && entity.owned !== undefined) {
        entity.own(reader.patchedRow(this.schema.owned, entity.owned));
      } else if (entry === OwnedEntry.Whole) {
        entity.disown(reader.budget);
        entity.own(reader.row(this.schema.owned));
      } else if (entry === OwnedEntry.Nothing) {
        entity.disown(reader.budget);
      } else {
        throw new Error("an owner's entry makes no sense");
      }
      this.group.noteOwner(entity);
    }
  }

  /** Returns whether there were any. */
  #readRemovals(bits: BitReader): boolean {
    let position = -1;
    for (let left = bits.count(); left > 0; left--) {
      position += bits.uint() + 1;
      const entity = this.#at(position);
      entity.isActive = false;
      this.entities.delete(entity.id);
      this.group.noteRemoval(entity);
    }
    return position >= 0;
  }

  /** Gives those that the table did not have. */
  #readWholes(reader: RecordReader): Entity[] {
    const added: Entity[] = [];
    let id: Id = -1;
    for (let left = reader.bits.count(); left > 0; left--) {
      id = reader.bits.idAfter(id);
      const present = this.entities.get(id);
      const known = present ?? this.group.reclaim(id, this.schema);
      known?.readWhole(reader);
      const entity = known ?? new Entity(id, this.schema, reader);
      if (present === undefined) {
        this.entities.set(id, entity);
        added.push(entity);
      }
      this.group.note(entity, News.Placed);
    }
    return added;
  }

  #readCodes(reader: RecordReader): void {
    let kept = 0;
    for (const entity of this.#active) {
      if (entity.isActive && entity.readCode(reader)) {
        this.group.note(entity, News.Moved);
      }
      if (entity.isActive) {
        this.#active[kept] = entity;
        kept += 1;
      }
    }
    this.#active.length = kept;
  }

  #readPatches(reader: RecordReader): void {
    const woken: Entity[] = [];
    let position = -1;
    for (let left = reader.bits.count(); left > 0; left--) {
      position += reader.bits.uint() + 1;
      const entity = this.#at(position);
      if (entity.isActive) {
        throw new Error("an active entity has a patch");
      }
      entity.readPatch(reader);
      this.group.note(entity, News.Moved);
      if (entity.isActive) {
        woken.push(entity);
      }
    }
    this.#active = merge(this.#active, woken);
  }

  #at(position: number): Entity {
    const entity = this.#ordered.at(position);
    if (entity === undefined || entity.isRemoved) {
      throw new Error("it names an entity that the client does not have");
    }
    return entity;
  }
}

/** Joins two lists that are each in the order of their ids. */
function merge(old: Entity[], more: Entity[]): Entity[] {
  if (more.length === 0) {
    return old;
  }
  const merged: Entity[] = [];
  let taken = 0;
  for (const entity of more) {
    for (; taken < old.length && old[taken].id < entity.id; taken++) {
      merged.push(old[taken]);
    }
    merged.push(entity);
  }
  return merged.concat(old.slice(taken));
}
