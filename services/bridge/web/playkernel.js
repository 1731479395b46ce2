// src/browser.ts
var SECRET_KEY = "playkernel.guest";
var PAGES_SECRET_KEY = "guest";
var MIN_SECRET_LENGTH = 16;
var unstoredSecret;
function ownAddress() {
  if (typeof location === "undefined" || !["http:", "https:"].includes(location.protocol)) {
    throw new TypeError('no server sent this page; pass an address, as in `connect("ws://127.0.0.1:7350/ws")`');
  }
  const scheme = location.protocol === "https:" ? "wss:" : "ws:";
  return `${scheme}//${location.host}/ws`;
}
function ownGuestSecret() {
  if (typeof location === "undefined") {
    return void 0;
  }
  const secret = storedSecret(SECRET_KEY) ?? storedSecret(PAGES_SECRET_KEY) ?? unstoredSecret ?? newSecret();
  try {
    localStorage.setItem(SECRET_KEY, secret);
  } catch {
    unstoredSecret = secret;
  }
  return secret;
}
function storedSecret(key) {
  try {
    const secret = localStorage.getItem(key);
    return secret !== null && secret.length >= MIN_SECRET_LENGTH ? secret : void 0;
  } catch {
    return void 0;
  }
}
function newSecret() {
  return crypto.getRandomValues(new Uint32Array(6)).join("-");
}
function onWindow(listeners) {
  if (typeof addEventListener === "undefined") {
    return () => {
    };
  }
  for (const [event, listener] of Object.entries(listeners)) {
    addEventListener(event, listener);
  }
  return () => {
    for (const [event, listener] of Object.entries(listeners)) {
      removeEventListener(event, listener);
    }
  };
}

// src/clock.ts
var TICK_MS = 200;
var MAX_STEP_MS = 2 * TICK_MS;
var Clock = class {
  #lastReading = performance.now();
  #elapsed = 0;
  /** The milliseconds for which the page has been running. */
  now() {
    const reading = performance.now();
    this.#elapsed += Math.min(reading - this.#lastReading, MAX_STEP_MS);
    this.#lastReading = reading;
    return this.#elapsed;
  }
};

// src/protocol.ts
var LEAVING = 1e3;
var COMING_BACK = 4e3;
var MAX_EXACT = 2 ** 53;
function narrow(integer) {
  return integer >= -MAX_EXACT && integer <= MAX_EXACT ? Number(integer) : integer;
}

// src/refusal.ts
var Refusal = class extends Error {
  code;
  constructor(code, reason) {
    super(reason);
    this.code = code;
  }
};

// src/json.ts
var MAY_HAVE_LARGE_INTEGER = /[-:,[\s]\d\d\d\d\d\d\d\d\d\d\d\d\d\d\d\d/;
var STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
var LARGE_INTEGER = /^-?\d{16,}$/;
var json = {
  subprotocol: "playkernel.v1.json",
  encode: stringify,
  decode: (frame) => parse(frame)
};
function parse(text) {
  const rounded = JSON.parse(text);
  if (!MAY_HAVE_LARGE_INTEGER.test(text)) {
    return rounded;
  }
  const quoted = text.replace(STRING_OR_NUMBER, (token) => LARGE_INTEGER.test(token) ? `"${token}"` : token);
  return restoreIntegers(rounded, JSON.parse(quoted));
}
function restoreIntegers(rounded, quoted) {
  if (typeof rounded === "number" && typeof quoted === "string") {
    return narrow(BigInt(quoted));
  }
  if (typeof rounded === "object" && rounded !== null) {
    const fields = rounded;
    for (const key of Object.keys(fields)) {
      fields[key] = restoreIntegers(fields[key], quoted[key]);
    }
  }
  return rounded;
}
function stringify(message) {
  let hasLiterals = false;
  const draft = JSON.stringify(message, (_, value) => {
    if (literalFor(value) === void 0) {
      return value;
    }
    hasLiterals = true;
    return null;
  });
  if (!hasLiterals) {
    return draft;
  }
  let mark = "#";
  while (draft.includes(mark)) {
    mark += "#";
  }
  const marked = JSON.stringify(message, (_, value) => {
    const literal = literalFor(value);
    return literal === void 0 ? value : mark + literal;
  });
  return marked.replace(new RegExp(`"${mark}([^"]+)"`, "g"), "$1");
}
function literalFor(value) {
  if (typeof value === "bigint") {
    return value.toString();
  }
  if (typeof value !== "number" || Math.abs(value) <= MAX_EXACT) {
    return void 0;
  }
  if (!Number.isFinite(value)) {
    throw new Refusal("invalid", `an intent cannot hold ${value}; send a finite number`);
  }
  return value.toExponential();
}

// src/link.ts
var Link = class {
  /** How far it has come: a `greeted` one has sent its hello, or is waiting for the token to put in it. */
  phase = "opening";
  #socket;
  #events;
  constructor(Socket, address, codec, events) {
    this.#events = events;
    this.#socket = new Socket(address, codec.subprotocol);
    this.#socket.binaryType = "arraybuffer";
    this.#socket.addEventListener("open", () => this.#events?.onOpen());
    this.#socket.addEventListener("message", (event) => this.#events?.onFrame(event.data));
    this.#socket.addEventListener("error", () => this.#events?.onLost());
    this.#socket.addEventListener("close", () => this.#events?.onLost());
  }
  send(frame) {
    this.#socket.send(frame);
  }
  close(code) {
    this.#events = void 0;
    this.#socket.close(code);
  }
};

// src/listeners.ts
var MAX_PLANS = 1024;
var Listeners = class {
  #byPattern = /* @__PURE__ */ new Map();
  /** Who hears each lately heard topic. */
  #plans = /* @__PURE__ */ new Map();
  /** Returns a function that removes the listener. */
  add(pattern, listener) {
    const entry = { listener, isLive: true };
    this.#set(pattern, [...this.#get(pattern), entry]);
    return () => {
      entry.isLive = false;
      const others = this.#get(pattern).filter((other) => other !== entry);
      this.#set(pattern, others);
    };
  }
  deliver(topic, payload) {
    for (const entry of this.#plans.get(topic) ?? this.#plan(topic)) {
      if (entry.isLive) {
        isolated(() => entry.listener(payload, topic));
      }
    }
  }
  #get(pattern) {
    return this.#byPattern.get(pattern) ?? [];
  }
  #set(pattern, entries) {
    if (entries.length > 0) {
      this.#byPattern.set(pattern, entries);
    } else {
      this.#byPattern.delete(pattern);
    }
    this.#plans.clear();
  }
  /** Exact listeners first, then families from the narrowest. */
  #plan(topic) {
    const plan = [...this.#get(topic)];
    const segments = topic.split(".");
    while (segments.length > 0) {
      segments.pop();
      plan.push(...this.#get([...segments, "*"].join(".")));
    }
    if (this.#plans.size === MAX_PLANS) {
      this.#plans.clear();
    }
    this.#plans.set(topic, plan);
    return plan;
  }
};
function isolated(work) {
  try {
    work();
  } catch (error) {
    console.error(error);
  }
}

// src/message-pack.ts
var UNSIGNED_128 = 1;
var SIGNED_128 = 2;
var PROTO = /* @__PURE__ */ Symbol("__proto__");
var Extension = class {
  constructor(type, data) {
    this.type = type;
    this.data = data;
  }
  type;
  data;
};
var extensionCodec = {
  tryToEncode: (value) => value instanceof Extension ? value : null,
  decode: readExtension
};
var utf8 = new TextDecoder("utf-8", { ignoreBOM: true });
var keyDecoder = {
  canBeCached: () => true,
  decode(bytes, start, length) {
    const key = utf8.decode(bytes.subarray(start, start + length));
    return key === "__proto__" ? PROTO : key;
  }
};
var WRITING = { useBigInt64: true, extensionCodec };
var READING = { useBigInt64: true, extensionCodec, mapKeyConverter: toPropertyKey };
var READING_ANY_KEY = { ...READING, keyDecoder };
function messagePackCodec(library) {
  return {
    subprotocol: "playkernel.v1.msgpack",
    encode: (message) => library.encode(prepare(message), WRITING),
    decode: (frame) => restore(read(library, new Uint8Array(frame)))
  };
}
function read(library, bytes) {
  try {
    return library.decode(bytes, READING);
  } catch {
    return library.decode(bytes, READING_ANY_KEY);
  }
}
function toPropertyKey(key) {
  if (typeof key === "string" || typeof key === "number" || typeof key === "symbol") {
    return key;
  }
  if (typeof key === "bigint") {
    return key.toString();
  }
  return JSON.stringify(restore(key), (_, value) => typeof value === "bigint" ? String(value) : value);
}
function restore(value) {
  if (typeof value === "bigint") {
    return narrow(value);
  }
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length; index++) {
      value[index] = restore(value[index]);
    }
  } else if (isMap(value)) {
    if (PROTO in value) {
      const own = { value: value[PROTO], enumerable: true, writable: true, configurable: true };
      Object.defineProperty(value, "__proto__", own);
      delete value[PROTO];
    }
    for (const key of Object.keys(value)) {
      value[key] = restore(value[key]);
    }
  }
  return value;
}
function prepare(value) {
  if (typeof value === "number") {
    const isWide = Number.isInteger(value) && value !== (value | 0) && Math.abs(value) <= MAX_EXACT;
    return isWide ? BigInt(value) : value;
  }
  if (typeof value === "bigint") {
    const fits = value === BigInt.asUintN(64, value) || value === BigInt.asIntN(64, value);
    return fits ? value : writeExtension(value);
  }
  if (Array.isArray(value)) {
    return value.map(prepare);
  }
  if (value instanceof Date) {
    return value.toJSON();
  }
  if (isMap(value)) {
    return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, prepare(field)]));
  }
  return value;
}
function isMap(value) {
  return typeof value === "object" && value !== null && !ArrayBuffer.isView(value);
}
function writeExtension(integer) {
  const isSigned = integer < 0n;
  if (integer !== (isSigned ? BigInt.asIntN(128, integer) : BigInt.asUintN(128, integer))) {
    throw new Refusal("invalid", `${integer} needs more than 128 bits; send it as a string`);
  }
  const view = new DataView(new ArrayBuffer(16));
  view.setBigUint64(0, integer >> 64n);
  view.setBigUint64(8, integer);
  return new Extension(isSigned ? SIGNED_128 : UNSIGNED_128, new Uint8Array(view.buffer));
}
function readExtension(data, type) {
  if (data.length !== 16 || type !== UNSIGNED_128 && type !== SIGNED_128) {
    return new Extension(type, data);
  }
  const view = new DataView(data.buffer, data.byteOffset);
  const high = type === SIGNED_128 ? view.getBigInt64(0) : view.getBigUint64(0);
  return high << 64n | view.getBigUint64(8);
}

// src/retries.ts
var DEFAULT_PATIENCE_MS = 45e3;
var PATIENCE_AFTER_PLAYING_MS = 6e5;
var FIRST_DELAY_MS = 100;
var MAX_DELAY_MS = 3e3;
var STEADY_MS = 5e3;
var STEP_MS = 5e3;
var QUICK_ATTEMPTS = 3;
var LOYAL_ATTEMPTS = 3;
var LOYAL_MS = 5e3;
var Retries = class {
  /** Where the client is connected, or tries next. */
  address;
  #own;
  #patienceMs;
  /** Those of its own addresses that it has not moved on from since the last welcome. */
  #untried;
  /** Set while the address is one to stay with through a few failures. */
  #loyalty;
  #welcomedAt;
  /** Unset while there is a welcomed socket. */
  #failingSince = 0;
  #delayMs = FIRST_DELAY_MS;
  #timeouts = 0;
  constructor(addresses, patienceMs) {
    if (addresses.length === 0) {
      throw new TypeError("the list of addresses is empty; give at least one");
    }
    this.#own = [...new Set(addresses)];
    this.#untried = new Set(addresses);
    this.#patienceMs = patienceMs;
    this.address = addresses[0];
  }
  get #hasPlayed() {
    return this.#welcomedAt !== void 0;
  }
  /** How long one step of an attempt may take. */
  timeLimit() {
    return this.#timeouts < QUICK_ATTEMPTS ? STEP_MS : 2 * STEP_MS;
  }
  noteTimeout() {
    this.#timeouts += 1;
  }
  noteWelcome(now) {
    this.#welcomedAt = now;
    this.#failingSince = void 0;
    this.#timeouts = 0;
    this.#untried = new Set(this.#own);
  }
  /** Takes the loss of a socket, welcomed or not, and gives the time to wait before the next. */
  takeDelay(now) {
    if (this.#failingSince === void 0) {
      this.#failingSince = now;
      if (now - (this.#welcomedAt ?? now) >= STEADY_MS) {
        this.#delayMs = FIRST_DELAY_MS;
      }
    }
    const delay = this.#delayMs;
    this.#delayMs = Math.min(2 * delay, MAX_DELAY_MS);
    return delay * (0.5 + Math.random());
  }
  isOutOfPatience(now) {
    const byDefault = this.#hasPlayed ? PATIENCE_AFTER_PLAYING_MS : DEFAULT_PATIENCE_MS;
    return this.#failingSince !== void 0 && now - this.#failingSince >= (this.#patienceMs ?? byDefault);
  }
  /** Goes to an address, and stays with it through a few failures. */
  favour(address, now) {
    this.address = address;
    this.#loyalty = { attemptsLeft: LOYAL_ATTEMPTS, until: now + LOYAL_MS };
  }
  /** Takes an attempt that got no answer. `home` is the server that has the session, which keeps its turn. */
  noteUnreachable(now, home) {
    if (this.#loyalty !== void 0) {
      this.#loyalty.attemptsLeft -= 1;
      if (this.#loyalty.attemptsLeft > 0 || now < this.#loyalty.until) {
        return;
      }
    }
    this.moveOn(home);
  }
  /** Chooses where to join afresh after a goodbye. Returns false if the goodbye is final. */
  takeGoodbye(goodbye, hadSession, now) {
    switch (goodbye.code) {
      case "moved":
        this.#untried.delete(this.address);
        this.favour(goodbye.message, now);
        return true;
      case "expired":
      case "too_slow":
      case "flood":
        return true;
      case "timeout":
      case "not_ready":
      case "unavailable":
        if (!hadSession) {
          this.moveOn();
        }
        return true;
      case "shutdown":
        this.moveOn();
        return true;
      case "full":
        return this.#moveOnToFindRoom();
      default:
        return false;
    }
  }
  /** A newcomer is told at once when no server will have them. One who was playing waits for a place. */
  #moveOnToFindRoom() {
    this.moveOn();
    return this.#hasPlayed || this.#untried.size > 0;
  }
  /** Goes to the next address in turn. */
  moveOn(home) {
    const all = home === void 0 || this.#own.includes(home) ? this.#own : [...this.#own, home];
    this.#loyalty = void 0;
    this.#untried.delete(this.address);
    this.address = all[(all.indexOf(this.address) + 1) % all.length];
  }
};

// src/session.ts
var MAX_QUEUED = 1024;
var MAX_UNCONFIRMED = 65536;
var Session = class {
  /** The latest welcome. Until the first, the server does not have this session. */
  welcome;
  /** The address of the server that has it. */
  address;
  /** How many counted messages have come. */
  received = 0;
  /** The intents that the server may not have, oldest first. */
  unconfirmed = [];
  /** By id, which is also the order of their deadlines. */
  #queries = /* @__PURE__ */ new Map();
  #lastId = 0;
  /** Gives an intent the next id, and keeps it until it is confirmed. */
  addIntent(encode, now) {
    const limit = this.welcome === void 0 ? MAX_QUEUED : MAX_UNCONFIRMED;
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
  confirm(lastId) {
    const oldest = this.unconfirmed.at(0);
    if (oldest === void 0 || oldest.id > lastId) {
      return false;
    }
    this.unconfirmed.splice(0, lastId - oldest.id + 1);
    return true;
  }
  addQuery(id, query) {
    this.#queries.set(id, query);
  }
  takeQuery(id) {
    const query = this.#queries.get(id);
    this.#queries.delete(id);
    return query;
  }
  rejectOverdueQueries(now) {
    for (const [id, query] of this.#queries) {
      if (query.deadline > now) {
        return;
      }
      this.#queries.delete(id);
      query.reject(new Refusal("timeout", "no reply came"));
    }
  }
  rejectAllQueries(cause) {
    for (const query of this.#queries.values()) {
      query.reject(cause);
    }
    this.#queries.clear();
  }
};

// src/watchdog.ts
var SILENT_PULSES = 1.75;
var MAX_ROUND_TRIP_MS = 750;
var MIN_DEAD_MS = 5e3;
var MIN_DEAD_PULSES = 3;
var Watchdog = class {
  #pulseMs = 0;
  #welcomedAt = 0;
  #heardAt = 0;
  #confirmedAt = 0;
  #wellSince = 0;
  /** Never, for a server that does not know `alive`. */
  #aliveDueAt = Infinity;
  /** Sockets given up in a row. Each doubles the next one's time, or a large frame might never cross a slow link. */
  #deaths = 0;
  /** Begins to watch a new socket. */
  start(welcome, now) {
    this.#pulseMs = (welcome.pulse ?? welcome.heartbeat) * 1e3;
    this.#welcomedAt = now;
    this.#heardAt = now;
    this.#confirmedAt = now;
    this.#wellSince = now;
    this.#aliveDueAt = welcome.pulse === void 0 ? Infinity : now;
    this.notePing(now);
  }
  noteFrame(now) {
    this.#heardAt = now;
  }
  noteConfirmation(now) {
    this.#confirmedAt = now;
  }
  /** The answer to a ping shows the server that the client is alive, until the next ping is clearly late. */
  notePing(now) {
    if (this.#aliveDueAt !== Infinity) {
      this.#aliveDueAt = now + 1.25 * this.#pulseMs;
    }
  }
  /** Returns true once a pulse while no ping comes. Send `alive` then. */
  takeAliveTurn(now) {
    if (now < this.#aliveDueAt) {
      return false;
    }
    this.#aliveDueAt = now + this.#pulseMs;
    return true;
  }
  /** `oldestIntentAt` is when the oldest unconfirmed intent was published, if there is one. */
  check(now, oldestIntentAt) {
    const silence = now - this.#heardAt;
    const intentWait = now - Math.max(oldestIntentAt ?? now, this.#welcomedAt);
    const blockage = Math.min(intentWait, now - this.#confirmedAt);
    const deadMs = Math.max(MIN_DEAD_MS, MIN_DEAD_PULSES * this.#pulseMs);
    if (Math.max(silence, blockage) >= deadMs * 2 ** this.#deaths) {
      this.#deaths += 1;
      return "dead";
    }
    if (silence >= SILENT_PULSES * this.#pulseMs || intentWait >= this.#pulseMs + MAX_ROUND_TRIP_MS) {
      this.#wellSince = now;
      return "stalled";
    }
    if (now - this.#wellSince >= deadMs) {
      this.#deaths = 0;
    }
    return "well";
  }
};

// src/connection.ts
var Connection = class {
  status = "connecting";
  /** The latest welcome, which stays once its session is over. */
  welcome;
  clock = new Clock();
  #options;
  #events;
  #codec;
  #retries;
  #watchdog = new Watchdog();
  #stopWatchingWindow;
  /** The first is there before its welcome, to hold early intents. There is none while rejoining. */
  #session = new Session();
  #link;
  /** When the present step of an attempt to connect has taken too long. */
  #deadline = 0;
  /** Why the last socket was lost. */
  #lastFailure = unreachable();
  #tickTimer;
  #retryTimer;
  #isInFrame = false;
  #isLeaving = false;
  constructor(addresses, options, events) {
    this.#options = options;
    this.#events = events;
    this.#codec = options.messagePack ? messagePackCodec(options.messagePack) : json;
    this.#retries = new Retries(addresses, options.patienceMs);
    this.#open();
    this.#tickTimer = setTimeout(() => this.#tick(), TICK_MS);
    this.#stopWatchingWindow = onWindow({
      online: () => this.#hurry(),
      pageshow: () => this.#skipDelay(),
      // The page may come back from the browser's cache, which takes none that has a socket open.
      pagehide: () => this.#loseLink()
    });
  }
  get address() {
    return this.#retries.address;
  }
  /** Returns the intent's id, or throws a `Refusal`. */
  sendIntent(name, body, query) {
    if (this.status === "closed") {
      throw new Refusal("closed", "the session has ended");
    }
    if (this.#session === void 0) {
      throw new Refusal("no_session", "the client is joining afresh; ask again once it is open");
    }
    const intent = this.#session.addIntent((id) => this.#codec.encode(["intent", id, name, body]), this.clock.now());
    if (query !== void 0) {
      this.#session.addQuery(intent.id, query);
    }
    if (this.#link?.phase === "welcomed") {
      this.#link.send(intent.frame);
    }
    return intent.id;
  }
  close() {
    this.#isLeaving = true;
    if (!this.#isInFrame) {
      this.#end(new Refusal("left", "the client left"));
    }
  }
  #open() {
    const Socket = this.#options.WebSocket ?? globalThis.WebSocket;
    if (Socket === void 0) {
      throw new TypeError("there is no WebSocket here; pass the `ws` package's class as the option `WebSocket`");
    }
    const link = new Link(Socket, this.address, this.#codec, {
      onOpen: () => this.#greet(link),
      onFrame: (frame) => this.#takeFrame(link, frame),
      onLost: () => this.#loseLink()
    });
    this.#link = link;
    this.#beginStep();
  }
  #beginStep() {
    this.#deadline = this.clock.now() + this.#retries.timeLimit();
  }
  #reopen() {
    clearTimeout(this.#retryTimer);
    try {
      this.#open();
    } catch (error) {
      this.#retries.moveOn(this.#session?.address);
      this.#retry(new Refusal("unreachable", `a socket could not be opened: ${error}`));
    }
  }
  #greet(link) {
    const session = this.#session;
    link.phase = "greeted";
    this.#beginStep();
    if (session?.welcome !== void 0 && session.address === this.address) {
      this.#send(["hello", { resume: session.welcome.key, received: session.received }]);
      return;
    }
    this.#dropSession();
    this.#announce();
    void this.#join(link);
  }
  /** The token is got once the socket is open, so that an outage does not cost one for each attempt. */
  async #join(link) {
    const { token: source, guest, version } = this.#options;
    try {
      const given = typeof source === "function" ? source() : source;
      const token = typeof given === "object" && given !== null ? await given : given;
      if (link === this.#link) {
        const queued = this.#session?.unconfirmed.length ?? 0;
        this.#beginStep();
        this.#send(["hello", { token, guest, version, queued, pulse: true }]);
      }
    } catch (error) {
      if (link === this.#link) {
        this.#retry(new Refusal("no_token", `the \`token\` function failed: ${error}`));
      }
    }
  }
  #takeFrame(link, frame) {
    let messages;
    try {
      messages = [...this.#codec.decode(frame)];
    } catch (error) {
      this.#end(new Refusal("protocol", `a frame from the server could not be read: ${error}`));
      return;
    }
    this.#watchdog.noteFrame(this.clock.now());
    this.#isInFrame = true;
    try {
      for (const message of messages) {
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
  #takeMessage(link, message) {
    const session = this.#session;
    if (message[0] === "welcome") {
      this.#takeWelcome(link, message[1]);
    } else if (message[0] === "wait") {
      this.#beginStep();
    } else if (message[0] === "bye") {
      this.#takeGoodbye(new Refusal(message[1], message[2]));
    } else if (session?.welcome !== void 0) {
      this.#takeInSession(session, message);
    }
  }
  #takeInSession(session, message) {
    switch (message[0]) {
      case "fact":
        session.received += 1;
        this.#events.onFact(message[1], message[2]);
        break;
      case "reply":
        session.received += 1;
        this.#confirm(session, message[1]);
        session.takeQuery(message[1])?.resolve(message[2]);
        break;
      case "refused": {
        session.received += 1;
        const tell = session.takeQuery(message[1])?.reject ?? this.#events.onRefused;
        tell(new Refusal(message[2], message[3]));
        break;
      }
      case "ping":
        this.#confirm(session, message[1]);
        this.#watchdog.notePing(this.clock.now());
        this.#send(["ack", session.received]);
        break;
    }
  }
  #confirm(session, lastId) {
    if (session.confirm(lastId)) {
      this.#watchdog.noteConfirmation(this.clock.now());
    }
  }
  #takeWelcome(link, welcome) {
    const session = this.#session ?? new Session();
    const isNew = session.welcome === void 0;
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
      isolated(() => this.#options.onReset?.());
    }
    this.#become("open");
  }
  #takeGoodbye(goodbye) {
    const hadSession = this.#session?.welcome !== void 0;
    if (!this.#retries.takeGoodbye(goodbye, hadSession, this.clock.now())) {
      this.#end(goodbye);
      return;
    }
    this.#dropSession();
    this.#retry(goodbye);
  }
  /** Forgets a session that a server had, with its intents. One that is still to begin keeps them. */
  #dropSession() {
    if (this.#session?.welcome !== void 0) {
      this.#session.rejectAllQueries(new Refusal("reset", "the session ended before the reply; it may have been done"));
      this.#session = void 0;
    }
  }
  #tick() {
    this.#tickTimer = setTimeout(() => this.#tick(), TICK_MS);
    const now = this.clock.now();
    if (this.#link?.phase === "welcomed") {
      this.#checkHealth();
    } else if (this.#options.patienceMs !== void 0 && this.#retries.isOutOfPatience(now)) {
      this.#end(this.#lastFailure);
    } else if (this.#link !== void 0 && now >= this.#deadline) {
      this.#retries.noteTimeout();
      this.#loseLink();
    }
    this.#session?.rejectOverdueQueries(now);
  }
  #checkHealth() {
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
  #hurry() {
    if (this.status === "stalled") {
      this.#loseLink();
    } else if (this.#link?.phase === "opening") {
      this.#hangUp(COMING_BACK);
    }
    this.#skipDelay();
  }
  #skipDelay() {
    if (this.#link === void 0 && this.status !== "closed") {
      this.#reopen();
    }
  }
  /** Gives up a socket that broke, stalled or never answered. */
  #loseLink() {
    if (this.#link === void 0) {
      return;
    }
    if (this.#link.phase === "welcomed") {
      this.#retries.favour(this.address, this.clock.now());
    } else {
      this.#retries.noteUnreachable(this.clock.now(), this.#session?.address);
    }
    this.#retry(unreachable());
  }
  #retry(failure) {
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
  #announce() {
    if (this.#session === void 0) {
      this.#become("rejoining", this.#lastFailure);
    } else if (this.#session.welcome !== void 0) {
      this.#become("resuming");
    }
  }
  #end(cause) {
    this.#hangUp(LEAVING);
    clearTimeout(this.#tickTimer);
    clearTimeout(this.#retryTimer);
    this.#stopWatchingWindow();
    this.#session?.rejectAllQueries(cause);
    this.#session = void 0;
    this.#become("closed", cause);
  }
  #hangUp(code) {
    this.#link?.close(code);
    this.#link = void 0;
  }
  #become(status, cause) {
    if (this.status !== status && this.status !== "closed") {
      this.status = status;
      isolated(() => this.#options.onStatus?.(status, cause));
    }
  }
  #send(message) {
    this.#link?.send(this.#codec.encode(message));
  }
};
function unreachable() {
  return new Refusal("unreachable", "the server cannot be reached");
}

// src/client.ts
var Client = class {
  #options;
  #listeners = new Listeners();
  #connection;
  constructor(addresses, options) {
    this.#options = options;
    this.#connection = new Connection([addresses].flat().map(String), options, {
      onFact: (topic, payload) => this.#listeners.deliver(topic, payload),
      onRefused: (refusal) => this.#report(refusal)
    });
  }
  get status() {
    return this.#connection.status;
  }
  /** The latest session's id, once there has been one. */
  get session() {
    return this.#connection.welcome?.session;
  }
  /** The player's id, once there has been a session. */
  get player() {
    return this.#connection.welcome?.player;
  }
  /** The URL of the server that the client is on, or is trying. */
  get address() {
    return this.#connection.address;
  }
  subscribe(pattern, listener) {
    return this.#listeners.add(pattern, listener);
  }
  /**
   * Sends an intent, now or once the session is open. Within a session it arrives once, in order.
   *
   * Returns its id, or 0 if it is not sent: while the status is `rejoining`, or if it holds a number that cannot be.
   * Throws a `Refusal` if the client is closed, or too many intents are waiting.
   */
  publish(name, body) {
    try {
      return this.#connection.sendIntent(name, body);
    } catch (error) {
      if (error instanceof Refusal && error.code === "no_session") {
        return 0;
      }
      if (error instanceof Refusal && error.code === "invalid") {
        this.#report(error);
        return 0;
      }
      throw error;
    }
  }
  /** Sends a query. The promise has its reply, or a `Refusal`. */
  ask(name, body) {
    return new Promise((resolve, reject) => {
      const deadline = this.#connection.clock.now() + (this.#options.patienceMs ?? DEFAULT_PATIENCE_MS);
      this.#connection.sendIntent(name, body, { resolve, reject, deadline });
    });
  }
  /** Ends the session. From a listener, that happens once the rest of the frame has been heard. */
  close() {
    this.#connection.close();
  }
  #report(refusal) {
    const report = this.#options.onRefused ?? console.warn;
    isolated(() => report(refusal));
  }
};

// src/index.ts
function connect(first, second) {
  if (namesAddresses(first)) {
    return new Client(first, withLogin(second ?? {}));
  }
  return new Client(ownAddress(), withLogin(first ?? second ?? {}));
}
function namesAddresses(argument) {
  return typeof argument === "string" || argument instanceof URL || Array.isArray(argument);
}
function withLogin(options) {
  const isAnonymous = options.token === void 0 && options.guest === void 0;
  return isAnonymous ? { ...options, guest: ownGuestSecret() } : options;
}
export {
  Client,
  Refusal,
  connect
};
