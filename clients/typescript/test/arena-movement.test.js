import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

const read = (path) => readFileSync(new URL(`../../../examples/arena/${path}`, import.meta.url), "utf8");

test("arena's page takes the walk that its server took, to the last bit", async () => {
  // The page has no package.json, so Node would not take its file for a module.
  const { step } = await import(`data:text/javascript,${encodeURIComponent(read("web/movement.js"))}`);
  const { layout, inputsInALeg, legs } = JSON.parse(read("tests/arena/walk.json"));
  assert.ok(legs.length >= 100);

  const fighter = { x: 100, y: 100, health: 3, reload: 0, fired: 0 };
  for (const [[x, y, fire], expected] of legs) {
    for (let input = 0; input < inputsInALeg; input++) {
      step(fighter, { x, y, aim: 0, fire }, layout);
    }
    assert.deepEqual([fighter.x, fighter.y, fighter.reload, fighter.fired], expected);
  }
});
