// Bounds the memory that a server can make a client hold, since one bit on the wire can stand for a whole object.

/** Roughly how many bytes each thing takes. */
export const COST = { field: 48, record: 128, part: 128, entity: 512, table: 4096, character: 2, schemaByte: 64 };

const MAX_BYTES = 512 * 1024 * 1024;

export class Budget {
  #spent = 0;

  spend(bytes: number): void {
    this.#spent += bytes;
    if (this.#spent > MAX_BYTES) {
      throw new Error("the state would take over 512 MiB; show this player less of it");
    }
  }

  refund(bytes: number): void {
    this.#spent -= bytes;
  }
}
