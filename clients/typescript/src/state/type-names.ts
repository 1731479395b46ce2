// Tells a game that it has asked for a type which its server does not have. Its map would stay empty for good.

import type { BitReader } from "./bits.js";

const MAX_TYPES = 65_536;

export class TypeNames {
  /** The server's types, once it has listed them. */
  #known: string[] | undefined;
  /** Each name that the game has asked for, and whether it has been reported. */
  readonly #asked = new Map<string, boolean>();

  ask(name: string): void {
    if (!this.#asked.has(name)) {
      this.#asked.set(name, false);
      this.#check();
    }
  }

  read(bits: BitReader): void {
    const count = bits.count();
    if (count > MAX_TYPES) {
      throw new Error("it lists over 65,536 types");
    }
    this.#known = Array.from({ length: count }, () => bits.text());
    this.#check();
  }

  #check(): void {
    for (const [name, isReported] of this.#asked) {
      if (isReported || this.#known === undefined || this.#known.includes(name)) {
        continue;
      }
      this.#asked.set(name, true);
      console.error(`the server has no replicated type "${name}"; use one of ${JSON.stringify(this.#known)}`);
    }
  }
}
