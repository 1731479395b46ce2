const LEAST_MS = 2000;

/** Plays rounds for two seconds, and prints the one with the median time. Each gives `{ bytes, micros, viewers }`. */
export function printMedian(round) {
  // The first round is the compiler's.
  round();
  const start = performance.now();
  const rounds = [round()];
  while (performance.now() - start < LEAST_MS) {
    rounds.push(round());
  }
  rounds.sort((a, b) => a.micros - b.micros);
  console.log(JSON.stringify(rounds[Math.floor((rounds.length - 1) / 2)]));
}
