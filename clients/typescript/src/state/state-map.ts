// What a game reads: one type's entities, by their ids.

import { narrow } from "../protocol.js";
import type { Id } from "./bits.js";
import type { Group } from "./group.js";
import type { Mirror } from "./mirror.js";
import type { StateEvent } from "./watchers.js";

/** Values by their ids. It takes any id, such as one from a fact, whatever type its own ids are given. */
export interface EntityMap<T, K extends Id = number> extends ReadonlyMap<K, T> {
  get(id: Id): T | undefined;
  has(id: Id): boolean;
}

/** The latest value of each entity of one type, in every room that the player is in. Get one with `client.state`. */
export class StateMap<T, K extends Id = number> implements EntityMap<T, K> {
  readonly #mirror: Mirror;
  readonly #group: Group;
  readonly #values: ReadonlyMap<K, T>;

  constructor(mirror: Mirror, name: string) {
    this.#mirror = mirror;
    this.#group = mirror.group(name);
    this.#values = this.#group.values as ReadonlyMap<unknown, unknown> as ReadonlyMap<K, T>;
  }

  get size(): number {
    return this.#values.size;
  }

  /** The entity that this player owns. Of several, it is the one with the lowest id. */
  get mine(): T | undefined {
    return this.#group.mine?.value as T | undefined;
  }

  /** The id of `mine`. */
  get mineId(): K | undefined {
    return this.#group.mine?.id as K | undefined;
  }

  get(id: Id): T | undefined {
    return this.#values.get(key(id) as K);
  }

  has(id: Id): boolean {
    return this.#values.has(key(id) as K);
  }

  keys(): MapIterator<K> {
    return this.#values.keys();
  }

  values(): MapIterator<T> {
    return this.#values.values();
  }

  entries(): MapIterator<[K, T]> {
    return this.#values.entries();
  }

  [Symbol.iterator](): MapIterator<[K, T]> {
    return this.#values.entries();
  }

  forEach(visit: (value: T, id: K, map: this) => void, self?: unknown): void {
    for (const [id, value] of this.#values) {
      visit.call(self, value, id, this);
    }
  }

  /**
   * Listens to entities as they come, change or go. Returns a function that stops listening.
   *
   * A listener to `add` first hears of those that are already there.
   */
  on(event: StateEvent, listener: (value: T, id: K) => void): () => void {
    return this.#group.watchers.add(event, listener, event === "add" ? this.#values : []);
  }

  /** Calls `listener` once after each frame that has added, changed or removed any. Returns a function that stops it. */
  onUpdate(listener: () => void): () => void {
    return this.#group.watchers.add("update", () => listener());
  }

  /**
   * Gives each entity as it should be drawn at `now`: a little in the past, and between two frames.
   *
   * The next call changes the map and its values in place.
   */
  smooth(now = performance.now()): EntityMap<T, K> {
    const drawn: ReadonlyMap<unknown, unknown> = this.#group.smoother.drawAt(this.#mirror.clock.advance(now));
    return drawn as EntityMap<T, K>;
  }
}

function key(id: Id): Id {
  return typeof id === "bigint" ? narrow(id) : id;
}
