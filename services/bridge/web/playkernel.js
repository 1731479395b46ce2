// The client for playkernel's bridge. It resumes its session by itself when the socket drops.
/** Why an intent or the session was turned away. The protocol page lists the codes. */
export class Refusal extends Error {
    code;
    constructor(code, reason) {
        super(reason);
        this.code = code;
    }
}
const MAX_UNCONFIRMED = 1024;
const MAX_PLANS = 1024;
/** Tells the server that we mean to come back. */
const RESUMING = 4000;
export class Client {
    status = "connecting";
    #url;
    #options;
    #patience;
    #listeners = new Map();
    /** Who hears each lately heard topic. */
    #plans = new Map();
    #asked = new Map();
    /** The intents that the server may not have, by id. */
    #unconfirmed = new Map();
    #socket;
    #welcome;
    #received = 0;
    #lastId = 0;
    #failingSince = Date.now();
    #timer;
    constructor(url, options) {
        this.#url = url;
        this.#options = options;
        this.#patience = options.patienceMs ?? 45_000;
        this.#open();
    }
    /** The session's id, once it is open. */
    get session() {
        return this.#welcome?.session;
    }
    /** The player's id, once it is open. */
    get player() {
        return this.#welcome?.player;
    }
    subscribe(pattern, listener) {
        const own = { listener, isLive: true };
        const change = (edit) => {
            const entries = edit(this.#listeners.get(pattern) ?? []);
            if (entries.length > 0)
                this.#listeners.set(pattern, entries);
            else
                this.#listeners.delete(pattern);
            this.#plans.clear();
        };
        change((entries) => [...entries, own]);
        return () => {
            own.isLive = false;
            change((entries) => entries.filter((entry) => entry !== own));
        };
    }
    /** Sends an intent, now or once the session is open. It arrives once, in order. Returns its id. */
    publish(name, body) {
        if (this.status === "closed")
            throw new Refusal("closed", "the session has ended");
        if (this.#unconfirmed.size >= MAX_UNCONFIRMED)
            throw new Refusal("backlog", "too many intents are waiting");
        const frame = this.#encode(["intent", this.#lastId + 1, name, body]);
        this.#unconfirmed.set(++this.#lastId, frame);
        if (this.status === "open")
            this.#send(frame);
        return this.#lastId;
    }
    /** Sends a query. The promise has its reply, or a `Refusal`. */
    ask(name, body) {
        return new Promise((resolve, reject) => {
            const id = this.publish(name, body);
            const timer = setTimeout(() => this.#settle(id)?.reject(new Refusal("timeout", "no reply came")), this.#patience);
            this.#asked.set(id, { resolve, reject, timer });
        });
    }
    /** Ends the session. */
    close() {
        this.#end(new Refusal("left", "the client left"));
    }
    #open() {
        const { token, guest, messagePack, WebSocket: Socket = WebSocket } = this.#options;
        const socket = new Socket(this.#url, messagePack ? "playkernel.v1.msgpack" : "playkernel.v1.json");
        const hello = this.#welcome ? { resume: this.#welcome.key, received: this.#received } : { token, guest };
        this.#socket = socket;
        socket.binaryType = "arraybuffer";
        socket.addEventListener("open", () => socket === this.#socket && this.#send(this.#encode(["hello", hello])));
        for (const ending of ["close", "error"])
            socket.addEventListener(ending, () => socket === this.#socket && this.#retry());
        socket.addEventListener("message", ({ data }) => {
            const messages = messagePack ? messagePack.decode(new Uint8Array(data)) : JSON.parse(data);
            for (const message of messages)
                if (socket === this.#socket)
                    this.#take(message);
            if (socket === this.#socket)
                this.#expectWord();
        });
        this.#expectWord();
    }
    /** A first join may wait for a profile. After that, three missed heartbeats mean a dead link. */
    #expectWord() {
        clearTimeout(this.#timer);
        this.#timer = setTimeout(() => this.#retry(), this.#welcome ? this.#welcome.heartbeat * 3000 : this.#patience);
    }
    #retry() {
        this.#hangUp(RESUMING);
        if (this.status === "open")
            this.#failingSince = Date.now();
        const failing = Date.now() - this.#failingSince;
        if (failing >= this.#patience)
            return this.#end(new Refusal("unreachable", "the server cannot be reached"));
        // Spread out, so that a server's clients do not all come back at once.
        this.#timer = setTimeout(() => this.#open(), Math.min(100 + failing / 2, 3000) * (0.5 + Math.random()));
        if (this.status === "open")
            this.#become("resuming");
    }
    #take(message) {
        switch (message[0]) {
            case "welcome":
                this.#welcome = message[1];
                this.#confirm(message[1].intents);
                for (const frame of this.#unconfirmed.values())
                    this.#send(frame);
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
                return this.#settle(message[1])?.resolve(message[2]);
            case "refused": {
                this.#received++;
                const tell = this.#settle(message[1])?.reject ?? this.#options.onRefused ?? console.warn;
                return isolated(() => tell(new Refusal(message[2], message[3])));
            }
        }
    }
    #deliver(topic, payload) {
        for (const entry of this.#plans.get(topic) ?? this.#plan(topic)) {
            if (entry.isLive)
                isolated(() => entry.listener(payload, topic));
        }
    }
    /** Exact listeners first, then families from the narrowest. */
    #plan(topic) {
        const segments = topic.split(".");
        const families = segments.map((_, dropped) => [...segments.slice(0, -dropped - 1), "*"].join("."));
        const plan = [topic, ...families].flatMap((pattern) => this.#listeners.get(pattern) ?? []);
        if (this.#plans.size === MAX_PLANS)
            this.#plans.clear();
        this.#plans.set(topic, plan);
        return plan;
    }
    #settle(id) {
        const asked = this.#asked.get(id);
        this.#asked.delete(id);
        clearTimeout(asked?.timer);
        return asked;
    }
    #confirm(last) {
        for (const id of this.#unconfirmed.keys())
            if (id <= last)
                this.#unconfirmed.delete(id);
    }
    #end(cause) {
        if (this.status === "closed")
            return;
        this.#hangUp(1000);
        for (const id of this.#asked.keys())
            this.#settle(id)?.reject(cause);
        this.#become("closed", cause);
    }
    #hangUp(code) {
        const socket = this.#socket;
        this.#socket = undefined;
        clearTimeout(this.#timer);
        socket?.close(code);
    }
    #become(status, cause) {
        this.status = status;
        isolated(() => this.#options.onStatus?.(status, cause));
    }
    #encode(message) {
        return this.#options.messagePack?.encode(message) ?? JSON.stringify(message);
    }
    #send(frame) {
        this.#socket?.send(frame);
    }
}
/** One listener's error must not cost the others their facts. */
function isolated(work) {
    try {
        work();
    }
    catch (error) {
        console.error(error);
    }
}
/** Joins the server at a URL such as `ws://127.0.0.1:7350/ws`. Subscribe at once: facts begin as it opens. */
export function connect(url, options) {
    return new Client(url, options);
}
