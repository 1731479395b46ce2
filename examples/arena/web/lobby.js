// The party, and the search for a ranked match. The server says how things stand, so a reload needs nothing here.

import { element, make } from "./dom.js";

/** @import { Choice, Client, Member, Status } from "./types" */

/** @type {Omit<Status, "session">} */
const EMPTY = { party: null, ticket: null };

const codeBox = /** @type {HTMLInputElement} */ (element("#code"));
const searchButton = /** @type {HTMLButtonElement} */ (element("#search"));
/**
 * By seat.
 * @type {Map<number, string>}
 */
const names = new Map();
let lobby = EMPTY;
let heardAt = 0;

/** @param {Client} client */
export function startLobby(client) {
  client.subscribe("Matchmaking.Status", (status) => {
    if (status.party === null) names.clear();
    lobby = status;
    heardAt = performance.now();
    show();
  });
  client.subscribe("Party.Names", (party) => {
    for (const [seat, name] of Object.entries(party.names)) {
      names.set(Number(seat), name);
    }
    show();
  });
  client.subscribe("Lobby.Notice", ({ text }) => note(text));
  client.subscribe("Matchmaking.JoinFailed", ({ text }) => note(text));

  searchButton.addEventListener("click", () => choose(client, lobby.ticket === null ? "Queue" : "LeaveQueue"));
  element("#create-party").addEventListener("click", () => choose(client, "CreateParty"));
  element("#leave-party").addEventListener("click", () => choose(client, "LeaveParty"));
  codeBox.form?.addEventListener("submit", (event) => {
    event.preventDefault();
    choose(client, { JoinParty: codeBox.value });
  });
  setInterval(showWait, 250);
}

/** A new session is told only of a party or a search that it has. */
export function resetLobby() {
  lobby = EMPTY;
  show();
}

/** @type {(client: Client, choice: Choice) => Promise<void>} */
async function choose(client, choice) {
  note("");
  // The keys go back to the game.
  /** @type {HTMLElement | null} */ (document.activeElement)?.blur();
  try {
    await client.ask("Lobby.Choose", choice);
  } catch (refusal) {
    const { code, message } = /** @type {Error & { code: string }} */ (refusal);
    // A player who is sent to another server may get no answer.
    if (code !== "reset") {
      note(message);
    }
  }
}

/** @param {string} text */
function note(text) {
  element("#lobby-note").textContent = text;
}

function show() {
  const code = lobby.party?.code ?? null;
  const members = lobby.party?.members ?? [];
  element("#no-party").hidden = code !== null;
  element("#party").hidden = code === null;
  // Setting it again would undo a selection that the player is copying.
  if (code !== null && element("#party-code").textContent !== code) {
    element("#party-code").textContent = code;
    codeBox.value = "";
  }
  element("#members").replaceChildren(...members.map(memberRow));

  const isLed = members.some((member) => member.is_leader && !member.is_you);
  const isQueued = lobby.ticket !== null;
  searchButton.disabled = isLed && !isQueued;
  searchButton.textContent = isQueued ? "Stop searching" : isLed ? "The leader finds a match" : "Find a ranked match";
  showWait();
}

/** @param {Member} member */
function memberRow({ seat, is_leader, is_away }) {
  const role = is_away ? "away" : is_leader ? "leader" : "";
  return make("li", "who", make("b", "name", names.get(seat) ?? "A friend"), make("small", "", role));
}

function showWait() {
  element("#searching").hidden = lobby.ticket === null;
  if (lobby.ticket !== null) {
    const seconds = Math.floor(lobby.ticket.seconds_waited + (performance.now() - heardAt) / 1000);
    const isPaused = lobby.party?.members.some((member) => member.is_away);
    element("#searching").textContent = isPaused ? "Waiting for your party" : `Finding a match: ${seconds} s`;
  }
}
