// The messages on the wire. `docs/protocol.md` is the specification.

export type Frame = string | Uint8Array;

/** A format: how messages become frames, and frames messages. */
export interface Codec {
  readonly subprotocol: string;
  encode(message: unknown): Frame;
  decode(frame: string | ArrayBuffer): unknown;
}

/** Times are in seconds. Older servers give no `pulse` or `max_frame_bytes`. */
export type Welcome = {
  session: string;
  player: string;
  key: string;
  intents: number;
  heartbeat: number;
  pulse?: number;
  max_frame_bytes?: number;
};

export type ServerMessage =
  | ["welcome", Welcome]
  | ["wait"]
  | ["fact", string, unknown]
  | ["reply", number, unknown]
  | ["refused", number, string, string]
  | ["ping", number]
  | ["bye", string, string];

/** The first byte of a state frame, in either format. MessagePack never uses it. */
export const STATE_MARK = 0xc1;

/** The close code that ends the session. */
export const LEAVING = 1000;
/** A close code that has the server keep the session. */
export const COMING_BACK = 4000;

/** A `number` holds every integer up to this size. */
export const MAX_EXACT = 2 ** 53;

/** Gives an integer as a `number` if that holds it and all its neighbours nearer zero. */
export function narrow(integer: bigint): number | bigint {
  return integer >= -MAX_EXACT && integer <= MAX_EXACT ? Number(integer) : integer;
}
