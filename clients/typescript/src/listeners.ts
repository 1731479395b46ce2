// Who hears which topic.

export type Listener = (payload: never, topic: string) => void;
type Entry = { listener: Listener; isLive: boolean };

/** Past this many topics, the plans are made again. */
const MAX_PLANS = 1024;

export class Listeners {
  readonly #byPattern = new Map<string, Entry[]>();
  /** Who hears each lately heard topic. */
  readonly #plans = new Map<string, Entry[]>();

  /** Returns a function that removes the listener. */
  add(pattern: string, listener: Listener): () => void {
    const entry = { listener, isLive: true };
    this.#set(pattern, [...this.#get(pattern), entry]);
    return () => {
      entry.isLive = false;
      const others = this.#get(pattern).filter((other) => other !== entry);
      this.#set(pattern, others);
    };
  }

  deliver(topic: string, payload: unknown): void {
    for (const entry of this.#plans.get(topic) ?? this.#plan(topic)) {
      if (entry.isLive) {
        isolated(() => entry.listener(payload as never, topic));
      }
    }
  }

  #get(pattern: string): Entry[] {
    return this.#byPattern.get(pattern) ?? [];
  }

  #set(pattern: string, entries: Entry[]): void {
    if (entries.length > 0) {
      this.#byPattern.set(pattern, entries);
    } else {
      this.#byPattern.delete(pattern);
    }
    this.#plans.clear();
  }

  /** Exact listeners first, then families from the narrowest. */
  #plan(topic: string): Entry[] {
    const plan = [...this.#get(topic)];
    const segments = topic.split(".");
    while (segments.length > 0) {
      segments.pop();
      plan.push(...this.#get([...segments, "*"].join(".")));
    }
    if (this.#plans.size === MAX_PLANS) {
      this.#plans.clear();
    }
    this.#plans.set(topic, plan);
    return plan;
  }
}

/** Runs the game's code. Its error must not cost other listeners their facts, or the client its place. */
export function isolated(work: () => void): void {
  try {
    work();
  } catch (error) {
    console.error(error);
  }
}
