// What a browser gives the client: its address, a place for a guest's secret, and news of the page and the network.

const SECRET_KEY = "playkernel.guest";
/** Where pages kept a secret of their own before the client did. */
const PAGES_SECRET_KEY = "guest";
const MIN_SECRET_LENGTH = 16;

/** Where storage is blocked, the secret lasts as long as the page. */
let unstoredSecret: string | undefined;

/** The socket of the server that this page came from. */
export function ownAddress(): string {
  if (typeof location === "undefined" || !["http:", "https:"].includes(location.protocol)) {
    throw new TypeError('no server sent this page; pass an address, as in `connect("ws://127.0.0.1:7350/ws")`');
  }
  const scheme = location.protocol === "https:" ? "wss:" : "ws:";
  return `${scheme}//${location.host}/ws`;
}

/** This browser's guest secret, which is made on first use. Outside a browser there is none. */
export function ownGuestSecret(): string | undefined {
  if (typeof location === "undefined") {
    return undefined;
  }
  const secret = storedSecret(SECRET_KEY) ?? storedSecret(PAGES_SECRET_KEY) ?? unstoredSecret ?? newSecret();
  try {
    localStorage.setItem(SECRET_KEY, secret);
  } catch {
    unstoredSecret = secret;
  }
  return secret;
}

function storedSecret(key: string): string | undefined {
  try {
    const secret = localStorage.getItem(key);
    return secret !== null && secret.length >= MIN_SECRET_LENGTH ? secret : undefined;
  } catch {
    return undefined;
  }
}

function newSecret(): string {
  // Plain http has no `crypto.randomUUID`.
  return crypto.getRandomValues(new Uint32Array(6)).join("-");
}

/** Listens to events of the window, if there is one. Returns a function that stops listening. */
export function onWindow(listeners: Record<string, () => void>): () => void {
  if (typeof addEventListener === "undefined") {
    return () => {};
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
