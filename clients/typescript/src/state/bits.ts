// Reads the numbers of a state frame. `docs/state-protocol.md` is the specification.

import { MAX_EXACT, narrow } from "../protocol.js";

/** An entity's id: a `number` up to 2⁵³, and a `bigint` beyond. */
export type Id = number | bigint;

/** Keeps a position in bits within 31 bits. */
const MAX_FRAME_BYTES = 128 * 1024 * 1024;
const MAX_ID = 2n ** 64n - 1n;
/** One peek gives at least 25 bits, which hold a uint with this many leading zeros. */
const MAX_PEEKED_ZEROS = 12;

const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/** Each method throws if the frame does not hold what it reads. */
export class BitReader {
  readonly #view: DataView;
  readonly #end: number;
  #position = 0;

  constructor(frame: ArrayBuffer) {
    if (frame.byteLength > MAX_FRAME_BYTES) {
      throw new Error("it is longer than 128 MiB");
    }
    this.#view = new DataView(frame);
    this.#end = frame.byteLength * 8;
  }

  get bitsLeft(): number {
    return this.#end - this.#position;
  }

  /** Whether all that is left is the zeros that fill the last byte. */
  get isAtEnd(): boolean {
    return this.bitsLeft < 8 && this.#peek() === 0;
  }

  flag(): boolean {
    const position = this.#position;
    this.#skip(1);
    return (this.#view.getUint8(position >>> 3) & (0x80 >>> (position & 7))) !== 0;
  }

  /** From 1 to 24 bits. */
  bits(count: number): number {
    const word = this.#peek();
    this.#skip(count);
    return word >>> (32 - count);
  }

  /** A uint of up to 32 bits. */
  uint(): number {
    const word = this.#peek();
    const zeros = Math.clz32(word);
    if (zeros <= MAX_PEEKED_ZEROS) {
      const length = 2 * zeros + 1;
      this.#skip(length);
      return (word >>> (32 - length)) - 1;
    }
    const value = this.#longUint();
    if (value > 0xffff_ffff) {
      throw new Error("a number is past 32 bits");
    }
    return Number(value);
  }

  /** A uint below 2⁵³. */
  wideUint(): number {
    const value = this.#anyUint();
    if (value >= MAX_EXACT) {
      throw new Error("a number is past 53 bits");
    }
    return Number(value);
  }

  int(): number {
    return fromZigzag(this.uint());
  }

  sizedInt(): number {
    const size = this.uint();
    if (size > 32) {
      throw new Error("a number is past 32 bits");
    }
    return fromZigzag(size === 0 ? 0 : this.#append(1, size - 1));
  }

  count(): number {
    const count = this.uint();
    if (count > this.bitsLeft) {
      throw new Error("a count is more than the frame could hold");
    }
    return count;
  }

  /** The next id of an id list. Before the first, `last` is -1. */
  idAfter(last: Id): Id {
    const gap = this.#anyUint();
    if (typeof last === "number" && typeof gap === "number" && last + gap < MAX_EXACT) {
      return last + gap + 1;
    }
    const id = BigInt(last) + BigInt(gap) + 1n;
    if (id > MAX_ID) {
      throw new Error("an id is past 64 bits");
    }
    return narrow(id);
  }

  text(): string {
    const length = this.uint();
    if (length * 8 > this.bitsLeft) {
      throw new Error("a text is cut short");
    }
    const bytes = new Uint8Array(length);
    for (let index = 0; index < length; index++) {
      bytes[index] = this.bits(8);
    }
    return utf8.decode(bytes);
  }

  #anyUint(): number | bigint {
    return Math.clz32(this.#peek()) <= MAX_PEEKED_ZEROS ? this.uint() : this.#longUint();
  }

  #longUint(): number | bigint {
    let zeros = 0;
    while (!this.flag()) {
      zeros += 1;
      if (zeros > 64) {
        throw new Error("a number is past 64 bits");
      }
    }
    const lowCount = Math.min(zeros, 32);
    const high = this.#append(1, zeros - lowCount);
    if (zeros < 53) {
      return this.#append(high, lowCount) - 1;
    }
    return (BigInt(high) << 32n) + BigInt(this.#append(0, lowCount)) - 1n;
  }

  /** Reads more low bits onto `value`. */
  #append(value: number, count: number): number {
    for (let left = count; left > 0; left -= 16) {
      const taken = Math.min(left, 16);
      value = value * (1 << taken) + this.bits(taken);
    }
    return value;
  }

  /** The next 25 bits or more, from the high end of a word. Zeros follow the end of the frame. */
  #peek(): number {
    const position = this.#position;
    const index = position >>> 3;
    const word = position + 32 <= this.#end ? this.#view.getInt32(index) : this.#lastWord(index);
    return word << (position & 7);
  }

  #lastWord(start: number): number {
    let word = 0;
    for (let index = start; index < start + 4; index++) {
      word = (word << 8) | (index < this.#view.byteLength ? this.#view.getUint8(index) : 0);
    }
    return word;
  }

  #skip(count: number): void {
    this.#position += count;
    if (this.#position > this.#end) {
      throw new Error("it is cut short");
    }
  }
}

function fromZigzag(code: number): number {
  return (code >>> 1) ^ -(code & 1);
}
