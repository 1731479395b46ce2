// The two files that each program here is given: a script, and the first viewer's frames.

import { readFileSync, writeFileSync } from "node:fs";

const [scriptFile, framesFile] = process.argv.slice(2);

export const script = JSON.parse(readFileSync(scriptFile, "utf8"));

export function readFrames() {
  return JSON.parse(readFileSync(framesFile, "utf8")).map((bytes) => Uint8Array.from(bytes));
}

export function writeFrames(frames) {
  writeFileSync(framesFile, JSON.stringify(frames.map((frame) => Array.from(frame))));
}
