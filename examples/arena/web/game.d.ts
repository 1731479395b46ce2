// Generated from the game's Rust types. Do not edit.

export type Career = { name: string | null, visits: number, kills: number, wins: number, quests: number, };
export type Choice = "CreateParty" | { "JoinParty": string } | "LeaveParty" | "Queue" | "LeaveQueue";
export type Door = { port: number, players: number, is_open: boolean, };
export type JoinFailed = { 
/**
 * The session of the player who asked.
 */
session: string, 
/**
 * Why the player got into no party.
 */
reason: JoinFailure, 
/**
 * The reason, in words for the player.
 */
text: string, };
export type JoinFailure = "NoSuchParty" | "PartyFull" | "Unavailable";
export type Kill = { room: string, killer: number, victim: number, };
export type Line = { speaker: string | null, text: string, };
export type LobbyNotice = { session: string, text: string, };
export type Member = { 
/**
 * The number of their seat in the party's room.
 */
seat: number, 
/**
 * Whether this is the player whose status it is.
 */
is_you: boolean, 
/**
 * Whether they may queue the party.
 */
is_leader: boolean, 
/**
 * Whether they cannot be reached, or have yet to arrive. The party is not matched meanwhile.
 */
is_away: boolean, };
export type PartyNames = { party: string, 
/**
 * By seat.
 */
names: { [key in number]: string }, };
export type PartyStatus = { 
/**
 * What a friend types to join it.
 */
code: string, 
/**
 * Everyone in it, by seat.
 */
members: Array<Member>, };
export type QuestProgress = { session: string, quests: Array<QuestRow>, };
export type QuestRow = { name: string, done: number, goal: number, };
export type ReadWeek = null;
export type Rename = string;
export type Say = string;
export type Seated = { session: string, is_ranked: boolean, };
export type Status = { 
/**
 * The player's session, which is ready.
 */
session: string, 
/**
 * The player's party, if they are in one.
 */
party: PartyStatus | null, 
/**
 * The player's own ticket, or their party's.
 */
ticket: TicketStatus | null, };
export type Steer = { 
/**
 * The way to walk, from -1 to 1.
 */
x: number, y: number, 
/**
 * Radians.
 */
aim: number, fire: boolean, 
/**
 * The server's time that the page last drew, in milliseconds. Without it, a shot is judged in the present.
 */
seen_at: number | null, };
export type TicketStatus = { 
/**
 * The mode's name.
 */
mode: string, 
/**
 * How long it has been in the queue.
 */
seconds_waited: number, };
export type Totals = { session: string, career: Career, };
export type WeekRow = { rank: number, name: string, kills: number, is_mine: boolean, };

export type Game = {
  facts: {
    "Arena.Kill": Kill;
    "Chat.Line": Line;
    "Arena.Door": Door;
    "Quest.Progress": QuestProgress;
    "Career.Totals": Totals;
    "Arena.Seated": Seated;
    "Matchmaking.Status": Status;
    "Matchmaking.JoinFailed": JoinFailed;
    "Lobby.Notice": LobbyNotice;
    "Party.Names": PartyNames;
  };
  intents: {
    "Arena.Steer": Steer;
    "Lobby.Choose": Choice;
    "Week.Read": ReadWeek;
    "Arena.Rename": Rename;
    "Chat.Say": Say;
  };
  replies: {
    "Lobby.Choose": null;
    "Week.Read": Array<WeekRow>;
    "Arena.Rename": string;
    "Chat.Say": null;
  };
};

export type State = {
  state: {
    "Coin": { x: number; y: number };
    "Fighter": { x: number; y: number; aim: number; health: number; is_shielded: boolean; player?: string | null; reload?: number; fired?: number; back_in?: number };
    "Layout": { width: number; height: number; sight: number; walls: Array<{ left: number; top: number; right: number; bottom: number }> };
    "Round": { match_number: number; number: number; is_over: boolean; seconds_left: number };
    "Shot": { x: number; y: number; heading: number; by: number };
    "Standing": { name: string; score: number; kills: number; deaths: number; is_bot: boolean; is_away: boolean };
  };
};
