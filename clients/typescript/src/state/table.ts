// One room's entities of one type, and the sections that change them.

import type { BitReader, Id } from "./bits.js";
import { Entity, News } from "./entity.js";
import type { Group } from "./group.js";
import type { Schema } from "./layout.js";
import type { RecordReader } from "./records.js";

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
  /** In the order of their ids. While a section is read, some may no longer be active. */
  #active: Entity[] = [];

  constructor(
    readonly schema: Schema,
    readonly group: Group,
  ) {}

  readChanges(reader: RecordReader): void {
    const hasMissed = reader.bits.flag();
    const isWhole = reader.bits.flag();
    if (hasMissed) {
      for (const entity of this.#active) {
        entity.isActive = false;
      }
    }
    this.#readRemovals(reader.bits);
    this.#readWholes(reader);
    if (isWhole) {
      this.#readCodes(reader);
    }
    this.#dropInactive();
    this.#readPatches(reader);
  }

  readOwned(reader: RecordReader): void {
    const bits = reader.bits;
    let id: Id = -1;
    for (let left = bits.count(); left > 0; left--) {
      id = bits.idAfter(id);
      const entity = this.#find(id);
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

  #readRemovals(bits: BitReader): void {
    let id: Id = -1;
    for (let left = bits.count(); left > 0; left--) {
      id = bits.idAfter(id);
      const entity = this.#find(id);
      entity.isActive = false;
      this.entities.delete(id);
      this.group.noteRemoval(entity);
    }
  }

  #readWholes(reader: RecordReader): void {
    let id: Id = -1;
    for (let left = reader.bits.count(); left > 0; left--) {
      id = reader.bits.idAfter(id);
      const known = this.entities.get(id) ?? this.group.reclaim(id, this.schema);
      known?.readWhole(reader);
      const entity = known ?? new Entity(id, this.schema, reader);
      this.entities.set(id, entity);
      this.group.note(entity, News.Placed);
    }
  }

  #readCodes(reader: RecordReader): void {
    for (const entity of this.#active) {
      if (!entity.isActive) {
        continue;
      }
      entity.readCode(reader);
      if (entity.isActive) {
        this.group.note(entity, News.Moved);
      }
    }
  }

  #readPatches(reader: RecordReader): void {
    const count = reader.bits.count();
    if (count === 0) {
      return;
    }
    const old = this.#active;
    const merged: Entity[] = [];
    let taken = 0;
    let id: Id = -1;
    for (let left = count; left > 0; left--) {
      id = reader.bits.idAfter(id);
      const entity = this.#find(id);
      if (entity.isActive) {
        throw new Error("an active entity has a patch");
      }
      entity.readPatch(reader);
      this.group.note(entity, News.Moved);
      for (; taken < old.length && old[taken].id < id; taken++) {
        merged.push(old[taken]);
      }
      merged.push(entity);
    }
    this.#active = merged.concat(old.slice(taken));
  }

  #dropInactive(): void {
    let kept = 0;
    for (const entity of this.#active) {
      if (entity.isActive) {
        this.#active[kept] = entity;
        kept += 1;
      }
    }
    this.#active.length = kept;
  }

  #find(id: Id): Entity {
    const entity = this.entities.get(id);
    if (entity === undefined) {
      throw new Error("it names an entity that the client does not have");
    }
    return entity;
  }
}
