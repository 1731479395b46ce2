// All rooms' entities of one type. It gathers what a frame does to them, and then shows that to the game at once.

import type { Id } from "./bits.js";
import type { Budget } from "./budget.js";
import { type Entity, News } from "./entity.js";
import type { Schema } from "./layout.js";
import { Smoother } from "./smoother.js";
import type { Struct } from "./values.js";
import { Watchers } from "./watchers.js";

/** A frame's place in the server's time, in milliseconds. */
export type Moment = { time: number; interval: number };

export class Group {
  /** What the game sees. */
  readonly values = new Map<Id, Struct>();
  readonly watchers = new Watchers();
  /** Of those that this player owns, the one with the lowest id. */
  mine: Entity | undefined;
  readonly #budget: Budget;
  readonly #shown = new Map<Id, Entity>();
  /** Entities whose ids are taken by those of other rooms. Each is shown in its turn. */
  readonly #waiting = new Map<Id, Set<Entity>>();
  readonly #owned = new Set<Entity>();
  #smoother: Smoother | undefined;

  // What the present frame has done.
  #noted: Entity[] = [];
  #removed: Entity[] = [];
  /** What a resume has set aside. They are removed, unless the frame sends them again. */
  readonly #setAside = new Map<Id, Entity>();
  #mayHaveNewOwner = false;

  constructor(budget: Budget) {
    this.#budget = budget;
  }

  /** History is kept only from the first use of this. */
  get smoother(): Smoother {
    this.#smoother ??= new Smoother(this.#budget, this.#shown.values());
    return this.#smoother;
  }

  note(entity: Entity, news: News): void {
    if (entity.news === News.None) {
      this.#noted.push(entity);
    }
    if (news > entity.news) {
      entity.news = news;
    }
  }

  noteOwner(entity: Entity): void {
    this.note(entity, News.Owned);
    if (entity.owned === undefined) {
      this.#owned.delete(entity);
    } else {
      this.#owned.add(entity);
    }
    this.#mayHaveNewOwner = true;
  }

  noteRemoval(entity: Entity): void {
    entity.isRemoved = true;
    this.#removed.push(entity);
    this.#mayHaveNewOwner ||= entity.owned !== undefined;
  }

  setAside(entity: Entity): void {
    if (entity.shownAt === undefined) {
      this.noteRemoval(entity);
    } else {
      this.#setAside.set(entity.id, entity);
    }
  }

  /** Takes back an entity that was set aside, so that its value and its history go on. */
  reclaim(id: Id, schema: Schema): Entity | undefined {
    const entity = this.#setAside.get(id);
    if (entity?.schema.text !== schema.text) {
      return undefined;
    }
    this.#setAside.delete(id);
    entity.disown(this.#budget);
    this.noteOwner(entity);
    return entity;
  }

  /** Shows the game what the frame did. Returns a function that tells its listeners. */
  settle(moment: Moment): () => void {
    for (const entity of this.#setAside.values()) {
      this.noteRemoval(entity);
    }
    if (this.#setAside.size > 0) {
      this.#setAside.clear();
    }
    const removed = this.#settleRemovals(moment);
    const added: Entity[] = [];
    const changed: Entity[] = [];
    for (const entity of this.#noted) {
      if (entity.isRemoved) {
        continue;
      }
      if (entity.shownAt !== undefined) {
        entity.track?.record(entity.news, moment);
        changed.push(entity);
      } else if (this.#showIfFree(entity, moment)) {
        added.push(entity);
      }
      entity.news = News.None;
    }
    this.#noted = [];
    if (this.#mayHaveNewOwner) {
      this.#findMine();
    }
    return this.watchers.prepare({ removed, added, changed });
  }

  /** Stops drawing what has been removed, since a new session has another clock. */
  forgetDeparted(): void {
    this.#smoother?.forgetUntil(Infinity);
  }

  /** Gives those that the game had seen. */
  #settleRemovals(moment: Moment): Entity[] {
    const seen: Entity[] = [];
    for (const entity of this.#removed) {
      this.#owned.delete(entity);
      this.#stopWaiting(entity);
      if (entity.shownAt !== undefined) {
        this.#shown.delete(entity.id);
        this.values.delete(entity.id);
        seen.push(entity);
      }
      if (entity.track === undefined) {
        entity.release(this.#budget);
      } else {
        this.#smoother?.depart(entity.track, moment.time);
      }
    }
    this.#removed = [];
    for (const entity of seen) {
      const [next] = this.#waiting.get(entity.id) ?? [];
      if (next !== undefined) {
        this.note(next, News.Placed);
      }
    }
    return seen;
  }

  #showIfFree(entity: Entity, moment: Moment): boolean {
    if (this.#shown.has(entity.id)) {
      const waiting = this.#waiting.get(entity.id) ?? new Set();
      this.#waiting.set(entity.id, waiting.add(entity));
      return false;
    }
    this.#stopWaiting(entity);
    entity.shownAt = moment.time;
    this.#shown.set(entity.id, entity);
    this.values.set(entity.id, entity.value);
    this.#smoother?.follow(entity);
    this.#mayHaveNewOwner ||= entity.owned !== undefined;
    return true;
  }

  #stopWaiting(entity: Entity): void {
    const waiting = this.#waiting.get(entity.id);
    waiting?.delete(entity);
    if (waiting?.size === 0) {
      this.#waiting.delete(entity.id);
    }
  }

  #findMine(): void {
    this.#mayHaveNewOwner = false;
    this.mine = undefined;
    for (const entity of this.#owned) {
      if (entity.shownAt !== undefined && (this.mine === undefined || entity.id < this.mine.id)) {
        this.mine = entity;
      }
    }
  }
}
