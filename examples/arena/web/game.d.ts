// Generated from the game's Rust types. Do not edit.

export type Career = { name: string | null, visits: number, kills: number, wins: number, quests: number, };
export type Deed = { "Kill": number } | "Coin" | "Win";
export type Door = { port: number, players: number, is_open: boolean, };
export type Feat = { fighter: number, deed: Deed, };
export type Frame = { number: number, seconds_left: number, fighters: Array<Seen>, shots: Array<[number, number]>, coins: Array<[number, number]>, };
export type Line = { speaker: string | null, text: string, };
export type Named = { fighter: number, name: string | null, };
export type QuestProgress = { session: string, quest: string, done: number, goal: number, };
export type Rename = string;
export type Say = string;
export type Seat = { session: string, fighter: number, };
export type Seen = { id: number, x: number, y: number, aim: number, health: number, score: number, is_bot: boolean, };
export type Steer = { x: number, y: number, 
/**
 * Radians.
 */
aim: number, fire: boolean, };
export type Totals = { session: string, career: Career, };

export type Game = {
  facts: {
    "Arena.Frame": Frame;
    "Arena.Feat": Feat;
    "Chat.Line": Line;
    "Arena.Door": Door;
    "Arena.Named": Named;
    "Arena.Seat": Seat;
    "Quest.Progress": QuestProgress;
    "Career.Totals": Totals;
  };
  intents: {
    "Arena.Steer": Steer;
    "Arena.Rename": Rename;
    "Chat.Say": Say;
  };
  replies: {
    "Arena.Rename": string;
  };
};
