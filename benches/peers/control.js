// What every peer shares: the load tool's commands, which come on standard input.

import { createInterface } from "node:readline";

export const tally = { intents: 0, distance: 0 };

export function handle(move) {
  tally.intents++;
  tally.distance += move.x;
}

/** `count` prints the intents handled. A number starts that many broadcasts, ten times a second. */
export function obey(port, broadcast) {
  let number = 0;
  const tick = (count) => {
    for (let sent = 0; sent < count; sent++) broadcast({ number: ++number, micros: Date.now() * 1000, x: 12.5, y: 40.25 });
  };
  createInterface({ input: process.stdin })
    .on("line", (line) => (line === "count" ? console.log(tally.intents) : setInterval(tick, 100, Number(line))))
    .on("close", () => process.exit());
  console.log(port);
}
