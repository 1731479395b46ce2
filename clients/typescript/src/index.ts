// The client for playkernel's bridge. Start with `connect`.

import { ownAddress, ownGuestSecret } from "./browser.js";
import { Client } from "./client.js";
import type { GameTypes, Options } from "./types.js";

export { Client } from "./client.js";
export { Refusal } from "./refusal.js";
export type { Id } from "./state/bits.js";
export type { Predictor } from "./state/predictor.js";
export type { EntityMap, StateMap } from "./state/state-map.js";
export type { GameTypes, MessagePack, Options, Status } from "./types.js";

/** Joins the server that this page came from. Subscribe at once: facts begin as it opens. */
export function connect<Game extends GameTypes = GameTypes>(options?: Options): Client<Game>;
/** Joins the server at a URL such as `ws://127.0.0.1:7350/ws`, or the first of several that takes the player. */
export function connect<Game extends GameTypes = GameTypes>(
  addresses: string | readonly string[] | undefined,
  options?: Options,
): Client<Game>;
export function connect(first?: string | readonly string[] | Options, second?: Options): Client<GameTypes> {
  if (namesAddresses(first)) {
    return new Client(first, withLogin(second ?? {}));
  }
  return new Client(ownAddress(), withLogin(first ?? second ?? {}));
}

function namesAddresses(argument: unknown): argument is string | readonly string[] {
  return typeof argument === "string" || argument instanceof URL || Array.isArray(argument);
}

function withLogin(options: Options): Options {
  // A token that is there but empty is a failed login, which must not turn into a guest.
  const isAnonymous = options.token === undefined && options.guest === undefined;
  return isAnonymous ? { ...options, guest: ownGuestSecret() } : options;
}
