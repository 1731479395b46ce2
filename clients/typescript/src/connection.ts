// Keeps a player in the game: it joins, resumes the session on a new socket, or joins afresh when that is over.

import { onWindow } from "./browser.js";
import { Clock, TICK_MS } from "./clock.js";
import { json } from "./json.js";
import { Link } from "./link.js";
import { isolated } from "./listeners.js";
import { messagePackCodec } from "./message-pack.js";
import { type Codec, COMING_BACK, type Frame, LEAVING, type ServerMessage, STATE_MARK, type Welcome } from "./protocol.js";
import { Refusal } from "./refusal.js";
import { Retries } from "./retries.js";
import { type Query, Session } from "./session.js";
import type { Options, Status } from "./types.js";
import { Watchdog } from "./watchdog.js";

export interface ConnectionEvents {
  onFact(topic: string, payload: unknown): void;
  /** An intent that is not a query was refused. */
  onRefused(refusal: Refusal, id: number): void;
  /** Throws if the frame is malformed. */
  onState(frame: ArrayBuffer): void;
  /** A new session has begun. */
  onReset(): void;
}

export class Connection {
  status: Status = "connecting";
  /** The latest welcome, which stays once its session is over. */
  welcome: Welcome | undefined;
  readonly clock = new Clock();
  /** Tells it apart from its player's other tabs. */
  readonly #id = Math.floor(Math.random() * 2 ** 32);
  readonly #options: Options;
  readonly #events: ConnectionEvents;
  readonly #codec: Codec;
  readonly #retries: Retries;
  readonly #watchdog = new Watchdog();
  readonly #stopWatchingWindow: () => void;
  /** The first is there before its welcome, to hold early intents. There is none while rejoining. */
  #session: Session | undefined = new Session();
  #link: Link | undefined;
  /** When the present step of an attempt to connect has taken too long. */
  #deadline = 0;
  /** Why the last socket was lost. */
  #lastFailure = unreachable();
  #tickTimer: ReturnType<typeof setTimeout>;
  #retryTimer: ReturnType<typeof setTimeout> | undefined;
  #isInFrame = false;
  #isLeaving = false;

  constructor(addresses: readonly string[], options: Options, events: ConnectionEvents) {
    this.#options = options;
    this.#events = events;
    this.#codec = options.messagePack ? messagePackCodec(options.messagePack) : json;
    this.#retries = new Retries(addresses, options.patienceMs);
    // This throws on an address that is no URL, so it comes before anything that would need undoing.
    this.#open();
    this.#tickTimer = setTimeout(() => this.#tick(), TICK_MS);
    this.#stopWatchingWindow = onWindow({
      online: () => this.#hurry(),
      pageshow: () => this.#skipDelay(),
      // The page may come back from the browser's cache, which takes none that has a socket open.
      pagehide: () => this.#loseLink(),
    });
  }

  get address(): string {
    return this.#retries.address;
  }

  /** Returns the intent's id, or throws a `Refusal`. */
  sendIntent(name: string, body: unknown, query?: Query): number {
    if (this.status === "closed") {
      throw new Refusal("closed", "the session has ended");
    }
    if (this.#session === undefined) {
      throw new Refusal("no_session", "the client is joining afresh; ask again once it is open");
    }
    const intent = this.#session.addIntent((id) => this.#encodeIntent(id, name, body), this.clock.now());
    if (query !== undefined) {
      this.#session.addQuery(intent.id, query);
    }
    if (this.#link?.phase === "welcomed") {
      this.#link.send(intent.frame);
    }
    return intent.id;
  }

  close(): void {
    this.#isLeaving = true;
    if (!this.#isInFrame) {
      this.#end(new Refusal("left", "the client left"));
    }
  }

  /** The server would end the session for a frame that is too large. */
  #encodeIntent(id: number, name: string, body: unknown): Frame {
    const frame = this.#codec.encode(["intent", id, name, body]);
    const limit = this.welcome?.max_frame_bytes ?? Infinity;
    if (isLongerThan(frame, limit)) {
      throw new Refusal("too_large", `\`${name}\` was not sent, since the server takes frames of up to ${limit} bytes`);
    }
    return frame;
  }

  #open(): void {
    const Socket = this.#options.WebSocket ?? globalThis.WebSocket;
    if (Socket === undefined) {
      throw new TypeError("there is no WebSocket here; pass the `ws` package's class as the option `WebSocket`");
    }
    const link: Link = new Link(Socket, this.address, this.#codec, {
      onOpen: () => this.#greet(link),
      onFrame: (frame) => this.#takeFrame(link, frame),
      onLost: () => this.#loseLink(),
    });
    this.#link = link;
    this.#beginStep();
  }

  #beginStep(): void {
    this.#deadline = this.clock.now() + this.#retries.timeLimit();
  }

  #reopen(): void {
    clearTimeout(this.#retryTimer);
    try {
      this.#open();
    } catch (error) {
      this.#retries.moveOn(this.#session?.address);
      this.#retry(new Refusal("unreachable", `a socket could not be opened: ${error}`));
    }
  }

  #greet(link: Link): void {
    const session = this.#session;
    link.phase = "greeted";
    this.#beginStep();
    if (session?.welcome !== undefined && session.address === this.address) {
      this.#send(["hello", { resume: session.welcome.key, received: session.received }]);
      return;
    }
    // Only now that another server answers is the session given up: until then, the fault may have been the link's.
    this.#dropSession();
    this.#announce();
    void this.#join(link);
  }

  /** The token is got once the socket is open, so that an outage does not cost one for each attempt. */
  async #join(link: Link): Promise<void> {
    const { token: source, guest, version } = this.#options;
    try {
      const given = typeof source === "function" ? source() : source;
      const token = typeof given === "object" && given !== null ? await given : given;
      if (typeof source === "function" && token === undefined && guest === undefined) {
        throw new TypeError("it gave no token");
      }
      if (link === this.#link) {
        const queued = this.#session?.unconfirmed.length ?? 0;
        const rejoin = this.welcome !== undefined;
        this.#beginStep();
        this.#send(["hello", { token, guest, version, queued, pulse: true, state: true, client: this.#id, rejoin }]);
      }
    } catch (error) {
      if (link === this.#link) {
        this.#retry(new Refusal("no_token", `the \`token\` function failed: ${error}`));
      }
    }
  }

  #takeFrame(link: Link, frame: string | ArrayBuffer): void {
    this.#watchdog.noteFrame(this.clock.now());
    this.#isInFrame = true;
    try {
      for (const message of this.#decode(frame)) {
        this.#takeMessage(link, message);
      }
    } finally {
      this.#isInFrame = false;
    }
    if (this.#isLeaving) {
      this.close();
    } else if (this.status === "stalled") {
      this.#checkHealth();
    }
  }

  /** A state frame has no messages, and is applied here. */
  #decode(frame: string | ArrayBuffer): ServerMessage[] {
    try {
      const bytes = typeof frame === "string" ? undefined : new Uint8Array(frame);
      if (bytes?.[0] !== STATE_MARK) {
        return [...(this.#codec.decode(frame) as ServerMessage[])];
      }
      this.#events.onState(bytes.buffer);
    } catch (error) {
      // To go on would put the count out, and a resume would only bring the same frame.
      this.#end(new Refusal("protocol", `a frame from the server could not be read: ${error}`));
    }
    return [];
  }

  #takeMessage(link: Link, message: ServerMessage): void {
    const session = this.#session;
    if (message[0] === "welcome") {
      this.#takeWelcome(link, message[1]);
    } else if (message[0] === "wait") {
      this.#beginStep();
    } else if (message[0] === "bye") {
      this.#takeGoodbye(new Refusal(message[1], message[2]));
    } else if (session?.welcome !== undefined) {
      this.#takeInSession(session, message);
    }
  }

  #takeInSession(session: Session, message: ServerMessage): void {
    switch (message[0]) {
      case "fact":
        session.received += 1;
        this.#events.onFact(message[1], message[2]);
        break;
      case "reply":
        session.received += 1;
        this.#confirm(session, message[1]);
        session.takeQuery(message[1])?.resolve(message[2] as never);
        break;
      case "refused": {
        session.received += 1;
        const tell = session.takeQuery(message[1])?.reject ?? this.#events.onRefused;
        tell(new Refusal(message[2], message[3]), message[1]);
        break;
      }
      case "ping":
        this.#confirm(session, message[1]);
        this.#watchdog.notePing(this.clock.now());
        this.#send(["ack", session.received]);
        break;
    }
  }

  #confirm(session: Session, lastId: number): void {
    if (session.confirm(lastId)) {
      this.#watchdog.noteConfirmation(this.clock.now());
    }
  }

  #takeWelcome(link: Link, welcome: Welcome): void {
    const session = this.#session ?? new Session();
    const isNew = session.welcome === undefined;
    session.welcome = welcome;
    session.address = this.address;
    session.confirm(welcome.intents);
    this.#session = session;
    this.welcome = welcome;
    this.#retries.noteWelcome(this.clock.now());
    this.#watchdog.start(welcome, this.clock.now());
    link.phase = "welcomed";
    for (const intent of session.unconfirmed) {
      link.send(intent.frame);
    }
    if (isNew) {
      this.#events.onReset();
    }
    this.#become("open");
  }

  #takeGoodbye(goodbye: Refusal): void {
    const hadSession = this.#session?.welcome !== undefined;
    if (!this.#retries.takeGoodbye(goodbye, hadSession, this.clock.now())) {
      this.#end(goodbye);
      return;
    }
    this.#dropSession();
    this.#retry(goodbye);
  }

  /** Forgets a session that a server had, with its intents. One that is still to begin keeps them. */
  #dropSession(): void {
    if (this.#session?.welcome !== undefined) {
      this.#session.rejectAllQueries(new Refusal("reset", "the session ended before the reply; it may have been done"));
      this.#session = undefined;
    }
  }

  #tick(): void {
    this.#tickTimer = setTimeout(() => this.#tick(), TICK_MS);
    const now = this.clock.now();
    if (this.#link?.phase === "welcomed") {
      this.#checkHealth();
    } else if (this.#options.patienceMs !== undefined && this.#retries.isOutOfPatience(now)) {
      // The default patience lets an attempt finish, but the game's own does not.
      this.#end(this.#lastFailure);
    } else if (this.#link !== undefined && now >= this.#deadline) {
      this.#retries.noteTimeout();
      this.#loseLink();
    }
    this.#session?.rejectOverdueQueries(now);
  }

  #checkHealth(): void {
    const now = this.clock.now();
    const health = this.#watchdog.check(now, this.#session?.unconfirmed.at(0)?.publishedAt);
    if (health === "dead") {
      this.#loseLink();
      return;
    }
    if (this.#watchdog.takeAliveTurn(now)) {
      this.#send(["alive"]);
    }
    this.#become(health === "well" ? "open" : "stalled");
  }

  /** The network is back, so what was begun without it is not worth waiting for. */
  #hurry(): void {
    if (this.status === "stalled") {
      this.#loseLink();
    } else if (this.#link?.phase === "opening") {
      this.#hangUp(COMING_BACK);
    }
    this.#skipDelay();
  }

  #skipDelay(): void {
    if (this.#link === undefined && this.status !== "closed") {
      this.#reopen();
    }
  }

  /** Gives up a socket that broke, stalled or never answered. */
  #loseLink(): void {
    if (this.#link === undefined) {
      return;
    }
    if (this.#link.phase === "welcomed") {
      this.#retries.favour(this.address, this.clock.now());
    } else {
      this.#retries.noteUnreachable(this.clock.now(), this.#session?.address);
    }
    this.#retry(unreachable());
  }

  #retry(failure: Refusal): void {
    const now = this.clock.now();
    const delay = this.#retries.takeDelay(now);
    this.#hangUp(COMING_BACK);
    this.#lastFailure = failure;
    if (this.#retries.isOutOfPatience(now)) {
      this.#end(failure);
      return;
    }
    this.#retryTimer = setTimeout(() => this.#reopen(), delay);
    this.#announce();
  }

  /** Says what the client is doing, while it has no welcomed socket. */
  #announce(): void {
    if (this.#session === undefined) {
      this.#become("rejoining", this.#lastFailure);
    } else if (this.#session.welcome !== undefined) {
      this.#become("resuming");
    }
  }

  #end(cause: Refusal): void {
    this.#hangUp(LEAVING);
    clearTimeout(this.#tickTimer);
    clearTimeout(this.#retryTimer);
    this.#stopWatchingWindow();
    this.#session?.rejectAllQueries(cause);
    this.#session = undefined;
    this.#become("closed", cause);
  }

  #hangUp(code: number): void {
    this.#link?.close(code);
    this.#link = undefined;
  }

  #become(status: Status, cause?: Refusal): void {
    if (this.status !== status && this.status !== "closed") {
      this.status = status;
      isolated(() => this.#options.onStatus?.(status, cause));
    }
  }

  #send(message: unknown[]): void {
    this.#link?.send(this.#codec.encode(message));
  }
}

function unreachable(): Refusal {
  return new Refusal("unreachable", "the server cannot be reached");
}

function isLongerThan(frame: Frame, bytes: number): boolean {
  // A unit of a string takes three bytes at most, so most need no counting.
  if (typeof frame === "string" && 3 * frame.length > bytes) {
    return new TextEncoder().encode(frame).length > bytes;
  }
  return frame.length > bytes;
}
