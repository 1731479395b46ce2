// `npm run check` compiles this. It never runs.

import { type Client, connect, type Id } from "../src/index.js";

type Game = {
  facts: { "Lake.Sank": number | bigint };
  intents: { "Lake.Row": { pull: number } };
  replies: Record<never, never>;
};
type State = { state: { Boat: { x: number; cargo?: Array<string> } } };

export function withState(client = connect<Game & State>()): ReadonlyMap<number, { x: number }> {
  const boats = client.state("Boat");
  client.subscribe("Lake.Sank", (id) => boats.get(id) ?? boats.smooth().get(id));
  boats.on("add", (boat, id) => boat.x + id);
  client.state<"Boat", Id>("Boat").on("remove", (_, id) => typeof id === "bigint");
  // @ts-expect-error There is no such type.
  client.state("Raft");

  const me = client.predict("Boat", "Lake.Row", (boat, row, seconds) => {
    boat.x += row.pull * seconds;
  });
  me.update({ pull: 1 })?.cargo?.push("tea");
  // @ts-expect-error That is not the intent's body.
  me.update({ push: 1 });
  return boats;
}

export function withoutState(): Client<Game> {
  connect().state("Anything");
  return connect<Game>();
}
