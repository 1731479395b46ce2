// The entities of one type as they should be drawn: a little in the past, and between two frames.

import type { Id } from "./bits.js";
import type { Budget } from "./budget.js";
import { type Entity, News } from "./entity.js";
import type { Moment } from "./group.js";
import { History, SPAN_MS } from "./history.js";
import type { Row } from "./records.js";
import { build, refresh, setOwned, type Struct } from "./values.js";

/** One entity's past, and the value that is drawn for it. */
export class Track {
  readonly value: Struct;
  readonly history: History;
  readonly addedAt: number;
  removedAt = Infinity;
  isDrawn = false;
  readonly #numbers: Int32Array;
  #owned: Row | undefined;
  /** Whether the value has caught up with the entity, which then costs nothing to draw. */
  #isAtRest = false;

  constructor(
    readonly entity: Entity,
    budget: Budget,
  ) {
    const layout = entity.schema.shared;
    this.addedAt = entity.shownAt ?? 0;
    this.history = new History(layout.numbers, budget, this.addedAt, entity.numbers);
    this.value = build(layout.root, entity.numbers, entity.parts) as Struct;
    this.#numbers = entity.numbers.slice();
  }

  record(news: News, moment: Moment): void {
    this.#isAtRest = false;
    if (news !== News.Owned) {
      this.history.record(moment.time, news === News.Placed ? 0 : moment.interval, this.entity.numbers);
    }
  }

  moveTo(time: number): void {
    if (this.#isAtRest) {
      return;
    }
    const { schema, parts, owned } = this.entity;
    this.history.sample(time, this.#numbers);
    refresh(this.value, schema.shared.root, this.#numbers, parts);
    if (owned !== this.#owned) {
      this.#owned = owned;
      setOwned(this.value, schema.owned.root, owned?.value as Struct | undefined);
    }
    this.#isAtRest = time >= this.history.lastTime;
  }
}

export class Smoother {
  readonly #budget: Budget;
  readonly #drawn = new Map<Id, Struct>();
  readonly #tracks = new Set<Track>();
  /** Those that have been removed, oldest first. Each is drawn until the drawing catches up with that. */
  readonly #departed: Track[] = [];

  constructor(budget: Budget, entities: Iterable<Entity>) {
    this.#budget = budget;
    for (const entity of entities) {
      this.follow(entity);
    }
  }

  follow(entity: Entity): void {
    entity.track = new Track(entity, this.#budget);
    this.#tracks.add(entity.track);
  }

  depart(track: Track, time: number): void {
    // A page that is hidden draws nothing, so they must also be dropped here.
    this.forgetUntil(time - SPAN_MS);
    track.removedAt = time;
    this.#departed.push(track);
  }

  /** Drops the entities that had been removed by `time`. */
  forgetUntil(time: number): void {
    let count = 0;
    for (; count < this.#departed.length && this.#departed[count].removedAt <= time; count++) {
      const track = this.#departed[count];
      this.#tracks.delete(track);
      if (track.isDrawn) {
        this.#drawn.delete(track.entity.id);
      }
      track.history.release();
      track.entity.release(this.#budget);
    }
    if (count > 0) {
      this.#departed.splice(0, count);
    }
  }

  /** Gives the same map each time, with its values changed in place. */
  drawAt(time: number): Map<Id, Struct> {
    this.forgetUntil(time);
    for (const track of this.#tracks) {
      if (track.addedAt > time) {
        continue;
      }
      track.moveTo(time);
      if (!track.isDrawn) {
        track.isDrawn = true;
        this.#drawn.set(track.entity.id, track.value);
      }
    }
    return this.#drawn;
  }
}
