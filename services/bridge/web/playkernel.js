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
function storedSecret(key2) {
  try {
    const secret = localStorage.getItem(key2);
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
var STATE_MARK = 193;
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
    for (const key2 of Object.keys(fields)) {
      fields[key2] = restoreIntegers(fields[key2], quoted[key2]);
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
    const key2 = utf8.decode(bytes.subarray(start, start + length));
    return key2 === "__proto__" ? PROTO : key2;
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
function toPropertyKey(key2) {
  if (typeof key2 === "string" || typeof key2 === "number" || typeof key2 === "symbol") {
    return key2;
  }
  if (typeof key2 === "bigint") {
    return key2.toString();
  }
  return JSON.stringify(restore(key2), (_, value) => typeof value === "bigint" ? String(value) : value);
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
    for (const key2 of Object.keys(value)) {
      value[key2] = restore(value[key2]);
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
    return Object.fromEntries(Object.entries(value).map(([key2, field]) => [key2, prepare(field)]));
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
      query.reject(new Refusal("timeout", "no reply came; only a query gets one, so `publish` any other intent"));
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
  /** Tells it apart from its player's other tabs. */
  #id = Math.floor(Math.random() * 2 ** 32);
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
    const intent = this.#session.addIntent((id) => this.#encodeIntent(id, name, body), this.clock.now());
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
  /** The server would end the session for a frame that is too large. */
  #encodeIntent(id, name, body) {
    const frame = this.#codec.encode(["intent", id, name, body]);
    const limit = this.welcome?.max_frame_bytes ?? Infinity;
    if (isLongerThan(frame, limit)) {
      throw new Refusal("too_large", `\`${name}\` was not sent, since the server takes frames of up to ${limit} bytes`);
    }
    return frame;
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
      if (typeof source === "function" && token === void 0 && guest === void 0) {
        throw new TypeError("it gave no token");
      }
      if (link === this.#link) {
        const queued = this.#session?.unconfirmed.length ?? 0;
        const rejoin = this.welcome !== void 0;
        this.#beginStep();
        this.#send(["hello", { token, guest, version, queued, pulse: true, state: true, client: this.#id, rejoin }]);
      }
    } catch (error) {
      if (link === this.#link) {
        this.#retry(new Refusal("no_token", `the \`token\` function failed: ${error}`));
      }
    }
  }
  #takeFrame(link, frame) {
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
  #decode(frame) {
    try {
      const bytes = typeof frame === "string" ? void 0 : new Uint8Array(frame);
      if (bytes?.[0] !== STATE_MARK) {
        return [...this.#codec.decode(frame)];
      }
      this.#events.onState(bytes.buffer);
    } catch (error) {
      this.#end(new Refusal("protocol", `a frame from the server could not be read: ${error}`));
    }
    return [];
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
        const tell2 = session.takeQuery(message[1])?.reject ?? this.#events.onRefused;
        tell2(new Refusal(message[2], message[3]), message[1]);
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
      this.#events.onReset();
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
function isLongerThan(frame, bytes) {
  if (typeof frame === "string" && 3 * frame.length > bytes) {
    return new TextEncoder().encode(frame).length > bytes;
  }
  return frame.length > bytes;
}

// src/state/bits.ts
var MAX_FRAME_BYTES = 128 * 1024 * 1024;
var MAX_ID = 2n ** 64n - 1n;
var MAX_PEEKED_ZEROS = 12;
var utf82 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
var BitReader = class {
  #view;
  #end;
  #position = 0;
  constructor(frame) {
    if (frame.byteLength > MAX_FRAME_BYTES) {
      throw new Error("it is longer than 128 MiB");
    }
    this.#view = new DataView(frame);
    this.#end = frame.byteLength * 8;
  }
  get bitsLeft() {
    return this.#end - this.#position;
  }
  /** Whether all that is left is the zeros that fill the last byte. */
  get isAtEnd() {
    return this.bitsLeft < 8 && this.#peek() === 0;
  }
  flag() {
    const position = this.#position;
    this.#skip(1);
    return (this.#view.getUint8(position >>> 3) & 128 >>> (position & 7)) !== 0;
  }
  /** From 1 to 24 bits. */
  bits(count) {
    const word = this.#peek();
    this.#skip(count);
    return word >>> 32 - count;
  }
  /** A uint of up to 32 bits. */
  uint() {
    const word = this.#peek();
    const zeros = Math.clz32(word);
    if (zeros <= MAX_PEEKED_ZEROS) {
      const length = 2 * zeros + 1;
      this.#skip(length);
      return (word >>> 32 - length) - 1;
    }
    const value = this.#longUint();
    if (value > 4294967295) {
      throw new Error("a number is past 32 bits");
    }
    return Number(value);
  }
  /** A uint below 2⁵³. */
  wideUint() {
    const value = this.#anyUint();
    if (value >= MAX_EXACT) {
      throw new Error("a number is past 53 bits");
    }
    return Number(value);
  }
  int() {
    return fromZigzag(this.uint());
  }
  sizedInt() {
    const size = this.uint();
    if (size > 32) {
      throw new Error("a number is past 32 bits");
    }
    return fromZigzag(size === 0 ? 0 : this.#append(1, size - 1));
  }
  count() {
    const count = this.uint();
    if (count > this.bitsLeft) {
      throw new Error("a count is more than the frame could hold");
    }
    return count;
  }
  /** The next id of an id list. Before the first, `last` is -1. */
  idAfter(last) {
    const gap = this.#anyUint();
    if (typeof last === "number" && typeof gap === "number" && last + gap < MAX_EXACT) {
      return last + gap + 1;
    }
    const id = BigInt(last) + BigInt(gap) + 1n;
    if (id > MAX_ID) {
      throw new Error("an id is past 64 bits");
    }
    return narrow(id);
  }
  text() {
    const length = this.uint();
    if (length * 8 > this.bitsLeft) {
      throw new Error("a text is cut short");
    }
    const bytes = new Uint8Array(length);
    for (let index = 0; index < length; index++) {
      bytes[index] = this.bits(8);
    }
    return utf82.decode(bytes);
  }
  #anyUint() {
    return Math.clz32(this.#peek()) <= MAX_PEEKED_ZEROS ? this.uint() : this.#longUint();
  }
  #longUint() {
    let zeros = 0;
    while (!this.flag()) {
      zeros += 1;
      if (zeros > 64) {
        throw new Error("a number is past 64 bits");
      }
    }
    const lowCount = Math.min(zeros, 32);
    const high = this.#append(1, zeros - lowCount);
    if (zeros < 53) {
      return this.#append(high, lowCount) - 1;
    }
    return (BigInt(high) << 32n) + BigInt(this.#append(0, lowCount)) - 1n;
  }
  /** Reads more low bits onto `value`. */
  #append(value, count) {
    for (let left = count; left > 0; left -= 16) {
      const taken = Math.min(left, 16);
      value = value * (1 << taken) + this.bits(taken);
    }
    return value;
  }
  /** The next 25 bits or more, from the high end of a word. Zeros follow the end of the frame. */
  #peek() {
    const position = this.#position;
    const index = position >>> 3;
    const word = position + 32 <= this.#end ? this.#view.getInt32(index) : this.#lastWord(index);
    return word << (position & 7);
  }
  #lastWord(start) {
    let word = 0;
    for (let index = start; index < start + 4; index++) {
      word = word << 8 | (index < this.#view.byteLength ? this.#view.getUint8(index) : 0);
    }
    return word;
  }
  #skip(count) {
    this.#position += count;
    if (this.#position > this.#end) {
      throw new Error("it is cut short");
    }
  }
};
function fromZigzag(code) {
  return code >>> 1 ^ -(code & 1);
}

// src/state/budget.ts
var COST = { field: 48, record: 128, part: 128, entity: 512, table: 4096, character: 2, schemaByte: 64 };
var MAX_BYTES = 512 * 1024 * 1024;
var Budget = class {
  #spent = 0;
  spend(bytes) {
    this.#spent += bytes;
    if (this.#spent > MAX_BYTES) {
      throw new Error("the state would take over 512 MiB; show this player less of it");
    }
  }
  refund(bytes) {
    this.#spent -= bytes;
  }
};

// src/state/layout.ts
var Field = class {
  constructor(kind) {
    this.kind = kind;
  }
  kind;
  name = "";
  /** Its place among the record's numbers, or among its parts. */
  index = 0;
  /** The steps in one unit, or in an angle's turn. */
  steps = 1;
  turn = 0;
  members = [];
  /** A struct's keys. A copy has each as its own property, so assigning to `__proto__` there is harmless. */
  template = {};
};
var MAX_DEPTH = 128;
var MAX_ANGLE_STEPS = 2 ** 31 - 1;
var KEY_SHAPES = ["text", "i32", "u32", "i64", "u64"];
function parseSchema(text) {
  const { name, fields, owned } = JSON.parse(text);
  check(typeof name === "string", "it has no name");
  const shared = new Layout({ struct: fields }, 0);
  const schema = { text, name, shared, owned: new Layout({ struct: owned }, 0) };
  const isShared = (member) => Object.hasOwn(shared.root.template, member.name);
  check(!schema.owned.root.members.some(isShared), "two fields have one name");
  return schema;
}
var Layout = class {
  /** The field that each number belongs to. */
  numbers = [];
  parts = [];
  root;
  /** Whether it has an integer or a part. A code has one flag for them all. */
  hasDiscrete;
  /** The memory that a record and its value take, without their parts. */
  cost = COST.record;
  constructor(shape, depth) {
    this.root = this.#add(shape, depth);
    const isFloat = (field) => field.kind === 5 /* Step */ || field.kind === 6 /* Angle */;
    this.hasDiscrete = this.parts.length > 0 || !this.numbers.every(isFloat);
  }
  #add(shape, depth) {
    check(depth <= MAX_DEPTH, "it nests too deeply");
    this.cost += COST.field;
    switch (shape) {
      case "bool":
        return this.#addNumbers(0 /* Bool */, 1);
      case "i32":
        return this.#addNumbers(1 /* I32 */, 1);
      case "u32":
        return this.#addNumbers(2 /* U32 */, 1);
      case "i64":
        return this.#addNumbers(3 /* I64 */, 2);
      case "u64":
        return this.#addNumbers(4 /* U64 */, 2);
      case "text":
        return this.#addPart({ kind: "text" });
    }
    check(typeof shape === "object" && shape !== null, "a shape is unknown");
    const entries = Object.entries(shape);
    check(entries.length === 1, "a shape is unknown");
    const [kind, detail] = entries[0];
    switch (kind) {
      case "step":
        return this.#addStep(detail);
      case "angle":
        return this.#addAngle(detail);
      case "struct":
        return this.#addStruct(detail, depth + 1);
      case "tuple":
        return this.#addTuple(detail, depth + 1);
      default:
        return this.#addPart(partLayout(kind, detail, depth + 1));
    }
  }
  #addNumbers(kind, count) {
    const field = new Field(kind);
    field.index = this.numbers.length;
    for (let added = 0; added < count; added++) {
      this.numbers.push(field);
    }
    return field;
  }
  #addStep(step) {
    check(isPositive(step) && isPositive(1 / step), "a step is not more than 0");
    const field = this.#addNumbers(5 /* Step */, 1);
    field.steps = 1 / step;
    return field;
  }
  #addAngle(detail) {
    const [steps, turn] = pair(detail);
    check(isPositive(steps) && Number.isInteger(steps) && steps <= MAX_ANGLE_STEPS, "an angle has no steps, or too many");
    check(isPositive(turn), "an angle's turn is not more than 0");
    const field = this.#addNumbers(6 /* Angle */, 1);
    field.steps = steps;
    field.turn = turn;
    return field;
  }
  #addStruct(members, depth) {
    const struct = new Field(8 /* Struct */);
    for (const [name, shape] of list(members).map(named)) {
      const member = this.#add(shape, depth);
      member.name = name;
      struct.members.push(member);
    }
    struct.template = Object.fromEntries(struct.members.map((member) => [member.name, null]));
    check(Object.keys(struct.template).length === struct.members.length, "two fields have one name");
    return struct;
  }
  #addTuple(shapes, depth) {
    const tuple = new Field(9 /* Tuple */);
    tuple.members = list(shapes).map((shape) => this.#add(shape, depth));
    return tuple;
  }
  #addPart(part) {
    const field = new Field(7 /* Part */);
    field.index = this.parts.length;
    this.parts.push(part);
    return field;
  }
};
function partLayout(kind, detail, depth) {
  switch (kind) {
    case "enum":
      return { kind, variants: list(detail).map((entry) => variant(entry, depth)) };
    case "option": {
      const some = { name: "Some", layout: new Layout(detail, depth) };
      return { kind, variants: [{ name: "None", layout: void 0 }, some] };
    }
    case "list": {
      const item = new Layout(detail, depth);
      check(item.numbers.length + item.parts.length > 0, "a list's items are empty");
      return { kind, item };
    }
    case "map":
      check(KEY_SHAPES.includes(pair(detail)[0]), "a map's key is neither text nor an integer");
      return { kind, item: new Layout({ tuple: detail }, depth) };
    default:
      throw new Error("a schema is wrong: a shape is unknown");
  }
}
function variant(entry, depth) {
  const [name, shape] = named(entry);
  return { name, layout: shape === null ? void 0 : new Layout(shape, depth) };
}
function named(entry) {
  const [name, shape] = pair(entry);
  check(typeof name === "string", "a name is not text");
  return [name, shape];
}
function pair(value) {
  const items = list(value);
  check(items.length === 2, "a pair is expected");
  return items;
}
function list(value) {
  check(Array.isArray(value), "a list is expected");
  return value;
}
function isPositive(value) {
  return typeof value === "number" && value > 0 && value < Infinity;
}
function check(holds, fault) {
  if (!holds) {
    throw new Error(`a schema is wrong: ${fault}`);
  }
}

// src/state/values.ts
var WORD = 2 ** 32;
var EXACT_HIGH_WORD = 2 ** 21;
function build(field, numbers, parts) {
  if (field.kind === 9 /* Tuple */) {
    return field.members.map((member) => build(member, numbers, parts));
  }
  if (field.kind !== 8 /* Struct */) {
    return leaf(field, numbers, parts);
  }
  const struct = { ...field.template };
  for (const member of field.members) {
    struct[member.name] = build(member, numbers, parts);
  }
  return struct;
}
function refresh(target, field, numbers, parts) {
  const members = field.members;
  for (let index = 0; index < members.length; index++) {
    const member = members[index];
    const key2 = field.kind === 8 /* Struct */ ? member.name : index;
    if (member.kind < 8 /* Struct */) {
      target[key2] = leaf(member, numbers, parts);
    } else {
      refresh(target[key2], member, numbers, parts);
    }
  }
}
function setOwned(target, field, owned) {
  for (const { name } of field.members) {
    if (owned === void 0) {
      delete target[name];
    } else {
      Object.defineProperty(target, name, { value: owned[name], writable: true, enumerable: true, configurable: true });
    }
  }
}
function leaf(field, numbers, parts) {
  const index = field.index;
  switch (field.kind) {
    case 5 /* Step */:
      return numbers[index] / field.steps;
    case 6 /* Angle */:
      return modulo(numbers[index], field.steps) * field.turn / field.steps;
    case 1 /* I32 */:
      return numbers[index];
    case 2 /* U32 */:
      return numbers[index] >>> 0;
    case 0 /* Bool */:
      return numbers[index] !== 0;
    case 3 /* I64 */:
      return join(numbers[index], numbers[index + 1]);
    case 4 /* U64 */:
      return join(numbers[index], numbers[index + 1] >>> 0);
    default:
      return parts[index].value;
  }
}
function modulo(value, size) {
  return value >= 0 && value < size ? value : (value % size + size) % size;
}
function join(low, high) {
  if (Math.abs(high) < EXACT_HIGH_WORD) {
    return high * WORD + (low >>> 0);
  }
  return narrow((BigInt(high) << 32n) + BigInt(low >>> 0));
}

// src/state/records.ts
var NO_ROWS = [];
var RecordReader = class {
  constructor(bits, budget) {
    this.bits = bits;
    this.budget = budget;
  }
  bits;
  budget;
  row(layout) {
    this.budget.spend(layout.cost);
    const numbers = layout.numbers.map(() => this.bits.sizedInt());
    return makeRow(layout, numbers, this.parts(layout));
  }
  patchedRow(layout, old) {
    const numbers = old.numbers.map((number) => number + this.bits.int() | 0);
    return makeRow(layout, numbers, this.patchedParts(layout, old.parts));
  }
  parts(layout) {
    return layout.parts.map((part) => this.#part(part));
  }
  /** Gives `old` itself if no part was patched. */
  patchedParts(layout, old) {
    let parts = old;
    for (let index = 0; index < old.length; index++) {
      if (this.bits.flag()) {
        parts = parts === old ? [...old] : parts;
        parts[index] = this.#patchedPart(layout.parts[index], old[index]);
      }
    }
    return parts;
  }
  #part(layout) {
    if (layout.kind === "text") {
      const text = this.bits.text();
      const cost = COST.part + text.length * COST.character;
      this.budget.spend(cost);
      return { variant: 0, rows: NO_ROWS, value: text, cost };
    }
    this.budget.spend(COST.part);
    if ("variants" in layout) {
      return this.#variant(layout, this.bits.uint());
    }
    const rows = [];
    this.#insert(layout, rows);
    return makeList(layout, rows);
  }
  #patchedPart(layout, old) {
    if (layout.kind === "text") {
      release(this.budget, [old]);
      return this.#part(layout);
    }
    if ("item" in layout) {
      return this.#patchedList(layout, old.rows);
    }
    const index = this.bits.uint();
    if (index !== old.variant) {
      release(this.budget, old.rows);
      return this.#variant(layout, index);
    }
    const contents = layout.variants[index].layout;
    return makeEnum(layout, index, contents && this.patchedRow(contents, old.rows[0]));
  }
  #variant(layout, index) {
    if (index >= layout.variants.length) {
      throw new Error("an enum has no such variant");
    }
    const contents = layout.variants[index].layout;
    return makeEnum(layout, index, contents && this.row(contents));
  }
  #insert(layout, rows) {
    for (let left = this.bits.count(); left > 0; left--) {
      rows.push(this.row(layout.item));
    }
  }
  #patchedList(layout, old) {
    const rows = [];
    let taken = 0;
    function take(count) {
      taken += count;
      if (taken > old.length) {
        throw new Error("a patch goes past the end of a list");
      }
      return old.slice(taken - count, taken);
    }
    for (let step = this.bits.bits(2); step !== 0 /* End */; step = this.bits.bits(2)) {
      for (const kept of take(this.bits.uint())) {
        rows.push(kept);
      }
      if (step === 1 /* Patch */) {
        rows.push(this.patchedRow(layout.item, take(1)[0]));
      } else if (step === 2 /* Insert */) {
        this.#insert(layout, rows);
      } else {
        release(this.budget, take(this.bits.uint()));
      }
    }
    return makeList(layout, rows.concat(old.slice(taken)));
  }
};
function release(budget, things) {
  for (const thing of things) {
    budget.refund(thing.cost);
    release(budget, "parts" in thing ? thing.parts : thing.rows);
  }
}
function makeRow(layout, numbers, parts) {
  return { numbers, parts, value: build(layout.root, numbers, parts), cost: layout.cost };
}
function makeEnum(layout, variant2, row) {
  const name = layout.variants[variant2].name;
  if (row === void 0) {
    return { variant: variant2, rows: NO_ROWS, value: layout.kind === "option" ? null : name, cost: COST.part };
  }
  const value = layout.kind === "option" ? row.value : { [name]: row.value };
  return { variant: variant2, rows: [row], value, cost: COST.part };
}
function makeList(layout, rows) {
  const items = rows.map((row) => row.value);
  const value = layout.kind === "map" ? new Map(items) : items;
  return { variant: 0, rows, value, cost: COST.part };
}

// src/state/entity.ts
var Entity = class {
  /** Reads a new entity. */
  constructor(id, schema, reader) {
    this.id = id;
    this.schema = schema;
    const layout = schema.shared;
    reader.budget.spend(COST.entity + layout.cost);
    this.numbers = new Int32Array(layout.numbers.length);
    this.#deltas = new Int32Array(layout.numbers.length);
    this.parts = this.#readRecord(reader);
    this.value = build(layout.root, this.numbers, this.parts);
  }
  id;
  schema;
  numbers;
  parts;
  /** There while this player owns it. */
  owned = void 0;
  value;
  isActive = false;
  isRemoved = false;
  news = 0 /* None */;
  /** How often it has been sent whole. */
  placings = 0;
  /** The server's time when the game was told of it. Until then, there is none. */
  shownAt = void 0;
  /** There once its type is drawn. */
  track = void 0;
  /** Each number's latest change. */
  #deltas;
  readWhole(reader) {
    release(reader.budget, this.parts);
    this.parts = this.#readRecord(reader);
    this.isActive = false;
    this.placings += 1;
    this.#refresh();
  }
  /** Reads the code of an active entity. Returns whether that changed it. */
  readCode(reader) {
    const bits = reader.bits;
    const layout = this.schema.shared;
    const fields = layout.numbers;
    const numbers = this.numbers;
    const deltas = this.#deltas;
    const hasMisses = !bits.flag();
    const hasDiscrete = hasMisses && layout.hasDiscrete && bits.flag();
    let changedBits = 0;
    let movedBits = 0;
    for (let index = 0; index < fields.length; index++) {
      const kind = fields[index].kind;
      let delta = 0;
      if (kind === 5 /* Step */) {
        delta = hasMisses ? deltas[index] + bits.int() | 0 : deltas[index];
        movedBits |= delta;
      } else if (kind === 6 /* Angle */ ? hasMisses : hasDiscrete) {
        delta = bits.int();
      }
      deltas[index] = delta;
      numbers[index] += delta;
      changedBits |= delta;
    }
    this.isActive = movedBits !== 0;
    const parts = hasDiscrete ? reader.patchedParts(layout, this.parts) : this.parts;
    if (changedBits === 0 && parts === this.parts) {
      return false;
    }
    this.parts = parts;
    this.#refresh();
    return true;
  }
  /** Reads the patch of an entity that is not active. */
  readPatch(reader) {
    for (const [index, field] of this.schema.shared.numbers.entries()) {
      const delta = reader.bits.int();
      this.#deltas[index] = delta;
      this.numbers[index] += delta;
      this.isActive ||= delta !== 0 && field.kind === 5 /* Step */;
    }
    this.parts = reader.patchedParts(this.schema.shared, this.parts);
    this.#refresh();
  }
  own(row) {
    this.owned = row;
    setOwned(this.value, this.schema.owned.root, row.value);
  }
  disown(budget) {
    if (this.owned !== void 0) {
      release(budget, [this.owned]);
      this.owned = void 0;
      setOwned(this.value, this.schema.owned.root, void 0);
    }
  }
  /** Gives back its memory. Its value stays as it last was. */
  release(budget) {
    budget.refund(COST.entity + this.schema.shared.cost);
    release(budget, this.parts);
    if (this.owned !== void 0) {
      release(budget, [this.owned]);
    }
  }
  #readRecord(reader) {
    for (let index = 0; index < this.numbers.length; index++) {
      this.numbers[index] = reader.bits.sizedInt();
    }
    return reader.parts(this.schema.shared);
  }
  #refresh() {
    refresh(this.value, this.schema.shared.root, this.numbers, this.parts);
  }
};

// src/state/history.ts
var SPAN_MS = 1e3;
var MAX_SAMPLES = 2048;
var History = class {
  #fields;
  #budget;
  /** Rows of a time and the numbers, oldest first. Those from `#start` up to `#end` are in use. */
  #rows;
  #width;
  #start = 0;
  #end;
  /** What it has grown by. */
  #cost = 0;
  constructor(fields, budget, time, numbers) {
    this.#fields = fields;
    this.#budget = budget;
    this.#width = 1 + fields.length;
    this.#rows = new Float64Array(this.#width);
    this.#rows[0] = time;
    this.#rows.set(numbers, 1);
    this.#end = this.#width;
  }
  get lastTime() {
    return this.#rows[this.#end - this.#width];
  }
  /** The entity came to `numbers` at `time`. It began to move `interval` before that, so with no interval it jumps. */
  record(time, interval, numbers) {
    const width = this.#width;
    const start = time - interval;
    if (this.lastTime + interval / 2 < start) {
      const row2 = this.#addRow(start);
      this.#rows.copyWithin(row2 + 1, row2 - width + 1, row2);
    }
    const row = this.#addRow(time);
    this.#rows.set(numbers, row + 1);
    while (this.#rows[this.#start + width] + SPAN_MS <= time || this.#end - this.#start > MAX_SAMPLES * width) {
      this.#start += width;
    }
  }
  /** Sets each of `numbers` to what it was at `time`. */
  sample(time, numbers) {
    const rows = this.#rows;
    let before = this.#end - this.#width;
    let after = before;
    while (rows[before] > time && before > this.#start) {
      after = before;
      before -= this.#width;
    }
    const isBetween = after > before && rows[before] <= time;
    const fraction = isBetween ? (time - rows[before]) / (rows[after] - rows[before]) : 0;
    for (let index = 0; index < numbers.length; index++) {
      numbers[index] = blend(this.#fields[index], rows[before + 1 + index], rows[after + 1 + index], fraction);
    }
  }
  release() {
    this.#budget.refund(this.#cost);
  }
  /** Gives where the new row begins. */
  #addRow(time) {
    if (this.#end === this.#rows.length) {
      this.#makeRoom();
    }
    const row = this.#end;
    this.#rows[row] = time;
    this.#end += this.#width;
    return row;
  }
  #makeRoom() {
    const old = this.#rows;
    const used = this.#end - this.#start;
    if (used > old.length / 2) {
      this.#budget.spend(old.byteLength);
      this.#cost += old.byteLength;
      this.#rows = new Float64Array(old.length * 2);
    }
    this.#rows.set(old.subarray(this.#start, this.#end));
    this.#start = 0;
    this.#end = used;
  }
};
function blend(field, from, to, fraction) {
  if (field.kind === 5 /* Step */) {
    return round(from + (to - from) * fraction);
  }
  if (field.kind !== 6 /* Angle */) {
    return from;
  }
  const forwards = modulo(to - from, field.steps);
  const turn = forwards > field.steps / 2 ? forwards - field.steps : forwards;
  return modulo(round(modulo(from, field.steps) + turn * fraction), field.steps);
}
function round(value) {
  return value < 0 ? 0 - Math.round(-value) : Math.round(value);
}

// src/state/smoother.ts
var Track = class {
  constructor(entity, budget) {
    this.entity = entity;
    const layout = entity.schema.shared;
    this.addedAt = entity.shownAt ?? 0;
    this.history = new History(layout.numbers, budget, this.addedAt, entity.numbers);
    this.value = build(layout.root, entity.numbers, entity.parts);
    this.#numbers = entity.numbers.slice();
  }
  entity;
  value;
  history;
  addedAt;
  removedAt = Infinity;
  isDrawn = false;
  #numbers;
  #owned;
  /** Whether the value has caught up with the entity, which then costs nothing to draw. */
  #isAtRest = false;
  record(news, moment) {
    this.#isAtRest = false;
    if (news !== 1 /* Owned */) {
      this.history.record(moment.time, news === 3 /* Placed */ ? 0 : moment.interval, this.entity.numbers);
    }
  }
  moveTo(time) {
    if (this.#isAtRest) {
      return;
    }
    const { schema, parts, owned } = this.entity;
    this.history.sample(time, this.#numbers);
    refresh(this.value, schema.shared.root, this.#numbers, parts);
    if (owned !== this.#owned) {
      this.#owned = owned;
      setOwned(this.value, schema.owned.root, owned?.value);
    }
    this.#isAtRest = time >= this.history.lastTime;
  }
};
var Smoother = class {
  #budget;
  #drawn = /* @__PURE__ */ new Map();
  #tracks = /* @__PURE__ */ new Set();
  /** Those that have been removed, oldest first. Each is drawn until the drawing catches up with that. */
  #departed = [];
  constructor(budget, entities) {
    this.#budget = budget;
    for (const entity of entities) {
      this.follow(entity);
    }
  }
  follow(entity) {
    entity.track = new Track(entity, this.#budget);
    this.#tracks.add(entity.track);
  }
  depart(track, time) {
    this.forgetUntil(time - SPAN_MS);
    track.removedAt = time;
    this.#departed.push(track);
  }
  /** Drops the entities that had been removed by `time`. */
  forgetUntil(time) {
    let count = 0;
    for (; count < this.#departed.length && this.#departed[count].removedAt <= time; count++) {
      const track = this.#departed[count];
      this.#tracks.delete(track);
      if (track.isDrawn) {
        this.#drawn.delete(track.entity.id);
      }
      track.history.release();
      track.entity.release(this.#budget);
    }
    if (count > 0) {
      this.#departed.splice(0, count);
    }
  }
  /** Gives the same map each time, with its values changed in place. */
  drawAt(time) {
    this.forgetUntil(time);
    for (const track of this.#tracks) {
      if (track.addedAt > time) {
        continue;
      }
      track.moveTo(time);
      if (!track.isDrawn) {
        track.isDrawn = true;
        this.#drawn.set(track.entity.id, track.value);
      }
    }
    return this.#drawn;
  }
};

// src/state/watchers.ts
var Watchers = class {
  #entries = { add: [], change: [], remove: [], update: [] };
  /** Returns a function that removes the watcher. It first hears of each of `present`. */
  add(event, watcher, present = []) {
    if (!Object.hasOwn(this.#entries, event)) {
      throw new TypeError(`state has no event "${event}"; listen to "add", "change" or "remove"`);
    }
    const entry = { watcher, isLive: true };
    this.#entries = { ...this.#entries, [event]: [...this.#entries[event], entry] };
    for (const [id, value] of present) {
      call(entry, value, id);
    }
    return () => {
      entry.isLive = false;
      this.#entries = { ...this.#entries, [event]: this.#entries[event].filter((other) => other !== entry) };
    };
  }
  /** Gives a function that tells those who are listening now. One who comes later finds the frame already applied. */
  prepare(outcome) {
    const entries = this.#entries;
    const isNews = outcome.removed.length + outcome.added.length + outcome.changed.length > 0;
    return () => {
      tell(entries.remove, outcome.removed);
      tell(entries.add, outcome.added);
      tell(entries.change, outcome.changed);
      for (const entry of isNews ? entries.update : []) {
        call(entry);
      }
    };
  }
};
function tell(entries, entities) {
  if (entries.length === 0) {
    return;
  }
  for (const entity of entities) {
    for (const entry of entries) {
      call(entry, entity.value, entity.id);
    }
  }
}
function call(entry, value, id) {
  try {
    if (entry.isLive) {
      entry.watcher(value, id);
    }
  } catch (error) {
    console.error(error);
  }
}

// src/state/group.ts
var Group = class {
  /** What the game sees. */
  values = /* @__PURE__ */ new Map();
  watchers = new Watchers();
  /** Of those that this player owns, the one with the lowest id. */
  mine;
  #budget;
  #shown = /* @__PURE__ */ new Map();
  /** Entities whose ids are taken by those of other rooms. Each is shown in its turn. */
  #waiting = /* @__PURE__ */ new Map();
  #owned = /* @__PURE__ */ new Set();
  #smoother;
  // What the present frame has done.
  #noted = [];
  #removed = [];
  /** What a resume has set aside. They are removed, unless the frame sends them again. */
  #setAside = /* @__PURE__ */ new Map();
  #mayHaveNewOwner = false;
  constructor(budget) {
    this.#budget = budget;
  }
  /** History is kept only from the first use of this. */
  get smoother() {
    this.#smoother ??= new Smoother(this.#budget, this.#shown.values());
    return this.#smoother;
  }
  note(entity, news) {
    if (entity.news === 0 /* None */) {
      this.#noted.push(entity);
    }
    if (news > entity.news) {
      entity.news = news;
    }
  }
  noteOwner(entity) {
    this.note(entity, 1 /* Owned */);
    if (entity.owned === void 0) {
      this.#owned.delete(entity);
    } else {
      this.#owned.add(entity);
    }
    this.#mayHaveNewOwner = true;
  }
  noteRemoval(entity) {
    entity.isRemoved = true;
    this.#removed.push(entity);
    this.#mayHaveNewOwner ||= entity.owned !== void 0;
  }
  setAside(entity) {
    if (entity.shownAt === void 0) {
      this.noteRemoval(entity);
    } else {
      this.#setAside.set(entity.id, entity);
    }
  }
  /** Takes back an entity that was set aside, so that its value and its history go on. */
  reclaim(id, schema) {
    const entity = this.#setAside.get(id);
    if (entity?.schema.text !== schema.text) {
      return void 0;
    }
    this.#setAside.delete(id);
    entity.disown(this.#budget);
    this.noteOwner(entity);
    return entity;
  }
  /** Shows the game what the frame did. Returns a function that tells its listeners. */
  settle(moment) {
    for (const entity of this.#setAside.values()) {
      this.noteRemoval(entity);
    }
    if (this.#setAside.size > 0) {
      this.#setAside.clear();
    }
    const removed = this.#settleRemovals(moment);
    const added = [];
    const changed = [];
    for (const entity of this.#noted) {
      if (entity.isRemoved) {
        continue;
      }
      if (entity.shownAt !== void 0) {
        entity.track?.record(entity.news, moment);
        changed.push(entity);
      } else if (this.#showIfFree(entity, moment)) {
        added.push(entity);
      }
      entity.news = 0 /* None */;
    }
    this.#noted = [];
    if (this.#mayHaveNewOwner) {
      this.#findMine();
    }
    return this.watchers.prepare({ removed, added, changed });
  }
  /** Stops drawing what has been removed, since a new session has another clock. */
  forgetDeparted() {
    this.#smoother?.forgetUntil(Infinity);
  }
  /** Gives those that the game had seen. */
  #settleRemovals(moment) {
    const seen = [];
    for (const entity of this.#removed) {
      this.#owned.delete(entity);
      this.#stopWaiting(entity);
      if (entity.shownAt !== void 0) {
        this.#shown.delete(entity.id);
        this.values.delete(entity.id);
        seen.push(entity);
      }
      if (entity.track === void 0) {
        entity.release(this.#budget);
      } else {
        this.#smoother?.depart(entity.track, moment.time);
      }
    }
    this.#removed = [];
    for (const entity of seen) {
      const [next] = this.#waiting.get(entity.id) ?? [];
      if (next !== void 0) {
        this.note(next, 3 /* Placed */);
      }
    }
    return seen;
  }
  #showIfFree(entity, moment) {
    if (this.#shown.has(entity.id)) {
      const waiting = this.#waiting.get(entity.id) ?? /* @__PURE__ */ new Set();
      this.#waiting.set(entity.id, waiting.add(entity));
      return false;
    }
    this.#stopWaiting(entity);
    entity.shownAt = moment.time;
    this.#shown.set(entity.id, entity);
    this.values.set(entity.id, entity.value);
    this.#smoother?.follow(entity);
    this.#mayHaveNewOwner ||= entity.owned !== void 0;
    return true;
  }
  #stopWaiting(entity) {
    const waiting = this.#waiting.get(entity.id);
    waiting?.delete(entity);
    if (waiting?.size === 0) {
      this.#waiting.delete(entity.id);
    }
  }
  #findMine() {
    this.#mayHaveNewOwner = false;
    this.mine = void 0;
    for (const entity of this.#owned) {
      if (entity.shownAt !== void 0 && (this.mine === void 0 || entity.id < this.mine.id)) {
        this.mine = entity;
      }
    }
  }
};

// src/state/server-clock.ts
var WINDOW = 64;
var ON_TIME = 0.95;
var LONGEST_JITTER = 500;
var STALL_MS = 150;
var SLEW = 0.1;
var FRESH_MS = 3e4;
var MIN_FRESH_FRAMES = 3;
var ServerClock = class {
  /** The server's time that was last drawn. */
  shown = 0;
  #offsets = new Float64Array(WINDOW);
  #arrivals = new Float64Array(WINDOW);
  #frames = 0;
  #interval = 0;
  #lastOffset = Infinity;
  /** Whether the frames that a stall held up are still coming. */
  #isCatchingUp = false;
  /** Worked out when it is first needed after a frame. */
  #wantedOffset;
  #drawnOffset = Infinity;
  #drawnAt = 0;
  record(moment, now) {
    const offset = now - moment.time;
    const lateness = offset - this.#lastOffset;
    this.#lastOffset = offset;
    if (this.#isCatchingUp && lateness < -moment.interval / 2) {
      return;
    }
    this.#isCatchingUp = lateness > STALL_MS;
    this.#offsets[this.#frames % WINDOW] = offset;
    this.#arrivals[this.#frames % WINDOW] = now;
    this.#frames += 1;
    this.#interval = moment.interval;
    this.#wantedOffset = void 0;
  }
  /** Gives the server's time to draw at `now`. It never goes back. */
  advance(now) {
    if (this.#frames === 0) {
      return 0;
    }
    this.#wantedOffset ??= this.#findWantedOffset();
    const gap = this.#wantedOffset - this.#drawnOffset;
    if (Math.abs(gap) > 2 * LONGEST_JITTER) {
      this.#drawnOffset = this.#wantedOffset;
    } else {
      const most = Math.max(now - this.#drawnAt, 0) * SLEW;
      this.#drawnOffset += Math.min(Math.max(gap, -most), most);
    }
    this.#drawnAt = now;
    this.shown = Math.max(this.shown, now - this.#drawnOffset);
    return this.shown;
  }
  /** The server's time at `now`, as of the quickest recent frame. */
  serverTime(now) {
    const newest = this.#frames - 1;
    let least = Infinity;
    for (let age = 0; age < Math.min(this.#frames, WINDOW); age++) {
      const index = (newest - age) % WINDOW;
      if (age >= MIN_FRESH_FRAMES && this.#arrivals[newest % WINDOW] - this.#arrivals[index] > FRESH_MS) {
        break;
      }
      least = Math.min(least, this.#offsets[index]);
    }
    return Math.max(now - least, 0);
  }
  #findWantedOffset() {
    const sorted = this.#offsets.slice(0, this.#frames).sort();
    const jitter = sorted[Math.floor(sorted.length * ON_TIME)] - sorted[0];
    return sorted[0] + Math.min(jitter, LONGEST_JITTER) + this.#interval;
  }
};

// src/state/table.ts
var Table = class {
  constructor(schema, group) {
    this.schema = schema;
    this.group = group;
  }
  schema;
  group;
  entities = /* @__PURE__ */ new Map();
  /** The latest frame with a section of each kind. */
  changedIn = 0;
  ownedIn = 0;
  /** In the order of their ids, as of the end of the last section. */
  #ordered = [];
  /** In the order of their ids. Some may have stopped being active since the last codes. */
  #active = [];
  forgetMotion() {
    for (const entity of this.#active) {
      entity.isActive = false;
    }
    this.#active = [];
  }
  readChanges(kind, reader) {
    if (kind === 0 /* Codes */) {
      this.#readCodes(reader);
      return;
    }
    const hasRemovals = this.#readRemovals(reader.bits);
    const added = this.#readWholes(reader);
    if (kind === 1 /* Changes */) {
      this.#readCodes(reader);
      this.#readPatches(reader);
    }
    if (hasRemovals) {
      this.#ordered = this.#ordered.filter((entity) => !entity.isRemoved);
    }
    this.#ordered = merge(this.#ordered, added);
  }
  readOwned(reader) {
    const bits = reader.bits;
    let position = -1;
    for (let left = bits.count(); left > 0; left--) {
      position += bits.uint() + 1;
      const entity = this.#at(position);
      const entry = bits.uint();
      if (entry === 0 /* Patch */ && entity.owned !== void 0) {
        entity.own(reader.patchedRow(this.schema.owned, entity.owned));
      } else if (entry === 1 /* Whole */) {
        entity.disown(reader.budget);
        entity.own(reader.row(this.schema.owned));
      } else if (entry === 2 /* Nothing */) {
        entity.disown(reader.budget);
      } else {
        throw new Error("an owner's entry makes no sense");
      }
      this.group.noteOwner(entity);
    }
  }
  /** Returns whether there were any. */
  #readRemovals(bits) {
    let position = -1;
    for (let left = bits.count(); left > 0; left--) {
      position += bits.uint() + 1;
      const entity = this.#at(position);
      entity.isActive = false;
      this.entities.delete(entity.id);
      this.group.noteRemoval(entity);
    }
    return position >= 0;
  }
  /** Gives those that the table did not have. */
  #readWholes(reader) {
    const added = [];
    let id = -1;
    for (let left = reader.bits.count(); left > 0; left--) {
      id = reader.bits.idAfter(id);
      const present = this.entities.get(id);
      const known = present ?? this.group.reclaim(id, this.schema);
      known?.readWhole(reader);
      const entity = known ?? new Entity(id, this.schema, reader);
      if (present === void 0) {
        this.entities.set(id, entity);
        added.push(entity);
      }
      this.group.note(entity, 3 /* Placed */);
    }
    return added;
  }
  #readCodes(reader) {
    let kept = 0;
    for (const entity of this.#active) {
      if (entity.isActive && entity.readCode(reader)) {
        this.group.note(entity, 2 /* Moved */);
      }
      if (entity.isActive) {
        this.#active[kept] = entity;
        kept += 1;
      }
    }
    this.#active.length = kept;
  }
  #readPatches(reader) {
    const woken = [];
    let position = -1;
    for (let left = reader.bits.count(); left > 0; left--) {
      position += reader.bits.uint() + 1;
      const entity = this.#at(position);
      if (entity.isActive) {
        throw new Error("an active entity has a patch");
      }
      entity.readPatch(reader);
      this.group.note(entity, 2 /* Moved */);
      if (entity.isActive) {
        woken.push(entity);
      }
    }
    this.#active = merge(this.#active, woken);
  }
  #at(position) {
    const entity = this.#ordered.at(position);
    if (entity === void 0 || entity.isRemoved) {
      throw new Error("it names an entity that the client does not have");
    }
    return entity;
  }
};
function merge(old, more) {
  if (more.length === 0) {
    return old;
  }
  const merged = [];
  let taken = 0;
  for (const entity of more) {
    for (; taken < old.length && old[taken].id < entity.id; taken++) {
      merged.push(old[taken]);
    }
    merged.push(entity);
  }
  return merged.concat(old.slice(taken));
}

// src/state/type-names.ts
var MAX_TYPES = 65536;
var TypeNames = class {
  /** The server's types, once it has listed them. */
  #known;
  /** Each name that the game has asked for, and whether it has been reported. */
  #asked = /* @__PURE__ */ new Map();
  ask(name) {
    if (!this.#asked.has(name)) {
      this.#asked.set(name, false);
      this.#check();
    }
  }
  read(bits) {
    const count = bits.count();
    if (count > MAX_TYPES) {
      throw new Error("it lists over 65,536 types");
    }
    this.#known = Array.from({ length: count }, () => bits.text());
    this.#check();
  }
  #check() {
    for (const [name, isReported] of this.#asked) {
      if (isReported || this.#known === void 0 || this.#known.includes(name)) {
        continue;
      }
      this.#asked.set(name, true);
      console.error(`the server has no replicated type "${name}"; use one of ${JSON.stringify(this.#known)}`);
    }
  }
};

// src/state/mirror.ts
var Mirror = class {
  clock = new ServerClock();
  /** The length of the server's tick, or 0 before a session's first frame. */
  stepMs = 0;
  /** The id of the last intent that the game has applied. */
  lastInput = 0;
  /** These count up, so that a predictor can tell when either has come. */
  frames = 0;
  sessions = 0;
  #budget = new Budget();
  #groups = /* @__PURE__ */ new Map();
  /** By their handles. */
  #tables = /* @__PURE__ */ new Map();
  /** The groups that the present frame has had a section for. */
  #touched = /* @__PURE__ */ new Set();
  #micros = 0;
  #stepMicros = 0;
  #intervalMicros = 0;
  /** How far the last frame raised `lastInput`. */
  #inputRise = 0;
  #typeNames = new TypeNames();
  /** The entities of a type that the game has named. */
  group(name) {
    this.#typeNames.ask(name);
    return this.#group(name);
  }
  #group(name) {
    let group = this.#groups.get(name);
    if (group === void 0) {
      group = new Group(this.#budget);
      this.#groups.set(name, group);
    }
    return group;
  }
  /** Takes in a frame that came at `now`, and then tells the game's listeners. After it has thrown, give it no more. */
  apply(frame, now) {
    const reader = new RecordReader(new BitReader(frame), this.#budget);
    this.frames += 1;
    this.#readHeader(reader.bits);
    while (!reader.bits.isAtEnd) {
      this.#readSection(reader);
    }
    const moment = this.#moment();
    this.clock.record(moment, now);
    for (const tell2 of this.#settle(moment)) {
      tell2();
    }
  }
  /** Removes everything, as a new session calls for. */
  clear() {
    this.#forgetTables();
    const tellers = this.#settle(this.#moment());
    for (const group of this.#groups.values()) {
      group.forgetDeparted();
    }
    this.clock = new ServerClock();
    this.stepMs = 0;
    this.lastInput = 0;
    this.sessions += 1;
    for (const tell2 of tellers) {
      tell2();
    }
  }
  #moment() {
    return { time: this.#micros / 1e3, interval: this.#intervalMicros / 1e3 };
  }
  #settle(moment) {
    const touched = [...this.#touched];
    this.#touched = /* @__PURE__ */ new Set();
    return touched.map((group) => group.settle(moment));
  }
  #readHeader(bits) {
    bits.bits(8);
    if (bits.flag()) {
      this.#pass(this.#intervalMicros);
    } else {
      if (bits.flag()) {
        this.#readReset(bits);
      }
      const ticks = bits.wideUint() + 1;
      this.#pass(ticks * this.#stepMicros + bits.int());
      if (!bits.flag()) {
        this.#inputRise = bits.wideUint();
      }
    }
    this.lastInput += this.#inputRise;
  }
  #pass(micros) {
    this.#micros += micros;
    if (this.stepMs === 0 || micros < 0 || this.#micros >= MAX_EXACT) {
      throw new Error("its times make no sense");
    }
  }
  #readReset(bits) {
    this.#forgetTables();
    this.#micros = 0;
    this.lastInput = 0;
    this.#inputRise = 0;
    this.#stepMicros = bits.wideUint();
    this.stepMs = this.#stepMicros / 1e3;
    this.#intervalMicros = bits.wideUint();
    this.#typeNames.read(bits);
  }
  #readSection(reader) {
    const handle = reader.bits.uint();
    const kind = reader.bits.uint();
    if (kind > 6 /* Close */) {
      throw new Error("a section is of no known kind");
    }
    if (kind === 5 /* Open */) {
      this.#open(handle, reader.bits);
      return;
    }
    const table = this.#tables.get(handle);
    if (table === void 0) {
      throw new Error("a section is for no table");
    }
    this.#touched.add(table.group);
    if (kind === 6 /* Close */) {
      this.#close(handle, table);
    } else if (kind === 4 /* Missed */) {
      table.forgetMotion();
    } else if (kind !== 2 /* Owned */ && table.changedIn !== this.frames) {
      table.changedIn = this.frames;
      table.readChanges(kind, reader);
    } else if (kind === 2 /* Owned */ && table.ownedIn !== this.frames) {
      table.ownedIn = this.frames;
      table.readOwned(reader);
    } else {
      throw new Error("a table has two sections of one kind");
    }
  }
  #open(handle, bits) {
    if (this.#tables.has(handle)) {
      throw new Error("a table is opened twice");
    }
    const text = bits.text();
    this.#budget.spend(tableCost(text));
    const schema = parseSchema(text);
    if (!this.#groups.has(schema.name)) {
      this.#budget.spend(tableCost(schema.name));
    }
    this.#tables.set(handle, new Table(schema, this.#group(schema.name)));
  }
  #close(handle, table) {
    for (const entity of table.entities.values()) {
      table.group.noteRemoval(entity);
    }
    this.#budget.refund(tableCost(table.schema.text));
    this.#tables.delete(handle);
  }
  #forgetTables() {
    for (const table of this.#tables.values()) {
      for (const entity of table.entities.values()) {
        table.group.setAside(entity);
      }
      this.#budget.refund(tableCost(table.schema.text));
      this.#touched.add(table.group);
    }
    this.#tables.clear();
  }
};
function tableCost(schema) {
  return COST.table + schema.length * COST.schemaByte;
}

// src/state/floats.ts
function copy(value) {
  if (typeof value !== "object" || value === null) {
    return value;
  }
  if (Array.isArray(value)) {
    return value.map(copy);
  }
  if (value instanceof Map) {
    return new Map(Array.from(value, ([key2, item]) => [key2, copy(item)]));
  }
  if (value instanceof Date || ArrayBuffer.isView(value)) {
    return structuredClone(value);
  }
  const struct = { ...value };
  for (const name of Object.keys(struct)) {
    struct[name] = copy(struct[name]);
  }
  return struct;
}
function readFloats(root, value) {
  const numbers = [];
  visitFloats(root, value, (holder, key2, field) => {
    const units = field.kind === 6 /* Angle */ ? holder[key2] / field.turn : holder[key2];
    numbers[field.index] = round(units * field.steps);
  });
  return numbers;
}
function writeFloats(root, value, numbers) {
  visitFloats(root, value, (holder, key2, field) => {
    holder[key2] = leaf(field, numbers, []);
  });
}
function visitFloats(field, holder, visit) {
  for (const [index, member] of field.members.entries()) {
    const key2 = field.kind === 8 /* Struct */ ? member.name : index;
    if (member.kind === 5 /* Step */ || member.kind === 6 /* Angle */) {
      visit(holder, key2, member);
    } else if (member.members.length > 0) {
      visitFloats(member, holder[key2], visit);
    }
  }
}

// src/state/predictor.ts
var LONGEST_LEAD_MS = 3e3;
var MAX_PENDING = 1024;
var MAX_MISSED_STEPS = 5;
var CORRECTION_MS = 100;
var Predictor = class {
  #mirror;
  #group;
  #outlet;
  #step;
  /** The inputs that the server may still apply, each with the id of its intent. */
  #pending = [];
  #nextStepAt = -Infinity;
  #guess;
  #sessions = 0;
  #sent = 0;
  constructor(mirror, name, outlet, step) {
    this.#mirror = mirror;
    this.#group = mirror.group(name);
    this.#outlet = outlet;
    this.#step = step;
  }
  /** How many inputs the last `update` published. */
  get sent() {
    return this.#sent;
  }
  /**
   * Call this in each drawn frame. It publishes `input` once for each of the server's steps that is due.
   *
   * Returns the entity to draw, or `undefined` while the player owns none.
   */
  update(input, now = performance.now()) {
    this.#sent = 0;
    const hasLostInputs = this.#forgetAnswered();
    const entity = this.#group.mine;
    if (entity === void 0) {
      this.#guess = void 0;
      this.#nextStepAt = -Infinity;
      return void 0;
    }
    if (this.#guess?.frames !== this.#mirror.frames || hasLostInputs) {
      this.#guess = this.#guessAgain(entity, now);
    }
    this.#takeSteps(this.#guess, input, now);
    return this.#draw(this.#guess, input, now);
  }
  /** Drops the inputs that the server has applied or refused. Returns whether there were any. */
  #forgetAnswered() {
    if (this.#sessions !== this.#mirror.sessions) {
      this.#sessions = this.#mirror.sessions;
      this.#pending = [];
      this.#guess = void 0;
    }
    const count = this.#pending.length;
    this.#pending = this.#pending.filter(({ id }) => id > this.#mirror.lastInput && !this.#outlet.isRefused(id));
    return this.#pending.length < count;
  }
  #guessAgain(entity, now) {
    const value = copy(entity.value);
    for (const { input } of this.#pending) {
      this.#apply(value, input);
    }
    const layout = entity.schema.shared;
    const error = layout.numbers.map(() => 0);
    const old = this.#guess;
    if (old?.entity === entity && old.placings === entity.placings) {
      const before = readFloats(layout.root, old.value);
      const after = readFloats(layout.root, value);
      for (const [index, field] of layout.numbers.entries()) {
        const shift = before[index] - after[index];
        if (field.kind === 5 /* Step */ && Number.isFinite(shift)) {
          error[index] = old.error[index] * fading(old, now) + shift;
        }
      }
    }
    return { value, entity, placings: entity.placings, frames: this.#mirror.frames, error, errorAt: now };
  }
  /** A step that cannot be sent stays due, so the entity stands still at its end. */
  #takeSteps(guess, input, now) {
    const stepMs = this.#mirror.stepMs;
    const limit = Math.min(LONGEST_LEAD_MS / stepMs, MAX_PENDING);
    while (now >= this.#nextStepAt && this.#pending.length < limit) {
      const id = this.#outlet.publish(input);
      if (id === 0) {
        return;
      }
      const isFarBehind = now > this.#nextStepAt + MAX_MISSED_STEPS * stepMs;
      this.#nextStepAt = (isFarBehind ? now : this.#nextStepAt) + stepMs;
      this.#pending.push({ id, input: copy(input) });
      this.#sent += 1;
      this.#apply(guess.value, input);
    }
  }
  /** Goes part of the way into the next step, so that a key shows before that step is due. */
  #draw(guess, input, now) {
    const layout = guess.entity.schema.shared;
    const next = copy(guess.value);
    this.#apply(next, input);
    const from = readFloats(layout.root, guess.value);
    const to = readFloats(layout.root, next);
    const fraction = 1 - Math.min(Math.max(this.#nextStepAt - now, 0) / this.#mirror.stepMs, 1);
    const share = fading(guess, now);
    const numbers = layout.numbers.map((field, index) => {
      const blended = blend(field, from[index], to[index], field.kind === 6 /* Angle */ ? 1 : fraction);
      return blended + round(guess.error[index] * share);
    });
    const drawn = copy(guess.value);
    writeFloats(layout.root, drawn, numbers);
    return drawn;
  }
  #apply(value, input) {
    this.#step(value, input, this.#mirror.stepMs / 1e3);
  }
};
function fading(guess, now) {
  return Math.exp(-Math.max(now - guess.errorAt, 0) / CORRECTION_MS);
}

// src/state/state-map.ts
var StateMap = class {
  #mirror;
  #group;
  #values;
  constructor(mirror, name) {
    this.#mirror = mirror;
    this.#group = mirror.group(name);
    this.#values = this.#group.values;
  }
  get size() {
    return this.#values.size;
  }
  /** The entity that this player owns. Of several, it is the one with the lowest id. */
  get mine() {
    return this.#group.mine?.value;
  }
  /** The id of `mine`. */
  get mineId() {
    return this.#group.mine?.id;
  }
  get(id) {
    return this.#values.get(key(id));
  }
  has(id) {
    return this.#values.has(key(id));
  }
  keys() {
    return this.#values.keys();
  }
  values() {
    return this.#values.values();
  }
  entries() {
    return this.#values.entries();
  }
  [Symbol.iterator]() {
    return this.#values.entries();
  }
  forEach(visit, self) {
    for (const [id, value] of this.#values) {
      visit.call(self, value, id, this);
    }
  }
  /**
   * Listens to entities as they come, change or go. Returns a function that stops listening.
   *
   * A listener to `add` first hears of those that are already there.
   */
  on(event, listener) {
    return this.#group.watchers.add(event, listener, event === "add" ? this.#values : []);
  }
  /** Calls `listener` once after each frame that has added, changed or removed any. Returns a function that stops it. */
  onUpdate(listener) {
    return this.#group.watchers.add("update", () => listener());
  }
  /**
   * Gives each entity as it should be drawn at `now`: a little in the past, and between two frames.
   *
   * The next call changes the map and its values in place.
   */
  smooth(now = performance.now()) {
    const drawn = this.#group.smoother.drawAt(this.#mirror.clock.advance(now));
    return drawn;
  }
};
function key(id) {
  return typeof id === "bigint" ? narrow(id) : id;
}

// src/client.ts
var Client = class {
  #options;
  #listeners = new Listeners();
  #mirror = new Mirror();
  #stateMaps = /* @__PURE__ */ new Map();
  /** The ids of this session's latest refused intents, which a predictor must not replay. */
  #refused = /* @__PURE__ */ new Set();
  #connection;
  constructor(addresses, options) {
    this.#options = options;
    this.#connection = new Connection([addresses].flat().map(String), options, {
      onFact: (topic, payload) => this.#listeners.deliver(topic, payload),
      onRefused: (refusal, id) => this.#takeRefusal(refusal, id),
      onState: (frame) => this.#mirror.apply(frame, performance.now()),
      onReset: () => this.#reset()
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
  /** An estimate of the server's game time, in milliseconds, for countdowns. It is 0 until the first state comes. */
  get serverTime() {
    return this.#mirror.clock.serverTime(performance.now());
  }
  /** The server's game time that `smooth` last drew, in milliseconds. Send it for the server to rewind to. */
  get seenAt() {
    return this.#mirror.clock.shown;
  }
  /**
   * Gives the replicated entities of one type. It is the same object each time, and stays up to date.
   *
   * Ids have the type `number`. If yours can pass 2⁵³, ask for `state<"Boat", Id>("Boat")`.
   */
  state(name) {
    if (!this.#stateMaps.has(name)) {
      this.#stateMaps.set(name, new StateMap(this.#mirror, name));
    }
    return this.#stateMaps.get(name);
  }
  /**
   * Predicts the entity of the type `name` that this player owns, from inputs that are published as `intent`.
   *
   * `step` must change the entity just as the server does with one input, and do nothing else.
   */
  predict(name, intent, step) {
    const outlet = {
      publish: (input) => this.status === "closed" ? 0 : this.publish(intent, input),
      isRefused: (id) => this.#refused.has(id)
    };
    return new Predictor(this.#mirror, name, outlet, step);
  }
  subscribe(pattern, listener) {
    return this.#listeners.add(pattern, listener);
  }
  /**
   * Sends an intent, now or once the session is open. Within a session it arrives once, in order.
   *
   * Returns its id, or 0 if it is not sent: while the status is `rejoining`, if it holds a number that cannot be, or
   * if it is larger than the server's frames.
   * Throws a `Refusal` if the client is closed, or too many intents are waiting.
   */
  publish(name, body) {
    try {
      return this.#connection.sendIntent(name, body);
    } catch (error) {
      if (error instanceof Refusal && error.code === "no_session") {
        return 0;
      }
      if (error instanceof Refusal && (error.code === "invalid" || error.code === "too_large")) {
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
  #reset() {
    this.#refused.clear();
    this.#mirror.clear();
    isolated(() => this.#options.onReset?.());
  }
  #takeRefusal(refusal, id) {
    this.#refused.add(id);
    if (this.#refused.size > MAX_PENDING) {
      const [oldest] = this.#refused;
      this.#refused.delete(oldest);
    }
    this.#report(refusal);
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
