// JSON that keeps large integers exact, which `JSON.parse` and `JSON.stringify` alone do not.

import { type Codec, MAX_EXACT, narrow } from "./protocol.js";
import { Refusal } from "./refusal.js";

/** 2⁵³ has 16 digits. They are spelled out because V8 can then skip ahead, which it does not for `\d{16}`. */
const MAY_HAVE_LARGE_INTEGER = /[-:,[\s]\d\d\d\d\d\d\d\d\d\d\d\d\d\d\d\d/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
/** The server writes every float with a point or an exponent. */
const LARGE_INTEGER = /^-?\d{16,}$/;

export const json: Codec = {
  subprotocol: "playkernel.v1.json",
  encode: stringify,
  decode: (frame) => parse(frame as string),
};

function parse(text: string): unknown {
  const rounded: unknown = JSON.parse(text);
  if (!MAY_HAVE_LARGE_INTEGER.test(text)) {
    return rounded;
  }
  const quoted = text.replace(STRING_OR_NUMBER, (token) => (LARGE_INTEGER.test(token) ? `"${token}"` : token));
  return restoreIntegers(rounded, JSON.parse(quoted));
}

/** The two values differ only where a large integer is a rounded number in one, and its digits in the other. */
function restoreIntegers(rounded: unknown, quoted: unknown): unknown {
  if (typeof rounded === "number" && typeof quoted === "string") {
    return narrow(BigInt(quoted));
  }
  if (typeof rounded === "object" && rounded !== null) {
    const fields = rounded as Record<string, unknown>;
    for (const key of Object.keys(fields)) {
      fields[key] = restoreIntegers(fields[key], (quoted as Record<string, unknown>)[key]);
    }
  }
  return rounded;
}

function stringify(message: unknown): string {
  let hasLiterals = false;
  const draft = JSON.stringify(message, (_, value: unknown) => {
    if (literalFor(value) === undefined) {
      return value;
    }
    hasLiterals = true;
    return null;
  });
  if (!hasLiterals) {
    return draft;
  }
  // Each literal goes in as a string with a mark that no other string has, and then loses its quotes.
  let mark = "#";
  while (draft.includes(mark)) {
    mark += "#";
  }
  const marked = JSON.stringify(message, (_, value: unknown) => {
    const literal = literalFor(value);
    return literal === undefined ? value : mark + literal;
  });
  return marked.replace(new RegExp(`"${mark}([^"]+)"`, "g"), "$1");
}

/** The text for a number that `JSON.stringify` would get wrong. */
function literalFor(value: unknown): string | undefined {
  if (typeof value === "bigint") {
    return value.toString();
  }
  if (typeof value !== "number" || Math.abs(value) <= MAX_EXACT) {
    return undefined;
  }
  if (!Number.isFinite(value)) {
    throw new Refusal("invalid", `an intent cannot hold ${value}; send a finite number`);
  }
  // It may have been rounded already, so it goes as a float, which an integer field refuses.
  return value.toExponential();
}
