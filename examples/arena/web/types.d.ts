// Short names for the generated types in `game.d.ts`.

import type { Game, State } from "./game";
import type { Client as AnyClient } from "./playkernel.js";

export type { Choice, Door, Member, Status, Steer } from "./game";
export type Client = AnyClient<Game & State>;
export type Fighter = State["state"]["Fighter"];
export type Layout = State["state"]["Layout"];
export type Shot = State["state"]["Shot"];
export type Standing = State["state"]["Standing"];
export type Wall = Layout["walls"][number];
export type Point = { x: number; y: number };
export type Pen = CanvasRenderingContext2D;

/** All that one drawn frame shows. */
export type Scene = {
  now: number;
  layout: Layout;
  seat: number;
  me: Fighter;
  /** By seat, with the player's own as predicted. */
  fighters: Map<number, Fighter>;
  standings: ReadonlyMap<number, Standing>;
  coins: Map<number, Point>;
  shots: Shot[];
};
