// The other servers, which are on other ports of this host. A move loads the other's page, so the address bar follows.

import { announce } from "./chat.js";
import { element, make } from "./dom.js";

/** @import { Client, Door } from "./types" */

/** A server that has not been heard of for this long has gone. */
const SILENCE_MS = 3000;
const KNOCK_MS = 3000;
const COOKIE_SECONDS = 365 * 24 * 60 * 60;

const ownPort = Number(location.port);
/**
 * By port.
 * @type {Map<number, { button: HTMLElement, heardAt: number }>}
 */
const doors = new Map();

/** The guest's secret, if another port's page has shared it. Storage belongs to one port, but a cookie to the whole host. */
export function sharedSecret() {
  const match = /(?:^|; )arena_guest=([^;]+)/.exec(document.cookie);
  return match ? decodeURIComponent(match[1]) : undefined;
}

function shareSecret() {
  try {
    const secret = sharedSecret() ?? localStorage.getItem("playkernel.guest");
    if (secret) {
      const secure = location.protocol === "https:" ? "; Secure" : "";
      document.cookie = `arena_guest=${encodeURIComponent(secret)}; Max-Age=${COOKIE_SECONDS}; SameSite=Strict${secure}`;
    }
  } catch {
    // Storage is blocked, so this guest lasts only as long as the page does.
  }
}

/** @param {Client} client */
export function startDoors(client) {
  const closedPort = /^#closed=(\d+)$/.exec(location.hash)?.[1];
  if (closedPort) {
    announce(`The server on port ${closedPort} closed, so you were moved here`);
    history.replaceState(null, "", location.pathname);
  }

  let isClosing = false;
  client.subscribe("Arena.Door", (door) => {
    if (door.port === ownPort) {
      isClosing = !door.is_open;
    } else if (door.is_open) {
      showDoor(door, client);
    } else {
      removeDoor(door.port);
    }
  });
  const stopWaiting = client.subscribe("Arena.Door", () => {
    shareSecret();
    stopWaiting();
  });

  setTimeout(async function check() {
    if (client.status === "open") {
      const socketPort = Number(new URL(client.address).port);
      if (socketPort !== ownPort) {
        // Matchmaking has moved the socket. The page follows as in a reload, so its seats are held.
        shareSecret();
        location.replace(addressOf(socketPort));
        return;
      }
      removeSilentDoors();
    }
    const isCutOff = client.status === "resuming" || client.status === "rejoining";
    if (doors.size > 0 && (isClosing || (isCutOff && !(await answers(ownPort))))) {
      await flee(client);
    }
    if (client.status !== "closed") {
      setTimeout(check, 500);
    }
  });
}

/** @type {(door: Door, client: Client) => void} */
function showDoor({ port, players }, client) {
  let button = doors.get(port)?.button;
  if (!button) {
    button = make("button", "");
    button.addEventListener("click", async () => {
      if (await answers(port)) {
        go(client, addressOf(port));
      } else {
        announce(`The server on port ${port} does not answer`);
        removeDoor(port);
      }
    });
    element("#doors").append(button);
  }
  button.textContent = `Move to port ${port} (${players} playing)`;
  doors.set(port, { button, heardAt: performance.now() });
}

/** @param {number} port */
function removeDoor(port) {
  doors.get(port)?.button.remove();
  doors.delete(port);
}

function removeSilentDoors() {
  for (const [port, { heardAt }] of doors) {
    if (performance.now() > heardAt + SILENCE_MS) {
      removeDoor(port);
    }
  }
}

/**
 * Leaves a server that is closing or dead, for the first other that answers.
 * @param {Client} client
 */
async function flee(client) {
  for (const port of doors.keys()) {
    if (await answers(port)) {
      go(client, `${addressOf(port)}#closed=${ownPort}`);
      return;
    }
  }
}

/** @type {(client: Client, address: string) => void} */
function go(client, address) {
  // This frees the seat at once, where a page that only went away would have it held.
  client.close();
  location.replace(address);
}

/** @param {number} port */
function addressOf(port) {
  return `${location.protocol}//${location.hostname}:${port}/`;
}

/**
 * Knocking first keeps a player from being stranded on a dead server's error page.
 * @param {number} port
 */
async function answers(port) {
  try {
    await fetch(addressOf(port), { method: "HEAD", mode: "no-cors", cache: "no-store", signal: AbortSignal.timeout(KNOCK_MS) });
    return true;
  } catch {
    return false;
  }
}
