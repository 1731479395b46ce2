// The client for playkernel's bridge. It resumes its session by itself when the socket drops.

/** A game's names and their types. `playkernel_bridge::Typed` writes one from the Rust types. */
export type GameTypes = {
  facts: Record<string, unknown>;
  intents: Record<string, unknown>;
  replies: Record<string, unknown>;
};

export type Status = "connecting" | "open" | "resuming" | "closed";

export interface Options {
  /** A token for the server to check. */
  token?: string;
  /** In place of a token: a secret of 16 characters or more. The same secret is the same player. */
  guest?: string;
  /** To speak MessagePack, pass the `@msgpack/msgpack` module. */
  messagePack?: { encode(value: unknown): Uint8Array; decode(bytes: Uint8Array): unknown };
  /** For Node before 22, pass the `ws` package's class. */
  WebSocket?: typeof WebSocket;
  /** How long to keep trying to connect or resume, and to wait for a reply. The default is 45,000. */
  patienceMs?: number;
  /** Told of each change. `closed` is final, and comes with the cause. */
  onStatus?(status: Status, cause?: Refusal): void;
  /** Told when a published intent is refused. The default logs it. */
  onRefused?(refusal: Refusal): void;
}

/** Why an intent or the session was turned away. The protocol page lists the codes. */
export class Refusal extends Error {
  readonly code: string;

  constructor(code: string, reason: string) {
    super(reason);
    this.code = code;
  }
}

type Welcome = { session: string; player: string; key: string; intents: number; heartbeat: number };
type ServerMessage =
  | ["welcome", Welcome]
  | ["fact", string, unknown]
  | ["reply", number, unknown]
  | ["refused", number, string, string]
  | ["ping", number]
  | ["bye", string, string];
type Listener = (payload: never, topic: string) => void;
type Entry = { listener: Listener; isLive: boolean };
type Timer = ReturnType<typeof setTimeout>;

const MAX_UNCONFIRMED = 1024;
const MAX_PLANS = 1024;
/** Tells the server that we mean to come back. */
const RESUMING = 4000;

export class Client<Game extends GameTypes> {
  status: Status = "connecting";
  readonly #url: string;
  readonly #options: Options;
  readonly #patience: number;
  readonly #listeners = new Map<string, Entry[]>();
  /** Who hears each lately heard topic. */
  readonly #plans = new Map<string, Entry[]>();
  readonly #asked = new Map<number, { resolve(body: never): void; reject(cause: Refusal): void; timer: Timer }>();
  /** The intents that the server may not have, by id. */
  readonly #unconfirmed = new Map<number, string | Uint8Array>();
  #socket: WebSocket | undefined;
  #welcome: Welcome | undefined;
  #received = 0;
  #lastId = 0;
  #failingSince = Date.now();
  #timer: Timer | undefined;

  constructor(url: string, options: Options) {
    this.#url = url;
    this.#options = options;
    this.#patience = options.patienceMs ?? 45_000;
    this.#open();
  }

  /** The session's id, once it is open. */
  get session(): string | undefined {
    return this.#welcome?.session;
  }

  /** The player's id, once it is open. */
  get player(): string | undefined {
    return this.#welcome?.player;
  }

  /** Listens to a topic, a family such as `Combat.*`, or `*`. Returns a function that stops listening. */
  subscribe<T extends keyof Game["facts"] & string>(topic: T, listener: (payload: Game["facts"][T]) => void): () => void;
  subscribe(family: "*" | `${string}.*`, listener: (payload: unknown, topic: string) => void): () => void;
  subscribe(pattern: string, listener: Listener): () => void {
    const own: Entry = { listener, isLive: true };
    const change = (edit: (entries: Entry[]) => Entry[]) => {
      const entries = edit(this.#listeners.get(pattern) ?? []);
      if (entries.length > 0) this.#listeners.set(pattern, entries);
      else this.#listeners.delete(pattern);
      this.#plans.clear();
    };
    change((entries) => [...entries, own]);
    return () => {
      own.isLive = false;
      change((entries) => entries.filter((entry) => entry !== own));
    };
  }

  /** Sends an intent, now or once the session is open. It arrives once, in order. Returns its id. */
  publish<T extends keyof Game["intents"] & string>(name: T, body: Game["intents"][T]): number {
    if (this.status === "closed") throw new Refusal("closed", "the session has ended");
    if (this.#unconfirmed.size >= MAX_UNCONFIRMED) throw new Refusal("backlog", "too many intents are waiting");
    const frame = this.#encode(["intent", this.#lastId + 1, name, body]);
    this.#unconfirmed.set(++this.#lastId, frame);
    if (this.status === "open") this.#send(frame);
    return this.#lastId;
  }

  /** Sends a query. The promise has its reply, or a `Refusal`. */
  ask<T extends keyof Game["replies"] & keyof Game["intents"] & string>(
    name: T,
    body: Game["intents"][T],
  ): Promise<Game["replies"][T]> {
    return new Promise((resolve, reject) => {
      const id = this.publish(name, body);
      const timer = setTimeout(() => this.#settle(id)?.reject(new Refusal("timeout", "no reply came")), this.#patience);
      this.#asked.set(id, { resolve, reject, timer });
    });
  }

  /** Ends the session. */
  close(): void {
    this.#end(new Refusal("left", "the client left"));
  }

  #open(): void {
    const { token, guest, messagePack, WebSocket: Socket = WebSocket } = this.#options;
    const socket = new Socket(this.#url, messagePack ? "playkernel.v1.msgpack" : "playkernel.v1.json");
    const hello = this.#welcome ? { resume: this.#welcome.key, received: this.#received } : { token, guest };
    this.#socket = socket;
    socket.binaryType = "arraybuffer";
    socket.addEventListener("open", () => socket === this.#socket && this.#send(this.#encode(["hello", hello])));
    for (const ending of ["close", "error"]) socket.addEventListener(ending, () => socket === this.#socket && this.#retry());
    socket.addEventListener("message", ({ data }) => {
      const messages: ServerMessage[] = messagePack ? messagePack.decode(new Uint8Array(data)) : JSON.parse(data);
      for (const message of messages) if (socket === this.#socket) this.#take(message);
      if (socket === this.#socket) this.#expectWord();
    });
    this.#expectWord();
  }

  /** A first join may wait for a profile. After that, three missed heartbeats mean a dead link. */
  #expectWord(): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#retry(), this.#welcome ? this.#welcome.heartbeat * 3000 : this.#patience);
  }

  #retry(): void {
    this.#hangUp(RESUMING);
    if (this.status === "open") this.#failingSince = Date.now();
    const failing = Date.now() - this.#failingSince;
    if (failing >= this.#patience) return this.#end(new Refusal("unreachable", "the server cannot be reached"));
    // Spread out, so that a server's clients do not all come back at once.
    this.#timer = setTimeout(() => this.#open(), Math.min(100 + failing / 2, 3000) * (0.5 + Math.random()));
    if (this.status === "open") this.#become("resuming");
  }

  #take(message: ServerMessage): void {
    switch (message[0]) {
      case "welcome":
        this.#welcome = message[1];
        this.#confirm(message[1].intents);
        for (const frame of this.#unconfirmed.values()) this.#send(frame);
        return this.#become("open");
      case "ping":
        this.#confirm(message[1]);
        return this.#send(this.#encode(["ack", this.#received]));
      case "bye":
        return this.#end(new Refusal(message[1], message[2]));
      case "fact":
        this.#received++;
        return this.#deliver(message[1], message[2]);
      case "reply":
        this.#received++;
        return this.#settle(message[1])?.resolve(message[2] as never);
      case "refused": {
        this.#received++;
        const tell = this.#settle(message[1])?.reject ?? this.#options.onRefused ?? console.warn;
        return isolated(() => tell(new Refusal(message[2], message[3])));
      }
    }
  }

  #deliver(topic: string, payload: unknown): void {
    for (const entry of this.#plans.get(topic) ?? this.#plan(topic)) {
      if (entry.isLive) isolated(() => entry.listener(payload as never, topic));
    }
  }

  /** Exact listeners first, then families from the narrowest. */
  #plan(topic: string): Entry[] {
    const segments = topic.split(".");
    const families = segments.map((_, dropped) => [...segments.slice(0, -dropped - 1), "*"].join("."));
    const plan = [topic, ...families].flatMap((pattern) => this.#listeners.get(pattern) ?? []);
    if (this.#plans.size === MAX_PLANS) this.#plans.clear();
    this.#plans.set(topic, plan);
    return plan;
  }

  #settle(id: number) {
    const asked = this.#asked.get(id);
    this.#asked.delete(id);
    clearTimeout(asked?.timer);
    return asked;
  }

  #confirm(last: number): void {
    for (const id of this.#unconfirmed.keys()) if (id <= last) this.#unconfirmed.delete(id);
  }

  #end(cause: Refusal): void {
    if (this.status === "closed") return;
    this.#hangUp(1000);
    for (const id of this.#asked.keys()) this.#settle(id)?.reject(cause);
    this.#become("closed", cause);
  }

  #hangUp(code: number): void {
    const socket = this.#socket;
    this.#socket = undefined;
    clearTimeout(this.#timer);
    socket?.close(code);
  }

  #become(status: Status, cause?: Refusal): void {
    this.status = status;
    isolated(() => this.#options.onStatus?.(status, cause));
  }

  #encode(message: unknown): string | Uint8Array {
    return this.#options.messagePack?.encode(message) ?? JSON.stringify(message);
  }

  #send(frame: string | Uint8Array): void {
    this.#socket?.send(frame as string | Uint8Array<ArrayBuffer>);
  }
}

/** One listener's error must not cost the others their facts. */
function isolated(work: () => void): void {
  try {
    work();
  } catch (error) {
    console.error(error);
  }
}

/** Joins the server at a URL such as `ws://127.0.0.1:7350/ws`. Subscribe at once: facts begin as it opens. */
export function connect<Game extends GameTypes = GameTypes>(url: string, options: Options): Client<Game> {
  return new Client(url, options);
}
