// What belongs to one session, and outlasts its sockets: the counts, the unconfirmed intents and the open queries.

import type { Frame, Welcome } from "./protocol.js";
import { Refusal } from "./refusal.js";

/** As many as a server takes from a newcomer. */
const MAX_QUEUED = 1024;
/** More than a game sends in the time for which a client keeps trying. */
const MAX_UNCONFIRMED = 65_536;

export type Intent = { id: number; frame: Frame; publishedAt: number };
export type Query = { resolve(body: never): void; reject(cause: Refusal): void; deadline: number };

export class Session {
  /** The latest welcome. Until the first, the server does not have this session. */
  welcome: Welcome | undefined;
  /** The address of the server that has it. */
  address: string | undefined;
  /** How many counted messages have come. */
  received = 0;
  /** The intents that the server may not have, oldest first. */
  readonly unconfirmed: Intent[] = [];
  /** By id, which is also the order of their deadlines. */
  readonly #queries = new Map<number, Query>();
  #lastId = 0;

  /** Gives an intent the next id, and keeps it until it is confirmed. */
  addIntent(encode: (id: number) => Frame, now: number): Intent {
    const limit = this.welcome === undefined ? MAX_QUEUED : MAX_UNCONFIRMED;
    if (this.unconfirmed.length >= limit) {
      throw new Refusal("backlog", "too many intents are waiting; publish fewer while the status is not `open`");
    }
    const id = this.#lastId + 1;
    const intent = { id, frame: encode(id), publishedAt: now };
    this.#lastId = id;
    this.unconfirmed.push(intent);
    return intent;
  }

  /** Forgets the intents up to `lastId`, which the server has. Returns whether there were any. */
  confirm(lastId: number): boolean {
    const oldest = this.unconfirmed.at(0);
    if (oldest === undefined || oldest.id > lastId) {
      return false;
    }
    this.unconfirmed.splice(0, lastId - oldest.id + 1);
    return true;
  }

  addQuery(id: number, query: Query): void {
    this.#queries.set(id, query);
  }

  takeQuery(id: number): Query | undefined {
    const query = this.#queries.get(id);
    this.#queries.delete(id);
    return query;
  }

  rejectOverdueQueries(now: number): void {
    for (const [id, query] of this.#queries) {
      if (query.deadline > now) {
        return;
      }
      this.#queries.delete(id);
      query.reject(new Refusal("timeout", "no reply came; only a query gets one, so `publish` any other intent"));
    }
  }

  rejectAllQueries(cause: Refusal): void {
    for (const query of this.#queries.values()) {
      query.reject(cause);
    }
    this.#queries.clear();
  }
}
