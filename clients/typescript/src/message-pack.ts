// MessagePack through the game's own copy of `@msgpack/msgpack`, with exact integers and any map key.

import { type Codec, MAX_EXACT, narrow } from "./protocol.js";
import { Refusal } from "./refusal.js";
import type { MessagePack } from "./types.js";

/** The extension types of integers that need more than 64 bits. Each has 16 bytes, high byte first. */
const UNSIGNED_128 = 1;
const SIGNED_128 = 2;

/** Stands in for the key `__proto__`, on which the library throws. */
const PROTO = Symbol("__proto__");

class Extension {
  constructor(
    readonly type: number,
    readonly data: Uint8Array,
  ) {}
}

const extensionCodec = {
  tryToEncode: (value: unknown) => (value instanceof Extension ? value : null),
  decode: readExtension,
};

const utf8 = new TextDecoder("utf-8", { ignoreBOM: true });

const keyDecoder = {
  canBeCached: () => true,
  decode(bytes: Uint8Array, start: number, length: number): string | symbol {
    const key = utf8.decode(bytes.subarray(start, start + length));
    return key === "__proto__" ? PROTO : key;
  },
};

const WRITING = { useBigInt64: true, extensionCodec };
const READING = { useBigInt64: true, extensionCodec, mapKeyConverter: toPropertyKey };
const READING_ANY_KEY = { ...READING, keyDecoder };

export function messagePackCodec(library: MessagePack): Codec {
  return {
    subprotocol: "playkernel.v1.msgpack",
    encode: (message) => library.encode(prepare(message), WRITING),
    decode: (frame) => restore(read(library, new Uint8Array(frame as ArrayBuffer))),
  };
}

function read(library: MessagePack, bytes: Uint8Array): unknown {
  try {
    return library.decode(bytes, READING);
  } catch {
    // This way is slower, since it does without the library's cache of keys.
    return library.decode(bytes, READING_ANY_KEY);
  }
}

/** A Rust map may have any key. One that JavaScript cannot use becomes its JSON. */
function toPropertyKey(key: unknown): PropertyKey {
  if (typeof key === "string" || typeof key === "number" || typeof key === "symbol") {
    return key;
  }
  if (typeof key === "bigint") {
    return key.toString();
  }
  return JSON.stringify(restore(key), (_, value: unknown) => (typeof value === "bigint" ? String(value) : value));
}

/** Narrows the integers that the library gave as `bigint`, and puts back each `__proto__`, in place. */
function restore(value: unknown): unknown {
  if (typeof value === "bigint") {
    return narrow(value);
  }
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length; index++) {
      value[index] = restore(value[index]);
    }
  } else if (isMap(value)) {
    if (PROTO in value) {
      // Assigning it would set the prototype.
      const own = { value: value[PROTO], enumerable: true, writable: true, configurable: true };
      Object.defineProperty(value, "__proto__", own);
      delete value[PROTO];
    }
    for (const key of Object.keys(value)) {
      value[key] = restore(value[key]);
    }
  }
  return value;
}

/** Copies a value, with each integer in the form that the library writes as an integer. */
function prepare(value: unknown): unknown {
  if (typeof value === "number") {
    // Once it takes `bigint`, the library writes every `number` past 32 bits as a float.
    const isWide = Number.isInteger(value) && value !== (value | 0) && Math.abs(value) <= MAX_EXACT;
    return isWide ? BigInt(value) : value;
  }
  if (typeof value === "bigint") {
    const fits = value === BigInt.asUintN(64, value) || value === BigInt.asIntN(64, value);
    return fits ? value : writeExtension(value);
  }
  if (Array.isArray(value)) {
    return value.map(prepare);
  }
  if (value instanceof Date) {
    return value.toJSON();
  }
  if (isMap(value)) {
    return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, prepare(field)]));
  }
  return value;
}

function isMap(value: unknown): value is Record<PropertyKey, unknown> {
  return typeof value === "object" && value !== null && !ArrayBuffer.isView(value);
}

function writeExtension(integer: bigint): Extension {
  const isSigned = integer < 0n;
  if (integer !== (isSigned ? BigInt.asIntN(128, integer) : BigInt.asUintN(128, integer))) {
    throw new Refusal("invalid", `${integer} needs more than 128 bits; send it as a string`);
  }
  const view = new DataView(new ArrayBuffer(16));
  view.setBigUint64(0, integer >> 64n);
  view.setBigUint64(8, integer);
  return new Extension(isSigned ? SIGNED_128 : UNSIGNED_128, new Uint8Array(view.buffer));
}

function readExtension(data: Uint8Array, type: number): bigint | Extension {
  if (data.length !== 16 || (type !== UNSIGNED_128 && type !== SIGNED_128)) {
    return new Extension(type, data);
  }
  const view = new DataView(data.buffer, data.byteOffset);
  const high = type === SIGNED_128 ? view.getBigInt64(0) : view.getBigUint64(0);
  return (high << 64n) | view.getBigUint64(8);
}
