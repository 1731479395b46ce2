// A script's types as Colyseus's, with its smallest fields.

import { schema, t } from "@colyseus/schema";

/** Each type gets a loop of its own, with its fields spelled out. Node runs that as fast as a game's own assignments. */
function define(name, fields) {
  const assignments = Object.keys(fields).map((field) => `entity.${field} = values.${field};`);
  const loop = `for (const change of changed) {
    const entity = entities[change[0]];
    const values = change[1];
    ${assignments.join(" ")}
  }`;
  return { Type: schema(fields, name), assign: new Function("entities", "changed", loop) };
}

export const TYPES = {
  walkers: define("Walker", { x: t.uint16(), y: t.uint16(), heading: t.uint8(), health: t.uint8() }),
  points: define("Point", { x: t.uint16(), y: t.uint16() }),
  fighters: define("Fighter", {
    x: t.uint16(),
    y: t.uint16(),
    aim: t.uint8(),
    health: t.uint8(),
    is_shielded: t.boolean(),
    player: t.string(),
    reload: t.uint8(),
    fired: t.uint16(),
    back_in: t.uint8(),
  }),
  standings: define("Standing", {
    name: t.string(),
    score: t.uint8(),
    kills: t.uint8(),
    deaths: t.uint8(),
    is_bot: t.boolean(),
    is_away: t.boolean(),
  }),
  shots: define("Shot", { x: t.uint16(), y: t.uint16(), heading: t.uint8(), by: t.uint8() }),
  coins: define("Coin", { x: t.uint16(), y: t.uint16() }),
  rounds: define("Round", {
    match_number: t.uint8(),
    number: t.uint8(),
    is_over: t.boolean(),
    seconds_left: t.uint8(),
  }),
};
