// Times a client as it takes in a viewer's frames. Both clients then hold every field of every entity as a plain value.

import { script } from "./files.js";
import { printMedian } from "./rounds.js";

/** `open` gives a new client, with `apply(frame)`, and a `check()` that throws unless it has the script's values. */
export function timeDecoding(frames, open) {
  // A side may begin with a frame of its own, so the measured ones are counted from the end.
  const count = script.ticks.length - script.warm_up;
  const first = frames.slice(0, -count);
  const measured = frames.slice(-count);
  const bytes = measured.reduce((sum, frame) => sum + frame.byteLength, 0) / count;
  printMedian(() => {
    const client = open();
    for (const frame of first) client.apply(frame);
    const start = performance.now();
    for (const frame of measured) client.apply(frame);
    const micros = ((performance.now() - start) * 1000) / count;
    client.check();
    return { bytes, micros, viewers: 1 };
  });
}
