// The game's listeners to one type of entity.

import type { Id } from "./bits.js";
import type { Entity } from "./entity.js";

export type StateEvent = "add" | "change" | "remove";
export type Watcher = (value: never, id: never) => void;
export type Outcome = { removed: Entity[]; added: Entity[]; changed: Entity[] };
type Entry = { watcher: Watcher; isLive: boolean };
type Entries = Readonly<Record<StateEvent | "update", readonly Entry[]>>;

export class Watchers {
  #entries: Entries = { add: [], change: [], remove: [], update: [] };

  /** Returns a function that removes the watcher. It first hears of each of `present`. */
  add(event: keyof Entries, watcher: Watcher, present: Iterable<[Id, unknown]> = []): () => void {
    if (!Object.hasOwn(this.#entries, event)) {
      throw new TypeError(`state has no event "${event}"; listen to "add", "change" or "remove"`);
    }
    const entry = { watcher, isLive: true };
    this.#entries = { ...this.#entries, [event]: [...this.#entries[event], entry] };
    for (const [id, value] of present) {
      call(entry, value, id);
    }
    return () => {
      entry.isLive = false;
      this.#entries = { ...this.#entries, [event]: this.#entries[event].filter((other) => other !== entry) };
    };
  }

  /** Gives a function that tells those who are listening now. One who comes later finds the frame already applied. */
  prepare(outcome: Outcome): () => void {
    const entries = this.#entries;
    const isNews = outcome.removed.length + outcome.added.length + outcome.changed.length > 0;
    return () => {
      tell(entries.remove, outcome.removed);
      tell(entries.add, outcome.added);
      tell(entries.change, outcome.changed);
      for (const entry of isNews ? entries.update : []) {
        call(entry);
      }
    };
  }
}

function tell(entries: readonly Entry[], entities: Entity[]): void {
  if (entries.length === 0) {
    return;
  }
  for (const entity of entities) {
    for (const entry of entries) {
      call(entry, entity.value, entity.id);
    }
  }
}

/** This does what `isolated` does, without a closure for each entity. */
function call(entry: Entry, value?: unknown, id?: Id): void {
  try {
    if (entry.isLive) {
      entry.watcher(value as never, id as never);
    }
  } catch (error) {
    console.error(error);
  }
}
